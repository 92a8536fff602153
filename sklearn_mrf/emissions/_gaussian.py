"""Classes as Gaussians, or mixtures of them."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from .._compile import Array
from .._linalg import whitening
from .._parameters import check_integer, is_auto
from ._base import check_sites, check_training, with_interface_docs
from ._mixtures import (
    Mixture,
    class_scores,
    fit_mixture,
    pooled_covariance,
    shrink,
    stack_mixtures,
    weighted_moments,
)

_MAX_AXES = 48
_SITES_PER_AXIS = 4
_CANDIDATES = (1, 2, 4, 8)  # numbers of components
_EM_STEPS = 15
# The share of the pooled covariance in each class's. Without labels a narrow class could feed on
# its own core and shrink to a spike, so it is larger there.
_POOLING_WITH_LABELS = 1e-3
_POOLING_WITHOUT_LABELS = 1e-2
_VARIANCE_FLOOR = 1e-6  # of the whole image's
_SPIKE = 1e-10  # the variance of a class of one value, likewise
_LARGEST_VALUE = 1e9  # in deviations; the square of an absurd value must stay finite


@with_interface_docs
class GaussianEmission(BaseEstimator):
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

    See Also
    --------
    Emission : What an emission is.
    TextureEmission : For classes that differ in texture.
    sklearn.mixture.GaussianMixture : The same classes without neighbours.

    References
    ----------
    .. [1] J. Lim, D. Yu and K. Pyun, "Hyper-Parameter in Hidden Markov Random Field", 2011.

    Examples
    --------
    >>> from sklearn_mrf import GaussianEmission
    >>> emission = GaussianEmission().fit([[0.0], [2.0], [9.0], [11.0]], [0, 0, 1, 1])
    >>> emission.means_.ravel(), emission.log_likelihood([[3.0], [8.0]]).argmax(axis=1)
    (array([ 1., 10.]), array([0, 1]))
    """

    def __init__(self, n_components: int | str = "auto") -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        sites, weights = check_training(self, X, y, sample_weight)
        if np.ndim(y) == 2 and np.shape(y)[1] > 1:
            return self.maximize(sites, weights)
        kept = ~_is_outlier(sites, weights)
        sites = sites[kept]
        weights = weights[:, kept]
        self._fit_basis(sites)
        white = self._whiten(sites)
        moments = weighted_moments(white, weights)
        regularise = _regulariser(moments, _POOLING_WITH_LABELS)
        self._store(_best_mixtures(white, weights, self._sizes(_CANDIDATES), regularise))
        self._describe(sites, weights)
        return self

    def maximize(self, X: Array, responsibilities: Array, noise: Array | None = None) -> Self:
        """Fit to soft classes: the M-step of EM.

        Parameters
        ----------
        X : ndarray of shape (n_sites, n_values)
            The vector of each site.
        responsibilities : ndarray of shape (n_classes, n_sites)
            The weight of each site in each class.
        noise : ndarray of shape (n_sites, n_values), default=None
            What each site does not share with its neighbours. If it is given, each class keeps
            its own noise, and the rest of the classes' covariances is tied.

        Returns
        -------
        self : object
            The fitted emission.
        """
        self._fit_basis(X)
        white = self._whiten(X)
        moments = weighted_moments(white, responsibilities)
        if noise is not None:
            own = weighted_moments(np.dot(self.basis_, noise.T), responsibilities).covariances
            moments = _allow_for_rounding(moments, own, self.basis_ * rounding_step(X))
            moments = _tie_shared_part(moments, own)
        regularise = _regulariser(moments, _POOLING_WITHOUT_LABELS)
        sizes = self._sizes((1,))
        if sizes == (1,):
            weights, means, covariances = regularise(moments)
            self._store(Mixture(np.sign(weights)[:, None], means[:, None], covariances[:, None]))
        else:
            members = responsibilities == responsibilities.max(axis=0)
            self._store(_best_mixtures(white, members * responsibilities, sizes, regularise))
        self._describe(X, responsibilities)
        return self

    def log_likelihood(self, X: ArrayLike) -> Array:
        white = self._whiten(check_sites(self, X))
        stacked = Mixture(
            self.component_weights_, self.component_means_, self.component_covariances_
        )
        return class_scores(white, stacked)

    def _insert_constant(self, index: int, value: Array) -> None:
        """Add a class that has this value (n_values,) and no other."""
        weights = np.eye(self.component_weights_.shape[1])[0]
        mean = self._whiten(value[None])[:, 0]
        spike = _SPIKE * np.eye(len(mean))
        stacked = self.component_weights_, self.component_means_, self.component_covariances_
        parts = zip(stacked, (weights, mean, spike))
        self._store(Mixture(*(np.insert(old, index, new, axis=0) for old, new in parts)))
        self.means_: Array = np.insert(self.means_, index, value, axis=0)
        self.covariances_: Array = np.insert(self.covariances_, index, 0, axis=0)

    def _sizes(self, automatic: tuple[int, ...]) -> tuple[int, ...]:
        if is_auto(self.n_components):
            return automatic
        return (check_integer("n_components", self.n_components, 1, 256),)

    def _fit_basis(self, X: Array) -> None:
        self.center_, self.basis_ = principal_basis(X)
        self.n_features_in_ = X.shape[1]

    def _whiten(self, X: Array) -> Array:
        """Return the sites as (n_axes, n_sites)."""
        white = np.dot(self.basis_, X.T - self.center_[:, None])
        return white.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=white)

    def _store(self, stacked: Mixture) -> None:
        self.component_weights_, self.component_means_, self.component_covariances_ = stacked
        self.n_components_ = np.count_nonzero(stacked.weights, axis=1)

    def _describe(self, X: Array, weights: Array) -> None:
        with np.errstate(over="ignore"):
            _, self.means_, self.covariances_ = weighted_moments(X.T, weights)


def principal_basis(X: Array) -> tuple[Array, Array]:
    """Return the mean of the sites, and a map (n_axes, n_values) to uncorrelated unit values."""
    center = X.mean(axis=0)
    # Values near 1 can be squared, whatever their units were.
    span = np.ptp(X, axis=0)
    gain = 1 / np.where(span > 0, span, np.inf)
    values = (X - center) * gain
    axes = whitening(values.T @ values / len(X), tolerance=1e-10).forward
    if not len(axes):
        return center, np.zeros((1, len(center)))
    n_axes = int(np.clip(len(X) // _SITES_PER_AXIS, 4, _MAX_AXES))
    return center, axes[:n_axes] * gain


def rounding_step(X: Array) -> Array:
    """Return the smallest gap between two values of each column, or 0 if all are equal."""
    gaps = np.diff(np.sort(X[:: len(X) // 4096 + 1], axis=0), axis=0)
    smallest = np.min(gaps, axis=0, where=gaps > 0, initial=np.inf)
    return np.where(smallest < np.inf, smallest, 0)


def _regulariser(moments: Mixture, share: float) -> Callable[[Mixture], Mixture]:
    pooled = pooled_covariance(moments)
    return partial(shrink, prior=pooled + _VARIANCE_FLOOR * np.eye(len(pooled)), share=share)


def _allow_for_rounding(moments: Mixture, noise: Array, steps: Array) -> Mixture:
    """Keep a noisy class from shrinking onto one rounded value, as onto the zeros of dim counts.

    It keeps the variance of rounding, as far as the noise around its sites bears that out.
    """
    rounding = steps @ steps.T / 12
    size = np.trace(rounding) + 1e-300
    wanted = np.minimum(np.trace(noise, axis1=1, axis2=2), size)
    lacking = (wanted - np.trace(moments.covariances, axis1=1, axis2=2)).clip(0)
    added = (lacking / size)[:, None, None] * rounding
    return moments._replace(covariances=moments.covariances + added)


def _tie_shared_part(moments: Mixture, noise: Array) -> Mixture:
    """Give all classes the same mean of what their covariances hold beyond their noise.

    That part is blur, shading and the differences between objects. With a covariance of its own
    the class that varies most would take every blurred rim.
    """
    forward, back = whitening(moments.covariances, square=True)
    # In units of a class's covariance, its noise has variances from 0 to 1.
    variances, axes = np.linalg.eigh(forward @ noise @ forward.mT)
    roots = back @ axes * np.sqrt((1 - variances).clip(0, 1))[:, None]
    shared = roots @ roots.mT
    tied = shared[moments.weights > 0].mean(axis=0)
    result = moments._replace(covariances=moments.covariances - shared + tied)
    # A rare, varied class must not make all sites look doubtful: keep the pooled variance.
    white = whitening(pooled_covariance(result)).forward
    kept = np.trace(white @ pooled_covariance(moments) @ white.T) / len(white) if len(white) else 1
    return result._replace(covariances=min(kept, 1) * result.covariances)


def _best_mixtures(
    X: Array, weights: Array, sizes: tuple[int, ...], regularise: Callable[[Mixture], Mixture]
) -> Mixture:
    """Fit a mixture to each class of the sites (n_axes, n_sites), and stack them."""
    mixtures = [_best_mixture(X[:, row > 0], row[row > 0], sizes, regularise) for row in weights]
    return stack_mixtures(mixtures, len(X))


def _best_mixture(
    X: Array, weights: Array, sizes: tuple[int, ...], regularise: Callable[[Mixture], Mixture]
) -> Mixture | None:
    """Grow the mixture for as long as the Bayesian information criterion improves."""
    if not len(weights):
        return None
    n_axes = len(X)
    best = None
    lowest = np.inf
    for size in sizes:
        mixture = fit_mixture(X, X[0], size, regularise, _EM_STEPS, weights=weights)
        n_parameters = size * (n_axes + 1) * (n_axes + 2) / 2
        criterion = n_parameters * np.log(weights.sum() + 1) - 2 * mixture.score(X) @ weights
        if criterion >= lowest:
            break
        best = mixture
        lowest = criterion
    return best


def _is_outlier(X: Array, weights: Array) -> Array:
    """Mark the sites that lie outside their class's usual range by more than its width."""
    is_outlier = np.zeros(len(X), bool)
    for members in weights[weights.any(axis=1)] > 0:
        values = X[members]
        low, high = np.quantile(values, [0.02, 0.98], axis=0, method="nearest")
        is_outside = (values < 2 * low - high) | (values > 2 * high - low)
        is_far = is_outside[:, high > low].any(axis=1)
        if not is_far.all():
            is_outlier[members] = is_far
    return is_outlier
