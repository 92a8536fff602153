"""The levels of the descriptor's pyramid, which are halved about the image's centre."""

from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parallel import map_parts
from ...images import blur
from ..moments import bands, complete_pixels

_BAND_PIXELS = 2**14  # of a halved level, whose steps stay in cache


class Level(NamedTuple):
    planes: Array  # (channels, rows, columns), 0 at nodata
    blurred: Array  # whose rim is not used
    valid: Array | None

    @classmethod
    def of(cls, planes: Array, valid: Array | None) -> "Level":
        planes = np.ascontiguousarray(planes)
        return cls(planes, blur(planes), valid)

    @property
    def scales(self) -> tuple[Array, Array]:
        return self.planes, self.blurred

    @property
    def shape(self) -> tuple[int, ...]:
        return self.planes.shape[1:]

    def coarser(self) -> "Level":
        """Return the next level: means of valid pixels, where those have half the weight."""
        planes = _halve(self.blurred)
        if self.valid is None:
            return Level.of(planes, None)
        [weight] = _halve(blur(self.valid[None].astype(planes.dtype)))
        valid = weight >= 0.5
        return Level.of(planes / np.where(valid, weight, np.inf), valid)

    def mirrored(self, side: int) -> "Level":
        """Return the level, mirrored at its edges until both axes have `side` pixels."""
        margins = [(max(0, side - size + 1) // 2,) * 2 for size in self.shape]
        planes = np.pad(self.planes, [(0, 0), *margins], mode="symmetric")
        if self.valid is None:
            return Level.of(planes, None)
        return Level.of(planes, np.pad(self.valid, margins, mode="symmetric"))

    def complete(self, margin: int) -> tuple[Array, int]:
        """Return 1 where all pixels within `margin` are valid and 0 elsewhere, and the count."""
        keep = np.zeros(self.shape, self.planes.dtype)
        inner = keep[margin:-margin, margin:-margin]
        inner[:] = 1
        if self.valid is None:
            return keep, inner.size
        reach = range(-margin, margin + 1)
        across = complete_pixels(self.shape, self.valid, tuple((0, column) for column in reach))
        keep *= complete_pixels(self.shape, across, tuple((row, 0) for row in reach))
        return keep, int(np.count_nonzero(inner))


def _halve(blurred: Array) -> Array:
    """Keep every second pixel, or the mean of each two: either way centred, so turns commute."""
    inner = blurred[:, 1:-1, 1:-1]
    n_channels, height, width = inner.shape
    halved = np.empty((n_channels, (height + 1) // 2, (width + 1) // 2), blurred.dtype)

    def fill(rows: tuple[int, int]) -> None:
        first, stop = rows
        x = inner[:, 2 * first : 2 * stop]
        x = x[:, ::2] if height % 2 else (x[:, ::2] + x[:, 1::2]) / 2
        halved[:, first:stop] = x[..., ::2] if width % 2 else (x[..., ::2] + x[..., 1::2]) / 2

    map_parts(fill, bands(halved.shape[1], halved.shape[2], _BAND_PIXELS))
    return halved
