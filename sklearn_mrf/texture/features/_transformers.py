"""The three models as transformers: one row of features for each image."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Self, TypeVar

import numpy as np

from ..._compile import Array
from ..._parameters import check_choices
from ...images import as_real_array, check_collection
from .._base import CollectionTransformer, Images, as_names
from .._input import Crop
from ..models import Model
from ..moments import Neighborhood
from ..preprocessing import Pyramid
from ._groups import GROUPS, feature_names, model_features

Class = TypeVar("Class", bound=type)

_COMMON_PARAMETERS = """boundary : {"valid", "toroidal"}, default="valid"
        Use the pixels whose whole neighbourhood is valid, or wrap around the edges.
    features : str or sequence of str, default="parameters"
        The groups of features, each computed for every pyramid level.

        - "parameters": the coefficients, and the signed root of the noise covariance.
        - "invariants": functions of the parameters that a change of light leaves alone.
        - "residuals": what the Gaussian model misses, such as skewness and heavy tails.
        - "moments": the matrix logarithm of the moment matrix.
    channel_axis : int or "auto", default="auto"
        The axis of an image that holds its channels. "auto" is the last, if the shape is clear.
    n_jobs : int, default=None
        The number of threads, which take several images at once, or the parts of a single one.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    offsets_ : ndarray of shape (n_offsets, 2)
        The neighbourhood.
    n_levels_ : int
        The number of pyramid levels seen in `fit`; 1 for plain images.
    units_ : dict
        How the training images were stored. `transform` refuses those on another scale.
    n_channels_in_ : int
        The number of channels seen in `fit`."""

_CAR_PARAMETERS = f"""order : int, default=3
        The neighbourhood holds the offsets of the `order` smallest distances.
    neighborhood : {{"unilateral", "causal"}} or list of (row, column), default="unilateral"
        All pixels that precede a pixel in a row-wise scan, those above and to its left, or the
        given ones, which must precede it. The offset ``s`` names the neighbour ``Y[r - s]``.
    directions : {{1, 2, 3, 4}}, default=1
        The number of scan directions, each with a model of its own.
    prior : "auto" or float, default="auto"
        The prior's moment matrix: the image's channel covariance for each neighbour, which
        follows any change of units, or this multiple of the identity. 0 is least squares.
    {_COMMON_PARAMETERS}"""


def _documented(parameters: str) -> Callable[[Class], Class]:
    def decorate(cls: Class) -> Class:
        cls.__doc__ = cls.__doc__ and cls.__doc__.replace("{parameters}", parameters)
        return cls

    return decorate


def _levels(item: object) -> list[object]:
    """Return the levels of a pyramid, which was checked as an image, or an image alone."""
    if isinstance(item, Pyramid):
        return [as_real_array(level, "A level").view(Crop) for level in item]
    return [item]


class ModelFeatures(CollectionTransformer):
    """Fit a random field to each image or pyramid level, and describe the fit."""

    _joint: ClassVar[bool]
    _symmetric: ClassVar[bool]
    features: str | Sequence[str]

    def _settings(self) -> tuple[Model, tuple[str, ...]]:
        model = Model.of(self, joint=self._joint, symmetric=self._symmetric)
        return model, check_choices("features", self.features, GROUPS)

    def _depends_on_units(self) -> bool:
        return self._settings()[1] != ("invariants",)

    def fit(self, X: Images, y: object = None) -> Self:
        """Check the parameters, and note the number of channels and levels.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images, pyramids or paths
            The images. NaN is nodata.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        model, _ = self._settings()
        items = check_collection(X)
        self.n_levels_ = len(_levels(items[0]))
        self._survey([_levels(item)[0] for item in items])
        model.check_size(self.n_channels_in_)
        self.offsets_ = np.array(model.offsets)
        return self

    def transform(self, X: Images) -> Array:
        """Compute the features of each image.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images, pyramids or paths
            The images. NaN is nodata.

        Returns
        -------
        table : ndarray of shape (n, n_features)
            One row for each image.
        """
        self._check_fitted()
        model, groups = self._settings()

        def describe(item: object, name: str) -> Array:
            levels = [self._check(level, name).cropped() for level in _levels(item)]
            if len(levels) != self.n_levels_:
                raise ValueError(
                    f"{name} has {len(levels)} pyramid level(s), but the first image seen in fit "
                    f"has {self.n_levels_}. Pass all images through the same GaussianPyramid."
                )
            return model_features(levels, model, groups)

        return self._tabulate(describe, X)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the features.

        ``level1_dir0_coef_dy1_dx-1_ch0_ch2`` is the weight of channel 2 of the neighbour at
        offset (1, -1) in predicting channel 0, at pyramid level 1 in the first direction.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the input channels.

        Returns
        -------
        names : ndarray of str
            One for each column.
        """
        channels = self._channel_names(input_features)
        return as_names(feature_names(*self._settings(), self.n_levels_, channels))


class _CARFeatures(ModelFeatures):
    _symmetric = False

    def __init__(
        self,
        order: int = 3,
        neighborhood: Neighborhood = "unilateral",
        directions: int = 1,
        prior: float | str = "auto",
        boundary: str = "valid",
        features: str | Sequence[str] = "parameters",
        *,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.order = order
        self.neighborhood = neighborhood
        self.directions = directions
        self.prior = prior
        self.boundary = boundary
        self.features = features
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose


@_documented(_CAR_PARAMETERS)
class CAR3DFeatures(_CARFeatures):
    """Features of a causal autoregression over all channels jointly.

    Each pixel is predicted from every channel of the neighbours that precede it.

    Parameters
    ----------
    {parameters}

    See Also
    --------
    CAR2DFeatures : The same model for each channel alone.
    sklearn_mrf.texture.CARModel : The model itself, for one image.
    TextureFeatures : More features, with far less error.

    References
    ----------
    .. [1] P. Vácha, "Markov random field textural representation", section 3.1 of a doctoral
       thesis.

    Examples
    --------
    >>> from skimage.data import coffee
    >>> from sklearn_mrf import CAR3DFeatures
    >>> CAR3DFeatures(order=1).fit_transform([coffee()]).shape  # two 3 x 3 blocks, and the noise
    (1, 24)
    """

    _joint = True


@_documented(_CAR_PARAMETERS)
class CAR2DFeatures(_CARFeatures):
    """Features of a causal autoregression for each channel alone.

    Decorrelate the channels first, with `KLTransform`.

    Parameters
    ----------
    {parameters}

    See Also
    --------
    CAR3DFeatures : The same model for all channels jointly.
    GMRFFeatures : Neighbours on all sides.
    TextureFeatures : More features, with far less error.

    References
    ----------
    .. [1] P. Vácha, "Markov random field textural representation", section 3.1 of a doctoral
       thesis.

    Examples
    --------
    >>> from skimage.data import brick
    >>> from sklearn_mrf import CAR2DFeatures
    >>> CAR2DFeatures(order=1).fit([brick()]).get_feature_names_out().tolist()
    ['level0_dir0_coef_dy0_dx1_ch0', 'level0_dir0_coef_dy1_dx0_ch0', 'level0_dir0_sigma_ch0']
    """

    _joint = False


@_documented(_COMMON_PARAMETERS)
class GMRFFeatures(ModelFeatures):
    """Features of a Gaussian Markov random field for each channel alone.

    Each pixel is predicted from neighbours on all sides, with one coefficient for each pair of
    opposite ones, estimated by pseudo-likelihood.

    Parameters
    ----------
    order : int, default=3
        The neighbourhood holds the offsets of the `order` smallest distances.
    neighborhood : "symmetric" or list of (row, column), default="symmetric"
        A listed offset stands for itself and its mirror.
    {parameters}

    See Also
    --------
    CAR2DFeatures : Neighbours on one side.
    sklearn_mrf.texture.GMRFModel : The model itself, for one image.
    TextureFeatures : More features, with far less error.

    References
    ----------
    .. [1] P. Vácha, "Markov random field textural representation", section 3.1 of a doctoral
       thesis.

    Examples
    --------
    >>> from skimage.data import brick, grass
    >>> from sklearn_mrf import GMRFFeatures
    >>> GMRFFeatures(order=2).fit_transform([brick(), grass()]).shape
    (2, 5)
    """

    _joint = False
    _symmetric = True

    def __init__(
        self,
        order: int = 3,
        neighborhood: Neighborhood = "symmetric",
        boundary: str = "valid",
        features: str | Sequence[str] = "parameters",
        *,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.order = order
        self.neighborhood = neighborhood
        self.boundary = boundary
        self.features = features
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose
