"""A checked image, in the one form that the kernels read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from .._compile import Array, kernel
from .._parallel import map_parts

# The values that are converted at once, to stay in cache, and those that are worth a thread.
_BLOCK = 2**15
_PART = 2**19
_CACHE_LINE = 64
_RUN = 2048


class Image(NamedTuple):
    planes: Array  # (channels, *shape): float64, contiguous, read-only, NaN in all channels or none
    valid: Array | None  # None where there is no nodata
    mean: Array
    spread: Array  # a channel's typical deviation, to bring it near 1; exactly 0 if it is flat
    has_channel_axis: bool
    name: str  # what errors call it
    spacing: tuple[float, ...] | None = None  # a pixel's sides, if its file states them

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes.shape[1:]

    @property
    def n_channels(self) -> int:
        return len(self.planes)

    @property
    def n_valid(self) -> int:
        return self.planes[0].size if self.valid is None else int(np.count_nonzero(self.valid))

    def mask(self) -> Array:
        """Return which pixels are valid, as an array even where all are."""
        return np.ones(self.shape, bool) if self.valid is None else self.valid

    def pixels(self, at_most: int) -> Array:
        """Return valid pixels as (channels, pixels), evenly thinned if there are too many."""
        n = self.n_valid
        chosen = np.linspace(0, n - 1, min(n, at_most)).astype(np.intp)
        chosen = chosen if self.valid is None else np.flatnonzero(self.valid)[chosen]
        return self.planes.reshape(self.n_channels, -1)[:, chosen]

    def with_planes(self, planes: Array) -> "Image":
        return make_image(planes, self.has_channel_axis, self.name, self.spacing)

    def like(self, planes: Array) -> Array:
        """Return a view of `planes` with the axes that the user's image had."""
        if self.has_channel_axis or len(planes) > 1:
            return planes.transpose(*range(1, planes.ndim), 0)
        return planes[0]

    def box(self) -> tuple[slice, ...]:
        """The smallest box that holds every valid pixel."""
        if self.valid is None:
            return (slice(None),) * len(self.shape)
        return bounding_box(self.valid)

    def cropped(self) -> "Image":
        return self if self.valid is None else self.with_planes(self.planes[:, *self.box()])


def bounding_box(valid: Array) -> tuple[slice, ...]:
    """Return the smallest box around the true values, or the first pixel if there is none."""
    box: tuple[slice, ...] = ()
    for axis in range(valid.ndim):
        others = tuple(other for other in range(valid.ndim) if other != axis)
        used = np.flatnonzero(valid[box].any(axis=others))
        box += (slice(used[0], used[-1] + 1) if len(used) else slice(0, 1),)
    return box


def make_image(
    planes: Array, has_channel_axis: bool, name: str, spacing: tuple[float, ...] | None = None
) -> Image:
    """Convert and summarise an array of real numbers that has its channels first."""
    precision = planes.dtype.type if planes.dtype.char in "ef" else np.float64
    planes = _read_only(planes)
    summary, n_missing = _summary(planes)
    valid = None
    if n_missing:
        valid = ~np.asarray(np.isnan(planes).any(axis=0))
        if n_missing != len(planes) * (valid.size - np.count_nonzero(valid)):
            planes = _read_only(np.where(valid, planes, np.nan))
            summary, _ = _summary(planes)
    mean, spread = summary[0], summary[1]
    for channel, size in enumerate(summary[2].tolist()):
        if size != size:
            raise ValueError(
                f"{name} holds infinity, or values too large to add up. Mark pixels without "
                "data by NaN, for example with np.where(np.isfinite(image), image, np.nan)."
            )
        if size < 0.01 and spread[channel] and _is_rounding(planes[channel], precision):
            planes = planes.copy()
            planes[channel] = planes[channel] * 0 + mean[channel]
            planes, spread[channel] = _read_only(planes), 0
    return Image(planes, valid, mean, spread, has_channel_axis, name, spacing)


def _read_only(planes: Array) -> Array:
    if planes.size <= _PART or (planes.dtype == np.float64 and planes.flags.c_contiguous):
        converted = np.ascontiguousarray(planes, dtype=np.float64).view()
    else:
        converted = np.empty(planes.shape)
        map_parts(_copy, _blocks(planes, converted, _PART))
    converted.setflags(write=False)
    return converted


def _copy(pair: tuple[Array, Array]) -> None:
    source, target = pair
    if abs(source.strides[-1]) < _CACHE_LINE:
        target[...] = source
        return
    for block, place in _blocks(source, target, _BLOCK):
        place[...] = block.copy(order="K")  # rows a power of 2 apart would evict each other


def _blocks(source: Array, target: Array, size: int) -> Iterator[tuple[Array, Array]]:
    """Cut two arrays alike, into blocks of at most `size` values that lie close together in both.

    Copied as a whole, an array in another order would miss the cache at every value.
    """
    if source.size <= size:
        yield source, target
        return
    steps = zip(source.shape, source.strides, target.strides)
    spans = [(n - 1) * (1 + min(abs(a) // source.itemsize, b // 8)) for n, a, b in steps]
    axis = spans.index(max(spans))
    middle = source.shape[axis] // 2
    for half in slice(middle), slice(middle, None):
        box = (slice(None),) * axis + (half,)
        yield from _blocks(source[box], target[box], size)


def _summary(planes: Array) -> tuple[Array, int]:
    """Return the channels' means, spreads and their ratios as rows, and the count of NaN values."""
    rows = planes.reshape(len(planes), -1)
    summary = np.empty((3, len(rows)))
    if rows.shape[1] < _PART:
        return summary, _summarise(rows, 0, len(rows), summary)
    return summary, sum(map_parts(lambda c: _summarise(rows, c, c + 1, summary), range(len(rows))))


def _is_rounding(plane: Array, precision: Any) -> bool:
    """Whether the values differ by no more than the rounding of the type they came in."""
    low, high = np.nanmin(plane), np.nanmax(plane)
    return bool(high - low <= 4 * float(np.spacing(precision(max(-low, high)))))


@kernel
def _summarise(planes: Array, first: int, stop: int, summary: Array) -> int:
    """Write some rows' mean, spread and their ratio (NaN if infinite). Count the NaN values."""
    size = planes.shape[1]
    n_missing = 0
    for channel in range(first, stop):
        # Deviations from a pixel's value lose nothing to a large offset.
        origin = 0.0
        for p in range(size):
            if planes[channel, p] == planes[channel, p]:
                origin = planes[channel, p]
                break
        count, total, distance = 0, 0.0, 0.0
        for block in range(0, size, _RUN):
            end = block + _RUN if block + _RUN < size else size
            n_valid, steps, lengths = end - block, 0.0, 0.0
            for p in range(block, end):
                step = planes[channel, uint64(p)] - origin
                steps += step
                lengths += abs(step)
            if lengths != lengths:  # most runs have no NaN, and are twice as fast without the test
                n_valid, steps, lengths = 0, 0.0, 0.0
                for p in range(block, end):
                    value = planes[channel, uint64(p)]
                    step = value - origin if value == value else 0.0
                    n_valid += value == value
                    steps += step
                    lengths += abs(step)
            count += n_valid
            total += steps
            distance += lengths
        n_missing += size - count
        count += count == 0
        mean, spread = origin + total / count, distance / count
        summary[0, channel] = mean
        summary[1, channel] = spread if spread > 1e-305 else 0.0
        summary[2, channel] = spread / (abs(mean) + spread + 1e-40)
    return n_missing
