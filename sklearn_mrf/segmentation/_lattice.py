"""The sites of a field, and the evidence at them.

Arrays over sites are flat and have a frame of invalid sites, so in any dimension a neighbour is a
constant step away and no kernel tests for edges. A label of -1 marks an invalid site.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array, kernel
from .._parameters import check_integer

# The most sites that a sweep treats at once.
RUN_LENGTH = 512
# Scores beyond this would overflow float32 when added up.
LARGEST_SCORE = 1e30
_CHUNK = 2**16


class Lattice(NamedTuple):
    shape: tuple[int, ...]  # with the frame
    valid: Array
    steps: Array  # ascending, so the opposite of steps[d] is steps[-1 - d]
    weights: Array
    lengths: Array  # of each step, in sites
    runs: Array  # (n, 2): stretches of one row that cover the valid sites
    n_sites: int
    geometry: "Geometry"

    def framed(self, values: Array, fill: Any) -> Array:
        return np.pad(values, 1, constant_values=fill).ravel()

    def unframed(self, values: Array) -> Array:
        """Return a view of (..., flat sites) as (..., *image shape)."""
        inner: tuple[Any, ...] = (slice(1, -1),) * len(self.shape)
        return values.reshape(*values.shape[:-1], *self.shape)[(..., *inner)]

    def pairs(self) -> Iterator[tuple[slice, slice, float]]:
        """Yield where both ends of the pairs in each direction lie, and their weight."""
        for step, weight in zip(self.steps.tolist(), self.weights.tolist()):
            if step > 0:
                yield slice(None, -step), slice(step, None), weight

    def along_axes(self) -> "Lattice":
        """Return the lattice without its diagonal pairs."""
        kept = self.lengths == 1
        return self._replace(
            steps=self.steps[kept], weights=self.weights[kept], lengths=self.lengths[kept]
        )

    def borders(self, labels: Array, n_classes: int) -> Array:
        """Return the weight of the pairs between each two different classes."""
        totals = np.zeros((n_classes, n_classes))
        _add_borders(labels, self.runs, self.steps, self.weights, totals)
        return totals + totals.T

    def count_pairs(self, labels: Array) -> tuple[float, float]:
        """Return the weight of all pairs, and of those with unequal labels."""
        total = unequal = 0.0
        for here, there, weight in self.pairs():
            both = self.valid[here] & self.valid[there]
            total += weight * np.count_nonzero(both)
            unequal += weight * np.count_nonzero(both & (labels[here] != labels[there]))
        return float(total), float(unequal)

    def agreement(self, labels: Array) -> float:
        total, unequal = self.count_pairs(labels)
        return 1 - unequal / total if total else 1.0

    def critical_beta(self, n_classes: int) -> float:
        return critical_beta(n_classes, self.weights.sum())


def critical_beta(n_classes: int, n_neighbours: float) -> float:
    """Where the prior orders itself: exact for four neighbours, and for more the same pull."""
    return float(np.log(1 + np.sqrt(n_classes)) * 4 / max(n_neighbours, 4))


class Geometry(NamedTuple):
    """The checked settings that say which sites are neighbours."""

    connectivity: int
    spacing: tuple[float, ...]

    @classmethod
    def check(cls, ndim: Any, connectivity: Any, spacing: Any) -> "Geometry":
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

    def lattice(self, valid: Array) -> Lattice:
        framed = np.pad(np.ascontiguousarray(valid), 1)
        moves = np.array(list(product((-1, 0, 1), repeat=self.ndim)))
        moves = moves[np.isin(np.abs(moves).sum(axis=1), range(1, self.connectivity + 1))]
        is_flat = np.array([*valid.shape[:-1], 0]) == 1
        moves = moves[~moves[:, is_flat].any(axis=1)]
        weights = 1 / np.linalg.norm(moves * self.spacing, axis=1)
        steps, n_sites = moves @ framed.strides, int(np.count_nonzero(valid))
        lengths, runs = np.linalg.norm(moves, axis=1), _runs(framed)
        return Lattice(framed.shape, framed.ravel(), steps, weights, lengths, runs, n_sites, self)


def _runs(framed: Array) -> Array:
    width = framed.shape[-1]
    rows = framed.reshape(-1, width)
    used = np.flatnonzero(rows.any(axis=1))
    first = used * width + rows.argmax(axis=1)[used]
    stop = (used + 1) * width - rows[:, ::-1].argmax(axis=1)[used]
    starts = first[:, None] + np.arange(0, width, RUN_LENGTH)
    runs = np.stack([starts, np.minimum(starts + RUN_LENGTH, stop[:, None])], axis=-1)
    return np.ascontiguousarray(runs[starts < stop[:, None]])


class Field(NamedTuple):
    lattice: Lattice
    scores: Array  # (classes, flat sites) in float32: the log-likelihood less each site's best
    best: Array  # the label with that best score
    offset: float  # the sum of what was taken off

    @property
    def n_classes(self) -> int:
        return len(self.scores)

    def clamp(self, labels: Array) -> None:
        """Rule out, in place, every class but the given one where a framed map has a label."""
        known = (labels >= 0) & self.lattice.valid
        self.best[known] = labels[known]
        for k, scores in enumerate(self.scores):
            scores[known] = np.where(labels[known] == k, 0, -np.inf)

    def energy(self, labels: Array, beta: float) -> float:
        unequal = self.lattice.count_pairs(labels)[1]
        return beta * unequal - self.offset - _sum_chosen(self.scores, labels)


def make_field(
    lattice: Lattice, n_classes: int, vectors: Array, score: Callable[[Array], Array] = np.asarray
) -> Field:
    """Collect the evidence, a part at a time.

    `vectors` has a row for each valid site, and `score` turns rows into log-likelihoods.
    """
    scores = np.zeros((n_classes, len(lattice.valid)), np.float32)
    best = np.full(len(lattice.valid), -1, np.int16)
    done, offset = 0, 0.0
    for first in range(0, len(best), _CHUNK):
        sites = np.flatnonzero(lattice.valid[first : first + _CHUNK]) + first
        if len(sites):
            values = np.require(score(vectors[done : done + len(sites)]).T, float, ["C", "W"])
            offset += _store(values, sites, scores, best)
            done += len(sites)
    return Field(lattice, scores, best, offset)


@kernel
def _store(values: Array, sites: Array, scores: Array, best: Array) -> float:
    n_classes, n = values.shape
    total = 0.0
    for i in range(n):
        site, top, label = np.uint64(sites[i]), values[0, i], 0
        for k in range(1, n_classes):
            label = k if values[k, i] > top else label
            top = values[k, i] if values[k, i] > top else top
        best[site] = label
        if top == -np.inf:  # no class explains the site, so its neighbours decide
            continue
        total += top
        for k in range(n_classes):
            gap = values[k, i] - top
            scores[k, site] = -LARGEST_SCORE if -np.inf < gap < -LARGEST_SCORE else gap
    return total


@kernel
def _sum_chosen(scores: Array, labels: Array) -> float:
    total = 0.0
    for k in range(len(scores)):
        for site in range(len(labels)):
            score = scores[k, site]
            total += score if labels[site] == k else 0.0
    return total


@kernel
def _add_borders(labels: Array, runs: Array, steps: Array, weights: Array, totals: Array) -> None:
    found = np.empty(RUN_LENGTH + 1, np.uint64)
    for run in range(len(runs)):
        for d in range(len(steps) // 2):
            step, n = np.uint64(steps[d]), 0
            # Listing the pairs first spares a branch that no processor could predict.
            for p in range(np.uint64(runs[run, 0]), np.uint64(runs[run, 1])):
                found[np.uint64(n)] = p
                n += (labels[p] != labels[p + step]) & ((labels[p] | labels[p + step]) >= 0)
            for i in range(n):
                totals[labels[found[i]], labels[found[i] + step]] += weights[d]
