"""The prior as an object: the classes' shares, and the smoothing if labels have taught it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._compile import Array
from ..field import Graph
from ._textbook import beta_from_agreement


class Prior(NamedTuple):
    """What is believed of the labels before the image is seen. Its fields are plain values."""

    shares: Array  # (n_classes,), summing to 1
    log_odds: Array  # (n_classes,), added to the scores of every site
    beta: float | None = None  # None where it is estimated from each image
    temperature: float = 1.0
    contrast: float = 0.0  # that `beta` was learned with
    least_beta: float = 0.0  # where it is estimated
    most_beta: float = np.inf  # likewise
    mask: int | None = None  # a class of one value, which has no say in what is estimated

    @classmethod
    def uniform(cls, n_classes: int) -> "Prior":
        return cls(np.full(n_classes, 1 / n_classes), np.zeros(n_classes))

    @classmethod
    def of_shares(cls, shares: Array, persistence: float = 0.0) -> "Prior":
        """Return the prior of classes with these shares.

        Take the labels along a line to be a Markov chain that keeps its class with probability
        `persistence`, and otherwise draws one by the shares. As a Potts field it has, at each
        site, the log of the chance that the next site has the same class. So scattered classes
        pay their whole share at each site, and large regions almost nothing.
        """
        with np.errstate(divide="ignore"):
            log_odds = np.log(persistence + (1 - persistence) * shares)
        return cls(shares, log_odds - log_odds.max())


def persistence(graph: Graph, labels: Array) -> float:
    """Return how much more often than by chance neighbours agree: Cohen's kappa, from 0 to 1."""
    shares = np.bincount(labels + 1)[1:] / max(graph.n_sites, 1)
    chance = float(shares @ shares)
    if chance == 1:
        return 1.0
    return max(0.0, (graph.agreement(labels) - chance) / (1 - chance))


def beta_of_persistence(persistence: float, n_classes: int) -> float:
    """Return the beta of the Markov chain that keeps its class with this probability."""
    return beta_from_agreement(persistence + (1 - persistence) / n_classes, n_classes)


def mean_field_beta(graph: Graph, persistence: float, n_classes: int) -> float:
    """Return the same, up to the critical value, past which mean field would keep its start."""
    if n_classes == 1:
        return 0.0
    return min(beta_of_persistence(persistence, n_classes), graph.critical_beta(n_classes))


def check_class_prior(class_prior: str | ArrayLike, n_classes: int) -> Prior | None:
    """Return the prior that the user has fixed, or None for "auto"."""
    if isinstance(class_prior, str) and class_prior in ("auto", "uniform"):
        return Prior.uniform(n_classes) if class_prior == "uniform" else None
    shares = np.asarray(class_prior)
    is_numeric = shares.dtype.kind in "iuf" and shares.shape == (n_classes,)
    if not (is_numeric and (np.isfinite(shares) & (shares > 0)).all()):
        raise ValueError(
            f"class_prior must be 'auto', 'uniform', or a share above 0 for each of the "
            f"{n_classes} classes; got {class_prior!r}."
        )
    return Prior.of_shares(shares / shares.sum())
