"""Texture as an emission."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._compile import Array
from ..._parameters import check_integer
from ...images._image import Image
from ...texture._channels import MAX_MODELLED
from ...texture._neighborhoods import offsets_of_order
from .._clustering import Search
from .._emission import Emission
from .._mixtures import (
    Mixture,
    class_scores,
    fit_mixture,
    pooled_covariance,
    shrink,
    stack_mixtures,
    weighted_moments,
)
from .._sites import split_blocks
from ._blocks import describe_blocks, gain_direction, opponent_planes
from ._borders import refine_borders
from ._scene import FREEDOM, POOLING, adapt, find_textures

# How far a class in a scene may be from its example: in the log of its contrast, in brightness
# (as a share of the images' deviation), and in every value of a block.
_GAIN_DRIFT, _BRIGHTNESS_DRIFT, _DRIFT = 0.5, 0.5, 0.15
_MAX_ORDER = 8


class TextureEmission(Emission):
    """Classes that differ in texture, and maybe in brightness and colour too.

    A block is described by its mean and by the log sizes of prediction residuals at three scales.
    A class is a mixture of Student's t over these, widened to allow for a change of brightness or
    contrast, and refitted to each scene that is segmented. Once the blocks are labelled, mixtures
    of CAR models place the borders at pixel accuracy.

    It works through `HMRFSegmenter`, on 2D images. Regions should be several blocks across.

    Parameters
    ----------
    order : int, default=3
        The unilateral neighbourhood of the CAR models.
    n_components : int, default=4
        The most components in a class's mixture.

    Attributes
    ----------
    component_weights_, component_means_, component_covariances_ : ndarray
        The mixtures over blocks, with the classes first.

    Examples
    --------
    >>> from sklearn_mrf import HMRFSegmenter
    >>> from sklearn_mrf.datasets import make_mosaic
    >>> image, truth = make_mosaic(random_state=0)
    >>> model = HMRFSegmenter(3, emission="texture", random_state=0).fit(image)
    >>> model.score(image, truth) > 0.9
    True
    """

    _block_size = 8
    _halo = 12
    _sites_per_class = 1500

    def __init__(self, order: int = 3, n_components: int = 4) -> None:
        self.order = order
        self.n_components = n_components

    def _prepare(self, images: Iterator[Image], block: int) -> None:
        check_integer("order", self.order, 1, _MAX_ORDER)
        check_integer("n_components", self.n_components, 1, 64)
        means, deviations = [], []
        for image in images:
            if len(image.shape) != 2:
                raise ValueError("TextureEmission models 2D images. Use ndim=2, slice by slice.")
            if image.n_valid:
                pixels = image.pixels(at_most=4096) - image.mean[:, None]
                largest = np.abs(pixels).max() or 1.0
                means.append(image.mean)
                deviations.append(largest * (pixels / largest).std())
        self.center_ = np.mean(means or [image.mean], axis=0)
        # Flat examples differ only from each other.
        self.unit_ = float(np.mean(deviations or 0) or np.ptp(means or 0, axis=0).max() or 1)

    def _sites(self, image: Image, block: int) -> Image:
        values = describe_blocks(opponent_planes(image, self.center_, self.unit_), block)
        if image.valid is not None:
            values[:, ~split_blocks(image.valid[None], block)[0].any(axis=0)] = np.nan
        return image.with_planes(values)

    def _cluster(self, sites: Image, n_classes: int, search: Search) -> Array:
        return (find_textures(sites, n_classes, search) == np.c_[:n_classes]).astype(float)

    def _brightness(self, X: Array) -> Array:
        return X[:, 0]

    def _fit(self, X: Array, weights: Array) -> None:
        if not hasattr(self, "unit_"):
            raise TypeError("TextureEmission needs whole images. Pass it to HMRFSegmenter.")
        values, gain = np.float32(X.T), gain_direction(min(len(self.center_), MAX_MODELLED))
        drift = _GAIN_DRIFT**2 * np.outer(gain, gain) + _DRIFT**2 * np.eye(len(gain))
        drift[0, 0] += _BRIGHTNESS_DRIFT**2
        prior = pooled_covariance(weighted_moments(values, weights))
        prior += np.diag(1e-3 * prior.diagonal() + 1e-4)
        mixtures: list[Mixture | None] = []
        for members in (values[:, row > 0] for row in weights):
            size = int(np.clip(members.shape[1] // len(gain), 1, self.n_components))
            regularise = partial(shrink, prior=prior, share=POOLING)
            mixtures.append(
                fit_mixture(members, gain @ members, size, regularise, 2, FREEDOM)
                if members.size
                else None
            )
        self.component_weights_, self.component_means_, covariances = stack_mixtures(
            mixtures, len(gain)
        )
        self.component_covariances_ = covariances + drift

    def _score(self, X: Array) -> Array:
        stacked = Mixture(
            self.component_weights_, self.component_means_, self.component_covariances_
        )
        return class_scores(X.T.astype(np.float32, order="C"), stacked, FREEDOM)

    def _scorer(self, sites: Image) -> Callable[[Array], Array]:
        return adapt(self._score, sites) if sites.n_valid else self._score

    def _pixel_labeller(self, image: Image, block: int) -> Callable[[Array], Array]:
        planes = opponent_planes(image, self.center_, self.unit_)
        return partial(refine_borders, planes, image.valid, offsets_of_order(self.order), block)
