"""Segmenting one image with a fitted emission."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array
from ..images._chunks import map_with_halo
from ..images._image import Image
from ..images._validation import channels_first, check_channels, check_image
from ._beta import Smoothing
from ._emission import Emission
from ._inference import Inference, Segmentation, uncrop
from ._lattice import Field, make_field
from ._sites import block_labels, lattice_of, to_pixels, vectors_of
from ._tiles import boxes, join_tiles, spread

# The pixels of a Dask array that its beta is estimated from, and the windows that they come in.
_SURVEY = 2**22
_WINDOWS = 16


class Survey(NamedTuple):
    """What all chunks of an image share."""

    score: Callable[[Array], Array]
    smoothing: Smoothing


class Labeller(NamedTuple):
    """The checked settings and fitted state that labelling needs."""

    emission: Emission
    inference: Inference
    block: int
    values: Array  # of each class index, and last that of nodata
    channel_axis: Any
    n_channels: int

    def read(self, item: Any, name: str) -> Image:
        ndim, axis = self.inference.geometry.ndim, self.channel_axis
        return check_image(item, name, ndim=ndim, channel_axis=axis, n_channels=self.n_channels)

    def _field(self, sites: Image, score: Callable[[Array], Array]) -> Field:
        lattice = lattice_of(sites, self.inference.geometry)
        return make_field(lattice, len(self.values) - 1, vectors_of(sites), score)

    def _smoothing(self, field: Field) -> Smoothing:
        beta = self.emission._auto_beta if self.inference.beta == "auto" else None
        return self.inference.smoothing(field) if beta is None else Smoothing(beta)

    def segment(
        self,
        item: Any,
        name: str,
        return_proba: bool = False,
        known: Callable[[tuple[int, ...]], Array] | None = None,
        survey: Survey | None = None,
    ) -> Segmentation:
        """Label an image. `known` returns, for its shape, the class indices that must hold."""
        image = self.read(item, name)
        shape, valid = image.shape, image.valid
        # Chunks are not cropped, which would move their blocks off the image's grid.
        box = (slice(None),) * len(shape) if survey else image.box()
        image = image if survey else image.cropped()
        sites = self.emission._sites(image, self.block)
        field = self._field(sites, survey.score if survey else self.emission._scorer(sites))
        to_pixel_labels = self.emission._pixel_labeller(image, sites, self.block)
        cropped_shape = image.shape
        del image, sites  # the cut needs the memory

        smoothing = survey.smoothing if survey else self._smoothing(field)
        fixed = None if known is None else known(shape)[box]
        if fixed is not None:
            field.clamp(field.lattice.framed(block_labels(fixed, self.block), -1))
            smoothing = smoothing._replace(solution=None)
        result = self.inference.run(field, return_proba, smoothing)
        del field

        labels, proba = to_pixel_labels(result.labels), result.proba
        if proba is not None:
            coarse = to_pixels(result.labels, self.block, cropped_shape)
            proba = _follow_labels(to_pixels(proba, self.block, cropped_shape), coarse, labels)
            proba = uncrop(proba, box, shape, np.nan)
        labels = labels if fixed is None else np.where(fixed >= 0, fixed, labels)
        labels = self.values[uncrop(labels, box, shape, -1)]
        if valid is not None and self.block > 1:
            labels[~valid] = self.values[-1]
            if proba is not None:
                proba[~valid] = np.nan
        return replace(result, labels=labels, proba=proba)

    def segment_lazily(self, array: Any, name: str) -> tuple[Any, Any, Any]:
        """Return the lazy labels, probabilities and `Survey` of a Dask array."""
        import dask

        ndim = self.inference.geometry.ndim
        planes = channels_first(array, name, ndim, self.channel_axis)
        check_channels(name, len(planes), self.n_channels)
        array = planes.transpose(*range(1, ndim + 1), 0)
        labeller = self._replace(channel_axis=-1)
        windows = [array[box] for box in _survey_windows(array.shape[:-1], self.block)]
        survey = dask.delayed(partial(labeller._survey, name=name))(windows)
        apply = partial(
            map_with_halo,
            array=array,
            ndim=ndim,
            halo=self.emission._halo * self.block // (ndim - 1) ** 2,
            align=self.block,
            shared=survey,
        )
        labels = apply(partial(labeller._chunk, name, False), dtype=self.values.dtype)
        n_classes = len(self.values) - 1
        return (
            labels,
            apply(partial(labeller._chunk, name, True), dtype=float, n_outputs=n_classes),
            survey,
        )

    def _survey(self, windows: list[Array], name: str) -> Survey:
        parts = [self.emission._sites(self.read(window, name), self.block) for window in windows]
        sites = parts[0].with_planes(join_tiles([part.planes for part in parts], np.nan))
        score = self.emission._scorer(sites)
        smoothing = self._smoothing(self._field(sites, score))
        return Survey(score, smoothing._replace(solution=None))

    def _chunk(self, name: str, return_proba: bool, chunk: Array, survey: Survey) -> Any:
        result = self.segment(chunk, name, return_proba, survey=survey)
        self.inference.warn_unless(result.converged)
        return result.proba if return_proba else result.labels


def _survey_windows(shape: tuple[int, ...], block: int) -> list[tuple[slice, ...]]:
    if np.prod(shape) <= _SURVEY:
        return [(slice(None),) * len(shape)]
    side = max(1, round((_SURVEY / _WINDOWS) ** (1 / len(shape))) // block) * block
    corners = np.argwhere(np.ones(-(-np.array(shape) // side), bool)) * side
    return boxes(corners[spread(len(corners), _WINDOWS)], side)


def _follow_labels(proba: Array, coarse: Array, labels: Array) -> Array:
    """Where a border moved, exchange the probabilities of the old and the new label."""
    moved = np.nonzero((coarse != labels) & (coarse >= 0) & (labels >= 0))
    old, new = (*moved, coarse[moved]), (*moved, labels[moved])
    proba[old], proba[new] = proba[new], proba[old]
    return proba
