"""Between pixels and sites, which are blocks of pixels.

The sites of an image form an `Image` again, whose channels are each site's vector.
"""

from typing import Any

import numpy as np

from .._compile import Array
from ..images._image import Image
from ._lattice import Geometry, Lattice


def split_blocks(planes: Array, block: int, **padding: Any) -> Array:
    """Return (channels, pixels of a block, *grid), padded to whole blocks."""
    ndim = planes.ndim - 1
    planes = np.pad(planes, [(0, 0), *((0, -n % block) for n in planes.shape[1:])], **padding)
    grid = [size // block for size in planes.shape[1:]]
    blocks = planes.reshape(len(planes), *(n for size in grid for n in (size, block)))
    order = (0, *range(2, 2 * ndim + 1, 2), *range(1, 2 * ndim, 2))
    return blocks.transpose(order).reshape(len(planes), block**ndim, *grid)


def block_vectors(image: Image, block: int) -> Image:
    """Return each block's flattened values. Its mean stands in for any nodata pixels."""
    if block == 1:
        return image
    values = split_blocks(image.planes, block, mode="symmetric")
    if image.valid is not None:
        missing = np.isnan(values)
        counts = (~missing).sum(axis=1, keepdims=True)
        means = np.nansum(values, axis=1, keepdims=True) / np.where(counts, counts, np.nan)
        values = np.where(missing, means, values)
    return image.with_planes(values.swapaxes(0, 1).reshape(-1, *values.shape[2:]))


def block_labels(labels: Array, block: int) -> Array:
    """Return the most frequent label of each block, or -1 if it has none."""
    if block == 1:
        return labels
    values = split_blocks(labels[None], block, constant_values=-1)[0]
    best, most = np.full(values.shape[1:], -1, labels.dtype), np.zeros(values.shape[1:], int)
    for label in range(labels.max() + 1):
        count = (values == label).sum(axis=0)
        best[count > most] = label
        most = np.maximum(most, count)
    return best


def to_pixels(values: Array, block: int, shape: tuple[int, ...]) -> Array:
    """Give each pixel the value of its block."""
    for axis, size in enumerate(shape if block > 1 else ()):
        values = values.take(np.arange(size) // block, axis)
    return values


def lattice_of(sites: Image, geometry: Geometry) -> Lattice:
    return geometry.lattice(sites.mask())


def vectors_of(sites: Image) -> Array:
    """Return the valid sites as (sites, values), with the sites adjacent in memory."""
    vectors = sites.planes.reshape(sites.n_channels, -1)
    return (vectors if sites.valid is None else vectors.compress(sites.valid.ravel(), axis=1)).T
