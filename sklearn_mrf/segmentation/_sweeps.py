"""One pass over the sites, each updated given its neighbours.

Within a run only adjacent sites are neighbours. So its even sites are updated together, as
vectors, and then its odd ones, which is exactly a sequential update.
"""

from typing import Any

import numpy as np
from numba import float32, int32, uint64

from .._compile import Array, kernel
from ._lattice import RUN_LENGTH

_TWO = uint64(2)


@kernel
def _exp(x: Any) -> Any:
    """exp(x) for x <= 0 to float32 precision, in operations that vectorise; 0 far below."""
    y = (x if x > float32(-64) else float32(-64)) * float32(1.442695041)
    whole = np.floor(y + float32(0.5))
    t = (y - whole) * float32(0.693147181)
    series = float32(1 / 24) + t * (float32(1 / 120) + t * float32(1 / 720))
    series = float32(1) + t * (float32(1) + t * (float32(0.5) + t * (float32(1 / 6) + t * series)))
    power = np.int32((int32(whole) + int32(127)) << int32(23)).view(np.float32)
    return series * power if x > float32(-64) else float32(0)


@kernel
def _softmax(fields: Array, n: Any, gain: Any, work: Array) -> None:
    """Turn the first `n` columns, times `gain`, into probabilities."""
    for j in range(n):
        work[0, j], work[1, j] = fields[0, j], 0.0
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


@kernel
def _load(scores: Array, first: Any, n: Any, fields: Array) -> None:
    """Copy the scores of `n` sites, every second one from `first`."""
    for k in range(len(scores)):
        for j in range(n):
            fields[k, j] = scores[k, first + _TWO * j]


@kernel
def _add_bonds(
    labels: Array, steps: Array, bonds: Array, first: Any, n: Any, fields: Array
) -> None:
    """Add to each class the bonds to the neighbours that have it."""
    for k in range(len(fields)):
        label = np.int16(k)
        for d in range(len(steps) // 2):
            before, after, bond = first + uint64(steps[d]), first - uint64(steps[d]), bonds[d]
            for j in range(n):
                a = bond if labels[before + _TWO * j] == label else float32(0)
                b = bond if labels[after + _TWO * j] == label else float32(0)
                fields[k, j] += a + b


@kernel
def _half(runs: Array, index: int) -> Any:
    """Return the first site and the number of sites in a run's even or odd half."""
    first = runs[index // 2, 0] + index % 2
    return uint64(first), uint64((runs[index // 2, 1] - first + 1) // 2)


@kernel
def icm_sweep(scores: Array, labels: Array, runs: Array, steps: Array, bonds: Array) -> int:
    """Give each site its best label, keeping the current one in a tie. Count the changes."""
    fields = np.empty((len(scores), RUN_LENGTH // 2), np.float32)
    work = np.empty((3, RUN_LENGTH // 2), np.float32)  # the best score, its label, the current's
    n_changed = 0
    for index in range(2 * len(runs)):
        first, n = _half(runs, index)
        _load(scores, first, n, fields)
        _add_bonds(labels, steps, bonds, first, n, fields)
        for j in range(n):
            work[0, j], work[1, j], work[2, j] = -np.inf, 0.0, np.inf
        for k in range(len(scores)):
            for j in range(n):
                value, top, best, own = fields[k, j], work[0, j], work[1, j], work[2, j]
                work[0, j] = value if value > top else top
                work[1, j] = float32(k) if value > top else best
                work[2, j] = value if labels[first + _TWO * j] == np.int16(k) else own
        for j in range(n):
            if work[0, j] > work[2, j]:
                labels[first + _TWO * j] = work[1, j]
                n_changed += 1
    return n_changed


@kernel
def gibbs_sweep(
    scores: Array,
    labels: Array,
    runs: Array,
    steps: Array,
    bonds: Array,
    temperature: float,
    uniform: Array,
    totals: Array,
) -> None:
    """Draw each site's label, and add its probabilities to `totals` unless that is empty."""
    fields = np.empty((len(scores), RUN_LENGTH // 2), np.float32)
    work = np.empty((3, RUN_LENGTH // 2), np.float32)
    for index in range(2 * len(runs)):
        first, n = _half(runs, index)
        _load(scores, first, n, fields)
        _add_bonds(labels, steps, bonds, first, n, fields)
        _softmax(fields, n, float32(1 / temperature), work)
        for j in range(n):
            work[0, j], work[1, j] = uniform[first + _TWO * j], 0.0
        for k in range(len(scores)):
            for j in range(n):
                # The last possible class takes whatever rounding leaves over.
                chance, left, drawn = fields[k, j], work[0, j], work[1, j]
                work[1, j] = float32(k) if (left >= 0) & (chance > 0) else drawn
                work[0, j] = left - chance
        for k in range(len(totals)):
            for j in range(n):
                totals[k, first + _TWO * j] += fields[k, j]
        for j in range(n):
            if labels[first + _TWO * j] >= 0:
                labels[first + _TWO * j] = work[1, j]


@kernel
def mean_field_sweep(
    scores: Array, proba: Array, valid: Array, runs: Array, steps: Array, bonds: Array, gain: float
) -> float:
    """Update each site's probabilities, with its field times `gain`. Return how far they moved."""
    fields = np.empty((len(scores), RUN_LENGTH // 2), np.float32)
    work = np.empty((3, RUN_LENGTH // 2), np.float32)
    moved = 0.0
    for index in range(2 * len(runs)):
        first, n = _half(runs, index)
        _load(scores, first, n, fields)
        for k in range(len(scores)):
            for d in range(len(steps) // 2):
                before, after, bond = first + uint64(steps[d]), first - uint64(steps[d]), bonds[d]
                for j in range(n):
                    pair = proba[k, before + _TWO * j] + proba[k, after + _TWO * j]
                    fields[k, j] += bond * pair
        _softmax(fields, n, float32(gain), work)
        for j in range(n):
            work[0, j] = valid[first + _TWO * j]
        distance = float32(0)
        for k in range(len(scores)):
            for j in range(n):
                new = fields[k, j] * work[0, j]
                distance += abs(new - proba[k, first + _TWO * j])
                proba[k, first + _TWO * j] = new
        moved += distance / 2
    return moved


@kernel
def pseudolikelihood_slope(
    labels: Array, n_classes: int, runs: Array, steps: Array, weights: Array, beta: float
) -> tuple[float, float]:
    """Return the first derivative of the log pseudo-likelihood in beta, and minus the second."""
    counts = np.empty((n_classes, RUN_LENGTH // 2), np.float32)
    prior = np.empty((n_classes, RUN_LENGTH // 2), np.float32)
    work = np.empty((3, RUN_LENGTH // 2), np.float32)
    slope = curvature = 0.0
    for index in range(2 * len(runs)):
        first, n = _half(runs, index)
        for k in range(n_classes):
            for j in range(n):
                counts[k, j] = 0.0
        _add_bonds(labels, steps, weights, first, n, counts)
        for k in range(n_classes):
            for j in range(n):
                prior[k, j] = counts[k, j]
        _softmax(prior, n, float32(beta), work)
        for j in range(n):
            work[0, j], work[1, j] = labels[first + _TWO * j], 0.0
        for k in range(n_classes):
            for j in range(n):
                work[1, j] += prior[k, j] * counts[k, j]
        for k in range(n_classes):
            for j in range(n):
                excess = (counts[k, j] - work[1, j]) * float32(work[0, j] >= 0)
                slope += excess if work[0, j] == k else float32(0)
                curvature += prior[k, j] * excess * excess
    return slope, curvature
