"""One pass over the sites, each updated given its neighbours.

Kernels work on a run at a time, in buffers of shape (n_classes, RUN_LENGTH) that vectorise. On a
lattice only adjacent sites of a run are neighbours. So its even sites are updated together and
then its odd ones, which is exactly a sequential update. Both times the whole run is computed, as
contiguous vectors are much faster than strided ones. A sparse graph's runs need one turn.

Throughout, `scores` and `proba` are (n_classes, n_slots) in float32, and `labels` is (n_slots,)
in int16. Pairs of values are read before either is chosen, or the loop would not vectorise.
"""

import numpy as np
from numba import float32, int32, uint64

from .._compile import Array, Index, Real, inner_kernel, kernel
from ._graph import RUN_LENGTH, Neighbors, Rows

# The exponential of anything lower is taken for 0.
_LOWEST_EXPONENT = -64.0
_LOG_2 = float(np.log(2))
_MANTISSA_BITS = 23


@inner_kernel
def _exp(x: Real) -> Real:
    """Return exp(x) for x <= 0 to float32 precision, in operations that vectorise."""
    lowest = float32(_LOWEST_EXPONENT)
    y = (x if x > lowest else lowest) * float32(1 / _LOG_2)
    whole = np.floor(y + float32(0.5))
    t = (y - whole) * float32(_LOG_2)
    series = float32(1 / 24) + t * (float32(1 / 120) + t * float32(1 / 720))
    series = float32(1) + t * (float32(1) + t * (float32(0.5) + t * (float32(1 / 6) + t * series)))
    exponent: Index = int32(whole)
    power = np.int32((exponent + int32(127)) << int32(_MANTISSA_BITS)).view(np.float32)
    return series * power if x > lowest else float32(0)


@inner_kernel
def _softmax(fields: Array, n: Index, gain: float, work: Array) -> None:
    """Turn the first `n` columns, times `gain`, into probabilities. Uses two rows of `work`."""
    for j in range(n):
        work[0, j] = fields[0, j]
        work[1, j] = 0.0
    for k in range(1, len(fields)):
        for j in range(n):
            work[0, j] = fields[k, j] if fields[k, j] > work[0, j] else work[0, j]
    for k in range(len(fields)):
        for j in range(n):
            fields[k, j] = _exp((fields[k, j] - work[0, j]) * gain)
            work[1, j] += fields[k, j]
    for j in range(n):
        work[1, j] = float32(1) / work[1, j]
    for k in range(len(fields)):
        for j in range(n):
            fields[k, j] *= work[1, j]


@inner_kernel
def _load(scores: Array, first: Index, n: Index, fields: Array) -> None:
    """Copy the scores of `n` slots from `first`."""
    for k in range(len(scores)):
        for j in range(n):
            fields[k, j] = scores[k, first + j]


@inner_kernel
def _pull(state: Array, k: int, slot: Index, bond: Real) -> Real:
    """Return `bond` times a slot's membership of class `k`, from labels or probabilities."""
    if state.ndim == 1:
        return bond if state[slot] == np.int16(k) else float32(0)
    return bond * state[k, slot]


@inner_kernel
def _add_neighbors(
    state: Array,
    beta: float,
    first: Index,
    n: Index,
    fields: Array,
    steps: Array,
    weights: Array,
    affinities: Array | None,
    rows: Rows | None,
) -> None:
    """Add to each class the bonds to the neighbours that have it in `state`."""
    if rows is not None:
        starts, heads, row_weights = rows
        for k in range(len(fields)):
            for j in range(n):
                total = float32(0)
                for entry in range(starts[first + j], starts[first + j + uint64(1)]):
                    total += _pull(state, k, heads[entry], row_weights[entry])
                fields[k, j] += beta * total
        return
    half = len(steps) // 2
    for k in range(len(fields)):
        for d in range(half):
            before = first - uint64(steps[half + d])
            after = first + uint64(steps[half + d])
            bond = beta * weights[half + d]
            for j in range(n):
                bond_before = bond_after = bond
                if affinities is not None:
                    bond_before *= affinities[d, before + j]
                    bond_after *= affinities[d, first + j]
                pull = _pull(state, k, before + j, bond_before)
                fields[k, j] += pull + _pull(state, k, after + j, bond_after)


@inner_kernel
def _run(runs: Array, index: int) -> tuple[Index, Index]:
    """Return a run's first slot and length."""
    return uint64(runs[index, 0]), uint64(runs[index, 1] - runs[index, 0])


@inner_kernel
def _turns(neighbors: Neighbors) -> Array:
    """Return (n_turns, RUN_LENGTH), which is 1 at the places updated in each turn, else 0."""
    n_turns = 2 if len(neighbors[0]) else 1
    turns = np.empty((n_turns, RUN_LENGTH), np.float32)
    for turn in range(n_turns):
        for j in range(RUN_LENGTH):
            turns[turn, j] = j & (n_turns - 1) == turn
    return turns


@kernel
def sum_neighbors(
    values: Array, own: float, factors: Array, runs: Array, neighbors: Neighbors, sums: Array
) -> None:
    """Write each site's factor times the weighted sum of its neighbours' values and `own` of its.

    `values` is (m, n_slots), and 0 in invalid slots. All arrays are in float32.
    """
    fields = np.empty((len(values), RUN_LENGTH), np.float32)
    for index in range(len(runs)):
        first, n = _run(runs, index)
        for k in range(len(values)):
            for j in range(n):
                fields[k, j] = float32(own) * values[k, first + j]
        _add_neighbors(values, float32(1), first, n, fields, *neighbors)
        for k in range(len(values)):
            for j in range(n):
                sums[k, first + j] = fields[k, j] * factors[first + j]


@kernel
def gibbs_sweep(
    scores: Array,
    labels: Array,
    runs: Array,
    neighbors: Neighbors,
    beta: float,
    temperature: float,
    uniform: Array,
    totals: Array,
) -> None:
    """Draw each site's label, and add its probabilities to `totals` unless that is empty."""
    fields = np.empty((len(scores), RUN_LENGTH), np.float32)
    work = np.empty((2, RUN_LENGTH), np.float32)
    turns = _turns(neighbors)
    for index in range(len(runs)):
        first, n = _run(runs, index)
        for turn in range(len(turns)):
            _load(scores, first, n, fields)
            _add_neighbors(labels, float32(beta), first, n, fields, *neighbors)
            _softmax(fields, n, float32(1 / temperature), work)
            for j in range(n):
                work[0, j] = uniform[first + j]
                work[1, j] = 0.0
            for k in range(len(scores)):
                for j in range(n):
                    chance = fields[k, j]
                    left, drawn = work[0, j], work[1, j]
                    # The last possible class takes whatever rounding leaves over.
                    work[1, j] = float32(k) if (left >= 0) & (chance > 0) else drawn
                    work[0, j] = left - chance
            for k in range(len(totals)):
                for j in range(n):
                    totals[k, first + j] += fields[k, j] * turns[turn, j]
            for j in range(n):
                old, new = labels[first + j], np.int16(work[1, j])
                labels[first + j] = new if (old >= 0) & (turns[turn, j] > 0) else old


@kernel
def mean_field_sweep(
    scores: Array,
    proba: Array,
    valid: Array,
    runs: Array,
    neighbors: Neighbors,
    beta: float,
    temperature: float,
) -> float:
    """Update each site's probabilities. Return the total distance that they moved."""
    fields = np.empty((len(scores), RUN_LENGTH), np.float32)
    work = np.empty((2, RUN_LENGTH), np.float32)
    turns = _turns(neighbors)
    moved = 0.0
    for index in range(len(runs)):
        first, n = _run(runs, index)
        for turn in range(len(turns)):
            _load(scores, first, n, fields)
            _add_neighbors(proba, float32(beta), first, n, fields, *neighbors)
            _softmax(fields, n, float32(1 / temperature), work)
            for j in range(n):
                work[0, j] = float32(valid[first + j]) * turns[turn, j]
            distance = float32(0)
            for k in range(len(scores)):
                for j in range(n):
                    old, updated = proba[k, first + j], fields[k, j]
                    new = updated if work[0, j] > 0 else old
                    distance += abs(new - old)
                    proba[k, first + j] = new
            moved += float(distance) / 2
    return moved


@kernel
def pseudolikelihood_slope(
    labels: Array, n_classes: int, runs: Array, neighbors: Neighbors, beta: float
) -> tuple[float, float]:
    """Return the first derivative of the log pseudo-likelihood in beta, and minus the second."""
    counts = np.empty((n_classes, RUN_LENGTH), np.float32)
    prior = np.empty((n_classes, RUN_LENGTH), np.float32)
    work = np.empty((2, RUN_LENGTH), np.float32)
    slope = 0.0
    curvature = 0.0
    for index in range(len(runs)):
        first, n = _run(runs, index)
        for k in range(n_classes):
            for j in range(n):
                counts[k, j] = 0.0
        _add_neighbors(labels, float32(1), first, n, counts, *neighbors)
        _load(counts, uint64(0), n, prior)
        _softmax(prior, n, float32(beta), work)
        for j in range(n):
            work[0, j] = labels[first + j]
            work[1, j] = 0.0  # the expected count
        for k in range(n_classes):
            for j in range(n):
                work[1, j] += prior[k, j] * counts[k, j]
        for k in range(n_classes):
            for j in range(n):
                excess = (counts[k, j] - work[1, j]) * float32(work[0, j] >= 0)
                slope += float(excess) if work[0, j] == k else 0.0
                curvature += prior[k, j] * excess * excess
    return slope, curvature
