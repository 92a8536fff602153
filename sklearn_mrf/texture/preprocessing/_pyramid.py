"""The Gaussian pyramid."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
from scipy.ndimage import distance_transform_cdt, uniform_filter

from ..._compile import Array
from ..._parameters import check_integer, is_auto
from ...images import check_collection, pyramid_planes
from .._base import CollectionTransformer, ImageOutputMixin, Images, as_names
from .._input import check_texture

# n_levels="auto" stops before the smallest image's shorter side falls below this.
_SMALLEST_SIDE = 16
_MAX_LEVELS = 32


class Pyramid(tuple[Array, ...]):
    """The levels of one image, as a tuple of arrays. Level 0 is the finest."""

    __slots__ = ()


def check_n_levels(n_levels: int | str) -> int | None:
    """Return the number of levels, or None for "auto"."""
    return None if is_auto(n_levels) else check_integer("n_levels", n_levels, 1, _MAX_LEVELS)


def shortest_side(item: object, name: str, channel_axis: int | str) -> float:
    """The side of an image or region, for choosing the number of levels."""
    axis = -1 if channel_axis == "auto" else channel_axis
    if type(item) is np.ndarray and item.dtype.kind in "biu" and item.ndim > 1 and axis == -1:
        return min(item.shape[:2])
    image = check_texture(item, name, axis).cropped()
    if image.valid is None:
        return min(image.shape)
    # Coarser levels close small holes, but a thin region stays thin.
    solid = uniform_filter(image.valid.astype(np.float32), 3) > 0.5
    widest = 2 * distance_transform_cdt(np.pad(solid, 1)).max()
    return min(*image.shape, image.n_valid**0.5, 3 * widest)


def count_levels(side: float, factor: int, smallest: int) -> int:
    n_levels = 1
    while (side := -(-side // factor)) >= smallest:
        n_levels += 1
    return n_levels


class GaussianPyramid(ImageOutputMixin, CollectionTransformer):
    """Turn each image into a pyramid of ever coarser copies.

    A level is the one before, filtered with (1/4, 1/2, 1/4) along each axis and sampled at every
    `factor`-th pixel. At edges and nodata the weights of the remaining pixels are scaled up to
    sum to 1. A frame of nodata is cropped away first.

    Parameters
    ----------
    n_levels : int or "auto", default=4
        The number of levels, counting the image itself. With "auto", as many as leave the
        smallest training image 16 pixels a side.
    factor : int, default=2
        The reduction from one level to the next.
    channel_axis : int or "auto", default="auto"
        The axis of an image that holds its channels. "auto" is the last, if the shape is clear.
    n_jobs : int, default=None
        The number of threads, which take several images at once, or the parts of a single one.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    n_levels_ : int
        The number of levels.
    units_ : dict
        How the training images were stored. `transform` refuses those on another scale.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    See Also
    --------
    KLTransform : The step before it in the published chains.
    CAR3DFeatures, CAR2DFeatures, GMRFFeatures : The transformers that take pyramids.

    References
    ----------
    .. [1] P. Vácha, "Markov random field textural representation", section 3.1 of a doctoral
       thesis.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mrf import GaussianPyramid
    >>> [pyramid] = GaussianPyramid(n_levels=3).fit_transform([np.ones((64, 50))])
    >>> [level.shape for level in pyramid]
    [(64, 50), (32, 25), (16, 13)]
    """

    def __init__(
        self,
        n_levels: int | str = 4,
        factor: int = 2,
        *,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_levels = n_levels
        self.factor = factor
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Images, y: object = None) -> Self:
        """Note the number of channels and levels.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN is nodata.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        factor = check_integer("factor", self.factor, 2)
        n_levels = check_n_levels(self.n_levels)
        items = check_collection(X)
        self._survey(items)
        if n_levels is None:
            side = min(self._map(partial(shortest_side, channel_axis=self.channel_axis), items))
            n_levels = count_levels(side, factor, _SMALLEST_SIDE)
        self.n_levels_ = n_levels
        return self

    def transform(self, X: Images) -> list[Pyramid]:
        """Build the pyramids.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN is nodata.

        Returns
        -------
        pyramids : list of Pyramid
            One for each image.
        """
        self._check_fitted()
        return self._collect(self._map(self._build, X), X)

    def _build(self, item: object, name: str) -> Pyramid:
        image = self._check(item, name).cropped()
        return Pyramid(map(image.like, pyramid_planes(image, self.n_levels_, self.factor)))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the channels, which are those of the input.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the input channels.

        Returns
        -------
        names : ndarray of str
            One for each channel.
        """
        return as_names(self._channel_names(input_features))
