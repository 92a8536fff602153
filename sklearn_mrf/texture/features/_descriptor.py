"""The recommended descriptor: three Gaussian models at each level, as log-covariances.

- residual: the ring fields of the level and of its blurred copy, which carry most of the class.
- spectral: a pixel and its two ring means in all channels, an isotropic 3D GMRF.
- spatial: the symmetric neighbourhood of the brightness, an oriented 2D GMRF.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ..._compile import Array, aligned_empty
from ...images import Image
from ..models import TooSmallError
from ..moments import TILE_SIZE, Tiles, add_products, offsets_of_order, runs, sum_parts
from ._artefacts import without_artefacts
from ._channels import (
    FLOOR,
    MAX_MODELLED,
    MAX_REPORTED,
    Channels,
    opponent_channels,
    white_channels,
)
from ._levels import Level
from ._pooling import Pool, Term, half_turn_pool, matrix_pools, mean_pool
from ._rings import CHUNK, DIRECTED, SCALAR, SIGNED, STRIDE, Rings, fill_differences, ring

_SCALES = ("fine", "coarse")
# The fields of the residual model: of the brightness, and of each further channel.
_LEADING = {
    scale + field
    for scale in _SCALES
    for field in (*DIRECTED, "size", "contrast", "residual", "skew")
}
_LEADING |= {"coarseenergy", "coarsevalue"}
_FURTHER = {"fineresidual", "finecontrast", "coarseresidual", "coarsecontrast", "coarsevalue"}
_SPECTRAL = {"finepixel", "finedetail", "coarsedetail"}

_FIELD_RIDGE = 3e-3  # the ring fields have no units
_PIXEL_RIDGE = 1e-5  # of the image's variance
_FEWEST_PIXELS = 4
# A huge spike hides a frame or smaller spikes, which the next round finds.
_REPAIR_ROUNDS = 3
_PART = 16 * CHUNK  # the pixels that a thread takes at once


class _Row(NamedTuple):
    """One row that `Rings.fill` writes."""

    field: str
    group: int  # of channels
    term: Term


class _Gaussian:
    """Sets of rows in the buffer of fields, whose covariances add up, and their features."""

    def __init__(
        self, rows: list[list[int]], pools: list[Pool], restore: Array | None = None
    ) -> None:
        plan = Tiles.symmetric(len(rows[0]))
        self.tiles = plan.starts(STRIDE * np.array(rows))
        # Each product, and the means of its two rows: (3, rows, rows).
        totals = plan.totals()
        self.entries = np.array(np.broadcast_arrays(plan.products, totals[:, None], totals))
        self.n_sets = len(rows)
        self.pools = pools
        self.restore = restore  # from the rows to the values that are modelled
        self.names = [name for pool in pools for name in pool.names]

    def describe(self, moments: Array, ridge: float, log_unit: float) -> tuple[Array, list[Array]]:
        """Return each level's means and pooled log-covariance, from the means over its tiles."""
        entries = moments.reshape(len(moments) * self.n_sets, -1).take(self.entries, axis=1)
        covariance = entries[:, 0] - entries[:, 1] * entries[:, 2]
        if self.n_sets > 1:
            covariance = covariance.reshape(len(moments), -1, *covariance.shape[1:]).sum(axis=1)
        if self.restore is not None:
            covariance = self.restore @ covariance @ self.restore.T
        variances, axes = np.linalg.eigh(covariance)
        log_variances = np.log(np.abs(variances) + ridge) + 2 * log_unit
        logarithm = (axes * log_variances[:, None]) @ axes.mT
        return entries[:: self.n_sets, 2, 0], [pool(logarithm) for pool in self.pools]


def _field_rows(n_groups: int, width: int, n_directions: int, illumination: bool) -> list[_Row]:
    terms = [Term(name, direction=d) for name, d in product(DIRECTED, range(n_directions))]
    terms += [Term(name) for name in SCALAR]
    for name, channel in product(SIGNED, range(width)):
        terms.append(Term(name, axis=channel if illumination else None))
    rows = []
    for scale, group, term in product(_SCALES, range(n_groups), terms):
        field = scale + term.name
        name = field if illumination else f"{field}{group}"
        rows.append(_Row(field, group, term._replace(name=name)))
    return rows


def _choose(rows: list[_Row], leading: set[str], further: set[str]) -> tuple[list[int], list[Term]]:
    """Return the buffer's rows and the terms of some fields of the first group, and of the rest."""
    chosen = [i for i, row in enumerate(rows) if row.field in (further if row.group else leading)]
    return chosen, [rows[i].term for i in chosen]


class Descriptor:
    """The plan of the features for one kind of image."""

    def __init__(self, n_channels: int, illumination: bool, rotation: bool, order: int) -> None:
        self.n_channels = n_channels
        self.illumination = illumination
        # An exact invariance should not stop at float32's digits.
        self.dtype = np.float64 if illumination or rotation else np.float32
        self.rotation = rotation
        taps, _ = ring(rotation)
        n_directions = len(taps) // 2
        n_modelled = min(n_channels, MAX_MODELLED)
        self.width = n_modelled if illumination else 1  # channels that count as one vector
        self.n_groups = n_modelled // self.width

        rows = _field_rows(self.n_groups, self.width, n_directions, illumination)
        self.n_ring_rows = len(rows)
        chosen, terms = _choose(rows, _LEADING, _FURTHER)
        self.means = mean_pool(terms)
        self.models = {"residual": _Gaussian([chosen], matrix_pools(terms, n_directions))}
        chosen, terms = _choose(rows, _SPECTRAL, _SPECTRAL)
        self.models["spectral"] = _Gaussian([chosen], matrix_pools(terms))

        half = () if rotation else offsets_of_order(order)
        self.neighbours = np.array([*half, *((-a, -b) for a, b in half)], int).reshape(-1, 2)
        self.margin = int(max(np.abs(taps).max() + 1, np.abs(self.neighbours).max(initial=0)))
        self.n_rows = len(rows) + self.width * len(self.neighbours)
        if half:
            self.models["spatial"] = self._spatial_model(rows)
        self.tiles = np.concatenate([model.tiles for model in self.models.values()])

    def _spatial_model(self, rows: list[_Row]) -> _Gaussian:
        # Differences from the pixel lose fewer digits than the neighbours themselves.
        differences = np.arange(len(rows), self.n_rows).reshape(self.width, -1)
        restore = np.eye(len(self.neighbours) + 1)
        restore[:, -1] = 1
        pixels, _ = _choose(rows, {"finepixel"}, set())
        pool = half_turn_pool([*map(tuple, self.neighbours.tolist()), (0, 0)])
        return _Gaussian(np.column_stack([differences, pixels]).tolist(), [pool], restore)

    def names(self, n_levels: int) -> Iterator[str]:
        n_reported = 0 if self.illumination else min(self.n_channels, MAX_REPORTED)
        for kind, component in product(("mean", "logspread"), range(n_reported)):
            yield f"colour_{kind}{component}"
        names = [f"residual_{scale}logcontrast" for scale in _SCALES]
        names += [f"residual_{name}" for name in self.means.names]
        names += [f"{group}_{name}" for group, model in self.models.items() for name in model.names]
        yield from (f"level{level}_{name}" for level in range(n_levels) for name in names)

    def __call__(self, image: Image, n_levels: int, repair: bool, mirror_to: int) -> Array:
        """Return the features of an image, in the order of `names`.

        With `repair`, artefacts are taken out first. Levels are mirrored out to `mirror_to` pixels.
        """
        channels = self._channels(image)
        for _ in range(_REPAIR_ROUNDS if repair else 0):
            repaired = self._repaired(image, channels, n_levels)
            if repaired is None:
                break
            image = repaired
            channels = self._channels(image)

        moments = np.empty((n_levels, len(self.tiles), TILE_SIZE))
        contrasts = np.empty((n_levels, len(_SCALES)))
        level = Level.of(channels.planes, image.valid)
        for index in range(n_levels):
            if index:
                level = level.coarser()
            measured = level
            keep, count = level.complete(self.margin)
            if count < _FEWEST_PIXELS:
                raise self._too_small(image, index)
            if min(level.shape) < mirror_to:
                # From so few pixels the covariances would be singular, and unlike any in fit.
                measured = level.mirrored(mirror_to)
                keep, count = measured.complete(self.margin)
            contrasts[index], moments[index] = self._measure(measured, keep, count)
        return self._features(channels, contrasts, moments)

    def smallest_side(self, n_levels: int) -> int:
        return (2 * self.margin + 3) * 2 ** (n_levels - 1) - 1

    def _channels(self, image: Image) -> Channels:
        if self.illumination:
            return white_channels(image)
        return opponent_channels(image, self.dtype)

    def _repaired(self, image: Image, channels: Channels, n_levels: int) -> Image | None:
        side = self.smallest_side(n_levels)
        if min(image.shape) < side:
            return None
        repaired = without_artefacts(image, channels.planes)
        return repaired if repaired is not None and min(repaired.shape) >= side else None

    def _too_small(self, image: Image, level: int) -> TooSmallError:
        side = self.smallest_side(level + 1)
        return TooSmallError(
            f"{image.name} is too small at level {level}: it has {image.n_valid} valid pixels "
            f"in {' x '.join(map(str, image.shape))}, and a square of {side} x {side} "
            f"without nodata is needed. {'Lower n_levels' if level else 'Enlarge the region'}."
        )

    def _measure(self, level: Level, keep: Array, count: int) -> tuple[list[float], Array]:
        """Return a level's contrast at each scale, and the means over the tiles of its fields."""
        n_columns = level.shape[1]
        first = self.margin * (n_columns + 1)
        last = keep.size - first
        shape = self.n_groups, self.width, *level.shape
        scales = [Rings(p.reshape(shape), keep, self.rotation) for p in level.scales]
        sizes = [(s.mean_sizes(first, last, count) + FLOOR).astype(self.dtype) for s in scales]
        leading = level.planes[: self.width].reshape(self.width, -1)
        shifts = self.neighbours @ (n_columns, 1)
        keep = keep.reshape(-1)

        def add_up(run: tuple[int, int]) -> Array:
            buffer = aligned_empty((self.n_rows, STRIDE), self.dtype)
            fields = list(buffer[: self.n_ring_rows].reshape(len(scales), -1))
            differences = buffer[self.n_ring_rows :]
            sums = np.zeros((len(self.tiles), TILE_SIZE))
            for start, stop in runs(*run, CHUNK):
                for rings, size, out in zip(scales, sizes, fields):
                    rings.fill(start, stop, size, out)
                fill_differences(leading, shifts, start, keep[start:stop], differences)
                add_products(buffer.reshape(-1), self.tiles, stop - start, sums)
            return sums

        sums = sum_parts(add_up, runs(first, last, _PART))
        return [size[0, 0] for size in sizes], sums / count

    def _features(self, channels: Channels, contrasts: Array, moments: Array) -> Array:
        residual, *others = self.models.values()
        first = len(residual.tiles)
        means, parts = residual.describe(moments[:, :first], _FIELD_RIDGE, 0.0)
        log_contrasts = np.log(contrasts) + channels.log_unit
        table = np.concatenate([log_contrasts, self.means(means), *parts], axis=1)
        # A level's mean with the finer ones is steadier, and bears a change of scale better.
        parts = [table.cumsum(axis=0) / np.arange(1, len(table) + 1)[:, None]]
        for model in others:
            own = moments[:, first : first + len(model.tiles)]
            parts += model.describe(own, _PIXEL_RIDGE, channels.log_unit)[1]
            first += len(model.tiles)
        return np.concatenate([channels.colour, np.concatenate(parts, axis=1).ravel()])


descriptor = lru_cache(maxsize=16)(Descriptor)
