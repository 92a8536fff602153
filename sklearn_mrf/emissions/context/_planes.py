"""From an image's channels to the few planes that features are made of."""

import numpy as np

from ..._compile import Array
from ..._linalg import RANK_TOLERANCE, principal_axes
from ..._parallel import map_parts
from ...images import Image
from ._features import slab_length

_MAX_PLANES = 16
_TAIL = 0.001  # the share of pixels at each end that has no say in a channel's unit
# Values further than this many deviations from the centre are compressed, so that a hot pixel does
# not outweigh its surroundings at the coarse levels.
_FAR = 4
_LIMIT = 1e4


def find_planes(pixels: Array) -> tuple[Array, Array]:
    """Return the centre (channels,) and the projection (planes, channels) for sampled pixels.

    The planes are the principal components of the standardised channels, in units of the first
    one's deviation. Flat and repeated channels add none.
    """
    low, high = np.quantile(pixels, [_TAIL, 1 - _TAIL], axis=1, keepdims=True, method="nearest")
    pixels = np.where(low < high, pixels.clip(low, high), pixels)
    center = np.median(pixels, axis=1)
    ranges = np.ptp(pixels, axis=1)
    if not ranges.any():
        return center, np.full((1, len(pixels)), 1 / (np.abs(center).sum() or 1))
    varies = ranges > 0
    scaled = (pixels - center[:, None])[varies] / ranges[varies, None]
    variances, axes = principal_axes(np.atleast_2d(np.corrcoef(scaled)))
    n_planes = int(np.count_nonzero(variances[:_MAX_PLANES] > RANK_TOLERANCE * variances[0]))
    projection = np.zeros((n_planes, len(pixels)))
    units = ranges[varies] * scaled.std(axis=1) * variances[0] ** 0.5
    projection[:, varies] = axes[:n_planes] / units
    return center, projection


def project(image: Image, center: Array, projection: Array) -> Array:
    """Return the planes (planes, *shape) in float32, with 0 for nodata."""
    planes = np.empty((len(projection), *image.shape), np.float32)
    length = slab_length(image.shape)

    def fill(start: int) -> None:
        out = planes[:, start : start + length]
        channels = image.planes[:, start : start + length].reshape(image.n_channels, -1)
        values = np.dot(projection, channels - center[:, None]).reshape(out.shape)
        values.clip(-_LIMIT, _LIMIT, out=out)
        out /= np.sqrt(np.maximum(np.abs(out), _FAR) / _FAR)

    map_parts(fill, range(0, image.shape[0], length))
    if image.valid is not None:
        planes[:, ~image.valid] = 0
    return planes
