"""Pooling the entries of a matrix over what the descriptor should not depend on."""

from collections.abc import Callable, Hashable, Iterable
from itertools import product
from typing import NamedTuple

import numpy as np

from .._compile import Array


class Term(NamedTuple):
    """One field of a model."""

    name: str
    direction: int | None = None  # of a field that has one for each pair of opposite neighbours
    axis: int | None = None  # of a field whose channels have no fixed basis


class Pool:
    """Named means of sets of entries, and optionally the lengths of sets of those means."""

    def __init__(self, keys: Iterable[tuple[str, Hashable] | None]) -> None:
        """An entry's key is its feature and its part of it; a part of None means no length."""
        parts: dict[tuple[str, Hashable] | None, int] = {None: 0}
        self.part_of_entry = np.array([parts.setdefault(key, len(parts)) for key in keys])
        self.sizes = np.bincount(self.part_of_entry)[1:]
        used = [key for key in parts if key is not None]
        features: dict[str, int] = {}
        self.feature_of_part = [features.setdefault(name, len(features)) for name, _ in used]
        self.names = list(features)
        self.is_length = np.zeros(len(features), bool)
        self.is_length[self.feature_of_part] = [part is not None for _, part in used]
        self.has_lengths = bool(self.is_length.any())

    def __call__(self, entries: Array) -> Array:
        """Pool each of the arrays along the first axis."""
        return np.array([self._pool(each.ravel()) for each in entries])

    def _pool(self, entries: Array) -> Array:
        means = np.bincount(self.part_of_entry, entries)[1:] / self.sizes
        if not self.has_lengths:
            return means
        sums, squares = (np.bincount(self.feature_of_part, v) for v in (means, means**2))
        return np.where(self.is_length, np.sqrt(squares), sums)


def mean_pool(terms: list[Term]) -> Pool:
    return Pool((f"mean_{term.name}", term.axis) for term in terms)


def matrix_pools(terms: list[Term], n_directions: int = 1) -> list[Pool]:
    """Pool a matrix so that neither a turn of the directions nor one of the axes changes it."""
    rank = {name: index for index, name in enumerate(dict.fromkeys(term.name for term in terms))}

    def entry(a: Term, b: Term) -> tuple[str, Hashable] | None:
        if rank[a.name] > rank[b.name]:
            return None
        name = f"{a.name}_{b.name}"
        if a.direction is not None and b.direction is not None:
            turn = (a.direction - b.direction) % n_directions
            return f"{name}_turn{min(turn, n_directions - turn)}", None
        if a.axis is not None and b.axis is not None:
            return (name, None) if a.axis == b.axis else None
        return name, b.axis if a.axis is None else a.axis

    def block(a: Term, b: Term) -> tuple[str, Hashable] | None:
        if rank[a.name] > rank[b.name] or a.axis is None or b.axis is None:
            return None
        return f"{a.name}_{b.name}_norm", (a.axis, b.axis)

    rules: list[Callable[[Term, Term], tuple[str, Hashable] | None]] = [entry]
    rules += [block] if any(term.axis for term in terms) else []
    return [Pool(rule(a, b) for a, b in product(terms, terms)) for rule in rules]


def half_turn_pool(offsets: list[tuple[int, int]]) -> Pool:
    """Pool the entries of a symmetric window's matrix that a half turn exchanges."""

    def name(s: tuple[int, int], t: tuple[int, int]) -> str:
        pair = max(sorted([s, t]), sorted([(-s[0], -s[1]), (-t[0], -t[1])]))
        return "_".join(f"dy{row}_dx{column}" for row, column in pair)

    return Pool((name(s, t), None) for s, t in product(offsets, offsets))
