"""The few standardised channels whose texture the descriptor models."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._linalg import RANK_TOLERANCE, whitening
from ..._parallel import map_parts
from ...images import Image
from ..moments import combine, runs, standardise, sum_parts

MAX_MODELLED = 3
MAX_REPORTED = 16  # the components whose mean and spread are features
FLOOR = 1e-4  # of contrasts, as a share of the image's deviation

_STRIP = 2**14  # pixels, which stay in cache; a longer float32 sum would also lose digits


class Channels(NamedTuple):
    planes: Array  # (modelled channels, rows, columns): centred, and 0 at nodata
    log_unit: float  # of the planes' values
    colour: Array  # the features of the pixels' distribution


@cache
def cosine_basis(n_channels: int) -> Array:
    """Return orthonormal rows: brightness, then ever finer contrasts between the channels."""
    frequencies = np.arange(min(n_channels, MAX_REPORTED))
    basis = np.cos(np.pi / n_channels * np.outer(frequencies, np.arange(n_channels) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True)


def opponent_channels(image: Image, dtype: type) -> Channels:
    """Return the cosine components, divided by their joint deviation."""
    values, squares, scale = cosine_components(image, dtype)
    variances = (squares / max(image.n_valid, 1)).tolist()
    # Grey saved as RGB leaves only rounding in its contrasts.
    variances = [v * (v > RANK_TOLERANCE * sum(variances)) for v in variances]
    unit = math.sqrt(sum(variances)) or 1.0
    values = values[:MAX_MODELLED]
    gains: Array = np.array([[(v > 0) / unit] for v in variances[:MAX_MODELLED]], dtype)
    parts = [values[:, first:stop] for first, stop in runs(0, values.shape[1])]
    map_parts(lambda part: np.multiply(part, gains, out=part), parts)
    spreads = [math.log(math.sqrt(v) + FLOOR * unit) + math.log(scale) for v in variances]
    planes = values.reshape(-1, *image.shape)
    means = cosine_basis(image.n_channels) @ image.mean
    return Channels(planes, math.log(unit * scale), np.array([*means, *spreads]))


def cosine_components(image: Image, dtype: type) -> tuple[Array, Array, float]:
    """Return the centred pixels on the cosine basis, their sums of squares, and their unit.

    They are (components, pixels), in units of the largest spread, and 0 at nodata.
    """
    basis: Array = cosine_basis(image.n_channels).astype(dtype)
    unit = max(image.spread.tolist()) or 1.0
    scale = np.array([unit if spread else np.inf for spread in image.spread.tolist()])
    planes = image.planes.reshape(image.n_channels, -1)
    values = np.empty((len(basis), planes.shape[1]), basis.dtype)
    zeros = np.zeros(len(basis), basis.dtype)

    def project(run: tuple[int, int]) -> Array:
        squares = np.zeros(len(basis))
        for first, stop in runs(*run, _STRIP):
            centred = np.empty((len(planes), stop - first), basis.dtype)
            standardise(planes, image.mean, scale, first, centred)
            starts = np.arange(-first, centred.size - first, stop - first)
            combine(centred.reshape(-1), starts, basis, zeros, first, stop, values)
            squares += np.vecdot(values[:, first:stop], values[:, first:stop])
        return squares

    return values, sum_parts(project, runs(0, planes.shape[1])), unit


def white_channels(image: Image) -> Channels:
    """Return channels of unit covariance, which a change of light can only turn.

    Of many, the smoothest combinations are kept.
    """
    values = np.empty((image.n_channels, image.planes[0].size))
    scale = np.where(image.spread, image.spread, np.inf)
    standardise(image.planes.reshape(values.shape), image.mean, scale, 0, values)
    for _ in range(2):  # the second pass removes what rounding left of nearly collinear channels
        covariance = values @ values.T / max(image.n_valid, 1)
        forward = whitening(covariance, tolerance=1e-13, square=True).forward
        values = forward @ values
    planes = values.reshape(-1, *image.shape)
    if len(planes) > MAX_MODELLED:
        combinations = _smoothest(planes, image.valid, is_real=np.asarray(forward.any(axis=1)))
        planes = np.tensordot(combinations, planes, axes=1)
    return Channels(planes, 0.0, np.empty(0))


def _smoothest(planes: Array, valid: Array | None, is_real: Array) -> Array:
    """Return the combinations (MAX_MODELLED, channels) that change least from pixel to pixel."""
    if valid is not None:
        planes = np.where(valid, planes, np.nan)
    roughness = np.diag(10.0 * planes[0].size * ~is_real)  # more than any real channel has
    for axis in (1, 2):
        steps = np.nan_to_num(np.diff(planes, axis=axis).reshape(len(planes), -1))
        roughness += steps @ steps.T
    return np.linalg.eigh(roughness)[1][:, :MAX_MODELLED].T
