"""The recommended descriptor as a transformer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np

from ..._compile import Array
from ..._parameters import check_choices, check_flag, check_integer
from ...images import Image, check_collection
from .._base import CollectionTransformer, Images, as_names
from ..preprocessing import check_n_levels, count_levels, shortest_side
from . import _wiener
from ._descriptor import Descriptor, descriptor

_INVARIANCES = ("camera", "illumination", "rotation")
_SMALLEST_SIDE = 25
_MOST_LEVELS = 4
_MAX_ORDER = 8
_MEASURED = 12


class TextureFeatures(CollectionTransformer):
    """Describe the texture of each image, with nothing to tune.

    At each level of a pyramid, a pixel is predicted from each neighbour around it. The errors,
    divided by the local contrast, make a new random field of many channels. The features are its
    means and the matrix logarithm of its covariance, with the logarithms of two GMRF moment
    matrices of the pixels themselves. Follow it with `StandardScaler` and any classifier.

    Parameters
    ----------
    invariance : None, "camera", "illumination", "rotation" or a tuple of them, default=None
        What may change between training and use. Each discards information, so ask only for what
        varies in your images.

        - "camera": compression, blur, noise, zoom up to about 1.5, exposure and shading. `fit`
          makes such changes to up to 200 training images, and learns to undo them in the features.
        - "illumination": no change ``Y -> B Y + b`` of the channels with a regular ``B`` alters
          the features. For colour images `fit` also learns to undo compression and noise.
        - "rotation": quarter turns and mirroring alter nothing, and other angles hardly.
    n_levels : int or "auto", default="auto"
        The number of pyramid levels. "auto" takes up to 4 that leave the smallest training image
        25 pixels a side; with "camera", the median image, if the smallest keeps half of that.
    order : int, default=2
        The neighbourhood of the oriented GMRF, which "rotation" leaves out.
    per_band : bool, default=False
        Add the features of each channel as a grey image, in its own units. Otherwise the texture
        of at most three smooth combinations of the channels is modelled. For these added
        features, "illumination" covers a gain and an offset in each channel.
    repair : bool, default=True
        Leave out a frame of one colour, and replace isolated hot or dead pixels by the mean of
        their neighbours. Turn it off if single pixels are what tells the classes apart.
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
    top_side_ : int
        The side of the top level in `fit`, up to 24. A smaller level of a later image is mirrored
        at its edges to this size.
    filter_ : dict of ndarray, or None
        What `fit` learned for an invariance: from each row, ``(row - mean) @ detectors.T @
        directions`` is taken off.
    units_ : dict
        How the training images were stored. `transform` refuses those on another scale.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    See Also
    --------
    CAR3DFeatures : The published features, which are fewer and easier to interpret.
    FeatureMap : Features around every pixel.
    sklearn_mrf.texture.region_features : Features of each object in an image.

    References
    ----------
    .. [1] O. Tuzel, F. Porikli and P. Meer, "Region covariance: a fast descriptor for detection
       and classification", European Conference on Computer Vision, 2006.
    .. [2] V. Arsigny, P. Fillard, X. Pennec and N. Ayache, "Log-Euclidean metrics for fast and
       simple calculus on diffusion tensors", Magnetic Resonance in Medicine 56, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from skimage.data import brick
    >>> from sklearn_mrf import TextureFeatures
    >>> upright, turned = TextureFeatures("rotation").fit_transform([brick(), np.rot90(brick())])
    >>> np.allclose(upright, turned)
    True
    """

    def __init__(
        self,
        invariance: str | Sequence[str] | None = None,
        n_levels: int | str = "auto",
        order: int = 2,
        *,
        per_band: bool = False,
        repair: bool = True,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.invariance = invariance
        self.n_levels = n_levels
        self.order = order
        self.per_band = per_band
        self.repair = repair
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Images, y: object = None) -> Self:
        """Note the images' size, channels and units, and learn what an invariance needs.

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
        n_levels = check_n_levels(self.n_levels)
        self._descriptor(1)  # checks the parameters
        check_flag("per_band", self.per_band)
        check_flag("repair", self.repair)
        items = check_collection(X)
        self._survey(items)
        # With a given number of levels, a few images show the usual size.
        measured = items if n_levels is None else items[:_MEASURED]
        sides = list(self._map(partial(shortest_side, channel_axis=self.channel_axis), measured))
        side = min(sides)
        if "camera" in self._invariances() and n_levels is None:
            # Coarse levels bear changes best, so a few small images do not cost the others one.
            side = min(float(np.median(sides)), 2 * side)
        self.n_levels_ = n_levels or min(count_levels(side, 2, _SMALLEST_SIDE), _MOST_LEVELS)
        # Each level loses a rim, so its side is one less than the halving alone would leave.
        self.top_side_ = int(min(side / 2 ** (self.n_levels_ - 1), _SMALLEST_SIDE)) - 1
        self.filter_ = self._fit_filter(items)
        return self

    def transform(self, X: Images) -> Array:
        """Compute the features of each image.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN is nodata.

        Returns
        -------
        table : ndarray of shape (n, n_features)
            One row for each image.
        """
        self._check_fitted()
        describe = self._describer()
        table = self._tabulate(lambda item, name: describe(self._check(item, name).cropped()), X)
        if self.filter_ is not None:
            amounts = (table - self.filter_["mean"]) @ self.filter_["detectors"].T
            table -= amounts @ self.filter_["directions"]
        return table

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the features: the level, the model, and the fields it relates.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the input channels, with which the features of `per_band` begin.

        Returns
        -------
        names : ndarray of str
            One for each column.
        """
        bands = self._channel_names(input_features)
        names = list(self._descriptor(len(bands)).names(self.n_levels_))
        if self._adds_bands():
            of_grey = list(self._descriptor(1).names(self.n_levels_))
            names += [f"{band}_{name}" for band in bands for name in of_grey]
        return as_names(names)

    def _invariances(self) -> tuple[str, ...]:
        if not self.invariance:
            return ()
        return check_choices("invariance", self.invariance, _INVARIANCES)

    def _depends_on_units(self) -> bool:
        return "illumination" not in self._invariances()

    def _adds_bands(self) -> bool:
        return self.per_band and self.n_channels_in_ > 1

    def _descriptor(self, n_channels: int) -> Descriptor:
        wanted = self._invariances()
        order = check_integer("order", self.order, 1, _MAX_ORDER)
        return descriptor(n_channels, "illumination" in wanted, "rotation" in wanted, order)

    def _describer(self) -> Callable[[Image], Array]:
        """Return the function from an image to its features before the filter."""
        of_all = self._descriptor(self.n_channels_in_)
        of_grey = self._descriptor(1)
        settings = self.n_levels_, self.repair, self.top_side_

        def describe(image: Image) -> Array:
            row = of_all(image, *settings)
            if not self._adds_bands():
                return row
            bands = (image.with_planes(plane[None]) for plane in image.planes)
            return np.concatenate([row, *(of_grey(band, *settings) for band in bands)])

        return describe

    def _fit_filter(self, items: list[object]) -> dict[str, Array] | None:
        wanted = self._invariances()
        design = _wiener.choose_design(
            camera="camera" in wanted,
            whitens_colour="illumination" in wanted and self.n_channels_in_ > 1,
        )
        if design is None:
            return None

        def load(index: int) -> Image:
            image = self._check(items[index], f"image {index}").cropped()
            return _wiener.middle_part(image, self.n_levels_)

        return _wiener.learn(design, load, len(items), self._describer(), self.n_jobs, self.verbose)
