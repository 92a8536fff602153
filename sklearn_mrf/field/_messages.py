"""Sequential message passing: max-product for labels, and sum-product for probabilities.

Messages go forwards through the sites and then backwards, so evidence crosses a whole image in
one iteration. A pair holds one message, for whichever of its ends a sweep reaches next. Unlike a
cut, the messages carry on from their last state when beta or the evidence has changed.

Max-product works in logs and sum-product in probabilities, so that neither needs an exponential.

References
----------
Pearl (1988), "Probabilistic reasoning in intelligent systems".
Kolmogorov (2006), "Convergent tree-reweighted message passing for energy minimization".
"""

import math

import numpy as np
from numba import float32, uint64

from .._compile import Array, Index, constant, inner_kernel, kernel
from ._energy import Energy
from ._graph import Graph
from ._local import descend
from ._stopping import Solution, Stopping

# Kernels are compiled for the number of classes, and of pairs on each side of a site, up to these.
_UNROLLED_CLASSES = 6
_UNROLLED_PAIRS = 4
# Sum-product takes a stronger bond for this one, which already leaves no doubt in float32.
_STRONGEST_BOND = 20.0
# So many of the smallest messages can be multiplied in float64.
_MOST_FACTORS = int(-np.log(np.finfo(float).tiny) / _STRONGEST_BOND)


class _MessagePassing:
    """The pairs of a graph, numbered by their first site, and the messages on them."""

    def __init__(self, graph: Graph, n_classes: int) -> None:
        self.graph = graph
        tails, heads, weights = graph.edges()
        counts = _count_sides(tails, heads, graph.n_sites)
        width = int(counts.max(initial=1))
        starts = np.zeros((graph.n_sites + 1, 2), np.uint32)
        self._starts: Array | None = starts
        if width <= _UNROLLED_PAIRS:
            # Pairs without weight fill each site up to the same number.
            starts += np.arange(len(starts), dtype=np.uint32)[:, None] * np.uint32(width)
            self._starts = None
        else:
            np.cumsum(counts, axis=0, out=starts[1:])
            width = 0
        n_pairs = int(starts[-1, 0])
        self._behind = np.full(n_pairs, n_pairs, np.uint32)  # the last pair has no weight
        self._weights = np.zeros(n_pairs + 1, np.float32)
        _place_pairs(tails, heads, weights, starts, counts, self._behind, self._weights)
        self._width = constant(width)
        self._classes = constant(n_classes if n_classes <= _UNROLLED_CLASSES else 0)
        self._message_size = (n_pairs + 1) * n_classes

    def _iterate(self, evidence: Array, floors: Array, messages: Array, result: Array) -> float:
        """Sweep both ways, write labels or probabilities, and return how far they moved."""
        evidence = np.ascontiguousarray(evidence, np.float32)
        pairs = self._width, self._starts, self._behind, floors
        _sweep(evidence, self._classes, *pairs, True, messages, result)
        moved = _sweep(evidence, self._classes, *pairs, False, messages, result)
        return moved / max(self.graph.n_sites, 1)


class TRWS(_MessagePassing):
    """Labels close to the MAP's, by sequential tree-reweighted max-product.

    `moved` is the share of the labels that the last update changed.
    """

    def __init__(self, graph: Graph, n_classes: int) -> None:
        super().__init__(graph, n_classes)
        self.moved = 1.0
        self._messages = np.zeros(self._message_size, np.float32)
        self._labels = np.full(graph.n_sites, -1, np.int16)

    def update(self, scores: Array, beta: float) -> Array:
        """Iterate once on `scores` (n_classes, n_sites), and return labels (n_sites,)."""
        floors = np.float32(-beta) * self._weights
        self.moved = self._iterate(scores, floors, self._messages, self._labels)
        return self._labels.copy()


class BeliefPropagation(_MessagePassing):
    """Marginal probabilities by loopy sum-product, which are exact on a tree.

    `moved` is the mean distance by which the last update changed a site's probabilities.
    """

    def __init__(self, graph: Graph, n_classes: int) -> None:
        super().__init__(graph, n_classes)
        self.moved = 1.0
        self._messages = np.ones(self._message_size, np.float32)
        self._proba = np.zeros((n_classes, graph.n_sites), np.float32)

    def update(self, scores: Array, beta: float, max_iter: int = 1, tol: float = 0.0) -> Array:
        """Iterate on `scores`, and return probabilities. Both are (n_classes, n_sites).

        The next update overwrites them.
        """
        likelihood = np.exp(scores - scores.max(axis=0), dtype=np.float32)
        floors = np.exp(np.maximum(np.float32(-beta) * self._weights, -_STRONGEST_BOND))
        for _ in range(max_iter):
            self.moved = self._iterate(likelihood, floors, self._messages, self._proba)
            if self.moved <= tol:
                break
        return self._proba


def trws(energy: Energy, stopping: Stopping) -> Solution:
    """Pass messages until the labels come to rest, then descend to a local minimum."""
    graph = energy.graph
    passing = TRWS(graph, energy.n_classes)
    scores = graph.gather(energy.scores)
    n_iter = 0
    converged = False
    while n_iter < stopping.max_iter and not converged:
        labels = passing.update(scores, energy.finite_beta)
        n_iter += 1
        converged = passing.moved <= stopping.tol
    return Solution(descend(energy, graph.scatter(labels, -1)).labels, n_iter, converged)


@kernel
def _count_sides(tails: Array, heads: Array, n_sites: int) -> Array:
    """Return (n_sites, 2): how many pairs lead ahead from each site, and how many lead to it."""
    counts = np.zeros((n_sites, 2), np.uint32)
    for edge in range(len(tails)):
        counts[tails[edge], 0] += 1
        counts[heads[edge], 1] += 1
    return counts


@kernel
def _place_pairs(
    tails: Array,
    heads: Array,
    edge_weights: Array,
    starts: Array,
    counts: Array,
    behind: Array,
    weights: Array,
) -> None:
    """Number the pairs from their tails' `starts`, and list them from their heads' in `behind`."""
    for edge in range(len(tails)):
        tail, head = tails[edge], heads[edge]
        counts[tail, 0] -= 1
        counts[head, 1] -= 1
        pair = starts[tail, 0] + counts[tail, 0]
        weights[pair] = edge_weights[edge]
        behind[starts[head, 1] + counts[head, 1]] = pair


@inner_kernel
def _side(width: tuple[int, ...], starts: Array | None, p: Index, side: int) -> tuple[Index, Index]:
    """Return where a site's pairs start on one side, 0 ahead or 1 behind, and their number."""
    if starts is None:
        return p * uint64(len(width)), uint64(len(width))
    return uint64(starts[p, side]), uint64(starts[p + uint64(1), side] - starts[p, side])


@kernel
def _sweep(
    evidence: Array,
    classes: tuple[int, ...],
    width: tuple[int, ...],
    starts: Array | None,
    behind: Array,
    floors: Array,
    is_forward: bool,
    messages: Array,
    result: Array,
) -> float:
    """Let each site in turn send to its neighbours that come later.

    `evidence` is (n_classes, n_sites), and `messages` is (n_pairs, n_classes), flattened. A pair's
    floor is the least that a message can say for a class. Going backwards, the sweep writes
    `result` and returns how far that moved. It passes sum-product messages if `result` is
    probabilities (n_classes, n_sites), and max-product ones if it is labels (n_sites,).
    """
    n_classes = uint64(len(classes) or len(evidence))
    n_sites = evidence.shape[1]
    if result.ndim == 1:
        belief = np.empty(len(evidence), np.float32)
    else:
        belief = np.empty(len(evidence), np.float64)
    moved = 0.0
    for index in range(n_sites):
        p = uint64(index if is_forward else n_sites - 1 - index)
        first_ahead, n_ahead = _side(width, starts, p, 0)
        first_behind, n_behind = _side(width, starts, p, 1)

        in_logs = result.ndim == 2 and n_ahead + n_behind > _MOST_FACTORS
        for k in range(n_classes):
            total = math.log(evidence[k, p]) if in_logs else evidence[k, p]
            for i in range(n_ahead):
                message = messages[(first_ahead + i) * n_classes + k]
                total = _combine(total, message, result, in_logs)
            for i in range(n_behind):
                message = messages[behind[first_behind + i] * n_classes + k]
                total = _combine(total, message, result, in_logs)
            belief[k] = total
        if in_logs:
            _exponentiate(belief)

        if not is_forward:
            moved += _report(belief, n_classes, p, result)
        share = float32(1) / float32(max(n_ahead, n_behind))
        for i in range(n_ahead if is_forward else n_behind):
            pair = first_ahead + i if is_forward else uint64(behind[first_behind + i])
            if result.ndim == 1:
                _send_max(belief, n_classes, share, floors[pair], messages, pair * n_classes)
            else:
                _send_sum(belief, n_classes, floors[pair], messages, pair * n_classes)
    return moved


@inner_kernel
def _combine(total: float, message: float, result: Array, in_logs: bool) -> float:
    if result.ndim == 1:
        return total + message
    if in_logs:
        return total + math.log(message)
    return np.float64(total) * message


@inner_kernel
def _exponentiate(belief: Array) -> None:
    top = -np.inf
    for value in belief:
        top = max(top, value)
    for k in range(len(belief)):
        belief[k] = math.exp(belief[k] - top)


@inner_kernel
def _send_max(
    belief: Array, n_classes: int, share: float, floor: float, messages: Array, at: int
) -> None:
    """Replace a message by the answer to it, from the share of the belief that its chain has."""
    top = float32(-np.inf)
    for k in range(n_classes):
        value = share * belief[k] - messages[at + k]
        top = value if value > top else top
    for k in range(n_classes):
        value = share * belief[k] - messages[at + k] - top
        messages[at + k] = value if value > floor else floor


@inner_kernel
def _send_sum(belief: Array, n_classes: int, floor: float, messages: Array, at: int) -> None:
    """Replace a message by the answer to it, from the belief without that message."""
    total = 0.0
    for k in range(n_classes):
        total += belief[k] / messages[at + k]
    scale = (1 - floor) / total
    for k in range(n_classes):
        messages[at + k] = floor + scale * (belief[k] / messages[at + k])


@inner_kernel
def _report(belief: Array, n_classes: int, p: Index, result: Array) -> float:
    """Write a site's label or probabilities, and return how far they moved."""
    if result.ndim == 1:
        label: Index = uint64(0)
        top = belief[0]
        for k in range(uint64(1), n_classes):
            label = k if belief[k] > top else label
            top = belief[k] if belief[k] > top else top
        moved = float32(result[p] != np.int16(label))
        result[p] = label
        return moved
    total = 0.0
    for k in range(n_classes):
        total += belief[k]
    scale = 1 / total
    moved = 0.0
    for k in range(n_classes):
        proba = float32(belief[k] * scale)
        moved += abs(proba - result[k, p])
        result[k, p] = proba
    return moved / 2
