"""What a model leaves unexplained, pixel by pixel."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from .._compile import Array, kernel
from ..images._image import Image
from ._estimation import Estimate, Model
from ._kernels import combine
from ._moments import Layout, complete_pixels, unit_scale, wrap_around
from ._regression import RANK_TOLERANCE, whitening

_LAGS = ((0, 1), (1, 0), (0, 3), (3, 0))

# The names of the statistics of each channel, and of the whitened residual's magnitude.
RESIDUAL_STATISTICS = (
    ("mean", "logsigma", "pixelskew", "residualskew"),
    (
        "magnitudemean",
        "magnitudelogkurtosis",
        *(f"magnitudecorr_dy{row}_dx{column}" for row, column in _LAGS),
    ),
)


class Windows:
    """The values around every pixel of an image, for linear filters over a model's window."""

    def __init__(self, image: Image, model: Model, mean: Array, scale: Array) -> None:
        self.model, self.valid, self.n_channels = model, image.valid, image.n_channels
        planes, self.border = image.planes, 0
        if model.toroidal:
            planes, self.border = wrap_around(planes, model.windows)
        self.layout = Layout.around(planes.shape[1:], model.windows)
        self.data = self.layout.fill(planes, mean, scale)
        self.data.flags.writeable = False

    def starts(self, direction: int = 0) -> Array:
        return self.layout.starts(self.model.windows[direction], self.n_channels, self.model.joint)

    def complete(self, direction: int = 0) -> Array:
        window = self.model.windows[direction]
        return complete_pixels(self.layout.shape, self.valid, window, self.border)

    def filter(self, starts: Array, weights: Array, first: int = 0, n: int | None = None) -> Array:
        """Return each row of `weights` times the windows of `n` flat pixels from `first`."""
        out = np.empty((len(weights), int(np.prod(self.layout.shape)) if n is None else n))
        combine(self.data, starts + first, np.ascontiguousarray(weights), np.zeros(len(out)), out)
        return out

    def as_planes(self, values: Array, direction: int = 0) -> Array:
        """Return flat rows as planes of the image's shape, NaN where a window is incomplete."""
        planes = values.reshape(-1, *self.layout.shape)
        planes[:, ~self.complete(direction)] = np.nan
        inner = slice(self.border, -self.border or None)
        return planes[:, inner, inner]


def error_filter(coef: Array, symmetric: bool) -> Array:
    """Return the weights that turn a window into the residual, from (offsets, C, C) blocks."""
    blocks = [*-coef, *(-coef if symmetric else ()), np.eye(coef.shape[1])]
    return np.concatenate(blocks, axis=1)


def residual_statistics(model: Model, levels: Sequence[Image], fitted: Estimate) -> Array:
    """Return `RESIDUAL_STATISTICS` for each model of the batch, as (features, batch)."""
    width = len(fitted.scale)
    columns: list[Array] = []
    for image in levels:
        scale = unit_scale(image)
        windows = Windows(image, model, image.mean, scale)
        for direction, first in product(range(model.directions), range(0, len(scale), width)):
            channels = slice(first, first + width)
            coef, noise = fitted.coef[..., len(columns)], fitted.noise[..., len(columns)]
            starts = windows.starts(direction)[first // width]
            errors = windows.filter(starts, error_filter(coef, model.symmetric))
            pixels = windows.filter(starts[-width:], np.eye(width))
            complete = windows.complete(direction)
            sigma = np.sqrt(noise.diagonal().clip(RANK_TOLERANCE))
            # An exact fit leaves only rounding, which has no shape worth describing.
            is_noisy = noise.diagonal() > RANK_TOLERANCE
            weights = complete.ravel().astype(float)
            white = whitening(noise * is_noisy * is_noisy[:, None])[0] @ errors
            magnitude = np.sqrt(np.einsum("cp,cp->p", white, white))
            parts = [
                image.mean[channels],
                np.log(sigma) + np.log(scale[channels]),
                _skewness(pixels, weights),
                _skewness(errors, weights) * is_noisy,
                _magnitude_statistics(magnitude.reshape(complete.shape), complete),
            ]
            columns.append(np.concatenate(parts))
    return np.transpose(columns)


@kernel
def _skewness(rows: Array, weights: Array) -> Array:
    out = np.empty(len(rows))
    for i in range(len(rows)):
        count, second, third = 0.0, 0.0, 0.0
        for p in range(len(weights)):
            square = weights[p] * rows[i, p] ** 2
            count, second, third = count + weights[p], second + square, third + square * rows[i, p]
        out[i] = third / second * np.sqrt(count / second) if second > 0 else 0.0
    return out


def _magnitude_statistics(magnitude: Array, complete: Array) -> list[float]:
    if not (largest := magnitude.max(where=complete, initial=0)):
        return [0.0] * (2 + len(_LAGS))
    magnitude = magnitude * complete / largest
    count, squares = np.count_nonzero(complete), magnitude.ravel() ** 2
    mean, power = magnitude.sum() / count, squares.sum() / count
    deviation = (magnitude - mean) * complete
    variance = max(power - mean**2, 1e-6 * power)
    statistics = [mean / np.sqrt(power), np.log(squares @ squares / count / power**2)]
    for row, column in _LAGS:
        here, there = np.s_[row:, column:], np.s_[: -row or None, : -column or None]
        n_pairs = max(np.count_nonzero(complete[here] & complete[there]), 1)
        products = np.einsum("ij,ij->", deviation[here], deviation[there])
        statistics.append(products / n_pairs / variance)
    return statistics
