"""The estimator."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from numbers import Real
from typing import Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compile import Array
from .._parallel import map_images
from .._parameters import check_integer, draw_seed, is_auto
from ..images import Image, check_collection
from ..texture import check_texture, check_units, count_levels, measure_units, shortest_side
from ._evidence import Finding
from ._masks import defect_mask
from ._mixture import Mixture
from ._surface import Surface, examine
from ._targets import good_indices
from ._threshold import alarm_threshold, gumbel_scale
from ._training import N_FOLDS, train
from ._windows import FINEST_WINDOW

Result = TypeVar("Result")

_FEWEST_LEVELS = FINEST_WINDOW + 1
_MOST_LEVELS = 12
_MOST_AUTO_LEVELS = 5
_WINDOWS_PER_SIDE = 8  # "auto" leaves this many of the largest, so that a defect is a minority


class TextureAnomalyDetector(OutlierMixin, BaseEstimator):
    """Find defects on a textured surface, having seen only good parts.

    At each level of a pyramid, a pixel is predicted from the neighbours around it, as in
    `TextureFeatures`. The errors are averaged in windows of several sizes and along lines. Gaussian
    mixtures learn how those averages vary on good parts, and a place is anomalous where they are
    unusual in any way: rougher, smoother, or of another shade or direction. The gain and offset of
    a whole image do not matter, and the parts need not be aligned.

    Parameters
    ----------
    false_alarm_rate : float, default=0.05
        The share of good images that `predict` may reject. It is met by scoring each training image
        with a model that has not seen it. Below ``5 / n_images`` it is extrapolated.
    n_levels : int or "auto", default="auto"
        The number of pyramid levels, from 3. The largest windows lie ``2**(n_levels - 1)`` pixels
        apart. "auto" takes up to 5 that leave the smallest training image 8 of those a side.
    n_components : int, default=6
        The most Gaussians in a mixture. Raise it for parts with many kinds of surface.
    channel_axis : int or "auto", default="auto"
        The axis of each image that holds its channels. "auto" takes the last, and refuses a shape
        that may as well be a volume.
    random_state : int, RandomState or None, default=0
        Draws the windows that the mixtures are fitted to, and starts them.
    n_jobs : int, default=None
        The number of threads, which take several images at once, or the parts of a single one.
    verbose : bool, default=False
        Show a progress bar for each pass over the images.

    Attributes
    ----------
    offset_ : float
        The threshold: `decision_function` is `score_samples` less this.
    held_out_scores_ : ndarray of shape (n_good_images,)
        The score of each good training image, by a model that was fitted without it. An image far
        below the others may hold a defect, which makes the threshold lenient.
    n_levels_ : int
        The number of levels.
    n_channels_in_ : int
        The number of channels seen in `fit`.
    units_ : dict
        How the training images were stored, and their range. Others far from it are refused.

    See Also
    --------
    TextureFeatures : Describes whole images, to classify defects of which you have examples.
    HMRFSegmenter : Learns to outline defects from label maps.
    sklearn_mrf.plot.AnomalyDisplay : Draws a map and a mask over their image.

    References
    ----------
    .. [1] T. Ehret, A. Davy, J.-M. Morel and M. Delbracio, "Image anomalies: a review and synthesis
       of detection methods", Journal of Mathematical Imaging and Vision 61, 2019.

    Examples
    --------
    >>> from skimage.data import gravel
    >>> from sklearn_mrf import TextureAnomalyDetector
    >>> tiles = gravel().reshape(4, 128, 4, 128).swapaxes(1, 2).reshape(16, 128, 128)
    >>> detector = TextureAnomalyDetector().fit(tiles[1:])
    >>> stained = tiles[0].copy()
    >>> stained[40:70, 50:90] //= 2
    >>> detector.predict([tiles[0], stained])
    array([ 1, -1])
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.05,
        *,
        n_levels: int | str = "auto",
        n_components: int = 6,
        channel_axis: int | str = "auto",
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_levels = n_levels
        self.n_components = n_components
        self.channel_axis = channel_axis
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Iterable[object], y: ArrayLike | None = None) -> Self:
        """Learn what good parts look like, and set the threshold.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            A few dozen images of good parts, of any sizes. NaN lies outside the region of interest.
        y : array of shape (n,), default=None
            1 for a good image, and -1 for one with a defect, which is left out. So a labelled
            collection can be cross-validated.

        Returns
        -------
        self : object
            The fitted detector.
        """
        n_components = self._check_parameters()
        items = check_collection(X)
        good = good_indices(y, len(items)).tolist()
        if len(good) < N_FOLDS:
            raise ValueError(
                f"fit needs at least {N_FOLDS} good images, as some are held back to set the "
                f"threshold, but got {len(good)}. Cut large ones into tiles: a few dozen are best."
            )
        named = [(items[at], f"image {at}") for at in good]
        n_channels = check_texture(*named[0], self.channel_axis).n_channels
        read = partial(check_texture, channel_axis=self.channel_axis, n_channels=n_channels)

        def each_image(function: Callable[[int, Image], Result]) -> list[Result]:
            def apply(entry: tuple[int, tuple[object, str]], _: str) -> Result:
                index, (item, name) = entry
                return function(index, read(item, name).cropped())

            return list(map_images(apply, list(enumerate(named)), self.n_jobs, self.verbose))

        units = measure_units((item, read(item, name)) for item, name in named)
        sides, areas = np.transpose(each_image(_side_and_area))
        n_levels = self._count_levels(sides.min())
        seed = draw_seed(self.random_state)
        surface, ranges, peaks = train(each_image, len(good), n_levels, n_components, seed)

        self.n_levels_ = n_levels
        self.n_channels_in_ = n_channels
        self.units_ = units
        self._mixtures = [tuple(mixture) for mixture in surface.mixtures]
        self._line_sizes = surface.line_sizes
        self._ranges = ranges
        self._largest_area = areas.max()
        self._peak_scale = gumbel_scale(peaks)
        self.held_out_scores_ = -peaks
        self.offset_ = -alarm_threshold(peaks, self.false_alarm_rate)
        return self

    def fit_predict(self, X: Iterable[object], y: ArrayLike | None = None) -> Array:
        """Fit to a collection of images, and say which of them have a defect.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images.
        y : array of shape (n,), default=None
            As for `fit`.

        Returns
        -------
        labels : ndarray of shape (n,)
            As from `predict`.
        """
        items = check_collection(X)
        return self.fit(items, y).predict(items)

    def score_samples(self, X: Iterable[object]) -> Array:
        """Score each image by its most anomalous place. Higher is more normal.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN lies outside the region of interest.

        Returns
        -------
        scores : ndarray of shape (n,)
            Minus the peak of the anomaly map. A part that is wrong all over may score lower, and
            one that is larger than any in `fit` a little higher: it has more chances of a peak.
        """
        return np.fromiter(self._inspect(X, self._score), float)

    def decision_function(self, X: Iterable[object]) -> Array:
        """Score each image against the threshold. Below 0 is a defect.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN lies outside the region of interest.

        Returns
        -------
        margins : ndarray of shape (n,)
            `score_samples` less `offset_`.
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: Iterable[object]) -> Array:
        """Say which images have a defect.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN lies outside the region of interest.

        Returns
        -------
        labels : ndarray of shape (n,)
            1 for a good image, and -1 for one with a defect.
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def anomaly_maps(self, X: Iterable[object]) -> list[Array]:
        """Say how anomalous each pixel is. Higher is more anomalous.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN lies outside the region of interest.

        Returns
        -------
        maps : list of ndarray of shape (H, W)
            From 0 upwards, on one scale for all images, and NaN where the image is.
        """
        return [finding.anomaly_map for finding in self._inspect(X, self._examine)]

    def predict_masks(self, X: Iterable[object]) -> list[Array]:
        """Outline the defects, by a Potts field over each anomaly map.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN lies outside the region of interest.

        Returns
        -------
        masks : list of boolean ndarray of shape (H, W)
            True on defects. A mask is empty exactly where `predict` gives 1.
        """
        return list(self._inspect(X, self._mask))

    def _check_parameters(self) -> int:
        rate = self.false_alarm_rate
        if not isinstance(rate, Real) or not 0 < rate < 1:
            raise ValueError(f"false_alarm_rate must be a share above 0 and below 1; got {rate!r}.")
        if not is_auto(self.n_levels):
            check_integer("n_levels", self.n_levels, _FEWEST_LEVELS, _MOST_LEVELS)
        return check_integer("n_components", self.n_components)

    def _count_levels(self, side: float) -> int:
        if not is_auto(self.n_levels):
            return int(self.n_levels)
        n_levels = count_levels(side, 2, _WINDOWS_PER_SIDE)
        return min(max(n_levels, _FEWEST_LEVELS), _MOST_AUTO_LEVELS)

    def _inspect(
        self, X: Iterable[object], function: Callable[[Image], Result]
    ) -> Iterator[Result]:
        check_is_fitted(self)

        def read(item: object, name: str) -> Result:
            image = check_texture(item, name, self.channel_axis, self.n_channels_in_)
            check_units(item, image, self.units_)
            return function(image)

        return map_images(read, check_collection(X), self.n_jobs, self.verbose)

    def _examine(self, image: Image) -> Finding:
        surface = Surface([Mixture(*arrays) for arrays in self._mixtures], self._line_sizes)
        finding = examine(image.cropped(), surface, self._ranges)
        if image.valid is None:
            return finding
        anomaly_map = np.full(image.shape, np.nan, np.float32)
        anomaly_map[image.box()] = finding.anomaly_map
        return Finding(anomaly_map, finding.overall)

    def _allowance(self, image: Image) -> float:
        """Return how much higher a good image peaks for being larger than any in `fit`."""
        return self._peak_scale * math.log(max(image.n_valid / self._largest_area, 1))

    def _score(self, image: Image) -> float:
        return self._allowance(image) - self._examine(image).peak()

    def _mask(self, image: Image) -> Array:
        threshold = self._allowance(image) - self.offset_
        return defect_mask(self._examine(image), threshold, 2 ** (self.n_levels_ - 2))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        return tags


def _side_and_area(_: int, image: Image) -> tuple[float, int]:
    return shortest_side(image, image.name, -1), image.n_valid
