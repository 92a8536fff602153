"""From pixels to sites, and back. A site is a pixel, or a block of pixels."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parameters import MAX_MODEL_SIZE
from ...emissions import Emission
from ...images import Box, Image, reduce_tiles
from ._atlas import log_probabilities


class Frame(NamedTuple):
    """Where an array lies in the whole image, of which it may be a crop or a chunk."""

    origin: tuple[int, ...]
    whole: tuple[int, ...]

    @classmethod
    def around(cls, shape: tuple[int, ...]) -> "Frame":
        return cls((0,) * len(shape), shape)

    def coordinates(self, shape: tuple[int, ...], block: int = 1) -> list[Array]:
        """Return the centres of a grid's sites along each axis, from -1 to 1 over the image."""
        return [
            2 * (first + (np.arange(n) + 0.5) * block) / size - 1
            for n, first, size in zip(shape, self.origin, self.whole)
        ]


class Grid(NamedTuple):
    """The sites of one image, which are read as they are needed."""

    read: Callable[[Array], Array]  # from ascending flat indices to (n_sites, n_values)
    valid: Array  # in the grid's shape
    log_prior: Array | None  # (n_classes, *shape)
    coordinates: list[Array]  # of the sites along each axis

    def planes(self) -> Array:
        """Return every site's values as (n_values, *shape). Invalid sites hold anything."""
        if isinstance(self.read, partial) and self.read.func is _read_planes:
            return self.read.args[0]
        X = self.read(np.flatnonzero(self.valid))
        planes = np.zeros((X.shape[1], *self.valid.shape), X.dtype)
        planes[:, self.valid] = X.T
        return planes

    def without(self, value: Array | None) -> "Grid":
        """Return the grid in which the sites that have this value (n_values,) are invalid."""
        if value is None:
            return self
        differs = np.logical_or.reduce([plane != at for plane, at in zip(self.planes(), value)])
        return self._replace(valid=self.valid & differs)

    def thinned(self, stride: int) -> "Grid":
        """Return every `stride`-th site along each axis, unless none of those is valid."""
        kept = (slice(None, None, stride),) * self.valid.ndim
        if stride <= 1 or not self.valid[kept].any():
            return self
        return Grid(
            partial(_read_planes, np.ascontiguousarray(self.planes()[:, *kept])),
            self.valid[kept],
            None if self.log_prior is None else self.log_prior[:, *kept],
            [axis[::stride] for axis in self.coordinates],
        )


def make_grid(
    emission: Emission,
    image: Image,
    block: int,
    atlas: Array | None = None,
    frame: Frame | None = None,
) -> Grid:
    """Return the image's sites. `atlas` holds the probabilities (n_classes, *image.shape)."""
    features = getattr(emission, "site_features", block_vectors)(image, block)
    valid = image.mask()
    if block > 1:
        valid = reduce_tiles(valid, block) > 0
    if not callable(features):
        if features.shape[1:] != valid.shape:
            raise ValueError(
                f"{type(emission).__name__}.site_features must return shape (n_values, "
                f"{', '.join(map(str, valid.shape))}); got {features.shape}."
            )
        features = partial(_read_planes, np.ascontiguousarray(features))
    log_prior = None
    if atlas is not None:
        log_prior = log_probabilities(_block_means(atlas, block))
    frame = frame or Frame.around(image.shape)
    return Grid(features, valid, log_prior, frame.coordinates(valid.shape, block))


def _block_means(planes: Array, block: int) -> Array:
    return planes if block == 1 else split_blocks(planes, block, mode="edge").mean(axis=1)


def _read_planes(planes: Array, indices: Array) -> Array:
    return planes.reshape(len(planes), -1).take(indices, axis=1).T


def valid_box(image: Image, alignment: int) -> Box:
    """Return a box around the valid pixels that keeps the sites where the whole image has them."""
    return tuple(
        slice(first - first % alignment, min(stop + -stop % alignment, size))
        for (first, stop, _), size in (
            (part.indices(size), size) for part, size in zip(image.box(), image.shape)
        )
    )


def split_blocks(planes: Array, block: int, **padding: str | int) -> Array:
    """Return (channels, pixels of a block, *grid), padded to whole blocks."""
    ndim = planes.ndim - 1
    widths = [(0, 0), *((0, -size % block) for size in planes.shape[1:])]
    planes = np.pad(planes, widths, **padding)  # type: ignore[call-overload]
    grid = [size // block for size in planes.shape[1:]]
    blocks = planes.reshape(len(planes), *(n for size in grid for n in (size, block)))
    order = (0, *range(2, 2 * ndim + 1, 2), *range(1, 2 * ndim, 2))
    return blocks.transpose(order).reshape(len(planes), block**ndim, *grid)


def block_vectors(image: Image, block: int) -> Array:
    """Return each block's values as (n_values, *grid). Its mean stands in for nodata."""
    n_values = image.n_channels * block ** len(image.shape)
    if n_values > MAX_MODEL_SIZE:
        raise ValueError(
            f"A site would have {n_values} values, over the limit of {MAX_MODEL_SIZE}. Lower "
            "block_size, or reduce the channels with KLTransform(n_components=...)."
        )
    if block == 1:
        return image.planes
    values = split_blocks(image.planes, block, mode="symmetric")
    if image.valid is not None:
        missing = np.isnan(values)
        counts = (~missing).sum(axis=1, keepdims=True)
        means = np.nansum(values, axis=1, keepdims=True) / counts.clip(1)
        values = np.where(missing, means, values)
    return values.swapaxes(0, 1).reshape(n_values, *values.shape[2:])


def block_labels(labels: Array, block: int) -> Array:
    """Return the most frequent label of each block, or -1 if it has none."""
    if block == 1:
        return labels
    values = split_blocks(labels[None], block, constant_values=-1)[0]
    best = np.full(values.shape[1:], -1, labels.dtype)
    most = np.zeros(values.shape[1:], int)
    for label in range(labels.max() + 1):
        count = (values == label).sum(axis=0)
        best[count > most] = label
        most = np.maximum(most, count)
    return best


def to_pixels(values: Array, block: int, shape: tuple[int, ...]) -> Array:
    """Give each pixel the value of its block."""
    if block == 1:
        return values
    for axis, size in enumerate(shape):
        values = values.take(np.arange(size) // block, axis)
    return values
