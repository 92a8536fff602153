"""The one statistic: the moment matrix of a pixel and its neighbours.

Summed over every position of the zero-padded, flattened image, the product of two neighbours
depends only on the lag between them. So a small table of lagged products gives the matrices of
all scan directions. What the positions with an incomplete neighbourhood added, a thin strip along
edges and nodata, is then taken out again.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...images import Image
from ._kernels import gather, standardise
from ._layout import wrap_around
from ._neighborhoods import Offsets
from ._plans import Plan, Strip, make_plan, plan_without_nodata
from ._products import TILE_SIZE, add_products
from ._runs import sum_parts
from ._wide import wide_moments

# From this many offsets and terms, a Fourier transform is the faster way to the lags.
_WIDE_WINDOW = 24
_MANY_TERMS = 240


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
        plan = plan_without_nodata(*arguments)
    else:
        plan = make_plan(*arguments, image.valid)
    scale = unit_scale(image)
    flat = planes.reshape(len(planes), -1)
    sums = sum_parts(partial(_sum_strips, plan, flat, image.mean, scale), plan.parts)
    matrices = sums.take(plan.added) - sums.take(plan.taken)
    width = plan.squares.shape[-1]
    squares = matrices[0, :, -width:, -width:] if toroidal else sums.take(plan.squares)
    return Moments(matrices, plan.counts, squares / max(image.n_valid, 1), scale)


def _sum_strips(plan: Plan, planes: Array, mean: Array, scale: Array, strips: list[Strip]) -> Array:
    """Return the results (tiles, TILE_SIZE) of some strips of the planes (channels, pixels)."""
    rows = np.empty((len(planes), plan.stride))
    data = rows.reshape(-1)
    gathered = np.empty((plan.starts.shape[1], plan.gathered_stride))
    sums = np.zeros((plan.n_tiles, TILE_SIZE))
    for strip in strips:
        standardise(planes, mean, scale, strip.first - plan.margin, rows)
        add_products(data, plan.table, strip.size, sums)
        for scan, groups in enumerate(strip.pixels):
            of_scan = sums[len(plan.table) + scan * len(plan.direct) :]
            for pixels in groups:
                gather(data, plan.starts[scan], pixels, gathered)
                add_products(gathered.reshape(-1), plan.direct, len(pixels), of_scan)
    return sums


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
