"""Where an image's planes lie in a flat array, and which pixels have their whole window."""

from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ._kernels import standardise
from ._neighborhoods import Offsets


class Layout(NamedTuple):
    """Where the planes of an image lie in a flat array."""

    shape: tuple[int, ...]
    margin: int  # zeros before and after each plane
    stride: int  # from one plane to the next

    @classmethod
    def around(cls, shape: tuple[int, ...], windows: tuple[Offsets, ...]) -> "Layout":
        shifts = np.dot(windows, (shape[1], 1))
        margin = round_up(int(np.ptp(shifts, axis=1).max()))
        return cls(shape, margin, round_up(shape[0] * shape[1]) + 2 * margin)

    def fill(self, planes: Array, mean: Array, scale: Array) -> Array:
        """Return the flat array of the standardised planes, with 0 for nodata."""
        data = np.empty((len(planes), self.stride))
        standardise(planes.reshape(len(planes), -1), mean, scale, -self.margin, data)
        return data.reshape(-1)

    def starts(self, window: Offsets, n_channels: int, joint: bool) -> Array:
        """Return where each term of each model starts: (models, offsets x channels a model)."""
        channels = np.arange(n_channels).reshape(1 if joint else n_channels, 1, -1)
        shifts = np.dot(window, (self.shape[1], 1))[:, None]
        return (self.margin + channels * self.stride - shifts).reshape(len(channels), -1)


def round_up(size: int) -> int:
    """Round up to whole vectors and cache lines."""
    return -(-size // 32) * 32


def wrap_around(planes: Array, windows: tuple[Offsets, ...]) -> tuple[Array, int]:
    """Return the planes with enough of the torus around them, and that border's width."""
    border = int(np.abs(windows).max())
    planes = np.pad(planes, [(0, 0), (border, border), (border, border)], mode="wrap")
    planes.flags.writeable = False
    return planes, border


def complete_pixels(
    shape: tuple[int, ...], valid: Array | None, window: Offsets, border: int = 0
) -> Array:
    """Mark the pixels that have their whole window, and are `border` away from the edges."""
    top, left = np.maximum(np.max(window, axis=0), border)
    bottom, right = np.minimum(np.min(window, axis=0), -border) + shape
    complete = np.zeros(shape, bool)
    if top < bottom and left < right:
        inner = complete[top:bottom, left:right]
        inner[:] = True
        if valid is not None:
            for row, column in window:
                inner &= valid[top - row : bottom - row, left - column : right - column]
    return complete
