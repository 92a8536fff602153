"""Indexing that numpy does slowly, or with more memory than it needs."""

import math
from collections.abc import Callable

import numpy as np

from .._compile import Array
from .._parallel import map_parts

_SLAB_PIXELS = 2**17


def slabs(shape: tuple[int, ...], multiple: int = 1) -> list[slice]:
    """Cut the first axis into parts that fit in the cache, at a `multiple` of rows."""
    length = multiple * max(1, _SLAB_PIXELS // (multiple * math.prod(shape[1:])))
    return [slice(first, first + length) for first in range(0, shape[0], length)]


def look_up(table: Array, indices: Array) -> Array:
    """Return ``table[indices]`` for a table of scalars, in which -1 is the last."""
    values = np.empty(indices.shape, table.dtype)

    def fill(slab: slice) -> None:
        table.take(indices[slab], out=values[slab], mode="wrap")

    map_parts(fill, slabs(indices.shape))
    return values


def unravel(indices: Array, shape: tuple[int, ...]) -> list[Array]:
    """Return ``np.unravel_index(indices, shape)``, by divisions that vectorise."""
    places = []
    for size in shape[:0:-1]:
        rows = indices // size
        places.append(indices - rows * size)
        indices = rows
    return [indices, *places[::-1]]


def count_cells(shape: tuple[int, ...], side: int) -> tuple[int, ...]:
    """Return the shape of the grid of cells that covers an image."""
    return tuple(-(-size // side) for size in shape)


def find_cells(places: list[Array], shape: tuple[int, ...], side: int) -> Array:
    """Return the flat index of the cell that each pixel lies in."""
    cells = places[0] // side
    for place, size in zip(places[1:], count_cells(shape, side)[1:]):
        cells = cells * size + place // side
    return cells


def site_finder(valid: Array) -> Callable[[Array], Array]:
    """Return the function from the numbers of valid pixels, counted in order, to flat indices."""
    if valid.all():
        return lambda numbers: numbers
    return np.flatnonzero(valid).take
