"""What the solvers and the estimates of beta ask of a graph.

Arrays over a graph run over its *slots*, which a graph lays out as its kernels like them. The
*sites* are the valid slots, in the caller's order. A label of -1 marks an invalid slot.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._compile import Array

# The most slots that a sweep treats at once.
RUN_LENGTH = 512

# Where the two ends of some pairs lie among the slots, and their weight or weights.
Pairs = tuple[slice | Array, slice | Array, float | Array]
# The start of each slot's row, and each entry's slot and weight, as in a CSR matrix.
Rows = tuple[Array, Array, Array]
# A graph as kernels read it: a lattice's steps, weights and affinities, or else a sparse graph's
# rows. Kernels are compiled without the parts that are None.
Neighbors = tuple[Array, Array, Array | None, Rows | None]


class Band(NamedTuple):
    """Consecutive slots that one thread works on. Their neighbours lie at most one band away."""

    first: int
    stop: int
    runs: Array
    rims: tuple[slice, ...] = ()  # the slots that may have neighbours in other bands


class Graph(ABC):
    """Sites, and weighted pairs of them."""

    valid: Array  # (n_slots,): which slots hold a site
    runs: Array  # (n_runs, 2): the first slot and the end of stretches that cover the sites
    n_sites: int

    @property
    @abstractmethod
    def degree(self) -> float:
        """The weight of the pairs at a typical site."""

    @property
    @abstractmethod
    def neighbors(self) -> Neighbors:
        """The arrays that kernels read."""

    @property
    def whole(self) -> Band:
        return Band(0, len(self.valid), self.runs)

    @property
    def bands(self) -> list[Band]:
        """Parts that cover the sites, in order. They do not depend on the number of threads."""
        return [self.whole]

    @abstractmethod
    def slots(self, first: int = 0, stop: int | None = None) -> Array:
        """Return the sites' slots in their order: all, or those counted by `valid[first:stop]`."""

    @abstractmethod
    def pairs(self) -> Iterator[Pairs]:
        """Yield each pair once, in groups. Those with an invalid end do not count."""

    @abstractmethod
    def edges(self) -> tuple[Array, Array, Array]:
        """Return the two sites of each pair, the lower first, in uint32, and its weight."""

    @abstractmethod
    def subgraph(self, keep: Array) -> Self:
        """Return the graph of the sites where `keep` (n_sites,) is true, in the same order."""

    @abstractmethod
    def cells(self, side: int) -> Array:
        """Return (n_sites,): a number for each site's cell of close sites, about `side` across."""

    @abstractmethod
    def scatter(self, values: Array, fill: float) -> Array:
        """Spread (..., n_sites) over (..., n_slots), with `fill` in the invalid slots."""

    @abstractmethod
    def gather(self, values: Array) -> Array:
        """Return the sites of (..., n_slots), as (..., n_sites)."""

    @abstractmethod
    def framed(self, values: Array, fill: float) -> Array:
        """Return an array in the caller's shape, an image or a list of sites, as (n_slots,)."""

    @abstractmethod
    def unframed(self, values: Array) -> Array:
        """Return (..., n_slots) with the slots in the caller's shape."""

    @abstractmethod
    def neighbor_sum(self, values: Array) -> Array:
        """Return each site's weighted sum over its neighbours. Both are (m, n_slots)."""

    @abstractmethod
    def borders(self, labels: Array, n_classes: int) -> Array:
        """Return the weight of the pairs between each two classes, with zeros on the diagonal."""

    @abstractmethod
    def critical_beta(self, n_classes: int) -> float:
        """Return about where the prior, with no evidence, orders itself."""

    @cached_property
    def mean_factors(self) -> Array:
        """(n_slots,): what turns the sum over a site and its neighbours into their mean."""
        degrees = self.neighbor_sum(np.ones((1, len(self.valid)), np.float32))[0]
        return self.valid / (1 + degrees)

    def count_pairs(self, labels: Array) -> tuple[float, float]:
        """Return the weight of all pairs, and of those with unequal labels."""
        total = 0.0
        unequal = 0.0
        for here, there, weight in self.pairs():
            both = self.valid[here] & self.valid[there]
            total += _weigh(both, weight)
            unequal += _weigh(both & (labels[here] != labels[there]), weight)
        return total, unequal

    def agreement(self, labels: Array) -> float:
        """Return the weighted share of pairs with equal labels, or 1 if there are none."""
        total, unequal = self.count_pairs(labels)
        return 1 - unequal / total if total else 1.0


def _weigh(chosen: Array, weight: float | Array) -> float:
    if isinstance(weight, float):
        return float(weight * np.count_nonzero(chosen))
    return float(np.einsum("i,i", weight, chosen, dtype=float))


def critical_beta(n_classes: int, n_neighbors: float) -> float:
    """Return where the Potts prior orders itself.

    That is exact for the square lattice. More neighbours are given the same total pull.
    """
    return float(np.log(1 + np.sqrt(n_classes)) * 4 / max(n_neighbors, 4))
