"""The one statistic behind every model: sums of products of a pixel and its neighbours."""

from ._kernels import combine, mix_channels, standardise
from ._lagged import Moments, channel_covariance, lagged_moments, unit_scale
from ._layout import Layout, complete_pixels, wrap_around
from ._neighborhoods import (
    Neighborhood,
    Offsets,
    check_neighborhood,
    offsets_of_order,
    offsets_within,
    turn,
)
from ._products import TILE_SIZE, Tiles, add_products
from ._regression import cholesky, factorise, regress
from ._runs import bands, runs, sum_parts

__all__ = [
    "TILE_SIZE",
    "Layout",
    "Moments",
    "Neighborhood",
    "Offsets",
    "Tiles",
    "add_products",
    "bands",
    "channel_covariance",
    "check_neighborhood",
    "cholesky",
    "combine",
    "complete_pixels",
    "factorise",
    "lagged_moments",
    "mix_channels",
    "offsets_of_order",
    "offsets_within",
    "regress",
    "runs",
    "standardise",
    "sum_parts",
    "turn",
    "unit_scale",
    "wrap_around",
]
