"""The pixels of an image or a volume, as a graph whose pairs are implicit.

The slots are the pixels in a frame of invalid ones. So in any dimension a neighbour is a constant
step away, and no kernel tests for the image's edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from types import EllipsisType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._compile import Array, kernel
from .._parameters import check_integer
from ._graph import RUN_LENGTH, Band, Graph, Neighbors, critical_beta
from ._sweeps import sum_neighbors

# A band has at least this many slots, which about fill the cache, and this many rows or pages.
_BAND_SLOTS = 2**16
_BAND_LAYERS = 16
_MOST_LISTED = 2**18  # sites


class Geometry(NamedTuple):
    """The checked settings that say which pixels are neighbours."""

    connectivity: int
    spacing: tuple[float, ...]  # relative to the smallest

    @classmethod
    def check(cls, ndim: int, connectivity: int, spacing: ArrayLike | None) -> "Geometry":
        ndim = check_integer("ndim", ndim, 2, 3)
        connectivity = check_integer(f"With ndim={ndim}, connectivity", connectivity, 1, ndim)
        sizes = np.ones(ndim) if spacing is None else np.asarray(spacing)
        if sizes.dtype.kind not in "iuf" or sizes.shape not in ((), (ndim,)):
            raise ValueError(f"spacing must hold ndim={ndim} numbers; got {spacing!r}.")
        if not (np.isfinite(sizes) & (sizes > 0)).all():
            raise ValueError(f"spacing must be finite and greater than 0; got {spacing!r}.")
        return cls(connectivity, tuple(np.broadcast_to(sizes / sizes.min(), ndim).tolist()))

    @property
    def ndim(self) -> int:
        return len(self.spacing)

    def lattice(self, valid: Array) -> "Lattice":
        """Return the graph of the pixels where the mask `valid` is true."""
        moves = np.array(list(product((-1, 0, 1), repeat=self.ndim)))
        n_axes = np.abs(moves).sum(axis=1)
        moves = moves[(n_axes >= 1) & (n_axes <= self.connectivity)]
        # The last axis always keeps its moves, so that there are some.
        is_flat = np.array([*valid.shape[:-1], 0]) == 1
        moves = moves[~moves[:, is_flat].any(axis=1)]
        framed = np.pad(np.ascontiguousarray(valid), 1)
        return Lattice(
            shape=framed.shape,
            valid=framed.ravel(),
            steps=moves @ framed.strides,
            weights=1 / np.linalg.norm(moves * self.spacing, axis=1),
            lengths=np.linalg.norm(moves, axis=1),
            runs=_find_runs(framed),
            n_sites=int(np.count_nonzero(valid)),
            geometry=self,
        )


@dataclass(frozen=True, eq=False)
class Lattice(Graph):
    """A grid with a weight for each direction, and optionally a factor on it for each pair."""

    shape: tuple[int, ...]  # with the frame
    valid: Array
    steps: Array  # (n_steps,) ascending, so the opposite of steps[d] is steps[-1 - d]
    weights: Array  # (n_steps,)
    lengths: Array  # (n_steps,) in pixels
    runs: Array  # each within one row
    n_sites: int
    geometry: Geometry
    # (n_steps // 2, n_slots) in float32: the factor between a slot and the one a forward step on.
    affinities: Array | None = None

    @property
    def forward_steps(self) -> Array:
        return self.steps[self.steps > 0]

    @property
    def degree(self) -> float:
        return float(self.weights.sum())

    @property
    def neighbors(self) -> Neighbors:
        return self.steps, self.weights.astype(np.float32), self.affinities, None

    @cached_property
    def bands(self) -> list[Band]:
        reach = int(self.steps[-1])
        covered = np.cumsum(self.runs[:, 1] - self.runs[:, 0])
        most = covered[-1:].sum() // max(_BAND_SLOTS, _BAND_LAYERS * reach)
        if most < 2:
            return [self.whole]
        n_bands = 2 ** int(np.log2(most))  # which threads can share evenly
        cuts = np.searchsorted(covered, np.arange(1, n_bands) * covered[-1] // n_bands)
        bands = []
        for runs in np.split(self.runs, cuts):
            first = int(runs[0, 0])
            stop = int(runs[-1, 1])
            rims = slice(first, first + reach), slice(stop - reach, stop)
            bands.append(Band(first, stop, runs, rims))
        return bands

    def with_affinities(self, affinities: Array) -> "Lattice":
        """Return the lattice with these finite, non-negative factors on its pairs' weights."""
        expected = (len(self.forward_steps), len(self.valid))
        if affinities.shape != expected:
            raise ValueError(f"affinities must have shape {expected}; got {affinities.shape}.")
        return replace(self, affinities=np.ascontiguousarray(affinities, np.float32))

    def framed(self, values: Array, fill: float) -> Array:
        return np.pad(values, 1, constant_values=fill).ravel()

    def unframed(self, values: Array) -> Array:
        """The result is a view."""
        inner: tuple[EllipsisType | slice, ...] = (..., *[slice(1, -1)] * len(self.shape))
        return values.reshape(*values.shape[:-1], *self.shape)[inner]

    def slots(self, first: int = 0, stop: int | None = None) -> Array:
        return np.flatnonzero(self.valid[first:stop]) + first

    def pairs(self) -> Iterator[tuple[slice, slice, float | Array]]:
        weights = self.weights[self.steps > 0].tolist()
        for index, step in enumerate(self.forward_steps.tolist()):
            weight = weights[index]
            if self.affinities is not None:
                weight = weight * self.affinities[index, :-step]
            yield slice(None, -step), slice(step, None), weight

    def edges(self) -> tuple[Array, Array, Array]:
        sites = self.scatter(np.arange(self.n_sites, dtype=np.int32), -1)
        most = self.n_sites * len(self.forward_steps)
        tails, heads = np.empty((2, most), np.uint32)
        weights = np.empty(most, np.float32)
        steps, step_weights, affinities, _ = self.neighbors
        n = _list_edges(sites, steps, step_weights, affinities, tails, heads, weights)
        return tails[:n], heads[:n], weights[:n]

    def subgraph(self, keep: Array) -> "Lattice":
        valid = self.scatter(keep, False)
        runs = _find_runs(valid.reshape(self.shape))
        return replace(self, valid=valid, runs=runs, n_sites=int(np.count_nonzero(keep)))

    def cells(self, side: int) -> Array:
        numbers = np.zeros((), np.intp)
        for size in self.shape:
            numbers = np.add.outer(numbers * size, (np.arange(size) - 1) // side)
        return self.gather(numbers.ravel())

    @cached_property
    def _listed(self) -> Array:
        """The sites' slots in the form that indexes fastest, unless that takes much memory."""
        return self.slots() if self.n_sites <= _MOST_LISTED else self.valid

    def scatter(self, values: Array, fill: float) -> Array:
        spread = np.full((*values.shape[:-1], len(self.valid)), fill, values.dtype)
        inside = self.unframed(spread)
        if inside.size == values.size:
            inside[...] = values.reshape(inside.shape)
            return spread
        for row in np.ndindex(values.shape[:-1]):
            spread[row][self._listed] = values[row]
        return spread

    def gather(self, values: Array) -> Array:
        gathered = np.empty((*values.shape[:-1], self.n_sites), values.dtype)
        inside = self.unframed(values)
        if inside.size == gathered.size:
            gathered.reshape(inside.shape)[...] = inside
            return gathered
        for row in np.ndindex(values.shape[:-1]):
            gathered[row] = values[row][self._listed]
        return gathered

    def neighbor_sum(self, values: Array) -> Array:
        rows = np.zeros(np.atleast_2d(values).shape, np.float32)
        np.copyto(rows, values, where=self.valid)
        sums = np.zeros(rows.shape, np.float32)
        sum_neighbors(rows, 0.0, self.valid.astype(np.float32), self.runs, self.neighbors, sums)
        return sums.reshape(values.shape)

    def borders(self, labels: Array, n_classes: int) -> Array:
        totals = np.zeros((n_classes, n_classes))
        _add_borders(labels, self.runs, self.steps, self.weights, self.affinities, totals)
        return totals + totals.T

    def critical_beta(self, n_classes: int) -> float:
        return critical_beta(n_classes, self.degree)


def _find_runs(framed: Array) -> Array:
    """Cover each row, from its first valid slot to its last, with runs."""
    width = framed.shape[-1]
    rows = framed.reshape(-1, width)
    used = np.flatnonzero(rows.any(axis=1))
    first = used * width + rows.argmax(axis=1)[used]
    stop = (used + 1) * width - rows[:, ::-1].argmax(axis=1)[used]
    starts = first[:, None] + np.arange(0, width, RUN_LENGTH)
    runs = np.stack([starts, np.minimum(starts + RUN_LENGTH, stop[:, None])], axis=-1)
    return np.ascontiguousarray(runs[starts < stop[:, None]])


@kernel
def _list_edges(
    sites: Array,
    steps: Array,
    step_weights: Array,
    affinities: Array | None,
    tails: Array,
    heads: Array,
    weights: Array,
) -> int:
    """Write the pairs of `sites` (n_slots,), which is -1 in invalid slots, and count them."""
    half = len(steps) // 2
    n = 0
    for p in range(len(sites)):
        if sites[p] < 0:
            continue
        for d in range(half):
            head = sites[np.uint64(p + steps[half + d])]
            edge = np.uint64(n)
            tails[edge] = sites[p]
            heads[edge] = head
            weights[edge] = step_weights[half + d]
            if affinities is not None:
                weights[edge] *= affinities[d, p]
            n += head >= 0
    return n


@kernel
def _add_borders(
    labels: Array,
    runs: Array,
    steps: Array,
    weights: Array,
    affinities: Array | None,
    totals: Array,
) -> None:
    """Add the weight of each unequal pair to `totals` (n_classes, n_classes), in one order."""
    half = len(steps) // 2
    found = np.empty(RUN_LENGTH + 1, np.uint64)
    for run in range(len(runs)):
        for d in range(half):
            step = np.uint64(steps[half + d])
            # Listing the pairs first spares a branch that no processor could predict.
            n_found = 0
            for p in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                found[np.uint64(n_found)] = p
                are_valid = (labels[p] | labels[p + step]) >= 0
                n_found += are_valid & (labels[p] != labels[p + step])
            for i in range(n_found):
                p = found[i]
                weight = weights[half + d]
                if affinities is not None:
                    weight *= affinities[d, p]
                totals[labels[p], labels[p + step]] += weight
