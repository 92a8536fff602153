"""What an emission is.

An emission is a small estimator over the vectors of sites: `fit` takes their classes, and
`log_likelihood` scores them under each.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from .._compile import Array
from .._parameters import MAX_MODEL_SIZE
from ..images._image import Image
from ._beta import Smoothing
from ._clustering import Search, cluster
from ._lattice import Field
from ._sites import block_vectors, to_pixels

# Returns a training image and the class indices of its pixels.
Load = Callable[[int], tuple[Image, Array]]


class Emission(BaseEstimator):
    """The part of a segmenter that turns sites into log-likelihoods."""

    _block_size: ClassVar[int] = 1
    _sites_per_class: ClassVar[int] = 20_000  # the most that training draws

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a model for each class.

        Parameters
        ----------
        X : array of shape (n_sites, n_values)
            The vector of each site.
        y : array of shape (n_sites,) or (n_sites, n_classes)
            Each site's class from 0 up, or its weight in every class.

        Returns
        -------
        self : object
            The fitted emission.
        """
        X, y = check_array(X, dtype=float, estimator=self), np.asarray(y)
        if len(y) != len(X) or y.ndim not in (1, 2) or not (y >= 0).all():
            raise ValueError(f"y must hold a class from 0 up for each of the {len(X)} sites.")
        self._fit_sites(X, y.T.astype(float) if y.ndim == 2 else y == np.c_[: y.max() + 1])
        return self

    def log_likelihood(self, X: Any) -> Array:
        """Score sites under each class.

        Parameters
        ----------
        X : array of shape (n_sites, n_values)
            The vector of each site.

        Returns
        -------
        log_likelihood : ndarray of shape (n_sites, n_classes)
            Up to a constant for each site.
        """
        check_is_fitted(self)
        X = check_array(X, dtype=float, estimator=self)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {X.shape[1]} values a site, but fit had {self.n_features_in_}."
            )
        return self._score(X)

    def _fit_sites(self, X: Array, weights: Array) -> None:
        self._fit(X, weights)
        self.n_features_in_ = X.shape[1]

    def _fit(self, X: Array, weights: Array) -> None:
        """Fit to (classes, sites) weights, which are boolean if they come from labels."""
        raise NotImplementedError

    def _score(self, X: Array) -> Array:
        raise NotImplementedError

    def _prepare(self, images: Iterator[Image], block: int) -> None:
        """Check that sites can be made, and learn what that needs from some training images."""
        image = next(images)
        if (n_values := image.n_channels * block ** len(image.shape)) > MAX_MODEL_SIZE:
            raise ValueError(
                f"A site would have {n_values} values, over the limit of {MAX_MODEL_SIZE}. Lower "
                "block_size, or reduce the channels with KLTransform(n_components=...)."
            )

    def _sites(self, image: Image, block: int) -> Image:
        return block_vectors(image, block)

    def _training_sites(self, sites: Image) -> Image:
        """Return the sites, with those that no class should be found in as nodata."""
        return sites

    def _tile_side(self, ndim: int) -> int:
        """The side of the tiles in which a large image is sampled."""
        return 20 if ndim == 2 else 8

    def _cluster(self, sites: Image, n_classes: int, search: Search) -> Array:
        """Return the weights (classes, valid sites) of classes found without labels."""
        return cluster(self._refit, self._coordinates, sites, n_classes, search)

    def _refit(self, X: Array, weights: Array) -> Callable[[Array], Array]:
        self._fit(X, weights)
        return self._score

    def _coordinates(self, X: Array) -> Array:
        """Return (values, sites) in which similar sites are near, to start a clustering."""
        return X.T

    def _brightness(self, X: Array) -> Array:
        return X.mean(axis=1)

    def _scorer(self, sites: Image) -> Callable[[Array], Array]:
        """Return the function that scores the sites of this scene."""
        return self._score

    def _review(self, load: Load, n_images: int, block: int, random: np.random.Generator) -> None:
        """After a fit to labelled sites, learn what only whole images and their maps can teach."""

    @property
    def _halo(self) -> int:
        """The sites around a chunk that its labels may depend on."""
        return 48

    def _smoothing(self, field: Field, general: Callable[[Field], Smoothing]) -> Smoothing:
        """Return what beta="auto" means, which an emission may know better than the rule."""
        return general(field)

    def _pixel_labeller(self, image: Image, sites: Image, block: int) -> Callable[[Array], Array]:
        """Return the function that turns the labels of this image's sites into its pixels'."""
        return partial(to_pixels, block=block, shape=image.shape)
