"""One sweep of iterated conditional modes.

No score is above 0. So a site keeps its label if its score, and its bonds to equal neighbours,
outweigh those to all the others. That test vectorises and costs the same for any number of
classes, and it leaves few sites to be looked at one by one.
"""

import numpy as np
from numba import float32, uint64

from .._compile import Array, Index, inner_kernel, kernel
from ._graph import RUN_LENGTH, Rows


@kernel
def icm_sweep(
    scores: Array,
    labels: Array,
    runs: Array,
    beta: float,
    steps: Array,
    weights: Array,
    affinities: Array | None,
    rows: Rows | None,
) -> int:
    """Give each site its best label, keeping the current one in a tie. Count the changes.

    The even sites of a run go first, as in the other sweeps.
    """
    leads = np.empty(RUN_LENGTH + 2, np.float32)  # of place j at j + 1, at the least
    fields = np.empty(len(scores), np.float32)
    one = uint64(1)
    n_changed = 0
    for index in range(len(runs)):
        first = uint64(runs[index, 0])
        n = uint64(runs[index, 1] - runs[index, 0])
        for j in range(n):
            leads[j + one] = -1.0
        if rows is None:
            _bound_leads(scores, labels, float32(beta), first, n, leads, steps, weights, affinities)
        for turn in range(2):
            for j in range(uint64(turn), n, uint64(2)):
                p = first + j
                if leads[j + one] >= 0 or labels[p] < 0:
                    continue
                _add_up(scores, labels, float32(beta), p, fields, steps, weights, affinities, rows)
                best = uint64(labels[p])
                for k in range(len(fields)):
                    best = uint64(k) if fields[k] > fields[best] else best
                if best != uint64(labels[p]):
                    labels[p] = best
                    leads[j] = leads[j + uint64(2)] = -1.0
                    n_changed += 1
    return n_changed


@inner_kernel
def _bound_leads(
    scores: Array,
    labels: Array,
    beta: float,
    first: Index,
    n: Index,
    leads: Array,
    steps: Array,
    weights: Array,
    affinities: Array | None,
) -> None:
    """Write by how much, at the least, the label of each slot of a run is ahead of any other."""
    one = uint64(1)
    for j in range(n):
        own = labels[first + j]
        leads[j + one] = scores[uint64(own if own > 0 else 0), first + j]
    half = len(steps) // 2
    for d in range(half):
        before = first - uint64(steps[half + d])
        after = first + uint64(steps[half + d])
        bond = beta * weights[half + d]
        for j in range(n):
            bond_before = bond_after = bond
            if affinities is not None:
                bond_before *= affinities[d, before + j]
                bond_after *= affinities[d, first + j]
            own, earlier, later = labels[first + j], labels[before + j], labels[after + j]
            bond_before = bond_before if earlier == own else -bond_before
            bond_after = bond_after if later == own else -bond_after
            leads[j + one] += bond_before + bond_after


@inner_kernel
def _add_up(
    scores: Array,
    labels: Array,
    beta: float,
    p: Index,
    fields: Array,
    steps: Array,
    weights: Array,
    affinities: Array | None,
    rows: Rows | None,
) -> None:
    """Write each class's score at slot `p`, plus the bonds to the neighbours that have it."""
    for k in range(len(fields)):
        fields[k] = scores[k, p]
    if rows is not None:
        starts, heads, row_weights = rows
        for entry in range(starts[p], starts[p + uint64(1)]):
            if labels[heads[entry]] >= 0:
                fields[uint64(labels[heads[entry]])] += beta * row_weights[entry]
        return
    half = len(steps) // 2
    for d in range(half):
        step = uint64(steps[half + d])
        for q, earlier in ((p - step, p - step), (p + step, p)):
            bond = beta * weights[half + d]
            if affinities is not None:
                bond *= affinities[d, earlier]
            if labels[q] >= 0:
                fields[uint64(labels[q])] += bond
