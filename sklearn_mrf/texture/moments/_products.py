"""Sums of products of rows, which are given by their starts in one flat array.

They are computed in tiles of three rows by three: nine sums from six loads, which keeps the
processor's multipliers busy.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from ..._compile import Array, kernel

SIDE = 3
# A tile's results: its products row by row, and on the diagonal the sums of its three rows.
TILE_SIZE = SIDE * SIDE + SIDE

# Sums run in the data's precision over this many pixels, which stay in cache, then in float64.
_BLOCK = 2048


class Tiles(NamedTuple):
    """The tiles that hold some products of numbered rows."""

    rows: Array  # (tiles, 6): three rows, and the three that they are multiplied by
    products: Array  # where each product lies in the flat results

    @classmethod
    def covering(cls, left: Array, right: Array, n_rows: int) -> "Tiles":
        """Plan the product of each row in `left` with the one in its place in `right`."""
        keys, tile = np.unique(left // SIDE * n_rows + right // SIDE, return_inverse=True)
        corners = SIDE * np.column_stack(np.divmod(keys, n_rows))
        rows = np.minimum(corners[:, :, None] + np.arange(SIDE), n_rows - 1)
        products = TILE_SIZE * tile.reshape(left.shape) + SIDE * (left % SIDE) + right % SIDE
        return cls(rows.reshape(len(keys), -1), products)

    @classmethod
    def symmetric(cls, n_rows: int) -> "Tiles":
        """Plan the matrix (rows, rows) of all products."""
        index = np.arange(n_rows)
        return cls.covering(np.maximum.outer(index, index), np.minimum.outer(index, index), n_rows)

    def totals(self) -> Array:
        """Return where the sum of each row lies in the results of a symmetric plan."""
        first = self.products.diagonal() // TILE_SIZE * TILE_SIZE + SIDE * SIDE
        return first + np.arange(len(first)) % SIDE

    def starts(self, row_starts: Array) -> Array:
        """Return the tiles for `add_products`, for each set of starts (sets, rows) in turn."""
        return row_starts.take(self.rows, axis=1).reshape(-1, 2 * SIDE)


@kernel
def add_products(data: Array, tiles: Array, size: int, out: Array) -> None:
    """Add each tile's sums over `size` pixels to `out` (tiles, TILE_SIZE)."""
    for block in range(0, size, _BLOCK):
        first = uint64(block)
        stop = uint64(block + _BLOCK if block + _BLOCK < size else size)
        for t in range(len(tiles)):
            i, j, k = uint64(tiles[t, 0]), uint64(tiles[t, 1]), uint64(tiles[t, 2])
            u, v, w = uint64(tiles[t, 3]), uint64(tiles[t, 4]), uint64(tiles[t, 5])
            ax = ay = az = bx = by = bz = cx = cy = cz = a1 = b1 = c1 = data.dtype.type(0)
            if i == u and j == v and k == w:
                for p in range(first, stop):
                    a, b, c = data[i + p], data[j + p], data[k + p]
                    ax, bx, cx = ax + a * a, bx + b * a, cx + c * a
                    by, cy, cz = by + b * b, cy + c * b, cz + c * c
                    a1, b1, c1 = a1 + a, b1 + b, c1 + c
                ay, az, bz = bx, cx, cy
            else:
                for p in range(first, stop):
                    a, b, c = data[i + p], data[j + p], data[k + p]
                    x, y, z = data[u + p], data[v + p], data[w + p]
                    ax, ay, az = ax + a * x, ay + a * y, az + a * z
                    bx, by, bz = bx + b * x, by + b * y, bz + b * z
                    cx, cy, cz = cx + c * x, cy + c * y, cz + c * z
            sums = ax, ay, az, bx, by, bz, cx, cy, cz, a1, b1, c1
            for entry in range(TILE_SIZE):
                out[t, entry] += sums[entry]
