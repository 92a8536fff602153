"""Planning the sums of `lagged_moments`: which tiles, over which strips and listed pixels."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ._layout import Layout, complete_pixels, round_up
from ._neighborhoods import Offsets
from ._products import SIDE, TILE_SIZE, Tiles
from ._runs import runs

# The values that are held at once, to stay in cache: of the image, and of gathered windows.
_STRIP_VALUES = 2**16
_GATHERED_VALUES = 2**15
_SHORTEST_RUN = 256  # pixels; a shorter one would not repay the work on each tile's results


class _Products(NamedTuple):
    """The tiles for one model of some windows, whatever the size of the image."""

    lags: Array  # (rows, 3): the channel, and the rows and columns by which it is moved
    table: Tiles  # of those rows; its products are (scans, terms, terms)
    direct: Tiles  # of a window's terms


@lru_cache(maxsize=16)
def _plan_products(windows: tuple[Offsets, ...], width: int) -> _Products:
    """A lag is the product of a channel that is moved down with one that is moved sideways."""
    offsets = np.repeat(windows, width, axis=1)
    down, across = np.moveaxis(offsets[:, :, None] - offsets[:, None, :], -1, 0)
    channel = np.arange(offsets.shape[1]) % width
    is_forward = (down > 0) | ((down == 0) & (across >= 0))
    across = np.where(is_forward, across, -across)
    channels = channel[:, None], channel
    lowered, left = _moved_rows(np.abs(down), np.where(is_forward, *channels), (-1, 0))
    shifted, right = _moved_rows(across, np.where(is_forward, *channels[::-1]), (0, 1))
    lags = np.concatenate([lowered, shifted])
    table = Tiles.covering(left, len(lowered) + right, len(lags))
    return _Products(lags, table, Tiles.symmetric(len(channel)))


def _moved_rows(steps: Array, channels: Array, direction: tuple[int, int]) -> tuple[Array, Array]:
    """List each channel at each of the steps, in whole tiles. Return that, and each pair's row."""
    width = channels.max() + 1
    distinct = np.unique(steps)
    rows = [(c, *np.multiply(direction, step)) for step in distinct for c in range(width)]
    rows += rows[-1:] * (-len(rows) % SIDE)
    return np.array(rows), width * np.searchsorted(distinct, steps) + channels


class Strip(NamedTuple):
    """A run of flat positions."""

    first: int
    size: int
    pixels: list[list[Array]]  # of each scan, from `first`, in groups that are gathered at once


class Plan(NamedTuple):
    """How to sum the windows of one image. The results have the table's tiles, then each scan's."""

    margin: int
    stride: int  # of the planes of a strip
    parts: list[list[Strip]]  # each for one thread
    table: Array  # the tiles of the lagged products
    starts: Array  # (scans, models x terms)
    direct: Array  # the tiles of gathered windows
    gathered_stride: int
    n_tiles: int  # in the results; the last stays 0, for entries from which nothing is taken
    added: Array  # (scans, models, terms, terms): where the results hold each entry
    taken: Array  # and what is to be taken from it
    squares: Array  # (models, width, width): where they hold the pixels' own products
    counts: Array  # of each scan's complete pixels


def make_plan(
    shape: tuple[int, ...],
    n_channels: int,
    windows: tuple[Offsets, ...],
    joint: bool,
    border: int,
    valid: Array | None = None,
) -> Plan:
    width = n_channels if joint else 1
    products = _plan_products(windows, width)
    shifts = np.dot(windows, (shape[1], 1))
    moves = products.lags[:, 1:] @ (shape[1], 1)
    margin = round_up(int(max(np.ptp(shifts, axis=1).max(), np.abs(moves).max())))
    n_positions = round_up(shape[0] * shape[1]) + margin
    longest = max(_STRIP_VALUES // n_channels, _SHORTEST_RUN, 8 * margin)
    length = round_up(math.ceil(n_positions / math.ceil(n_positions / longest)))
    layout = Layout(shape, margin, length + 2 * margin)

    # A position is where its window's last pixel lies, so that none is negative.
    lowest = shifts.min(axis=1)
    starts = np.array([layout.starts(window, n_channels, joint) for window in windows])
    starts += lowest[:, None, None]
    _, n_models, n_terms = starts.shape
    listed, counts, uses_table = zip(*(_list_pixels(shape, valid, w, border) for w in windows))

    n_gathered = round_up(max(_GATHERED_VALUES // (n_models * n_terms), _SHORTEST_RUN))
    parts = [
        [_strip(*run, listed, n_gathered) for run in runs(*part, length)]
        for part in runs(0, n_positions)
    ]
    gathered_stride = n_gathered + 8  # rows a power of 2 apart would evict each other

    origins = layout.starts(((0, 0),), n_channels, joint)
    table = products.table.starts(origins[:, products.lags[:, 0]] + moves)
    terms = np.arange(n_models * n_terms).reshape(n_models, n_terms)
    direct = products.direct.starts(gathered_stride * terms)
    models = TILE_SIZE * np.arange(n_models)[:, None, None]
    in_table = products.table.products[:, None] + len(products.table.rows) * models
    scans = TILE_SIZE * (len(table) + len(direct) * np.arange(len(windows)))[:, None, None, None]
    in_direct = products.direct.products + len(products.direct.rows) * models + scans
    is_tabled = np.array(uses_table)[:, None, None, None]
    return Plan(
        margin,
        layout.stride,
        parts,
        table,
        starts.reshape(len(windows), -1),
        direct,
        gathered_stride,
        n_tiles=len(table) + len(windows) * len(direct) + 1,
        added=np.where(is_tabled, in_table, in_direct),
        taken=np.where(is_tabled, in_direct, -1),
        squares=in_table[0, :, -width:, -width:].copy(),
        counts=np.array(counts),
    )


plan_without_nodata = lru_cache(maxsize=64)(make_plan)


def _strip(first: int, stop: int, listed: tuple[Array, ...], n_gathered: int) -> Strip:
    groups = []
    for pixels in listed:
        low, high = pixels.searchsorted((first, stop)).tolist()
        groups.append([pixels[a:b] - first for a, b in runs(low, high, n_gathered)])
    return Strip(first, stop - first, groups)


def _list_pixels(
    shape: tuple[int, ...], valid: Array | None, window: Offsets, border: int
) -> tuple[Array, int, bool]:
    """Return the positions to gather, the count of complete ones, and whether the table is used.

    With the table they are those whose window holds some data but is not complete. If the complete
    ones are fewer, those are summed in its place.
    """
    shifts = np.dot(window, (shape[1], 1))
    complete = complete_pixels(shape, valid, window, border).ravel()
    low, size = shifts.min(), len(complete)
    touched = np.full(size + np.ptp(shifts), valid is None)
    if valid is not None:
        for shift in shifts - low:
            touched[shift : shift + size] |= valid.ravel()
    touched[-low : size - low] &= ~complete
    count = int(np.count_nonzero(complete))
    if count <= np.count_nonzero(touched):
        return np.flatnonzero(complete) - low, count, False
    return np.flatnonzero(touched), count, True
