"""What is in a picture but not of its texture: a plain frame, and hot or dead pixels.

Both are found from distances between pixels, in the channels that the descriptor models. So the
same ones are found after any change that the descriptor is invariant to.
"""

from typing import Any

import numpy as np
from numba import uint64

from ..._compile import Array, kernel
from ...images import Image
from ..moments import bands, sum_parts

# A frame takes at most this share of a side. The step from it to the picture is this many times
# the frame's own deviation, which leaves room for the ringing of JPEG.
_FRAME_SHARE = 1 / 5
_FRAME_STEP = 8
# A spike's roughness is this many times the mean: about ten deviations of a Gaussian texture.
_SPIKE_HEIGHT = 12
# It is this many times further from its neighbours than they are from their mean. Optics spread
# any real point over its neighbours.
_SPIKE_ISOLATION = 3
# Spikes on more than this share of the pixels are the texture.
_SPIKE_SHARE = 0.005

_RING = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])


def without_artefacts(image: Image, planes: Array) -> Image | None:
    """Return the image without its frame or else its spikes, or None if it has neither.

    `planes` (channels, rows, columns) are its modelled channels: centred, of total variance 1 or
    more, and 0 at nodata.
    """
    height, width = image.shape
    flat = planes.reshape(len(planes), -1)
    top = _frame_width(flat, 0, width, 1, height, width)
    bottom = _frame_width(flat, (height - 1) * width, -width, 1, height, width)
    left = _frame_width(flat, 0, 1, width, width, height)
    right = _frame_width(flat, width - 1, -1, width, width, height)
    if top or bottom or left or right:
        return image.with_planes(image.planes[:, top : height - bottom, left : width - right])

    spikes = _roughest_pixels(planes)
    if image.valid is not None:
        spikes = spikes[image.valid.flat[spikes]]
    if not len(spikes):
        return None
    neighbours = np.empty((len(spikes), len(_RING)), np.intp)
    is_isolated = np.empty(len(spikes), bool)
    _test_isolation(flat, width, spikes, neighbours, is_isolated)
    if not 0 < np.count_nonzero(is_isolated) <= max(1, _SPIKE_SHARE * image.n_valid):
        return None
    values = image.planes.reshape(image.n_channels, -1).copy()
    values[:, spikes[is_isolated]] = values[:, neighbours[is_isolated]].mean(axis=-1)
    return image.with_planes(values.reshape(image.planes.shape))


def _roughest_pixels(planes: Array) -> Array:
    """Return the flat indices of the pixels that are rough enough to be spikes."""
    _, height, width = planes.shape
    roughness = np.zeros((height, width), planes.dtype)

    def measure(rows: tuple[int, int]) -> float:
        return _measure_roughness(planes, *rows, roughness)

    threshold = _SPIKE_HEIGHT * sum_parts(measure, bands(height, width))
    return np.flatnonzero(roughness > threshold / roughness.size)


@kernel
def _frame_width(flat: Array, first: int, inward: int, along: int, n_lines: int, n: int) -> int:
    """Count the lines from one edge that have one colour, and end in a step along their length.

    Pixel `i` of line `k` is ``flat[:, first + k * inward + i * along]``, for `i` under `n`.
    """
    frame_variance = 0.0
    for line in range(int(_FRAME_SHARE * n_lines) + 1):
        step = 0.0  # the squared distance of the line's mean from the corner pixel
        scatter = 0.0  # the mean squared distance of its pixels
        for channel in range(len(flat)):
            total = 0.0
            for i in range(n):
                difference = flat[channel, first + line * inward + i * along] - flat[channel, first]
                total += difference
                scatter += difference * difference / n
            step += (total / n) ** 2
        # It is a step if it matters beside the image's variance, and most of the line takes it.
        is_step = step > _FRAME_STEP**2 * frame_variance and step > 0.25 and step > scatter / 2
        if line > 0 and is_step:
            return line
        if scatter > frame_variance:
            frame_variance = scatter
        if frame_variance > 1:
            break
    return 0


@kernel
def _measure_roughness(planes: Array, first: int, stop: int, out: Array) -> float:
    """Write each pixel's distance from its four neighbours' mean in some rows. Return their sum.

    The image is mirrored at its edges, and `out` holds zeros.
    """
    n_channels, height, width = planes.shape
    quarter = planes.dtype.type(0.25)
    one: Any = uint64(1)
    n_inner: Any = uint64(width - 2)
    total = 0.0
    for i in range(first, stop):
        up = i - 1 if i else 1
        down = i + 1 if i + 1 < height else i - 1
        for c in range(n_channels):
            for left in range(n_inner):
                j = left + one
                beside = planes[c, i, left] + planes[c, i, j + one]
                around = quarter * (beside + planes[c, up, j] + planes[c, down, j])
                out[i, j] += (planes[c, i, j] - around) ** 2
            for side in range(2):
                edge = side * (width - 1)
                inner = edge + 1 - 2 * side
                beside = planes[c, i, inner] + planes[c, i, inner]
                around = quarter * (beside + planes[c, up, edge] + planes[c, down, edge])
                out[i, edge] += (planes[c, i, edge] - around) ** 2
        row_total = planes.dtype.type(0)
        for j in range(width):
            out[i, j] = np.sqrt(out[i, j])
            row_total += out[i, j]
        total += row_total
    return total


@kernel
def _test_isolation(flat: Array, width: int, pixels: Array, neighbours: Array, out: Array) -> None:
    """Write the flat indices (pixels, 8) of the neighbours, and whether a pixel is far from all."""
    height = flat.shape[1] // width
    for index in range(len(pixels)):
        pixel = pixels[index]
        for k in range(len(_RING)):
            row = height - 1 - abs(height - 1 - abs(pixel // width + _RING[k, 0]))
            column = width - 1 - abs(width - 1 - abs(pixel % width + _RING[k, 1]))
            neighbours[index, k] = row * width + column
        distance = 0.0  # squared, from the neighbours' mean
        scatter = 0.0  # the neighbours' sum of squares about it, which none of them exceeds
        for channel in range(len(flat)):
            mean = 0.0
            for k in range(len(_RING)):
                mean += flat[channel, neighbours[index, k]] / len(_RING)
            distance += (flat[channel, pixel] - mean) ** 2
            for k in range(len(_RING)):
                scatter += (flat[channel, neighbours[index, k]] - mean) ** 2
        out[index] = distance > _SPIKE_ISOLATION**2 * scatter
