"""Cutting an image's pixels into parts, for the cache and for threads."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import TypeVar

from ..._parallel import map_parts

Part = TypeVar("Part")
Total = TypeVar("Total")

_PART = 2**17  # pixels, which outweigh the cost of handing them to a thread


def runs(first: int, stop: int, length: int = _PART) -> list[tuple[int, int]]:
    """Cut a range into runs of at most `length`, each as its first and its stop."""
    return [(start, min(start + length, stop)) for start in range(first, stop, length)]


def bands(height: int, width: int, n_pixels: int = _PART) -> list[tuple[int, int]]:
    """Cut an image's rows into runs of about `n_pixels`."""
    return runs(0, height, 1 + n_pixels // max(width, 1))


def sum_parts(function: Callable[[Part], Total], parts: Iterable[Part]) -> Total:
    """Add up ``function(part)`` in the parts' order, whichever threads compute them."""
    return reduce(operator.add, map_parts(function, parts))
