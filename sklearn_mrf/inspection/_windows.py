"""Statistics of the texture in windows of several sizes.

A window is a pixel of a coarse level of the pyramid. Its statistics are the means of the finer
levels' ring fields, and its own shade. None depends on the image's gain or offset.
"""

from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..images import blur, spread
from ._levels import ENERGY, FIRST_SIGNED, N_BRIGHTNESS_FIELDS, Level, sum_ring_fields

FINEST_WINDOW = 2  # the first level whose pixels pool enough of the fields for a steady mean
_ABSOLUTE_WINDOW = 3  # one size is enough to tell what kind of surface this is
_MOST_POOLED_LEVELS = 4  # which bounds the number of statistics
_FIELD_FLOOR = 0.02  # keeps the logarithm of a flat area finite; the fields lie near 0.5
_MEDIAN_SITES = 1024
_OPPOSITE_NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1))


class Windows(NamedTuple):
    """One set of statistics, at each pixel of a level."""

    statistics: Array  # (n_statistics, h, w)
    coverage: Array  # (h, w): the share of each window that lies on the surface
    level: int
    is_spot: bool = False  # a shade alone, which one Gaussian describes


class _Pooled(NamedTuple):
    """The logarithms or means of one level's fields, in the windows of a coarser level."""

    deviations: Array  # (n_fields, h, w), from the medians
    medians: Array  # (n_fields, 1, 1), over the image


def describe_windows(levels: list[Level], colour: Array) -> list[Windows]:
    """Return the sets of statistics, given an image's pyramid and its mean colour (channels,).

    All sets but one are relative to the image's own medians, as good parts differ from one another
    more than within themselves. A change of one statistic in fifty is lost among the others, so
    shade and contrast also get small sets of their own.
    """
    sums, contrasts = zip(*map(sum_ring_fields, levels[:-1]))
    unit = contrasts[1]  # that of level 0 would follow the camera's noise
    coverages = _coverages(levels[0], len(levels))
    coarsest = len(levels) - 1

    sets = []
    finer_sums = [sums[0]]
    for level in range(FINEST_WINDOW, len(levels)):
        finer_sums = [blur(each, factor=2) for each in finer_sums] + [sums[level - 1]]
        finer_sums = finer_sums[-_MOST_POOLED_LEVELS:]
        pooled = map_parts(_pool, finer_sums)
        planes, valid, _ = levels[level]
        shade = (planes - _median(planes, valid)) * valid / unit
        coverage = coverages[level]

        texture = [each.deviations for each in pooled] + [shade, _neighbour_sums(shade[0])]
        sets.append(Windows(np.concatenate(texture), coverage, level))
        if level == FINEST_WINDOW:
            sets.append(Windows(shade, coverage, level, is_spot=True))
        if level == min(_ABSOLUTE_WINDOW, coarsest):
            absolute = _absolute(pooled, np.divide(contrasts, unit), shade, colour / unit)
            sets.append(Windows(absolute, coverage, level))
        if level == coarsest:
            tone = [each.deviations[ENERGY, None] for each in pooled] + [blur(shade)]
            sets.append(Windows(np.concatenate(tone), coverage, level))
    return sets


def _absolute(pooled: list[_Pooled], contrasts: Array, shade: Array, colour: Array) -> Array:
    """Put back what the whole image has, bar its exposure: medians, levels' contrasts and hue."""
    parts = []
    for (deviations, medians), contrast in zip(pooled, contrasts):
        fields = deviations + medians
        fields[ENERGY] += np.log(contrast)
        parts.append(fields)
    hues = shade[1:] + colour[1:, None, None]
    return np.concatenate([*parts, shade[:1], hues], dtype=np.float32)


def _coverages(finest: Level, n_levels: int) -> list[Array]:
    """Return the share of whole rings in each level's windows, at edges and nodata alike."""
    frame = 2**n_levels
    shares = np.pad(finest.complete, frame).astype(np.float32)[None]
    coverages = [finest.valid]
    for _ in range(1, n_levels):
        shares = blur(shares, factor=2)
        frame //= 2
        coverages.append(blur(shares)[0, frame:-frame, frame:-frame])
    return coverages


def _pool(sums: Array) -> _Pooled:
    """Average the sums of `sum_ring_fields` in each window. One that saw nothing is typical."""
    sums = blur(sums)
    fields, weights = sums[:-1], sums[-1]
    seen = weights > 0
    fields /= np.where(seen, weights, 1)
    for magnitudes in fields[:FIRST_SIGNED], fields[N_BRIGHTNESS_FIELDS:]:
        np.log(magnitudes + _FIELD_FLOOR, out=magnitudes)
    medians = _median(fields, weights >= weights.max() / 2)
    fields -= medians
    fields *= seen
    return _Pooled(fields, medians)


def _median(planes: Array, where: Array) -> Array:
    """Return each plane's median (planes, 1, 1) over an even sample of the marked pixels."""
    marked = np.flatnonzero(where)
    chosen = marked[spread(len(marked), _MEDIAN_SITES)]
    sample = planes.reshape(len(planes), -1).take(chosen, axis=1)
    middle = len(chosen) // 2
    return np.partition(sample, middle)[:, middle, None, None]


def _neighbour_sums(plane: Array) -> Array:
    """Return the sum of each pair of opposite neighbours: the terms of a GMRF of order 2."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(plane, 1, "edge"), plane.shape)
    return np.array([around[1 + a, 1 + b] + around[1 - a, 1 - b] for a, b in _OPPOSITE_NEIGHBOURS])
