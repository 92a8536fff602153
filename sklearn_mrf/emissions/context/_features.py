"""What surrounds each pixel, at seven scales.

Each level of the pyramid gives its blurred channels and the shapes of the first one. It also hands
its energies down the pyramid, and coarser levels summarise their means. Features stay on their
level's grid until they are read, and the full-size ones are made slab by slab.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parallel import map_parts
from ...images import blur, blur_valid
from ._filters import N_SHAPES, N_SUMMARIES, energies, log_size, shapes, summarise, total_slope
from ._tables import Table, sum_of_products

N_LEVELS = 7
ALIGNMENT = 2 ** (N_LEVELS - 1)
# In steps of the coarsest grid: its own making, the blur, a difference and the interpolation.
REACH = 4 * ALIGNMENT
_LAST_SOURCE = 4  # the last level whose energies are averaged
_SLAB_PIXELS = 2**17
_FEWEST_PAGES = 16  # in a slab, so that its halo is not most of it
_BATCH = 4096  # pixels whose products stay in the cache
_HALO = 4  # two blurs and a difference, rounded up to keep the grid


class Level(NamedTuple):
    """One level of the pyramid, before it is blurred."""

    number: int
    planes: Array  # (channels, *shape), float32 and finite
    weights: Array | None  # (*shape): the share of valid pixels
    energies: list[Array]  # from each of `_sources`, (n_energies, *shape)
    halvings: Array  # (ndim,)
    spacing: Array  # (ndim,): a pixel's sides, the shortest being 1

    @property
    def scales(self) -> Array:
        """The level's own step over the step along each axis."""
        return (2**self.number / (self.spacing * 2**self.halvings)).astype(np.float32)

    @property
    def axes(self) -> list[bool]:
        """Which axes are fine enough to be blurred and halved: coarse ones wait for the others."""
        return (self.scales > 0.5**0.5).tolist()

    def blurred(self, planes: Array, factor: int = 1) -> Array:
        return blur_valid(planes, self.weights, self.axes, factor)

    def slab(self, start: int, stop: int) -> "Level":
        """Cut the first level along its first axis."""
        weights = None if self.weights is None else self.weights[start:stop]
        return self._replace(planes=self.planes[:, start:stop], weights=weights)


def _sharp_and_blurred(level: Level) -> tuple[Array, Array]:
    """Return the planes with the rim of the nodata filled in, for differences; and their blur."""
    blurred = level.blurred(level.planes)
    if level.weights is None:
        return level.planes, blurred
    return np.where(level.weights > 0, level.planes, blurred), blurred


def _sources(number: int) -> list[int]:
    """Return the levels whose energies reach this one: the first's twice, sharp and blurred."""
    return [0, *range(min(number, _LAST_SOURCE + 1))] if number else []


def _summarised(number: int) -> list[int]:
    """Return which of its energies a level summarises. Neighbouring levels' are near copies."""
    return [i for i, source in enumerate(_sources(number)) if (number - source) % 2]


def count_features(n_channels: int) -> list[int]:
    """Return each level's number of features."""
    own = n_channels + N_SHAPES
    summary = N_SUMMARIES + (n_channels > 1)
    coarse = [own + N_SHAPES + summary * len(_summarised(n)) for n in range(1, N_LEVELS)]
    return [2 * own, *coarse]


def _describe(level: Level) -> list[Array]:
    """Return the level's features, in groups of shape (n, *shape)."""
    sharp, blurred = _sharp_and_blurred(level)
    groups = [blurred, shapes(blurred[0], level.scales)]
    if level.number == 0:
        return [*groups, sharp, shapes(sharp[0], level.scales)]
    # The roughness is an image of its own, in which smooth bands and spots show.
    roughness = log_size(level.blurred(total_slope(level.energies[1])))
    groups.append(shapes(roughness[0], level.scales))
    chosen = [level.energies[i] for i in _summarised(level.number)]
    return groups + map_parts(lambda values: summarise(level.blurred(values)), chosen)


def _reduce(level: Level) -> Level:
    """Return the next level, with this one's energies added."""
    sharp, blurred = _sharp_and_blurred(level)
    sources = [sharp, blurred] if level.number == 0 else [blurred]
    handed_down = list(level.energies)
    for planes in sources if level.number <= _LAST_SOURCE else []:
        handed_down.append(energies(planes, level.scales))
    kept = tuple(slice(None, None, 1 + is_halved) for is_halved in level.axes)
    return Level(
        level.number + 1,
        np.ascontiguousarray(blurred[:, *kept]),
        None if level.weights is None else blur(level.weights[None], level.axes, 2)[0],
        [level.blurred(values, 2) for values in handed_down],
        level.halvings + level.axes,
        level.spacing,
    )


def slab_length(shape: tuple[int, ...]) -> int:
    return 2 * max(_SLAB_PIXELS // math.prod(shape[1:]) // 2, _FEWEST_PAGES // 2)


def _reduce_by_slabs(level: Level) -> Level:
    """Return ``_reduce(level)`` for the first level, without holding its energies whole."""
    shape = level.planes.shape[1:]
    length = slab_length(shape)
    step = 1 + level.axes[0]

    def reduce_slab(start: int) -> tuple[Level, slice]:
        before = min(start, _HALO)
        part = _reduce(level.slab(start - before, start + length + _HALO))
        return part, slice(before // step, (before + length) // step)

    parts = map_parts(reduce_slab, range(0, shape[0], length))
    last, _ = parts[-1]
    planes = np.concatenate([part.planes[:, kept] for part, kept in parts], axis=1)
    weights = None if level.weights is None else blur(level.weights[None], level.axes, 2)[0]
    joined = [
        np.concatenate([part.energies[i][:, kept] for part, kept in parts], axis=1)
        for i in range(len(last.energies))
    ]
    return last._replace(planes=planes, weights=weights, energies=joined)


def _as_table(level: Level) -> Table:
    return Table(np.moveaxis(np.concatenate(_describe(level)), 0, -1), level.halvings)


class Features:
    """The features of one image.

    Parameters
    ----------
    planes : array of shape (channels, *shape)
        In float32 and in units of the images' deviation, with any finite value for nodata.
    valid : array of shape `shape`, or None
    spacing : array of shape (ndim,)
    """

    def __init__(self, planes: Array, valid: Array | None, spacing: Array) -> None:
        self.shape = planes.shape[1:]
        weights = None if valid is None else valid.astype(np.float32)
        halvings = np.zeros(len(self.shape), np.intp)
        self.first = Level(0, planes, weights, [], halvings, spacing / spacing.min())
        level = _reduce_by_slabs(self.first)
        self.tables = [_as_table(level)]
        while level.number < N_LEVELS - 1:
            level = _reduce(level)
            self.tables.append(_as_table(level))

    def rows(self, pixels: Array) -> Array:
        """Return the features (n, n_values) of pixels (ndim, n) that are in row-major order."""
        columns = np.cumsum(count_features(len(self.first.planes)))
        rows = np.zeros((pixels.shape[1], columns[-1]), np.float32)
        for run in self._runs(pixels):
            rows[run, : columns[0]] = self._finest(pixels[:, run]).T
        for table, column in zip(self.tables, columns):
            table.add_to(rows, pixels, column)
        return rows

    def times(self, matrix: Array, pixels: Array) -> Iterator[Array]:
        """Yield ``rows(pixels) @ matrix`` in consecutive batches, without forming the rows.

        Interpolation is linear, so each level is multiplied on its own grid, and only the sum is
        brought to full size.
        """
        columns = np.cumsum(count_features(len(self.first.planes)))
        finest, *others = np.split(matrix, columns[:-1])
        for run in self._runs(pixels):
            places = np.ascontiguousarray(pixels[:, run])
            values = self._finest(places)
            coarse = sum_of_products(self.tables, others, places[0, 0], places[0, -1])
            for first in range(0, places.shape[1], _BATCH):
                batch = slice(first, first + _BATCH)
                products = values[:, batch].T @ finest
                coarse.add_to(products, places[:, batch])
                yield products

    def _runs(self, pixels: Array) -> Iterator[slice]:
        """Split the pixels into those of one slab after another."""
        pages = pixels[0]
        done = 0
        while done < len(pages):
            stop = int(np.searchsorted(pages, pages[done] + slab_length(self.shape)))
            yield slice(done, stop)
            done = stop

    def _finest(self, pixels: Array) -> Array:
        """Return the first level's features (n_values, n) for the pixels of one slab."""
        first, last = pixels[0, 0], pixels[0, -1]
        start = max(first - 2, 0)  # for a blur and a difference
        values = np.concatenate(_describe(self.first.slab(start, last + 3)))
        values = values[:, first - start : last + 1 - start].reshape(len(values), -1)
        before = first * math.prod(self.shape[1:])
        begin, end = np.ravel_multi_index(tuple(pixels[:, [0, -1]]), self.shape) - before
        if end + 1 - begin == pixels.shape[1]:  # there is no gap
            return values[:, begin : end + 1]
        return values.take(np.ravel_multi_index(tuple(pixels), self.shape) - before, axis=1)
