"""What an emission is, and the two ways in which the segmenter calls one."""

from typing import Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, has_fit_parameter

from .._compile import Array

Model = TypeVar("Model")

# A site is left out of a class in which it has less than this share.
_NEGLIGIBLE = 1e-3


@runtime_checkable
class Emission(Protocol):
    """A model of what each class looks like.

    Any object with these two methods serves as ``HMRFSegmenter(emission=...)``, with labels and
    without. It need not inherit from this class. :doc:`/emissions` has an example, and the
    optional members.

    See Also
    --------
    GaussianEmission, CategoricalEmission, TextureEmission : The built-in emissions.
    """

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        """Fit a model for each class.

        Parameters
        ----------
        X : array of shape (n_sites, n_values)
            The vector of each site.
        y : array of shape (n_sites,)
            Each site's class, from 0 up.
        sample_weight : array of shape (n_sites,), default=None
            Without labels a site is listed for each class that it may have, with its probability.

        Returns
        -------
        self : object
            The fitted emission.
        """

    def log_likelihood(self, X: Array) -> Array:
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


def fit_to_responsibilities(
    emission: Emission, X: Array, responsibilities: Array, noise: Array | None = None
) -> None:
    """Fit to each site's weight in each class, (n_classes, n_sites): the M-step of EM."""
    if hasattr(emission, "maximize"):
        emission.maximize(X, responsibilities, noise)
    elif has_fit_parameter(emission, "sample_weight"):
        y, rows = np.nonzero(responsibilities > _NEGLIGIBLE * responsibilities.sum(axis=0))
        emission.fit(X[rows], y, sample_weight=responsibilities[y, rows].astype(float))
    else:
        emission.fit(X, responsibilities.argmax(axis=0))


def score_classes(emission: Emission, X: Array, n_classes: int) -> Array:
    """Return the log-likelihoods (n_sites, n_classes). Last classes without any site get -inf."""
    scores = np.asarray(emission.log_likelihood(X))
    name = f"{type(emission).__name__}.log_likelihood"
    if scores.ndim != 2 or len(scores) != len(X) or scores.shape[1] > n_classes:
        raise ValueError(
            f"{name} must return shape {(len(X), n_classes)}, a row for each site and a column for "
            f"each class; got {scores.shape}."
        )
    if not scores.max() < np.inf:
        raise ValueError(f"{name} returned NaN or +inf. Give each class's variance a floor.")
    if n_missing := n_classes - scores.shape[1]:
        return np.pad(scores, [(0, 0), (0, n_missing)], constant_values=-np.inf)
    return scores


def check_training(
    emission: BaseEstimator, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
) -> tuple[Array, Array]:
    """Return the sites (n_sites, n_values), and their weights (n_classes, n_sites)."""
    sites = check_array(X, dtype=float, estimator=emission)
    classes = np.asarray(y)
    if classes.shape[1:] == (1,):
        classes = classes[:, 0]
    if classes.ndim not in (1, 2) or len(classes) != len(sites) or not (classes >= 0).all():
        raise ValueError(f"y must hold a class from 0 up for each of the {len(sites)} sites.")
    if classes.ndim == 2:
        weights = classes.T.astype(float)
    else:
        weights = np.equal.outer(np.arange(classes.max() + 1), classes).astype(float)
    if sample_weight is not None:
        weights *= np.asarray(sample_weight)
    return sites, weights


def check_sites(emission: BaseEstimator, X: ArrayLike) -> Array:
    """Return the sites (n_sites, n_values) that a fitted emission is to score."""
    check_is_fitted(emission, "n_features_in_")
    # On the segmenter's own sites, check_array would take as long as scoring them.
    if type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and np.isfinite(X).all():
        sites = X
    else:
        sites = check_array(X, dtype=float, estimator=emission)
    if sites.shape[1] != emission.n_features_in_:
        raise ValueError(
            f"X has {sites.shape[1]} values a site, but fit had {emission.n_features_in_}."
        )
    return sites


def with_interface_docs(cls: type[Model]) -> type[Model]:
    """Give `fit` and `log_likelihood` the interface's docstrings, where they have none."""
    for name in ("fit", "log_likelihood"):
        method = getattr(cls, name)
        method.__doc__ = method.__doc__ or getattr(Emission, name).__doc__
    return cls
