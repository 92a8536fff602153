"""The Karhunen-Loeve transform of an image's channels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from ..._compile import Array
from ..._linalg import RANK_TOLERANCE, principal_axes
from ..._parameters import check_flag, check_integer
from ...images import Image, check_collection
from .._base import CollectionTransformer, ImageOutputMixin, Images, as_names
from .._input import check_texture
from ..moments import channel_covariance, mix_channels


class _Summary(NamedTuple):
    n_pixels: int
    mean: Array
    covariance: Array  # divided by the square of `unit`, so that no units overflow it
    unit: float


def _summarise(image: Image) -> _Summary:
    covariance, _ = channel_covariance(image)
    unit = float(image.spread.max()) or 1e-305
    scale = image.spread / unit
    return _Summary(image.n_valid, image.mean, covariance * scale * scale[:, None], unit)


def _pool(summaries: Iterable[_Summary]) -> _Summary:
    remaining = (summary for summary in summaries if summary.n_pixels)
    total = next(remaining, None)
    if total is None:
        raise ValueError("Every pixel of every image is nodata, so there is nothing to fit.")
    for part in remaining:
        count = total.n_pixels + part.n_pixels
        share = part.n_pixels / count
        step = part.mean - total.mean
        unit = max(total.unit, part.unit, np.abs(step).max())
        covariance = (
            (1 - share) * (total.unit / unit) ** 2 * total.covariance
            + share * (part.unit / unit) ** 2 * part.covariance
            + share * (1 - share) * np.outer(step / unit, step / unit)
        )
        total = _Summary(count, total.mean + share * step, covariance, unit)
    return total


def project(image: Image, axes: Array, mean: Array) -> Array:
    """Return the planes of the centred image on `axes`."""
    planes = mix_channels(image.planes, axes, -axes @ mean)
    # Where channels cancel, as in grey saved as RGB, a model would fit the rounding that is left.
    rounding = np.abs(axes) @ (RANK_TOLERANCE**0.5 * image.spread + 1e-15 * np.abs(image.mean))
    centre = axes @ (image.mean - mean)
    glimpse = planes.reshape(len(planes), -1)[:, :: planes[0].size // 7 + 1]
    varies = (np.abs(glimpse - centre[:, None]) > rounding[:, None]).any(axis=1)
    if varies.all():
        return planes
    for channel in np.flatnonzero(~varies):
        if not (np.abs(planes[channel] - centre[channel]) > rounding[channel]).any():
            planes[channel] = planes[channel] * 0 + centre[channel]
    return planes


class KLTransform(ImageOutputMixin, CollectionTransformer):
    """Decorrelate the channels of images, by principal components of their pixels.

    The per-channel models, `CAR2DFeatures` and `GMRFFeatures`, assume uncorrelated channels.

    Parameters
    ----------
    n_components : int, default=None
        The number of channels to keep, by falling variance. None keeps all.
    per_image : bool, default=False
        Take the mean and basis from each image itself. There is no inverse then.
    channel_axis : int or "auto", default="auto"
        The axis of an image that holds its channels. "auto" is the last, if the shape is clear.
    n_jobs : int, default=None
        The number of threads, which take several images at once, or the parts of a single one.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_channels)
        Orthonormal rows, each with its largest entry positive. Not with `per_image`.
    mean_ : ndarray of shape (n_channels,)
        The mean of all training pixels. Not with `per_image`.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each component's share of the variance. Not with `per_image`.
    n_components_ : int
        The number of channels returned.
    units_ : dict
        How the training images were stored. `transform` refuses those on another scale.
    n_channels_in_ : int
        The number of channels seen in `fit`.

    See Also
    --------
    GaussianPyramid : The next step of the published chains.
    sklearn.decomposition.PCA : The same transform for the rows of a table.

    References
    ----------
    .. [1] P. Vácha, "Markov random field textural representation", section 3.1 of a doctoral
       thesis.

    Examples
    --------
    >>> from skimage.data import coffee
    >>> from sklearn_mrf import KLTransform
    >>> [image] = KLTransform(n_components=2).fit_transform([coffee()])
    >>> image.shape
    (400, 600, 2)
    """

    def __init__(
        self,
        n_components: int | None = None,
        per_image: bool = False,
        *,
        channel_axis: int | str = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.per_image = per_image
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Images, y: object = None) -> Self:
        """Learn the basis from the valid pixels of all images.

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
        items = check_collection(X)
        self._survey(items)
        wanted = self.n_channels_in_ if self.n_components is None else self.n_components
        self.n_components_ = check_integer("n_components", wanted, 1, self.n_channels_in_)
        for learned in ("mean_", "components_", "explained_variance_ratio_"):
            self.__dict__.pop(learned, None)
        if not check_flag("per_image", self.per_image):
            total = _pool(self._map(lambda item, name: _summarise(self._check(item, name)), items))
            variances, axes = principal_axes(total.covariance)
            self.mean_ = total.mean.copy()
            self.components_ = axes[:wanted]
            self.explained_variance_ratio_ = variances[:wanted] / (variances.sum() or 1)
        return self

    def transform(self, X: Images) -> list[Array]:
        """Project each image on the basis.

        Parameters
        ----------
        X : array of shape (n, H, W) or (n, H, W, C), or sequence of images or paths
            The images. NaN is nodata.

        Returns
        -------
        images : list of ndarray
            With `n_components` channels each.
        """
        self._check_fitted()
        return self._collect(self._map(self._project, X), X)

    def _project(self, item: object, name: str) -> Array:
        image = self._check(item, name)
        if not self.per_image:
            return image.like(project(image, self.components_, self.mean_))
        _, axes = principal_axes(_summarise(image).covariance)
        return image.like(project(image, axes[: self.n_components_], image.mean))

    @available_if(lambda self: not self.per_image)
    def inverse_transform(self, X: Images) -> list[Array]:
        """Map images back to the original channels.

        Parameters
        ----------
        X : sequence of images
            As returned by `transform`.

        Returns
        -------
        images : list of ndarray
            With the channels seen in `fit`.
        """
        self._check_fitted()
        return list(self._map(self._restore, X))

    def _restore(self, item: object, name: str) -> Array:
        image = check_texture(item, name, -1, self.n_components_)
        return image.like(mix_channels(image.planes, self.components_.T, self.mean_))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the output channels: ``ch0``, ``ch1`` and so on.

        Parameters
        ----------
        input_features : sequence of str, default=None
            The names of the input channels, which are only counted.

        Returns
        -------
        names : ndarray of str
            One for each component.
        """
        self._channel_names(input_features)
        return as_names(f"ch{component}" for component in range(self.n_components_))
