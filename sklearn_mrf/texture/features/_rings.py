"""Fields made from the errors of predicting a pixel by each neighbour on a ring around it.

They are residuals of intrinsic autoregressions, whose weights are fixed and sum to 1. Dividing
them by the local contrast leaves the shape of the texture, with light tails.

The kernels take a ring as crosses, of four points that are a quarter turn apart. A group's first
channel has loops of its own: with a test for it inside them, they would not vectorise.
"""

from functools import cache, lru_cache

import numpy as np
from numba import uint64

from ..._compile import Array, Real, aligned_empty, inner_kernel, kernel
from ..moments import runs, sum_parts

# The rows that `Rings.fill` writes for each group of channels, in this order.
DIRECTED = ("slope", "bend")  # a row for each direction
SCALAR = ("size", "contrast", "energy")
SIGNED = ("residual", "skew", "value", "detail", "pixel")  # a row for each channel

# The pixels whose fields are held at once. Rows lie a little further apart, to spread in the cache.
CHUNK = 4096
STRIDE = CHUNK + 16

_CIRCLE_POINTS, _CIRCLE_RADIUS = 12, 1.5
_SOFTNESS = 0.5  # the share of the mean contrast that is added to the local one
_BLOCK = 1024  # pixels, which stay in the fastest cache

Cross = tuple[int, ...]
Crosses = tuple[Cross, ...]


@cache
def ring(is_round: bool) -> tuple[Array, Array]:
    """Return the offsets (points, taps, 2) and weights of the points, in angular order."""
    if not is_round:
        square = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
        return np.array(square)[:, None], np.ones((len(square), 1))
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_POINTS, endpoint=False)
    points = _CIRCLE_RADIUS * np.c_[np.sin(angles), np.cos(angles)][:, None]
    taps = np.floor(points).astype(int) + np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
    return taps, (1 - np.abs(points - taps)).prod(axis=-1)


class Rings:
    """The rings around the pixels of planes (groups, channels, rows, columns).

    A group's channels count as one vector. Pixels are flat indices, whose rings must lie within
    the planes. `keep` (rows, columns) is 1 where they count, and 0 elsewhere.
    """

    def __init__(self, planes: Array, keep: Array, is_round: bool) -> None:
        self.is_round = is_round
        self.keep = keep.reshape(-1)
        self.data = planes.reshape(-1)
        self.taps, self.starts, self.crosses = _lay_out(planes.shape, is_round)

    def mean_sizes(self, first: int, stop: int, count: int) -> Array:
        """Return the means (groups, 2) of the local contrast and of the pixels' length."""

        def add_up(run: tuple[int, int]) -> Array:
            totals = np.zeros((len(self.starts), 2))
            work = np.empty(2 * _BLOCK, self.data.dtype)
            _add_sizes(*self._read(*run), work, totals)
            return totals

        parts = runs(first, stop, CHUNK) if self.is_round else runs(first, stop)
        return sum_parts(add_up, parts) / count

    def fill(self, first: int, stop: int, sizes: Array, out: Array) -> None:
        """Write the fields of up to CHUNK pixels, times `keep`, to flat (groups, rows, STRIDE).

        `sizes` are as from `mean_sizes`. Only the first group gets the directed fields, the size
        and the skew.
        """
        pixels = self._read(first, stop)
        _fill_fields(*pixels, sizes, out)
        _fill_shapes(*pixels, out)

    def _read(self, first: int, stop: int) -> tuple[Array, int, Array, Crosses, Array]:
        """Return the kernels' `data`, `first`, `starts`, `crosses` and `keep` for some pixels."""
        keep = self.keep[first:stop]
        if not self.is_round:
            return self.data, first, self.starts, self.crosses, keep
        planes = self.data.reshape(self.starts.size, -1)
        rows = aligned_empty((len(planes), 1 + len(self.taps), STRIDE), planes.dtype)
        _interpolate(planes, self.taps, ring(True)[1], first, len(keep), rows)
        return rows.reshape(-1), 0, self.starts, self.crosses, keep


@lru_cache(maxsize=64)
def _lay_out(shape: tuple[int, ...], is_round: bool) -> tuple[Array, Array, Crosses]:
    """Return the flat taps, the planes' starts (groups, channels), and the steps (crosses, 4)."""
    n_groups, width, n_rows, n_columns = shape
    taps = ring(is_round)[0] @ (n_columns, 1)
    size = (1 + len(taps)) * STRIDE if is_round else n_rows * n_columns
    steps = STRIDE * np.arange(1, 1 + len(taps)) if is_round else taps[:, 0]
    starts = size * np.arange(n_groups * width).reshape(n_groups, width)
    return taps, starts, tuple(tuple(cross.tolist()) for cross in steps.reshape(4, -1).T)


@kernel
def _interpolate(planes: Array, taps: Array, weights: Array, at: int, n: int, out: Array) -> None:
    """Write `n` pixels and then their points to (planes, 1 + points, pixels)."""
    for plane in range(len(planes)):
        for x in range(n):
            out[plane, 0, x] = planes[plane, uint64(at + x)]
        for j in range(len(taps)):
            a, b, c, d = at + taps[j, 0], at + taps[j, 1], at + taps[j, 2], at + taps[j, 3]
            s, t, u, v = weights[j, 0], weights[j, 1], weights[j, 2], weights[j, 3]
            for x in range(n):
                upper = s * planes[plane, uint64(a + x)] + t * planes[plane, uint64(b + x)]
                lower = u * planes[plane, uint64(c + x)] + v * planes[plane, uint64(d + x)]
                out[plane, 1 + j, x] = upper + lower


@inner_kernel
def _errors(data: Array, at: int, cross: Cross) -> tuple[Real, Real, Real, Real]:
    pixel = data[uint64(at)]
    return (
        pixel - data[uint64(at + cross[0])],
        pixel - data[uint64(at + cross[1])],
        pixel - data[uint64(at + cross[2])],
        pixel - data[uint64(at + cross[3])],
    )


@inner_kernel
def _cross_sums(data: Array, at: int, beside: int, cross: Cross) -> tuple[Real, Real, Real]:
    a, b, c, d = _errors(data, at, cross)
    e, f, g, h = _errors(data, beside, cross)
    return (
        a + b + c + d,
        a * a + b * b + c * c + d * d,
        a * e * e + b * f * f + c * g * g + d * h * h,
    )


@inner_kernel
def _ring_sums(data: Array, at: int, beside: int, crosses: Crosses) -> tuple[Real, Real, Real]:
    """Add up a pixel's errors, their squares, and the errors times the squares of those `beside`.

    The compiler drops the sums that are not used. It would not always unroll a loop over the two
    or three crosses, and then not vectorise the one over the pixels.
    """
    a, b, c = _cross_sums(data, at, beside, crosses[0])
    d, e, f = _cross_sums(data, at, beside, crosses[1])
    if len(crosses) == 2:
        return a + d, b + e, c + f
    g, h, i = _cross_sums(data, at, beside, crosses[-1])
    return a + d + g, b + e + h, c + f + i


@inner_kernel
def _lengthen(out: Array, at: int, value: Real) -> None:
    """Add a further channel's value to the length of a vector."""
    old = out[uint64(at)]
    out[uint64(at)] = np.sqrt(old * old + value * value)


@kernel
def _add_sizes(
    data: Array, first: int, starts: Array, crosses: Crosses, keep: Array, work: Array, out: Array
) -> None:
    """Add each group's local contrasts and pixels' lengths to `out` (groups, 2)."""
    real = data.dtype.type
    share = real(0.25 / len(crosses))
    for group in range(len(starts)):
        for block in range(0, len(keep), _BLOCK):
            n = _BLOCK if block + _BLOCK < len(keep) else len(keep) - block
            at = first + block + starts[group, 0]
            for x in range(n):
                work[x] = _ring_sums(data, at + x, at + x, crosses)[1]
                work[uint64(_BLOCK + x)] = abs(data[uint64(at + x)])
            for c in range(1, starts.shape[1]):
                at = first + block + starts[group, c]
                for x in range(n):
                    work[x] += _ring_sums(data, at + x, at + x, crosses)[1]
                    _lengthen(work, _BLOCK + x, data[uint64(at + x)])
            contrasts = lengths = real(0)
            for x in range(n):
                contrasts += np.sqrt(work[x] * share) * keep[uint64(block + x)]
                lengths += work[uint64(_BLOCK + x)] * keep[uint64(block + x)]
            out[group, 0] += contrasts
            out[group, 1] += lengths


@kernel
def _fill_fields(
    data: Array, first: int, starts: Array, crosses: Crosses, keep: Array, sizes: Array, out: Array
) -> None:
    """Write the fields that every group has. The size's row gets the gain of the errors."""
    real = data.dtype.type
    n, width, n_points = len(keep), starts.shape[1], 4 * len(crosses)
    share = real(1 / n_points)
    signed = width * STRIDE  # from one field of SIGNED to the next
    for group in range(len(starts)):
        gain = (group * (n_points + 3 + 5 * width) + n_points) * STRIDE
        contrast, energy, residual = gain + STRIDE, gain + 2 * STRIDE, gain + 3 * STRIDE
        length, detail = residual + signed, residual + 3 * signed  # the length borrows the skew's
        typical, usual_length = sizes[group, 0], sizes[group, 1]
        at = first + starts[group, 0]
        for x in range(n):
            total, squares, _ = _ring_sums(data, at + x, at + x, crosses)
            out[uint64(length + x)] = abs(data[uint64(at + x)])
            out[uint64(energy + x)] = squares
            out[uint64(detail + x)] = total * share * keep[x]
        for c in range(1, width):
            at = first + starts[group, c]
            for x in range(n):
                total, squares, _ = _ring_sums(data, at + x, at + x, crosses)
                _lengthen(out, length + x, data[uint64(at + x)])
                out[uint64(energy + x)] += squares
                out[uint64(detail + c * STRIDE + x)] = total * share * keep[x]
        for x in range(n):
            local = np.sqrt(out[uint64(energy + x)] * share)
            soft, hard = local + real(_SOFTNESS) * typical, local + typical
            of_all = keep[x] / (soft * hard * typical)  # one division for three
            out[uint64(gain + x)] = of_all * hard * typical
            out[uint64(contrast + x)] = of_all * soft * local * typical
            out[uint64(energy + x)] = of_all * soft * local * hard
        for c in range(width):
            at, row = first + starts[group, c], residual + c * STRIDE
            for x in range(n):
                pixel = data[uint64(at + x)] * keep[x]
                out[uint64(row + x)] = out[uint64(row + 3 * signed + x)] * out[uint64(gain + x)]
                out[uint64(row + 2 * signed + x)] = pixel / (out[uint64(length + x)] + usual_length)
                out[uint64(row + 4 * signed + x)] = pixel


@kernel
def _fill_shapes(
    data: Array, first: int, starts: Array, crosses: Crosses, keep: Array, out: Array
) -> None:
    """Write the first group's directed fields, skew and size, from the gain in the size's row."""
    n, width, n_points = len(keep), starts.shape[1], 4 * len(crosses)
    share = data.dtype.type(1 / n_points)
    size = n_points * STRIDE
    residual = size + 3 * STRIDE
    turned = len(crosses) * STRIDE
    for k in range(len(crosses)):
        at, cross, row = first + starts[0, 0], crosses[k], k * STRIDE
        for x in range(n):
            s, t, u, v = _errors(data, at + x, cross)
            scale = out[uint64(size + x)]
            out[uint64(row + x)] = abs(s - u) * scale
            out[uint64(row + turned + x)] = abs(t - v) * scale
            out[uint64(row + 2 * turned + x)] = abs(s + u) * scale
            out[uint64(row + 3 * turned + x)] = abs(t + v) * scale
        for c in range(1, width):
            at = first + starts[0, c]
            for x in range(n):
                s, t, u, v = _errors(data, at + x, cross)
                scale = out[uint64(size + x)]
                _lengthen(out, row + x, (s - u) * scale)
                _lengthen(out, row + turned + x, (t - v) * scale)
                _lengthen(out, row + 2 * turned + x, (s + u) * scale)
                _lengthen(out, row + 3 * turned + x, (t + v) * scale)
    for c in range(width):
        at, skew = first + starts[0, c], residual + (width + c) * STRIDE
        for x in range(n):
            cubes = _ring_sums(data, at + x, at + x, crosses)[2]
            out[uint64(skew + x)] = cubes * share * out[uint64(size + x)] ** 3
        for other in range(1, width):
            beside = first + starts[0, (c + other) % width]
            for x in range(n):
                cubes = _ring_sums(data, at + x, beside + x, crosses)[2]
                out[uint64(skew + x)] += cubes * share * out[uint64(size + x)] ** 3
    for x in range(n):
        out[uint64(size + x)] = abs(out[uint64(residual + x)])
    for c in range(1, width):
        for x in range(n):
            _lengthen(out, size + x, out[uint64(residual + c * STRIDE + x)])


@kernel
def fill_differences(planes: Array, shifts: Array, first: int, keep: Array, out: Array) -> None:
    """Write each neighbour less the pixel, times `keep`, to (channels x neighbours, pixels)."""
    for c in range(len(planes)):
        for j in range(len(shifts)):
            near, row = first + shifts[j], c * len(shifts) + j
            for x in range(len(keep)):
                step = planes[c, uint64(near + x)] - planes[c, uint64(first + x)]
                out[row, x] = step * keep[x]
