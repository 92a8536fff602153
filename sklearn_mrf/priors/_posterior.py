"""Each site's class probabilities, by loopy sum-product."""

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..field import (
    BeliefPropagation,
    Energy,
    Graph,
    Lattice,
    Stopping,
    site_probabilities,
)
from ._smoothing import Smoothing

# The coupling is raised by these steps. At its full strength, the first sweep would spread the
# class of its first corner over any faint evidence.
_WARM_UP = (0.6, 0.7, 0.8, 0.9)
# Messages take several times the memory of the scores, so a large lattice is cut into at most this
# many strips, which overlap by this many rows.
_MOST_STRIPS = 8
_HALO_ROWS = 16
_SMALLEST_STRIP = 2**18


def probabilities(energy: Energy, smoothing: Smoothing, labels: Array, stopping: Stopping) -> Array:
    """Return the probabilities (n_classes, n_slots) in float32.

    Where the coupling is strong enough to hold several segmentations, they are those around
    `labels` (n_slots,). The energy's own beta is ignored.
    """
    coupling = smoothing.coupling
    if coupling is None:
        coupling = energy.with_beta(smoothing.beta / smoothing.temperature).finite_beta
    if coupling == 0 and smoothing.field_share == 1:
        return site_probabilities(energy, smoothing.temperature)
    proba = site_probabilities(energy)
    if smoothing.field_share == 0:
        return proba
    proba *= 1 - smoothing.field_share

    def add_marginals(owned: range) -> None:
        strip = _with_halo(energy.graph, owned)
        slots = strip.slots()
        scores = energy.scores.take(slots, axis=1) / np.float32(smoothing.temperature)
        marginals = _propagate(strip, scores, labels[slots], coupling, stopping)
        inner = slice(None)
        if strip is not energy.graph:
            inner = slice(*np.searchsorted(slots, [owned.start, owned.stop]))
        for total, row in zip(proba, marginals):
            total[slots[inner]] += smoothing.field_share * row[inner]

    map_parts(add_marginals, _cut_strips(energy.graph))
    return proba


def _propagate(
    graph: Graph, scores: Array, labels: Array, coupling: float, stopping: Stopping
) -> Array:
    """Return the marginals. They and `scores` are (n_classes, n_sites)."""
    passing = BeliefPropagation(graph, len(scores))
    is_label = labels == np.arange(len(scores))[:, None]
    passing.update(np.where(is_label, np.float32(0), scores - 1), _WARM_UP[0] * coupling)
    for share in _WARM_UP[1:]:
        passing.update(scores, share * coupling)
    return passing.update(scores, coupling, stopping.max_iter, stopping.tol)


def _halo(lattice: Lattice) -> int:
    return _HALO_ROWS * (len(lattice.valid) // lattice.shape[0])


def _cut_strips(graph: Graph) -> list[range]:
    """Return the slots that each strip answers for."""
    n_slots = len(graph.valid)
    if not isinstance(graph, Lattice) or graph.n_sites <= _SMALLEST_STRIP:
        return [range(n_slots)]
    size = max(_SMALLEST_STRIP, 4 * _halo(graph), -(-n_slots // _MOST_STRIPS))
    return [range(first, first + size) for first in range(0, n_slots, size)]


def _with_halo(graph: Graph, owned: range) -> Graph:
    if not isinstance(graph, Lattice) or len(owned) >= len(graph.valid):
        return graph
    is_near = np.zeros(len(graph.valid), bool)
    is_near[max(owned.start - _halo(graph), 0) : owned.stop + _halo(graph)] = True
    return graph.subgraph(graph.gather(is_near))
