"""Model parameters in a sliding window, from running sums of lagged products.

Each product has a row of column sums, which gains a row of pixels and loses one as the window
moves down. So neither time nor memory depends on the window's size.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import uint64

from ..._compile import Array, exact_kernel, kernel
from ..._parallel import map_parts
from ...images import Image
from ..models import Batch, Model, Windows, estimate
from ..moments import runs, unit_scale
from ._groups import parameter_features

# A window's variance under this share of its mean square is what rounding leaves of a flat one.
_FLAT = 1e-12
# The values in one batch of moment matrices: enough to hide Python's cost, and still in cache.
_BATCH = 2**17
# The rows that a thread takes at once, in windows. Each band sums its first window anew.
_BAND = 8


@exact_kernel
def _add_row(
    data: Array, starts: Array, first: int, weights: Array, sums: Array, errors: Array
) -> None:
    """Add the weighted products of every pair of terms, from pixel `first`. The last term is 1.

    Rounding is kept in `errors`, so a row that is taken out again leaves no trace.
    """
    n_terms, entry = len(starts) + 1, 0
    for i in range(n_terms):
        for j in range(i + 1):
            a = uint64(first + starts[i if i < n_terms - 1 else 0])
            b = uint64(first + starts[j if j < n_terms - 1 else 0])
            for x in range(uint64(len(weights))):
                term = weights[x] * (data[a + x] if i < n_terms - 1 else 1.0)
                term *= data[b + x] if j < n_terms - 1 else 1.0
                old = sums[entry, x]
                new = old + term
                added = new - old
                errors[entry, x] += (old - (new - added)) + (term - added)
                sums[entry, x] = new
            entry += 1


@exact_kernel
def _sum_across(
    sums: Array, errors: Array, left: int, length: int, stride: int, work: Array, out: Array
) -> None:
    """Write the sums over `length` columns from ``left + stride * j``, clipped to the row.

    A window is the end of one block of that length and the start of the next, so nothing is
    subtracted. `work` has three rows of whole blocks, which start as zeros.
    """
    width = sums.shape[1]
    size = work.shape[1]
    line, heads, tails = work[0], work[1], work[2]
    for entry in range(len(sums)):
        for x in range(max(left, 0), min(width, size + left)):
            line[uint64(x - left)] = sums[entry, uint64(x)] + errors[entry, uint64(x)]
        for block in range(0, size, length):
            head = tail = 0.0
            for x in range(length):
                forward, backward = uint64(block + x), uint64(block + length - 1 - x)
                heads[forward] = head
                head += line[forward]
                tail += line[backward]
                tails[backward] = tail
        for j in range(out.shape[1]):
            out[entry, j] = tails[uint64(j * stride)] + heads[uint64(j * stride + length)]


@exact_kernel
def _slide(
    data: Array, starts: Array, complete: Array, rows: Array, across: Any, state: Any, out: Array
) -> None:
    """Move the window from rows[i] to rows[i + 1], and write its sums to out[:, i], for each i.

    Each of `rows` is a first row and a stop.
    """
    sums, errors, weights, work = state
    width = complete.shape[1]
    for i in range(len(rows) - 1):
        for row in range(rows[i, 0], rows[i + 1, 1]):
            sign = (row >= rows[i + 1, 0]) - (row < rows[i, 1])
            if sign:
                for x in range(width):
                    weights[x] = sign * complete[row, x]
                _add_row(data, starts, row * width, weights, sums, errors)
        _sum_across(sums, errors, *across, work, out[:, i])


@kernel
def _centre(sums: Array, mean: Array, keep: Array, out: Array) -> None:
    """Turn packed sums of products into the matrix of products about `mean`, times `keep`."""
    size, _, n = out.shape
    totals = size * (size + 1) // 2
    for i in range(size):
        for j in range(i + 1):
            entry, a, b = i * (i + 1) // 2 + j, i % len(mean), j % len(mean)
            for x in range(n):
                out[i, j, x] = (keep[a, x] * keep[b, x]) * (
                    sums[entry, x]
                    - mean[a, x] * sums[totals + j, x]
                    - mean[b, x] * (sums[totals + i, x] - mean[a, x] * sums[totals + size, x])
                )
            for x in range(n):
                out[j, i, x] = out[i, j, x]


class _RunningSums:
    """The sums of products over the complete pixels of a window that moves down the image."""

    def __init__(
        self, data: Array, starts: Array, complete: Array, offsets: Any, window: int, stride: int
    ) -> None:
        self.inputs = data, starts, complete
        self.height, width = complete.shape
        self.top, left = (np.max(offsets, axis=0) - window // 2).tolist()  # from the centre
        self.n_rows, length = (window - np.ptp(offsets, axis=0)).tolist()
        self.across = left, length, stride
        self.n_columns = -(-width // stride)
        sums = np.zeros(((len(starts) + 1) * (len(starts) + 2) // 2, width))
        work = np.zeros((3, (self.n_columns * stride // length + 2) * length))
        self.state = sums, np.zeros_like(sums), np.empty(width), work
        self.rows = np.zeros((1, 2), np.intp)

    def at(self, centres: range) -> Array:
        """Return (entries, windows) for some rows of centres, further down than the last ones."""
        rows = np.add.outer(centres, (self.top, self.top + self.n_rows)).clip(0, self.height)
        self.rows = np.concatenate([self.rows[-1:], rows])
        out = np.empty((len(self.state[0]), len(centres), self.n_columns))
        _slide(*self.inputs, self.rows, self.across, self.state, out)
        return out.reshape(len(out), -1)


def _centred(sums: Array, size: int, mean: Array, keep: Array) -> Array:
    matrix = np.empty((size, size, sums.shape[1]))
    _centre(sums, mean, keep, matrix)
    return matrix


def sliding_parameters(image: Image, model: Model, window: int, stride: int, out: Array) -> None:
    """Write to (features, rows, columns) the parameters of the window around each centre."""
    scale = unit_scale(image)
    # Sums lose least to rounding about a typical value, which an outlier does not move.
    windows = Windows(image, model, np.median(image.pixels(at_most=1000), axis=1), scale)
    valid = image.mask()
    width = model.width(len(scale))
    of_models = np.split(out, model.directions * len(scale) // width)
    completes = [windows.complete(direction) for direction in range(model.directions)]
    running_sums = partial(_RunningSums, windows.data, window=window, stride=stride)

    def fill(band: tuple[int, int]) -> None:
        parts = iter(of_models)
        for direction, (offsets, complete) in enumerate(zip(model.windows, completes)):
            for starts, units in zip(windows.starts(direction), scale.reshape(-1, width, 1)):
                pixels = running_sums(starts[-width:], valid, [(0, 0)])
                terms = running_sums(starts, complete, offsets)
                _fill(next(parts), band, stride, pixels, terms, units, model)

    map_parts(fill, runs(0, out.shape[1], -(-_BAND * window // stride)))
    if model.directions > 1:  # a window that is too small for one scan has no features at all
        out[:, np.isnan(out[:: len(out) // model.directions]).any(axis=0)] = np.nan


def _fill(
    out: Array,
    band: tuple[int, int],
    stride: int,
    of_pixels: _RunningSums,
    of_windows: _RunningSums,
    scale: Array,
    model: Model,
) -> None:
    width = len(scale)
    size = len(model.windows[0]) * width
    squares = [i * (i + 3) // 2 for i in range(width)]
    for first, stop in runs(*band, max(1, _BATCH // (size * size * out.shape[2]))):
        strip = out[:, first:stop]
        centres = range(first * stride, stop * stride, stride)
        pixel_sums, sums = of_pixels.at(centres), of_windows.at(centres)
        pixel_sums = pixel_sums / pixel_sums[-1].clip(1)
        mean = np.ascontiguousarray(pixel_sums[-1 - width : -1])
        keep = (mean**2 < (1 - _FLAT) * pixel_sums[squares]).astype(float)
        covariance = _centred(pixel_sums, width, mean, keep)
        scales = np.broadcast_to(scale, mean.shape)
        batch = Batch(_centred(sums, size, mean, keep), sums[-1].clip(1), covariance, scales)
        features = parameter_features(estimate(batch, model))
        features[:, sums[-1] < model.n_terms(width)] = np.nan
        strip[:] = features.reshape(strip.shape)
