"""Segmenting one image with a fitted emission."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array
from ..images._image import Image
from ..images._validation import check_image
from ._beta import Smoothing
from ._emission import Emission
from ._inference import Inference, Segmentation, uncrop
from ._lattice import Field, make_field
from ._sites import block_labels, lattice_of, to_pixels, vectors_of


class Survey(NamedTuple):
    """What all chunks of an image share."""

    score: Callable[[Array], Array] | None
    smoothing: Smoothing | None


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

    def field(self, sites: Image, score: Callable[[Array], Array]) -> Field:
        lattice = lattice_of(sites, self.inference.geometry)
        return make_field(lattice, len(self.values) - 1, vectors_of(sites), score)

    def smoothing(self, field: Field) -> Smoothing:
        if self.inference.beta == "auto":
            return self.emission._smoothing(field, self.inference.smoothing)
        return self.inference.smoothing(field)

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
        field = self.field(sites, (survey and survey.score) or self.emission._scorer(sites))
        to_pixel_labels = self.emission._pixel_labeller(image, sites, self.block)
        cropped_shape = image.shape
        del image, sites  # the cut needs the memory

        smoothing = (survey and survey.smoothing) or self.smoothing(field)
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
        if valid is not None:
            labels[~valid] = self.values[-1]
            if proba is not None:
                proba[~valid] = np.nan
        return replace(result, labels=labels, proba=proba)


def _follow_labels(proba: Array, coarse: Array, labels: Array) -> Array:
    """Where a border moved, exchange the probabilities of the old and the new label."""
    moved = np.nonzero((coarse != labels) & (coarse >= 0) & (labels >= 0))
    old, new = (*moved, coarse[moved]), (*moved, labels[moved])
    proba[old], proba[new] = proba[new], proba[old]
    return proba
