"""Samples of a large image that keep neighbours together."""

import numpy as np

from .._compile import Array

Box = tuple[slice, ...]
_MAX_CUES = 16


def spread(size: int, n: int) -> Array:
    """Choose `n` of `size` indices evenly, in a pattern that no regular grid aligns with."""
    keys = np.arange(1, size + 1) * 0.6180339887498949 % 1
    return np.arange(size) if n >= size else np.sort(np.argpartition(keys, n)[:n])


def boxes(corners: Array, side: int) -> list[Box]:
    return [tuple(slice(at, at + side) for at in corner) for corner in corners.tolist()]


def _tile_sums(values: Array, side: int) -> Array:
    sums = np.array([values[at : at + side].sum(0, float) for at in range(0, len(values), side)])
    for axis in range(1, sums.ndim):
        sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], side), axis)
    return sums


def choose_tiles(cues: Array, valid: Array, side: int, n_sites: int) -> list[Box]:
    """Return tiles spread over the valid sites that hold about `n_sites` of them.

    The tiles in which each plane of `cues` is highest and lowest join them, so that a small
    object is not missed.
    """
    counts = _tile_sums(valid, side)
    used = counts > 0
    chosen = set(spread(used.sum(), int(np.ceil(used.sum() * n_sites / counts.sum()))).tolist())
    for cue in spread(len(cues), _MAX_CUES):
        means = _tile_sums(np.where(valid, cues[cue], 0), side)[used] / counts[used]
        chosen |= {int(means.argmin()), int(means.argmax())}
    return boxes(np.argwhere(used)[sorted(chosen)] * side, side)


def join_tiles(tiles: list[Array], fill: float) -> Array:
    """Lay (channels, *shape) arrays out along their first spatial axis, none touching another."""
    across = np.max([tile.shape[2:] for tile in tiles], axis=0)
    length = sum(tile.shape[1] + 1 for tile in tiles) - 1
    joined, at = np.full((len(tiles[0]), length, *across), fill, tiles[0].dtype), 0
    for tile in tiles:
        joined[:, at : at + tile.shape[1], *map(slice, tile.shape[2:])] = tile
        at += tile.shape[1] + 1
    return joined
