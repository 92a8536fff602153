"""What surrounds a pixel, as an emission."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.validation import check_array, check_is_fitted

from ..._compile import Array
from ..._parameters import draw_seed
from ...images import Image, count_cells, unravel
from .._estimators import ClassifierEmission
from ._features import ALIGNMENT, N_LEVELS, REACH, Features, count_features
from ._network import Noise, finish, train
from ._planes import find_planes, project

_SAMPLED_PIXELS = 2**13  # of each image, for the planes
# Coarse features have few independent samples, so without noise they give away places, not
# classes. The noise grows with the square of the level, up to this share of a feature's deviation.
_COARSEST_NOISE = 0.6


class SiteReader:
    """The features of one image's sites, by their ascending flat indices."""

    def __init__(self, features: Features, block_size: int) -> None:
        self.features = features
        self.block_size = block_size

    def __call__(self, indices: Array) -> Array:
        return self.features.rows(self.pixels(indices))

    def pixels(self, indices: Array) -> Array:
        """Return the pixel (ndim, n_sites) in the middle of each site."""
        shape = np.array(self.features.shape)
        pixels = np.array(unravel(indices, count_cells(self.features.shape, self.block_size)))
        if self.block_size == 1:
            return pixels
        return np.minimum(pixels * self.block_size + self.block_size // 2, shape[:, None] - 1)


class ContextEmission(BaseEstimator):
    """Classes that show in what surrounds a pixel, such as membranes, cracks, roads or tissues.

    A pixel is described at seven scales of the Gaussian pyramid, from 1 to 64 pixels: by the
    channels, their slope and curvatures, and the strength and alignment of the finer texture
    around it. No feature depends on how a shape is turned. A small classifier scores the classes.

    It needs labels, and works through `HMRFSegmenter`, in 2D and 3D. Shapes are measured on the
    first principal component of the channels, and the first 16 components give their values. With
    `spacing`, coarse axes are not blurred until the others have caught up.

    Parameters
    ----------
    classifier : classifier, default=None
        Any scikit-learn classifier. It receives the features unscaled, most of them between -5
        and 5. None is a `~sklearn.neural_network.MLPClassifier` with two layers of 32 units, which
        is trained with noise and predicts many times as fast as others can.
    random_state : int, RandomState or None, default=None
        For the default classifier. The segmenter fills in its own.

    Attributes
    ----------
    center_ : ndarray of shape (n_channels,)
    projection_ : ndarray of shape (n_planes, n_channels)
        What turns the channels into the planes that are described.
    layers_ : list of ndarray
        The default classifier's weights, with the intercepts as the last row of each.
    classifier_ : estimator
        Another classifier's wrapper, which holds it as `estimator_`.

    See Also
    --------
    Emission : What an emission is.
    TextureEmission : For one example of each texture, or no labels.

    References
    ----------
    .. [1] S. Berg and others, "ilastik: interactive machine learning for (bio)image analysis",
       Nature Methods 16, 2019.

    Examples
    --------
    >>> from sklearn_mrf import ContextEmission, HMRFSegmenter
    >>> from sklearn_mrf.datasets import make_mosaic
    >>> image, truth = make_mosaic(random_state=0)
    >>> scribbles = truth.copy()
    >>> scribbles[:, 1::2] = scribbles[1::2] = -1
    >>> model = HMRFSegmenter(emission=ContextEmission(), random_state=0).fit(image, scribbles)
    >>> model.score(image, truth) > 0.95
    True
    """

    reach = REACH
    alignment = ALIGNMENT

    def __init__(
        self,
        classifier: BaseEstimator | None = None,
        *,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.classifier = classifier
        self.random_state = random_state

    @property
    def sites_per_class(self) -> int:
        """The most training sites of a class."""
        return 20_000 if self.classifier is None else ClassifierEmission.sites_per_class

    def prepare(self, images: Iterable[Image], block_size: int) -> None:
        """Learn the channels' units and principal components from some training images."""
        is_estimator = isinstance(self.classifier, BaseEstimator)
        if self.classifier is not None and not (is_estimator and is_classifier(self.classifier)):
            raise TypeError(
                f"classifier must be a scikit-learn classifier or None; got {self.classifier!r}."
            )
        pixels = np.hstack([image.pixels(_SAMPLED_PIXELS) for image in images])
        self.center_, self.projection_ = find_planes(pixels)

    def site_features(self, image: Image, block_size: int) -> SiteReader:
        """Return the function from the ascending flat indices of sites to their features."""
        planes = project(image, self.center_, self.projection_)
        spacing = np.array(image.spacing or [1.0] * len(image.shape))
        return SiteReader(Features(planes, image.valid, spacing), block_size)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        class_counts: Array | None = None,
        groups: Array | None = None,
    ) -> Self:
        """Train the classifier.

        Parameters
        ----------
        X : array of shape (n_sites, n_values)
            The features of each site.
        y : array of shape (n_sites,)
            Each site's class, from 0 up.
        class_counts : ndarray of shape (n_classes,), default=None
            The size of each class, if `X` is a sample with other proportions.
        groups : ndarray of shape (n_sites,), default=None
            The image of each site. The default classifier learns to ignore how images differ.

        Returns
        -------
        self : object
            The fitted emission.
        """
        if not hasattr(self, "projection_"):
            raise TypeError("ContextEmission needs whole images. Pass it to HMRFSegmenter.")
        sites = check_array(X, dtype=np.float32, estimator=self)
        classes = np.asarray(y)
        self.n_features_in_ = sites.shape[1]
        if self.classifier is not None:
            wrapper = ClassifierEmission(self.classifier)
            self.classifier_ = wrapper.fit(sites, classes, class_counts=class_counts)
            return self
        sizes = np.bincount(classes, minlength=0 if class_counts is None else len(class_counts))
        # The roots keep a rare class in every batch, and a common one from being neglected.
        shares = np.sqrt(sizes if class_counts is None else class_counts)
        levels = np.repeat(np.arange(N_LEVELS), count_features(len(self.projection_)))
        noise = Noise(_COARSEST_NOISE * (levels / (N_LEVELS - 1)) ** 2, groups)
        random = np.random.default_rng(draw_seed(self.random_state))
        *hidden, output = train(sites, classes, shares[classes] / sizes[classes], noise, random)
        present = sizes > 0
        last = np.zeros((len(output), len(sizes)), np.float32)
        last[:, present] = output
        last[-1, present] -= np.log(shares[present])
        last[-1, ~present] = -np.inf
        self.layers_ = [*hidden, last]
        return self

    def log_likelihood(self, X: ArrayLike) -> Array:
        """Score sites under each class, with the classes' shares in training taken out.

        Parameters
        ----------
        X : array of shape (n_sites, n_values)
            The features of each site.

        Returns
        -------
        log_likelihood : ndarray of shape (n_sites, n_classes)
            Up to a constant for each site.
        """
        check_is_fitted(self, "n_features_in_")
        sites = check_array(X, dtype=np.float32, estimator=self)
        if self.classifier is not None:
            return self.classifier_.log_likelihood(sites)
        return finish(sites @ self.layers_[0][:-1], self.layers_)

    def score_sites(self, read: SiteReader, indices: Array) -> Array:
        """Return ``log_likelihood(read(indices))``, without forming those features if possible."""
        if self.classifier is not None:
            return self.log_likelihood(read(indices))
        batches = read.features.times(self.layers_[0][:-1], read.pixels(indices))
        return np.concatenate([finish(products, self.layers_) for products in batches])
