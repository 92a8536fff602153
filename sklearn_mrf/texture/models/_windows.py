"""Linear filters over the window of a model, at every pixel."""

import numpy as np

from ..._compile import Array
from ...images import Image
from ..moments import Layout, combine, complete_pixels, wrap_around
from ._estimation import Model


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
        terms = self.data, starts + first, np.ascontiguousarray(weights)
        combine(*terms, np.zeros(len(out)), 0, out.shape[1], out)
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
