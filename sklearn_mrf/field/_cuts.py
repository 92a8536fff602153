"""Graph cuts: the exact minimum for two classes, and alpha-expansion for more.

References
----------
Greig, Porteous and Seheult (1989), "Exact maximum a posteriori estimation for binary images".
Boykov, Veksler and Zabih (2001), "Fast approximate energy minimization via graph cuts".
"""

import math

import numpy as np
from scipy import sparse

from .._compile import Array
from ._energy import Energy, make_energy
from ._local import descend
from ._maxflow import Expansion
from ._potts import find_patches
from ._sparse import SparseGraph
from ._stopping import Solution, Stopping

# A gain of less than this share of beta for each site is rounding.
_TIE = 1e-5
# Noisy images need under 1 visit for each site, and photographs at a high beta about 20. It takes
# wide areas with next to no evidence to need more, and then ever more as they grow.
_VISITS_PER_SITE = 50
# Where the cut gives up, cells of this many sites a side are labelled as one.
_CELL_SIDE = 4


def graph_cut(energy: Energy, stopping: Stopping) -> Solution:
    """Cut once for two classes, which is exact. For more, let each class expand in turn."""
    solution, _ = _cut(energy, stopping, math.inf)
    return solution


def bounded_cut(energy: Energy, stopping: Stopping) -> Solution:
    """Return the graph cut if that takes bounded work for each site, and otherwise come close.

    Cells of sites are then cut in the same way, and the sites along their borders once more.
    """
    graph = energy.graph
    budget = _VISITS_PER_SITE * max((energy.n_classes - 1) * graph.n_sites, 1)
    guess, is_complete = _cut(energy, stopping, budget)
    if is_complete:
        return guess
    labels = descend(energy, guess.labels).labels

    groups = _group_sites(energy, labels)
    if groups.max() < graph.n_sites // 2:
        coarse = _contract(energy, groups)
        coarse_labels = coarse.graph.gather(bounded_cut(coarse, stopping).labels)
        labels = min(labels, graph.scatter(coarse_labels[groups], -1), key=energy.value)

    refined, _ = _cut(_near_borders(energy, labels), stopping, budget)
    labels = min(labels, refined.labels, key=energy.value)
    return descend(energy, labels)._replace(n_iter=guess.n_iter)


def _cut(energy: Energy, stopping: Stopping, budget: float) -> tuple[Solution, bool]:
    """Return the labels, and whether `budget` visits to sites were enough to find them."""
    expansion = Expansion(energy, budget)
    if energy.n_classes == 2:
        labels = np.minimum(energy.best, 0)
        expansion.expand(labels, 1)
        return Solution(labels, 1, True), expansion.budget > 0
    labels = descend(energy, energy.best.copy(), max_iter=2).labels
    n_iter, converged = _expand_in_turn(expansion, labels, stopping)
    descend(energy, labels)
    return Solution(labels, n_iter, converged), expansion.budget > 0


def _expand_in_turn(expansion: Expansion, labels: Array, stopping: Stopping) -> tuple[int, bool]:
    """Change `labels` in place. Return the number of rounds, and whether they came to rest."""
    energy = expansion.energy
    n_classes = energy.n_classes
    switches: list[int] = []
    value = np.inf
    for n_iter in range(1, stopping.max_iter + 1):
        for label in range(n_classes):
            switches.append(expansion.expand(labels, label))
            # The next class could gain only from what the others have changed since its last turn.
            since = sum(switches[len(switches) - n_classes + 1 :])
            if len(switches) >= n_classes and since <= stopping.tol * energy.graph.n_sites:
                return n_iter, True
        if expansion.budget <= 0:
            break
        if n_iter > 1:
            # Where labellings tie, rounding can switch sites back and forth for ever.
            previous = value
            value = energy.value(labels)
            if previous - value <= _TIE * energy.beta * sum(switches[-n_classes:]):
                return n_iter, True
    return n_iter, False


def _group_sites(energy: Energy, labels: Array) -> Array:
    """Number each site's group: its cell, split by `labels` so that small objects survive."""
    graph = energy.graph
    keys = graph.cells(_CELL_SIDE) * energy.n_classes + graph.gather(labels)
    patches = find_patches(graph, graph.scatter(keys, -1))
    is_first = (patches == np.arange(len(patches))) & graph.valid
    return (np.cumsum(is_first) - 1)[graph.gather(patches)]


def _contract(energy: Energy, groups: Array) -> Energy:
    """Return the energy of labellings that are constant in each of `groups` (n_sites,)."""
    graph = energy.graph
    n_groups = groups.max() + 1
    tails, heads, weights = graph.edges()
    tails = groups[tails]
    heads = groups[heads]
    kept = (tails != heads) & (weights > 0)
    entries = weights[kept], (tails[kept], heads[kept])
    half = sparse.csr_array(entries, shape=(n_groups, n_groups))
    scores = np.column_stack([np.bincount(groups, graph.gather(row)) for row in energy.scores])
    coarse = SparseGraph.from_adjacency(half + half.T)
    return make_energy(coarse, energy.n_classes, scores.__getitem__, energy.finite_beta)


def _near_borders(energy: Energy, labels: Array) -> Energy:
    """Return the energy with the labels held, but within a cell's side of their borders."""
    graph = energy.graph
    is_near = np.zeros(len(labels), bool)
    for k in range(energy.n_classes):
        members = labels == k
        is_near |= ~members & (graph.neighbor_sum(members[None])[0] > 0)
    for _ in range(_CELL_SIDE - 1):
        is_near |= graph.neighbor_sum(is_near[None])[0] > 0
    held = energy._replace(scores=energy.scores.copy(), best=energy.best.copy())
    held.clamp(np.where(is_near, -1, labels))
    return held
