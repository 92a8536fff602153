"""The one statistic: the moment matrix of a pixel and its neighbours.

Summed over every position of the zero-padded, flattened image, the product of two neighbours
depends only on the lag between them. So a small table of lagged products gives the matrices of
all scan directions. What the positions with an incomplete neighbourhood added, a thin strip along
edges and nodata, is then taken out again.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parallel import map_parts
from ...images import Image
from ._kernels import gather, runs, standardise
from ._layout import Layout, complete_pixels, round_up, wrap_around
from ._neighborhoods import Offsets
from ._products import SIDE, TILE_SIZE, Tiles, add_products
from ._wide import wide_moments

# The values that are held at once, to stay in cache: of the image, and of gathered windows.
_STRIP_VALUES = 2**16
_GATHERED_VALUES = 2**15
# From this many offsets and terms, a Fourier transform is the faster way to the lags.
_WIDE_WINDOW = 24
_MANY_TERMS = 240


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


class _Strip(NamedTuple):
    """A run of flat positions."""

    first: int
    size: int
    pixels: list[list[Array]]  # of each scan, from `first`, in groups that are gathered at once


class _Plan(NamedTuple):
    """How to sum the windows of one image. The results have the table's tiles, then each scan's."""

    margin: int
    stride: int  # of the planes of a strip
    strips: list[_Strip]
    table: Array  # the tiles of the lagged products
    starts: Array  # (scans, models x terms)
    direct: Array  # the tiles of gathered windows
    n_gathered: int
    added: Array  # (scans, models, terms, terms): where the results hold each entry
    taken: Array  # and what is to be taken from it
    squares: Array  # (models, width, width): where they hold the pixels' own products
    counts: Array  # of each scan's complete pixels

    def sum_strip(self, strip: _Strip, planes: Array, mean: Array, scale: Array) -> Array:
        rows = np.empty((len(planes), self.stride))
        standardise(planes, mean, scale, strip.first - self.margin, rows)
        data = rows.reshape(-1)
        first = len(self.table)
        # The last tile stays 0, for entries from which nothing is taken.
        sums = np.zeros((first + len(self.starts) * len(self.direct) + 1, TILE_SIZE))
        add_products(data, self.table, strip.size, sums)
        gathered = np.empty((self.starts.shape[1], self.n_gathered))
        for scan, groups in enumerate(strip.pixels):
            for pixels in groups:
                gather(data, self.starts[scan], pixels, gathered)
                add_products(gathered.reshape(-1), self.direct, len(pixels), sums[first:])
            first += len(self.direct)
        return sums


def _plan(
    shape: tuple[int, ...],
    n_channels: int,
    windows: tuple[Offsets, ...],
    joint: bool,
    border: int,
    valid: Array | None = None,
) -> _Plan:
    width = n_channels if joint else 1
    products = _plan_products(windows, width)
    shifts = np.dot(windows, (shape[1], 1))
    moves = products.lags[:, 1:] @ (shape[1], 1)
    margin = round_up(int(max(np.ptp(shifts, axis=1).max(), np.abs(moves).max())))
    n_positions = round_up(shape[0] * shape[1]) + margin
    n_strips = -(-n_positions // max(_STRIP_VALUES // n_channels, 8 * margin))
    length = round_up(-(-n_positions // n_strips))
    layout = Layout(shape, margin, length + 2 * margin)

    # A position is where its window's last pixel lies, so that none is negative.
    lowest = shifts.min(axis=1)
    starts = np.array([layout.starts(window, n_channels, joint) for window in windows])
    starts += lowest[:, None, None]
    _, n_models, n_terms = starts.shape
    listed, counts, uses_table = zip(*(_list_pixels(shape, valid, w, border) for w in windows))

    n_gathered = round_up(max(_GATHERED_VALUES // (n_models * n_terms), 256)) + 8
    strips = []
    for first, stop in runs(0, n_positions, length):
        inside = (each[slice(*np.searchsorted(each, (first, stop)))] - first for each in listed)
        groups = [[p[a:b] for a, b in runs(0, len(p), n_gathered - 8)] for p in inside]
        strips.append(_Strip(first, stop - first, groups))

    origins = layout.starts(((0, 0),), n_channels, joint)
    table = products.table.starts(origins[:, products.lags[:, 0]] + moves)
    direct = products.direct.starts(n_gathered * np.arange(starts[0].size).reshape(n_models, -1))
    models = TILE_SIZE * np.arange(n_models)[:, None, None]
    in_table = products.table.products[:, None] + len(products.table.rows) * models
    scans = TILE_SIZE * (len(table) + len(direct) * np.arange(len(windows)))[:, None, None, None]
    in_direct = products.direct.products + len(products.direct.rows) * models + scans
    is_tabled = np.array(uses_table)[:, None, None, None]
    return _Plan(
        margin,
        layout.stride,
        strips,
        table,
        starts.reshape(len(windows), -1),
        direct,
        n_gathered,
        added=np.where(is_tabled, in_table, in_direct),
        taken=np.where(is_tabled, in_direct, -1),
        squares=in_table[0, :, -width:, -width:].copy(),
        counts=np.array(counts),
    )


_plan_without_nodata = lru_cache(maxsize=64)(_plan)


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


class Moments(NamedTuple):
    """Sums over an image that was centred, and divided by `scale`."""

    matrix: Array  # (windows, models, terms, terms); a term is an offset and a channel
    n_pixels: Array  # (windows,): the pixels in each sum
    covariance: Array  # (models, channels a model, channels a model), over all valid pixels
    scale: Array  # (channels,)


def lagged_moments(
    image: Image, windows: tuple[Offsets, ...], joint: bool, toroidal: bool = False
) -> Moments:
    """Sum the outer products of each window's values over its complete positions.

    Every window ends with the offset (0, 0). With `joint` there is one model for all channels,
    otherwise one for each.
    """
    if joint and not toroidal and _is_wide(image, windows):
        return _wide_moments(image, windows[0])
    planes, border = wrap_around(image.planes, windows) if toroidal else (image.planes, 0)
    arguments = planes.shape[1:], len(planes), windows, joint, border
    if image.valid is None:
        plan = _plan_without_nodata(*arguments)
    else:
        plan = _plan(*arguments, image.valid)
    scale = unit_scale(image)
    flat = planes.reshape(len(planes), -1)
    sums, *others = map_parts(lambda s: plan.sum_strip(s, flat, image.mean, scale), plan.strips)
    for other in others:
        sums += other
    matrices = sums.take(plan.added) - sums.take(plan.taken)
    width = plan.squares.shape[-1]
    squares = matrices[0, :, -width:, -width:] if toroidal else sums.take(plan.squares)
    return Moments(matrices, plan.counts, squares / max(image.n_valid, 1), scale)


def _is_wide(image: Image, windows: tuple[Offsets, ...]) -> bool:
    size = len(windows[0])
    if len(windows) > 1 or size < _WIDE_WINDOW or size * image.n_channels < _MANY_TERMS:
        return False
    return image.valid is None and bool((np.ptp(windows[0], axis=0) < image.shape).all())


def _wide_moments(image: Image, window: Offsets) -> Moments:
    scale = unit_scale(image)
    values = np.empty((image.n_channels, image.n_valid))
    standardise(image.planes.reshape(values.shape), image.mean, scale, 0, values)
    matrix = wide_moments(values.reshape(image.planes.shape), window)
    count = np.prod(image.shape - np.ptp(window, axis=0), keepdims=True)
    return Moments(matrix[None, None], count, (values @ values.T)[None] / image.n_valid, scale)


def unit_scale(image: Image) -> Array:
    """Return a divisor for each channel that brings it near 1, whatever its units."""
    return np.array([spread or 1.0 for spread in image.spread.tolist()])


def channel_covariance(image: Image) -> tuple[Array, Array]:
    """Return the covariance of the channels divided by `scale`, and that scale."""
    moments = lagged_moments(image, (((0, 0),),), joint=True)
    return moments.covariance[0], moments.scale
