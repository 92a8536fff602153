"""The energy of a labelling, which is all that a solver sees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._compile import Array, kernel
from .._parallel import map_parts
from ._graph import Graph

# Scores beyond this would overflow float32 when added up.
LARGEST_SCORE = 1e30
# Slots that are scored at once, so that their scores in float64 stay small.
_CHUNK = 2**16


class Energy(NamedTuple):
    """Minus the scores of the labels, plus `beta` times the weight of the unequal pairs."""

    graph: Graph
    scores: Array  # (n_classes, n_slots) in float32: the unary scores less each site's best
    best: Array  # (n_slots,) in int16: the label with that best score, or -1
    offset: float  # the sum of what was taken off
    beta: float

    @property
    def n_classes(self) -> int:
        return len(self.scores)

    @property
    def finite_beta(self) -> float:
        """Beta for the kernels, which add up in float32."""
        return float(min(self.beta, LARGEST_SCORE / max(self.graph.degree, 1)))

    def with_beta(self, beta: float) -> "Energy":
        """Return the energy with another beta. The two share their arrays."""
        return self._replace(beta=float(beta))

    def without(self, label: int) -> "Energy":
        """Return the energy of the sites whose best class is another, up to a constant."""
        keep = self.graph.gather(self.best) != label
        scores = self.graph.gather(self.scores).compress(keep, axis=1).T
        return make_energy(self.graph.subgraph(keep), self.n_classes, scores.__getitem__, self.beta)

    def clamp(self, labels: Array) -> None:
        """Rule out, in place, every other class where `labels` (n_slots,) is not negative."""
        known = (labels >= 0) & self.graph.valid
        self.best[known] = labels[known]
        for k, scores in enumerate(self.scores):
            scores[known] = np.where(labels[known] == k, 0, -np.inf)

    def value(self, labels: Array) -> float:
        """Return the energy of `labels` (n_slots,)."""
        _, unequal = self.graph.count_pairs(labels)
        chosen = map_parts(
            lambda band: _sum_chosen(self.scores, labels, band.first, band.stop), self.graph.bands
        )
        return self.beta * unequal - self.offset - sum(chosen)


def make_energy(
    graph: Graph, n_classes: int, score: Callable[[slice], Array], beta: float = 0.0
) -> Energy:
    """Collect the unary scores, a chunk at a time.

    `score(rows)` returns those of a slice of the valid sites, as (n_rows, n_classes).
    """
    n_slots = len(graph.valid)
    scores = np.zeros((n_classes, n_slots), np.float32)
    best = np.full(n_slots, -1, np.int16)
    firsts = range(0, n_slots, _CHUNK)
    counts = [np.count_nonzero(graph.valid[first : first + _CHUNK]) for first in firsts]
    starts = np.cumsum([0, *counts]).tolist()

    def collect(chunk: int) -> float:
        slots = graph.slots(firsts[chunk], firsts[chunk] + _CHUNK)
        values = score(slice(starts[chunk], starts[chunk + 1]))
        if values.shape != (len(slots), n_classes):
            raise ValueError(
                f"Expected scores of shape {(len(slots), n_classes)}, a row for each site and "
                f"a column for each class; got {values.shape}."
            )
        return _store(np.require(values.T, float, ["C", "W"]), slots, scores, best)

    offset = sum(map_parts(collect, np.flatnonzero(counts).tolist()))
    return Energy(graph, scores, best, float(offset), float(beta))


@kernel
def _store(values: Array, slots: Array, scores: Array, best: Array) -> float:
    """Write `values` (n_classes, n) to their slots, less their maxima. Return the maxima's sum."""
    n_classes, n = values.shape
    total = 0.0
    for i in range(n):
        slot = np.uint64(slots[i])
        top = values[0, i]
        label = 0
        for k in range(1, n_classes):
            label = k if values[k, i] > top else label
            top = values[k, i] if values[k, i] > top else top
        best[slot] = label
        if top == -np.inf:  # no class explains the site, so its neighbours decide
            continue
        total += top
        for k in range(n_classes):
            gap = values[k, i] - top
            scores[k, slot] = -LARGEST_SCORE if -np.inf < gap < -LARGEST_SCORE else gap
    return total


@kernel
def _sum_chosen(scores: Array, labels: Array, first: int, stop: int) -> float:
    total = 0.0
    for k in range(len(scores)):
        for slot in range(np.uint64(first), np.uint64(stop)):
            score = scores[k, slot]
            total += score if labels[slot] == k else 0.0
    return total
