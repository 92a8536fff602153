"""The flow network of an expansion move, and a first flow through it.

Each pair is two arcs, which have a `capacity` left. Each slot has an `excess`: what it can still
take from the source or, if negative, give to the sink. On a lattice the arcs lie in one plane of
slots for each step, so that loops over a run vectorise. On a sparse graph they lie row by row.

Moving flow between neighbours never changes which cut is the smallest. Evening out their excess
is coordinate descent on the dual of total variation denoising, whose sign is that cut. A few
sweeps of it cancel the noise inside regions, which leaves little to search for.

References
----------
Chambolle (2005), "Total variation minimization and a class of binary MRF models".
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from .._compile import Array, Index, Real, constant, inner_kernel, kernel
from ._energy import LARGEST_SCORE, Energy
from ._graph import RUN_LENGTH, Band, Graph, Rows

# The share of a difference that is moved. A half would level it; overshooting spreads it faster.
_RELAXATION = 0.85
# A sweep pays for itself while it turns the sign of at least this share of the sites.
_LEAST_TURNED = 0.03
_MAX_SWEEPS = 50
# More than any site's pairs can hold, and so as good as infinite.
_LARGEST_EXCESS = 4 * LARGEST_SCORE


class Arcs(NamedTuple):
    """Where arcs lead. A lattice has `steps`, and a sparse graph the arrays after them."""

    is_sparse: tuple[int, ...]  # empty or not, for the compiler to know
    n_slots: int
    steps: Array
    starts: Array  # (n_slots + 1,): each slot's first arc
    heads: Array  # (n_arcs,)
    opposites: Array  # (n_arcs,)

    @classmethod
    def of(cls, graph: Graph) -> "Arcs":
        steps, _, _, rows = graph.neighbors
        if rows is None:
            unused = np.empty(0, np.uint32)
            return cls(constant(0), len(graph.valid), steps, unused, unused, unused)
        starts, heads, _ = rows
        return cls(constant(1), len(graph.valid), steps, starts, heads, _opposites(starts, heads))

    @property
    def size(self) -> int:
        return self.n_slots * len(self.steps) + len(self.heads)


def build_network(
    energy: Energy,
    labels: Array,
    label: int,
    band: Band,
    arcs: Arcs,
    capacity: Array,
    excess: Array,
) -> None:
    """Write a band of the network in which the source's side of a cut switches to `label`."""
    network = band.runs, capacity, excess
    _build(*network, energy.scores, energy.finite_beta, labels, label, *energy.graph.neighbors)
    n_sites = np.count_nonzero(energy.graph.valid[band.first : band.stop])
    for _ in range(_MAX_SWEEPS):
        if _level(*network, arcs, band.stop) <= _LEAST_TURNED * n_sites:
            break


@kernel
def _opposites(starts: Array, heads: Array) -> Array:
    """Rows are sorted, so the arcs into a slot come up in the order of those out of it."""
    next_arcs = starts.copy()
    opposites = np.empty(len(heads), np.uint32)
    for arc in range(len(heads)):
        opposites[arc] = next_arcs[heads[arc]]
        next_arcs[heads[arc]] += uint64(1)
    return opposites


@inner_kernel
def _split(bond: Real, own: int, other: int, label: int) -> tuple[Real, Real]:
    """Return what a site pays for a pair if it switches alone, and gains if it switches."""
    bond = bond if (other >= 0) & (own >= 0) & (own != label) else float32(0)
    # A pair that is unequal already is mended only if both switch: half of it for each.
    share = float32(1) if other == own else float32(0.5)
    cost = bond * share if other != label else float32(0)
    return cost, bond - cost


@kernel
def _build(
    runs: Array,
    capacity: Array,
    excess: Array,
    scores: Array,
    beta: float,
    labels: Array,
    label: int,
    steps: Array,
    weights: Array,
    affinities: Array | None,
    rows: Rows | None,
) -> None:
    target = np.int16(label)
    largest = float32(_LARGEST_EXCESS)
    half = len(steps) // 2
    for run in range(len(runs)):
        first = uint64(runs[run, 0])
        stop = uint64(runs[run, 1])
        for p in range(first, stop):
            gain = scores[label, p] - scores[uint64(max(labels[p], 0)), p]
            excess[p] = min(max(gain, -largest), largest)
        if rows is not None:
            starts, heads, arc_weights = rows
            for p in range(first, stop):
                for arc in range(starts[p], starts[p + uint64(1)]):
                    bond = float32(beta) * arc_weights[arc]
                    capacity[arc], gain = _split(bond, labels[p], labels[heads[arc]], target)
                    excess[p] += gain
            continue
        for d in range(len(steps)):
            step = uint64(steps[d])
            plane = uint64(d * len(labels))
            step_bond = float32(beta) * weights[d]
            # A pair's affinity is kept at its earlier end, under its forward step.
            forward = uint64(max(d - half, half - 1 - d))
            to_earlier = uint64(min(steps[d], 0))
            for p in range(first, stop):
                bond = step_bond
                if affinities is not None:
                    bond *= affinities[forward, p + to_earlier]
                capacity[plane + p], gain = _split(bond, labels[p], labels[p + step], target)
                excess[p] += gain


@inner_kernel
def _levelling_flow(difference: Real, capacity: Array, arc: Index, opposite: Index) -> Real:
    flow = float32(_RELAXATION) * difference
    most = capacity[arc]
    least = -capacity[opposite]
    flow = flow if flow < most else most
    return flow if flow > least else least


@inner_kernel
def _level_pair(
    capacity: Array, excess: Array, p: Index, q: Index, arc: Index, opposite: Index
) -> None:
    flow = _levelling_flow(excess[p] - excess[q], capacity, arc, opposite)
    excess[p] -= flow
    excess[q] += flow
    capacity[arc] -= flow
    capacity[opposite] += flow


@inner_kernel
def _level_row(
    capacity: Array, excess: Array, first: Index, n: Index, arc: Index, back: Index, flows: Array
) -> None:
    """Level the `n` pairs along a run. They share their sites, so the even ones go first.

    The flow of pair `j` is at `j + 1` in `flows`, which has a row for each turn.
    """
    one = uint64(1)
    two = uint64(2)
    flows[0, n + one] = 0.0
    for j in range(n):
        difference = excess[first + j] - excess[first + j + one]
        flow = _levelling_flow(difference, capacity, arc + j, back + j)
        flows[0, j + one] = float32(0) if np.int32(j) & np.int32(1) else flow
    for j in range(n):
        difference = excess[first + j] + flows[0, j] - excess[first + j + one] + flows[0, j + two]
        flow = _levelling_flow(difference, capacity, arc + j, back + j)
        even = flows[0, j + one]
        flows[1, j + one] = flow if np.int32(j) & np.int32(1) else even
    for j in range(n):
        excess[first + j] += flows[1, j] - flows[1, j + one]
        capacity[arc + j] -= flows[1, j + one]
    for j in range(n):
        capacity[back + j] += flows[1, j + one]
    excess[first + n] += flows[1, n]


@kernel
def _level(runs: Array, capacity: Array, excess: Array, arcs: Arcs, stop: int) -> int:
    """Move flow along each pair before slot `stop`, to its end with less.

    Count about how many signs that turns.
    """
    flows = np.empty((2, RUN_LENGTH + 2), np.float32)
    flows[0, 0] = flows[1, 0] = 0.0
    signs = np.empty(RUN_LENGTH, np.bool_)
    n_steps = len(arcs.steps)
    n_turned = 0
    for run in range(len(runs)):
        first = uint64(runs[run, 0])
        n = uint64(runs[run, 1] - runs[run, 0])
        for j in range(n):
            signs[j] = excess[first + j] > 0
        if len(arcs.is_sparse):
            for p in range(first, first + n):
                for arc in range(arcs.starts[p], arcs.starts[p + uint64(1)]):
                    _level_pair(
                        capacity,
                        excess,
                        p,
                        uint64(arcs.heads[arc]),
                        arc,
                        uint64(arcs.opposites[arc]),
                    )
        for d in range(n_steps // 2, n_steps):
            head = first + uint64(arcs.steps[d])
            arc = uint64(d * arcs.n_slots) + first
            back = uint64((n_steps - 1 - d) * arcs.n_slots) + head
            room = max(stop - runs[run, 0] - arcs.steps[d], 0)
            n_pairs = uint64(room) if uint64(room) < n else n
            if arcs.steps[d] == 1:
                _level_row(capacity, excess, first, n_pairs, arc, back, flows)
                continue
            for j in range(n_pairs):
                _level_pair(capacity, excess, first + j, head + j, arc + j, back + j)
        for j in range(n):
            n_turned += signs[j] != (excess[first + j] > 0)
    return n_turned
