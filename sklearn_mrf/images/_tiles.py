"""The one sampler of large images. It draws tiles, which keep neighbours together."""

from functools import partial

import numpy as np
from numba import uint64

from .._compile import Array, kernel
from .._parallel import map_parts
from ._indexing import count_cells, slabs

Box = tuple[slice, ...]

_MAX_CUES = 16
# The share of a sample that goes to extreme tiles, so that it holds the rare objects.
_EXTREME_SHARE = 1 / 8
_GOLDEN = 0.6180339887498949


def golden_sequence(n: int) -> Array:
    """Return `n` numbers from 0 to 1, which lie evenly but on no regular grid."""
    multiples = np.arange(n) * _GOLDEN
    return multiples - np.floor(multiples)


def spread(size: int, n: int) -> Array:
    """Choose `n` of `size` indices evenly, in a pattern that no regular grid aligns with."""
    if n >= size:
        return np.arange(size)
    keys = golden_sequence(size + 1)[1:]
    return np.sort(np.argpartition(keys, n)[:n])


def boxes(corners: Array, side: int) -> list[Box]:
    return [tuple(slice(at, at + side) for at in corner) for corner in corners.tolist()]


def reduce_tiles(values: Array, side: int) -> Array:
    """Add up the values of each tile, as a float. Those at the far edges may be smaller."""
    strips = [values[at : at + side] for at in range(0, len(values), side)]
    tiles = np.array([strip.sum(axis=0, dtype=float) for strip in strips])
    for axis in range(1, tiles.ndim):
        tiles = np.add.reduceat(tiles, np.arange(0, tiles.shape[axis], side), axis)
    return tiles


def summarise_tiles(plane: Array, valid: Array, side: int) -> Array:
    """Return (4, *tiles): the count, sum, highest and lowest of each tile's valid values."""
    # Slabs of a transposed view would take several times as long to copy.
    order = np.argsort(-np.abs(plane.strides), kind="stable")
    plane = plane.transpose(order)
    valid = valid.transpose(order)

    def summarise(slab: slice) -> Array:
        values = np.array(plane[slab], float, order="C", ndmin=3)
        mask = np.array(valid[slab], order="C", ndmin=3)
        summary = np.empty((4, *count_cells(values.shape, side)))
        _summarise(values, mask, side, np.empty((4, values.shape[2])), summary)
        return summary.reshape(4, *summary.shape[-valid.ndim :])

    summary = np.concatenate(map_parts(summarise, slabs(valid.shape, side)), axis=1)
    return summary.transpose(0, *(order.argsort() + 1))


@kernel
def _summarise(values: Array, valid: Array, side: int, columns: Array, summary: Array) -> None:
    """Summarise each row of tiles column by column, which vectorises, and then tile by tile."""
    depth, height, width = values.shape
    for page in range(summary.shape[1]):
        for row in range(summary.shape[2]):
            for x in range(width):
                columns[0, x] = columns[1, x] = 0.0
                columns[2, x] = -np.inf
                columns[3, x] = np.inf
            for z in range(page * side, min(page * side + side, depth)):
                for y in range(row * side, min(row * side + side, height)):
                    for x in range(width):
                        value, is_valid = values[z, y, x], valid[z, y, x]
                        highest, lowest = columns[2, x], columns[3, x]
                        columns[0, x] += 1.0 if is_valid else 0.0
                        columns[1, x] += value if is_valid else 0.0
                        columns[2, x] = value if is_valid & (value > highest) else highest
                        columns[3, x] = value if is_valid & (value < lowest) else lowest
            for tile in range(summary.shape[3]):
                count, total, highest, lowest = 0.0, 0.0, -np.inf, np.inf
                for x in range(uint64(tile * side), uint64(min(tile * side + side, width))):
                    count += columns[0, x]
                    total += columns[1, x]
                    highest = columns[2, x] if columns[2, x] > highest else highest
                    lowest = columns[3, x] if columns[3, x] < lowest else lowest
                summary[0, page, row, tile] = count
                summary[1, page, row, tile] = total
                summary[2, page, row, tile] = highest
                summary[3, page, row, tile] = lowest


def draw_tiles(cues: Array, valid: Array, side: int, n_sites: int) -> tuple[Array, Array]:
    """Return the corners (n_tiles, ndim) of tiles with about `n_sites` sites, and their weights.

    The tiles in which a plane of `cues` is most extreme are all taken, with weight 1. The others
    are sorted by their mean and drawn at even steps, each standing for those that were skipped.
    So a sample has about the image's histogram, wherever its tiles happen to fall.
    """
    rankings = []
    levels = []
    for plane in spread(len(cues), _MAX_CUES):
        summary = summarise_tiles(cues[plane], valid, side)
        used = summary[0] > 0
        summary = summary.reshape(4, -1)
        counts, sums, highest, lowest = summary if used.all() else summary[:, used.ravel()]
        means = sums / counts
        rankings += [-means, means, -highest, lowest]
        levels.append(means / (np.ptp(means) or 1))
    n_tiles = int(np.ceil(len(counts) * n_sites / counts.sum()))
    n_each = max(1, int(_EXTREME_SHARE * n_tiles / len(rankings)))
    weights = np.zeros(len(counts))
    for extreme in map_parts(partial(_lowest, n=n_each), rankings):
        weights[extreme] = 1
    ordinary = np.argsort(sum(levels), kind="stable")
    ordinary = ordinary[weights[ordinary] == 0]
    if len(ordinary):
        n_drawn = int(np.clip((1 - _EXTREME_SHARE) * n_tiles, 1, len(ordinary)))
        drawn = (2 * np.arange(n_drawn) + 1) * len(ordinary) // (2 * n_drawn)
        weights[ordinary[drawn]] = len(ordinary) / n_drawn
    corners = np.unravel_index(np.flatnonzero(used)[weights > 0], used.shape)
    return np.transpose(corners) * side, weights[weights > 0]


def _lowest(values: Array, n: int) -> Array:
    """Return the indices of the `n` lowest values, and in a tie the first."""
    n = min(n, len(values))
    limit = np.partition(values, n - 1)[n - 1]
    return np.concatenate([np.flatnonzero(values < limit), np.flatnonzero(values == limit)])[:n]


def choose_tiles(cues: Array, valid: Array, side: int, n_sites: int) -> list[Box]:
    """Return the tiles of `draw_tiles` as boxes."""
    corners, _ = draw_tiles(cues, valid, side, n_sites)
    return boxes(corners, side)


def tile_indices(corners: Array, side: int, shape: tuple[int, ...]) -> Array:
    """Return the flat indices of the tiles' sites, as (side, ..., n_tiles, side + 1).

    Each tile ends in a column of -1, which also marks what lies beyond the image. So the tiles
    can lie side by side along the last axis without touching.
    """
    *leading, last = np.ogrid[*[slice(side)] * (len(shape) - 1), : side + 1]
    indices = np.zeros((), np.intp)
    is_inside = last[..., None, :] < side
    for offset, corner, size in zip([*leading, last], corners.T, shape):
        coordinate = offset[..., None, :] + corner[:, None]
        indices = indices * size + coordinate
        is_inside = is_inside & (coordinate < size)
    return np.where(is_inside, indices, -1)


def join_tiles(tiles: list[Array], fill: float) -> Array:
    """Lay (channels, *shape) arrays out along their first spatial axis, none touching another."""
    across = np.max([tile.shape[2:] for tile in tiles], axis=0)
    length = sum(tile.shape[1] + 1 for tile in tiles) - 1
    joined = np.full((len(tiles[0]), length, *across), fill, tiles[0].dtype)
    at = 0
    for tile in tiles:
        joined[:, at : at + tile.shape[1], *map(slice, tile.shape[2:])] = tile
        at += tile.shape[1] + 1
    return joined
