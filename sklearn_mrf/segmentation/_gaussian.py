"""Classes as Gaussians, or mixtures of them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.ndimage import label

from .._compile import Array
from .._parameters import check_integer, is_auto
from ..images._image import Image
from ._auto import restrain
from ._beta import Smoothing
from ._emission import Emission
from ._lattice import Field
from ._mixtures import (
    Mixture,
    class_scores,
    fit_mixture,
    pooled_covariance,
    shrink,
    stack_mixtures,
    weighted_moments,
)

_FEW_AXES, _MAX_AXES = 4, 48
_SITES_PER_AXIS = 4
_CANDIDATES = (1, 2, 4, 8)
_EM_STEPS = 15
_LARGEST_SPECK = 4
# The share of the pooled covariance in each class's. Without labels a narrow class could feed on
# its own core and shrink to a spike, so it is larger there.
_POOLING = {"labels": 1e-3, "weights": 1e-2}
_VARIANCE_FLOOR = 1e-6  # of the whole image's


class GaussianEmission(Emission):
    """A Gaussian, or a mixture of Gaussians, for each class.

    Flat and repeated channels are left out, and of very many the leading principal components
    are kept. Covariances are drawn towards the pooled one, the more so the fewer sites they rest
    on. Nothing depends on the channels' units.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The Gaussians in each class. "auto" is 1 without labels, and with them 1, 2, 4 or 8 by the
        Bayesian information criterion.

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_values)
        The mean of each class's training sites.
    covariances_ : ndarray of shape (n_classes, n_values, n_values)
        Their covariance.
    n_components_ : ndarray of shape (n_classes,)
        The number of Gaussians in each class.

    Examples
    --------
    >>> from sklearn_mrf import GaussianEmission
    >>> emission = GaussianEmission().fit([[0.0], [2.0], [9.0], [11.0]], [0, 0, 1, 1])
    >>> emission.means_.ravel(), emission.log_likelihood([[3.0], [8.0]]).argmax(axis=1)
    (array([ 1., 10.]), array([0, 1]))
    """

    def __init__(self, n_components: int | str = "auto") -> None:
        self.n_components = n_components

    def _fit(self, X: Array, weights: Array) -> None:
        has_labels = weights.dtype == bool
        if is_auto(self.n_components):
            sizes = list(_CANDIDATES) if has_labels else [1]
        else:
            sizes = [check_integer("n_components", self.n_components, 1, 256)]
        X, weights = _without_outliers(X, weights) if has_labels else (X, weights)
        self.center_, self.basis_ = _principal_basis(X)
        # Classes found in a few values are defined by them, so their densities can be trusted.
        self.is_calibrated_ = not has_labels and len(self.basis_) <= _FEW_AXES
        white = self._whiten(X)
        moments = weighted_moments(white, weights)
        prior = pooled_covariance(moments) + _VARIANCE_FLOOR * np.eye(len(white))
        regularise = partial(
            shrink, prior=prior, share=_POOLING["labels" if has_labels else "weights"]
        )
        if sizes == [1]:
            single = regularise(moments)._replace(weights=np.sign(moments.weights))
            stacked = Mixture(*(part[:, None] for part in single))
        else:
            members = weights.argmax(axis=0) == np.arange(len(weights))[:, None]
            mixtures = [_best_mixture(white[:, m], sizes, regularise) for m in members]
            stacked = stack_mixtures(mixtures, len(white))
        self.component_weights_, self.component_means_, self.component_covariances_ = stacked
        self.n_components_ = np.count_nonzero(stacked.weights, axis=1)
        with np.errstate(over="ignore"):
            _, self.means_, self.covariances_ = weighted_moments(X.T, weights)

    def _whiten(self, X: Array) -> Array:
        centred = X.T - self.center_[:, None]
        # Clipping keeps the square of an absurd value finite.
        return (self.basis_ @ centred if len(centred) > 1 else centred * self.basis_).clip(
            -1e9, 1e9
        )

    def _score(self, X: Array) -> Array:
        stacked = Mixture(
            self.component_weights_, self.component_means_, self.component_covariances_
        )
        return class_scores(self._whiten(X), stacked)

    def _smoothing(self, field: Field, general: Callable[[Field], Smoothing]) -> Smoothing:
        return restrain(field, general(field)) if self.is_calibrated_ else general(field)

    def _training_sites(self, sites: Image) -> Image:
        return _without_spikes(sites)


def _principal_basis(X: Array) -> tuple[Array, Array]:
    """Return the mean, and a map to uncorrelated values of variance 1."""
    center = X.mean(axis=0)
    low, high = X.min(axis=0), X.max(axis=0)
    gain = 1 / np.where(high > low, high - low, np.inf)
    values = (X - center) * gain
    covariance = values.T @ values / len(X)
    deviation = np.sqrt(covariance.diagonal()) + (gain == 0)
    variances, axes = np.linalg.eigh(covariance / deviation / deviation[:, None])
    rank = np.count_nonzero(variances > 1e-10 * variances[-1])
    if not rank:
        return center, np.zeros((1, len(center)))
    n_axes = min(rank, _MAX_AXES, max(len(X) // _SITES_PER_AXIS, 4))
    axes = (axes / np.sqrt(variances.clip(1e-300))).T[::-1][:n_axes]
    return center, axes * np.where(axes.sum(axis=1) < 0, -1, 1)[:, None] * (gain / deviation)


def _best_mixture(X: Array, sizes: list[int], regularise: partial[Mixture]) -> Mixture | None:
    """Grow the mixture for as long as the Bayesian information criterion improves."""
    n_values, n_sites = X.shape
    best, lowest = None, np.inf
    for size in sizes if n_sites else ():
        mixture = fit_mixture(X, X[0], size, regularise, _EM_STEPS)
        n_parameters = size * (n_values + 1) * (n_values + 2) / 2
        criterion = n_parameters * np.log(n_sites + 1) - 2 * mixture.score(X).sum()
        if criterion >= lowest:
            break
        best, lowest = mixture, criterion
    return best


def _is_far(values: Array, sample: Array) -> Array:
    """Mark what lies outside the usual range of some row by more than that range's width."""
    far = np.zeros(values.shape[1:], bool)
    for row, low, high in zip(values, *np.quantile(sample, [0.02, 0.98], axis=1, method="nearest")):
        if high > low:
            far |= (row < 2 * low - high) | (row > 2 * high - low)
    return far


def _without_outliers(X: Array, members: Array) -> tuple[Array, Array]:
    """Drop the labelled sites that lie far from the rest of their class."""
    kept = np.ones(len(X), bool)
    for row in members[members.any(axis=1)]:
        values = X[row].T
        far = _is_far(values, values)
        kept[row] = ~far | far.all()
    return X[kept], members[:, kept]


def _without_spikes(sites: Image) -> Image:
    """Mark hot and dead pixels as nodata: specks whose values are far from the image's."""
    if not sites.n_valid or not (far := _is_far(sites.planes, sites.pixels(at_most=4096))).any():
        return sites
    specks = label(far)[0][far]
    far[far] = np.bincount(specks)[specks] <= _LARGEST_SPECK
    return sites.with_planes(np.where(far, np.nan, sites.planes))
