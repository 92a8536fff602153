"""Quick labels close to the MAP's, by tree-reweighted message passing along the axes.

Unlike a cut, it carries on from its last state when beta or the evidence has changed.
"""

import numpy as np
from numba import float32, uint64

from .._compile import Array, kernel
from ._lattice import Lattice, critical_beta


class Pilot:
    def __init__(self, lattice: Lattice, n_classes: int) -> None:
        self.sites = np.flatnonzero(lattice.valid)
        forward = (lattice.lengths == 1) & (lattice.steps > 0)
        self.steps, self.weights = lattice.steps[forward], lattice.weights[forward]
        self.n_axes = max(self.weights.sum(), 1)
        self.critical_beta = critical_beta(n_classes, 2 * self.n_axes)
        self.labels = np.where(lattice.valid, np.int16(0), np.int16(-1))
        # An edge holds one message, for whichever of its ends a sweep reaches next.
        self.messages = np.zeros((len(lattice.valid), len(self.steps), n_classes), np.float32)

    def update(self, scores: Array, beta: float) -> Array:
        """Sweep forwards and backwards over finite scores, and return the framed labels."""
        bonds, share = (beta * self.weights).astype(np.float32), 1 / self.n_axes
        for direction in (1, -1):
            _sweep(
                scores, self.sites, self.steps, bonds, share, direction, self.messages, self.labels
            )
        return self.labels


@kernel
def _sweep(
    scores: Array,
    sites: Array,
    steps: Array,
    bonds: Array,
    share: float,
    direction: int,
    messages: Array,
    labels: Array,
) -> None:
    n_classes, n_axes = len(scores), len(steps)
    belief = np.empty(n_classes, np.float32)
    for index in range(len(sites)):
        p = uint64(sites[uint64(index if direction > 0 else len(sites) - 1 - index)])
        best, highest = 0, float32(-np.inf)
        for k in range(n_classes):
            total = scores[k, p]
            for axis in range(n_axes):
                total += messages[p, axis, k] + messages[p - uint64(steps[axis]), axis, k]
            best = k if total > highest else best
            highest = total if total > highest else highest
            belief[k] = total * float32(share)
        labels[p] = best
        for axis in range(n_axes):
            q = p + uint64(direction * steps[axis])
            if labels[q] < 0:
                continue
            edge, top, floor = p if direction > 0 else q, float32(-np.inf), -bonds[axis]
            for k in range(n_classes):
                value = belief[k] - messages[edge, axis, k]
                top = value if value > top else top
            for k in range(n_classes):
                value = belief[k] - messages[edge, axis, k] - top
                messages[edge, axis, k] = value if value > floor else floor
