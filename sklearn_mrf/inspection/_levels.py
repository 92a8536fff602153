"""The pyramid of an image, with the ring fields that `TextureFeatures` describes each level by."""

from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..images import Image, blur
from ..texture import (
    CHUNK,
    DIRECTED,
    MAX_MODELLED,
    SCALAR,
    SIGNED,
    STRIDE,
    Rings,
    complete_pixels,
    cosine_basis,
    cosine_components,
    ring,
    runs,
)

_TAPS, _ = ring(False)
_WINDOW = ((0, 0), *map(tuple, _TAPS[:, 0].tolist()))
_ROWS = [name for name in DIRECTED for _ in range(len(_TAPS) // 2)] + [*SCALAR, *SIGNED]

# Of the brightness, the fields that have no units are kept; of each colour contrast, the energy.
ENERGY = _ROWS.index("energy")
FIRST_SIGNED = _ROWS.index(SIGNED[0])
N_BRIGHTNESS_FIELDS = _ROWS.index("detail")

_CONTRAST_FLOOR = 1e-4  # as a share of the image's spread: far above float32's rounding
_SMALLEST_SIDE = 8  # of the last level with fields, whose median needs a few windows
_STRIP_PIXELS = 2**15  # whose fields are held at once


class Level(NamedTuple):
    """One level of the pyramid."""

    planes: Array  # (channels, h, w): the brightness, then colour contrasts; 0 at nodata
    valid: Array  # (h, w)
    complete: Array  # (h, w): the pixels whose whole ring is valid


def build_levels(image: Image, n_levels: int) -> tuple[list[Level], Array]:
    """Return the pyramid about the image's mean and in units of its spread, and that mean."""
    values, _, unit = cosine_components(image, np.float32)
    planes = values.reshape(-1, *image.shape)
    valid = image.mask()
    levels = [Level(planes, valid, complete_pixels(valid.shape, image.valid, _WINDOW))]
    for _ in range(n_levels - 1):
        share = blur(valid[None].astype(np.float32), factor=2)[0]
        # Small holes close, so that scattered nodata leaves whole rings at the coarser levels.
        valid = share >= 0.5
        planes = blur(planes, factor=2) / np.where(valid, share, np.inf)
        levels.append(Level(planes, valid, complete_pixels(valid.shape, valid, _WINDOW)))
    _check_size(image, levels)
    return levels, cosine_basis(image.n_channels) @ image.mean / unit


def _check_size(image: Image, levels: list[Level]) -> None:
    fewest_rings = min(np.count_nonzero(level.complete) for level in levels[:-1])
    side = _SMALLEST_SIDE * 2 ** (len(levels) - 2)
    if min(image.shape) < side or fewest_rings < (_SMALLEST_SIDE - 2) ** 2:
        raise ValueError(
            f"{image.name} is too small for {len(levels)} levels: it has {image.n_valid} valid "
            f"pixels in {' x '.join(map(str, image.shape))}, and a square of {side} x {side} "
            "without nodata is needed. Enlarge the region, or fit with a lower n_levels, from 3."
        )


def sum_ring_fields(level: Level) -> tuple[Array, float]:
    """Return a level's ring fields, blurred and halved, and the mean contrast of its brightness.

    The fields (n_fields + 1, h / 2, w / 2) are weighted sums over the pixels with a whole ring.
    The last plane holds the sum of the weights.
    """
    height, width = level.valid.shape
    planes = level.planes[:MAX_MODELLED, None]
    keep = level.complete.astype(np.float32)
    rings = Rings(planes, keep, is_round=False)
    first = width + 1
    stop = keep.size - first
    sizes = rings.mean_sizes(first, stop, int(np.count_nonzero(level.complete)))
    sizes = (sizes + _CONTRAST_FLOOR).astype(np.float32)
    n_rows = 2 * max(_STRIP_PIXELS // (2 * width), 4)

    def sum_strip(top: int) -> Array:
        # The blur needs one row above, and a second keeps the even rows even.
        above = min(top, 2)
        kept = keep[top - above : top + n_rows]
        origin = (top - above) * width
        fields = np.zeros((N_BRIGHTNESS_FIELDS + len(planes), kept.size), np.float32)
        written = np.empty((len(planes), len(_ROWS), STRIDE), np.float32)
        for start, end in runs(max(origin, first), min(origin + kept.size, stop), CHUNK):
            rings.fill(start, end, sizes, written.reshape(-1))
            inner = fields[:, start - origin : end - origin]
            inner[:N_BRIGHTNESS_FIELDS] = written[0, :N_BRIGHTNESS_FIELDS, : end - start]
            inner[N_BRIGHTNESS_FIELDS:-1] = written[1:, ENERGY, : end - start]
        fields[-1] = kept.ravel()
        return blur(fields.reshape(-1, *kept.shape), factor=2)[:, above // 2 :]

    strips = map_parts(sum_strip, range(0, height, n_rows))
    return np.concatenate(strips, axis=1), float(sizes[0, 0])
