"""Classes as histograms of measurements."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr
from sklearn.base import BaseEstimator

from .._compile import Array
from ._base import check_sites, check_training, with_interface_docs
from ._mixtures import weighted_moments

_BIN = 0.25  # in normal deviations, so that the tails have bins of their own
_FEWEST_SITES = 10  # in the outermost bins
_GAP = 0.1  # of the range
_SPIKE = 1e-10  # how much less likely a class is to have the very value of a constant one
_PRIOR_SITES = 1.0  # in each bin, shared among the classes


@with_interface_docs
class HistogramEmission(BaseEstimator):
    """A histogram of each value in each class, for noise that is far from normal.

    It suits speckle, photon counts and impulses. The bins follow the quantiles of all sites, so
    the scale hardly matters, and no value can count for much against a class. Channels are
    independent given the class.

    Attributes
    ----------
    edges_ : list of ndarray
        For each value, the limits between its bins.
    probabilities_ : list of ndarray
        For each value, the probability of each bin in each class, as (n_classes, n_bins).
    means_ : ndarray of shape (n_classes, n_values)
        The mean of each class's training sites.
    covariances_ : ndarray of shape (n_classes, n_values, n_values)
        Their covariance.

    See Also
    --------
    GaussianEmission : For noise that is about normal, and for correlated channels.
    CategoricalEmission : For codes, which have no order.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mrf import HMRFSegmenter
    >>> from sklearn_mrf.datasets import make_chequerboard
    >>> truth = make_chequerboard()[1]
    >>> speckle = np.random.default_rng(0).exponential(1 + 2 * truth)
    >>> model = HMRFSegmenter(2, random_state=0).fit(speckle)
    >>> model.emission_, model.score(speckle, truth) > 0.95
    (HistogramEmission(), True)
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self.maximize(*check_training(self, X, y, sample_weight))

    def maximize(self, X: Array, responsibilities: Array, noise: Array | None = None) -> Self:
        """Fit to soft classes: the M-step of EM.

        Parameters
        ----------
        X : ndarray of shape (n_sites, n_values)
            The vector of each site.
        responsibilities : ndarray of shape (n_classes, n_sites)
            The weight of each site in each class.
        noise : ndarray, default=None
            Not used.

        Returns
        -------
        self : object
            The fitted emission.
        """
        self.edges_ = [_find_edges(values) for values in X.T]
        self.probabilities_ = [
            _histograms(np.searchsorted(edges, values), responsibilities, len(edges) + 1)
            for edges, values in zip(self.edges_, X.T)
        ]
        with np.errstate(over="ignore"):
            _, self.means_, self.covariances_ = weighted_moments(X.T, responsibilities)
        self.n_features_in_ = X.shape[1]
        return self

    def log_likelihood(self, X: ArrayLike) -> Array:
        sites = check_sites(self, X)
        scores = np.zeros((len(self.means_), len(sites)))
        for edges, table, values in zip(self.edges_, self.probabilities_, sites.T):
            with np.errstate(divide="ignore"):
                scores += np.log(table).take(np.searchsorted(edges, values), axis=1)
        return scores.T

    def _insert_constant(self, index: int, value: Array) -> None:
        """Add a class that has this value (n_values,) and no other, in bins of its own."""
        for column, at in enumerate(value):
            edges = self.edges_[column]
            place = np.searchsorted(edges, at)
            self.edges_[column] = np.insert(edges, place, [np.nextafter(at, -np.inf), at])
            table = self.probabilities_[column]
            table = np.insert(table, [place, place], table[:, [place]] * [1, _SPIKE], axis=1)
            own = np.arange(table.shape[1]) == place + 1
            self.probabilities_[column] = np.insert(table, index, own, axis=0)
        self.means_ = np.insert(self.means_, index, value, axis=0)
        self.covariances_ = np.insert(self.covariances_, index, 0, axis=0)


def _find_edges(values: Array) -> Array:
    """Return limits at even steps of normal scores. Each lies halfway between two values."""
    ordered = np.sort(values)
    ranks = (ndtr(np.arange(-5, 5, _BIN)) * len(values)).astype(int)
    fewest = min(_FEWEST_SITES, len(values) // 2)
    chosen = ordered[ranks[(ranks >= fewest) & (ranks <= len(values) - max(fewest, 1))]]
    # A value that many sites share, such as a count of 0 or a saturated 255, gets a bin to itself.
    firsts = np.searchsorted(ordered, chosen)
    stops = np.searchsorted(ordered, chosen, side="right")
    cuts = np.union1d(firsts, stops[stops - firsts > fewest])
    # A wide gap may part a small class from the tail of a large one.
    gaps = np.diff(ordered[max(fewest - 1, 0) : len(values) - fewest + 1])
    cuts = np.union1d(cuts, np.flatnonzero(gaps > _GAP * gaps.sum()) + max(fewest, 1))
    cuts = cuts[(cuts > 0) & (cuts < len(values))]
    return ordered[cuts - 1] / 2 + ordered[cuts] / 2


def _histograms(bins: Array, weights: Array, n_bins: int) -> Array:
    """Return (n_classes, n_bins). A class without any weight has probability 0 throughout."""
    counts = np.array([np.bincount(bins, row, n_bins) for row in weights])
    sizes = counts.sum(axis=1, keepdims=True)
    counts += _PRIOR_SITES * sizes / sizes.sum()
    return counts / counts.sum(axis=1, keepdims=True).clip(1e-300)
