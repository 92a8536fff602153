"""The one blur, and the Gaussian pyramid that is built from it, in 2D and 3D."""

import math
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
from numba import uint64

from .._compile import Array, Real, exact_kernel, inner_kernel
from .._parallel import map_parts
from ._image import Image

_PART = 2**18  # the values that are worth a thread


@inner_kernel
def _taps(at: int, size: int, reach: int) -> tuple[int, int, float, float, float]:
    """Return the indices to each side of `at`, and the weights of all three, which sum to 1."""
    before = at - reach if at > 0 else at
    after = at + reach if at < size - 1 else at
    total = 2.0 + after - before
    return before, after, (at - before) / total, 2 / total, (after - at) / total


@inner_kernel
def _filtered(line: Array, at: int, centre: Real, side: Real) -> Real:
    return centre * line[uint64(at + 1)] + side * (line[uint64(at)] + line[uint64(at + 2)])


@exact_kernel  # free to reorder, the compiler would divide every value
def _blur(
    volumes: Array, reach: Array, steps: Array, first: int, stop: int, line: Array, out: Array
) -> None:
    """Filter (channels, depth, height, width) along the axes whose `reach` is 1.

    `out` receives every `steps`-th voxel, in its rows from `first` to `stop`, which are counted
    through all pages and channels. `line` is room for one row and a value beyond each end.
    """
    _, depth, height, width = volumes.shape
    _, n_pages, n_rows, n_columns = out.shape
    real = line.dtype.type
    side = real(reach[2] / 4)
    centre = real(1 - reach[2] / 2)
    step = steps[2]
    for index in range(first, stop):
        i = index % n_rows
        k = index // n_rows % n_pages
        channel = index // n_rows // n_pages
        z, row = k * steps[0], i * steps[1]
        before, after, front, inner, back = _taps(z, depth, reach[0])
        above, below, up, middle, down = _taps(row, height, reach[1])
        for j in range(width + 2):
            line[j] = 0
        for page in range(before, after + 1):
            share = inner if page == z else front if page < z else back
            a, b, c = real(share * up), real(share * middle), real(share * down)
            for j in range(width):
                line[uint64(j + 1)] += (
                    a * volumes[channel, page, above, j]
                    + b * volumes[channel, page, row, j]
                    + c * volumes[channel, page, below, j]
                )
        # Beyond each end stands a copy that makes the weights there 2/3 and 1/3.
        inward = 1 if width > 1 else 0
        line[0] = (2 * line[1] + line[1 + inward]) / 3
        line[width + 1] = (2 * line[width] + line[width - inward]) / 3
        if step == 2:  # a step that the compiler knows is vectorised, as it does unasked for 1
            for j in range(n_columns):
                out[channel, k, i, j] = _filtered(line, 2 * j, centre, side)
        else:
            for j in range(n_columns):
                out[channel, k, i, j] = _filtered(line, step * j, centre, side)


@cache
def _reach_and_steps(axes: tuple[bool, ...], factor: int) -> tuple[Array, Array]:
    reach = np.array([False] * (3 - len(axes)) + list(axes), np.intp)
    return reach, factor**reach


def blur(planes: Array, axes: Sequence[bool] | None = None, factor: int = 1) -> Array:
    """Filter float (channels, *shape) with (1, 2, 1) / 4, and keep every `factor`-th pixel.

    `axes` says for each spatial axis whether to do so; by default all take part. At the edges the
    remaining weights are scaled up to sum to 1.
    """
    n_channels, *shape = planes.shape
    axes = (True,) * len(shape) if axes is None else tuple(axes)
    sizes = [-(-size // factor) if takes_part else size for size, takes_part in zip(shape, axes)]
    absent = (1,) * (3 - len(shape))
    volumes = np.ascontiguousarray(planes).reshape(n_channels, *absent, *shape)
    volumes.setflags(write=False)
    out = np.empty((n_channels, *absent, *sizes), planes.dtype)
    n_rows = n_channels * math.prod(sizes[:-1])
    length = 1 + _PART // (1 + sizes[-1])

    def fill(first: int) -> None:
        line = np.empty(shape[-1] + 2, planes.dtype)
        stop = min(first + length, n_rows)
        _blur(volumes, *_reach_and_steps(axes, factor), first, stop, line, out)

    map_parts(fill, range(0, n_rows, length))
    return out.reshape(n_channels, *sizes)


def blur_valid(
    planes: Array, weights: Array | None, axes: Sequence[bool] | None = None, factor: int = 1
) -> Array:
    """Like `blur`, but count each pixel by its weight (*shape), which is 0 for nodata.

    The planes must be finite. The result reaches one pixel into the nodata, and is 0 beyond.
    """
    if weights is None:
        return blur(planes, axes, factor)
    sums = blur(planes * weights, axes, factor)
    totals = blur(weights[None], axes, factor)
    totals[totals == 0] = 1
    sums /= totals
    return sums


def reduce_planes(planes: Array, factor: int, has_nodata: bool) -> Array:
    """Return the next level: a weighted mean of valid pixels, and NaN where its centre is."""
    if not has_nodata:
        return blur(planes, factor=factor)
    valid = ~np.isnan(planes[0])
    reduced = blur_valid(np.where(valid, planes, 0), valid.astype(planes.dtype), factor=factor)
    centres = (slice(None, None, factor),) * valid.ndim
    reduced[:, ~valid[centres]] = np.nan
    return reduced


def pyramid_planes(image: Image, n_levels: int, factor: int = 2) -> Iterator[Array]:
    """Yield the levels (channels, *shape) of the pyramid, from the image itself."""
    planes = image.planes
    yield planes
    for _ in range(n_levels - 1):
        planes = reduce_planes(planes, factor, image.valid is not None)
        yield planes
