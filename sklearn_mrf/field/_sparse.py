"""Any undirected graph, from its adjacency matrix.

The slots are the sites reordered: neighbours lie close together in memory, and no run holds two
of them, so that a sweep can update a whole run at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._compile import Array, kernel
from ._graph import RUN_LENGTH, Graph, Neighbors, Pairs, Rows, critical_beta

# Sites are sorted by colour within blocks of this many, which fit in the cache.
_BLOCK = 4 * RUN_LENGTH


@dataclass(frozen=True, eq=False)
class SparseGraph(Graph):
    """A graph with a list of neighbours for each site. Every slot is valid."""

    rows: Rows  # in uint64, uint32 and float32; each row is sorted
    site_slots: Array  # (n_sites,): the slot of each site
    valid: Array
    runs: Array
    n_sites: int

    @classmethod
    def from_adjacency(cls, adjacency: sparse.csr_array) -> "SparseGraph":
        """Lay out a symmetric matrix of positive weights, with an empty diagonal."""
        n_sites = adjacency.shape[0]
        starts = adjacency.indptr.astype(np.int64)
        order = np.arange(n_sites, dtype=np.int32)
        if not _is_local(adjacency):
            order = reverse_cuthill_mckee(adjacency, symmetric_mode=True).astype(np.int32)
        heads = adjacency.indices.astype(np.int32, copy=False)
        weights = adjacency.data.astype(np.float32, copy=False)

        groups = _color(starts, heads, order)
        by_group = np.argsort(groups, kind="stable")
        order = order[by_group]
        site_slots = np.empty(n_sites, np.int32)
        site_slots[order] = np.arange(n_sites)
        slot_starts = np.zeros(n_sites + 1, np.int64)
        np.cumsum(np.diff(starts)[order], out=slot_starts[1:])
        rows = slot_starts.view(np.uint64), np.empty_like(heads, np.uint32), np.empty_like(weights)
        _reorder(starts, heads, weights, order, site_slots, slot_starts.copy(), *rows[1:])
        return cls(rows, site_slots, np.ones(n_sites, bool), _find_runs(groups[by_group]), n_sites)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """(n_slots, n_slots)."""
        starts, heads, weights = self.rows
        entries = weights, heads.view(np.int32), starts.view(np.int64)
        return sparse.csr_array(entries, shape=(self.n_sites, self.n_sites))

    @cached_property
    def degree(self) -> float:
        return float(self.rows[2].sum(dtype=float) / max(self.n_sites, 1))

    @property
    def neighbors(self) -> Neighbors:
        return np.empty(0, np.intp), np.empty(0, np.float32), None, self.rows

    @cached_property
    def _upper(self) -> sparse.coo_array:
        return sparse.triu(self.adjacency, format="coo")

    def slots(self, first: int = 0, stop: int | None = None) -> Array:
        return self.site_slots[first:stop].astype(np.intp)

    def pairs(self) -> Iterator[Pairs]:
        yield self._upper.row, self._upper.col, self._upper.data

    def count_pairs(self, labels: Array) -> tuple[float, float]:
        return self.degree * self.n_sites / 2, _weigh_unequal(labels, *self.rows)

    def edges(self) -> tuple[Array, Array, Array]:
        sites = self.scatter(np.arange(self.n_sites, dtype=np.uint32), 0)
        first = sites[self._upper.row]
        second = sites[self._upper.col]
        return np.minimum(first, second), np.maximum(first, second), self._upper.data

    def subgraph(self, keep: Array) -> "SparseGraph":
        slots = self.site_slots[keep]
        return self.from_adjacency(self.adjacency[slots][:, slots])

    def cells(self, side: int) -> Array:
        return self.gather(_grow_cells(*self.rows[:2], side**2))

    def scatter(self, values: Array, fill: float) -> Array:
        spread = np.empty(values.shape, values.dtype)
        spread[..., self.site_slots] = values
        return spread

    def gather(self, values: Array) -> Array:
        return values.take(self.site_slots, axis=-1)

    def framed(self, values: Array, fill: float) -> Array:
        return self.scatter(values, fill)

    def unframed(self, values: Array) -> Array:
        return self.gather(values)

    def neighbor_sum(self, values: Array) -> Array:
        return np.ascontiguousarray((self.adjacency @ values.T).T)

    def borders(self, labels: Array, n_classes: int) -> Array:
        first = labels[self._upper.row].astype(np.intp)
        second = labels[self._upper.col]
        counted = (first != second) & (first >= 0) & (second >= 0)
        cells = (first * n_classes + second)[counted]
        totals = np.bincount(cells, self._upper.data[counted], n_classes**2)
        totals = totals.reshape(n_classes, n_classes)
        return totals + totals.T

    def critical_beta(self, n_classes: int) -> float:
        weights = self.rows[2]
        if not len(weights):
            return critical_beta(n_classes, 0)
        # The mean of the weights, weighted by themselves, ignores pairs that hardly count.
        typical = float(np.einsum("i,i", weights, weights, dtype=float) / weights.sum(dtype=float))
        return critical_beta(n_classes, self.degree / typical) / typical


def _is_local(adjacency: sparse.csr_array) -> bool:
    """Whether nearly all neighbours are close enough in the given order to share the cache."""
    entries = np.arange(0, adjacency.nnz, adjacency.nnz // 1000 + 1)
    tails = np.searchsorted(adjacency.indptr, entries, side="right") - 1
    is_far = np.abs(adjacency.indices[entries] - tails) > 4 * _BLOCK
    return bool(10 * is_far.sum() <= len(entries))


def _find_runs(groups: Array) -> Array:
    """Cut the slots into runs, each within one of the sorted `groups` (n_slots,)."""
    is_first = np.diff(groups, prepend=-1) != 0
    is_first[::RUN_LENGTH] = True
    bounds = np.append(np.flatnonzero(is_first), len(groups))
    return np.column_stack([bounds[:-1], bounds[1:]])


@kernel
def _grow_cells(starts: Array, heads: Array, size: int) -> Array:
    """Give each slot that has no cell a new one, with the nearest such slots up to `size`."""
    cells = np.full(len(starts) - 1, -1, np.int64)
    members = np.empty(size, np.int64)
    n_cells = 0
    for seed in range(len(cells)):
        if cells[seed] >= 0:
            continue
        cells[seed] = n_cells
        members[0] = seed
        n_members = 1
        n_visited = 0
        while n_visited < n_members:
            slot = members[n_visited]
            n_visited += 1
            for entry in range(starts[slot], starts[slot + 1]):
                if cells[heads[entry]] < 0 and n_members < size:
                    cells[heads[entry]] = n_cells
                    members[n_members] = heads[entry]
                    n_members += 1
        n_cells += 1
    return cells


@kernel
def _color(starts: Array, heads: Array, order: Array) -> Array:
    """Give each site in turn the lowest colour that no neighbour in its block has.

    Return, in `order`, the colours plus the places where their blocks start.
    """
    n_sites = len(order)
    groups = np.empty(n_sites, np.int32)
    site_groups = np.full(n_sites, -1, np.int32)
    taken_for = np.full(_BLOCK, -1, np.int64)
    for index in range(n_sites):
        site = order[index]
        first = index - index % _BLOCK
        for entry in range(starts[site], starts[site + 1]):
            color = site_groups[np.uint32(heads[np.uint64(entry)])] - first
            if color >= 0:
                taken_for[color] = index
        color = 0
        while taken_for[color] == index:
            color += 1
        groups[index] = site_groups[site] = first + color
    return groups


@kernel
def _reorder(
    starts: Array,
    heads: Array,
    weights: Array,
    order: Array,
    site_slots: Array,
    places: Array,
    slot_heads: Array,
    slot_weights: Array,
) -> None:
    """Write a symmetric matrix by slots, from the `places` where its new rows start.

    Writing its transpose, which is the same, leaves the rows sorted.
    """
    for slot in range(len(order)):
        site = order[slot]
        for entry in range(np.uint64(starts[site]), np.uint64(starts[site + 1])):
            row = np.uint32(site_slots[np.uint32(heads[entry])])
            slot_heads[np.uint64(places[row])] = slot
            slot_weights[np.uint64(places[row])] = weights[entry]
            places[row] += 1


@kernel
def _weigh_unequal(labels: Array, starts: Array, heads: Array, weights: Array) -> float:
    total = 0.0
    for slot in range(len(labels)):
        for entry in range(starts[slot], starts[slot + 1]):
            total += weights[entry] * (labels[heads[entry]] != labels[slot])
    return total / 2
