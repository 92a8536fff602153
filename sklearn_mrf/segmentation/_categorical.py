"""Classes as tables of values."""

import numpy as np

from .._compile import Array
from .._parameters import check_number
from ._emission import Emission

_MAX_CATEGORIES = 4096


class CategoricalEmission(Emission):
    """A table of the probability of each value in each class.

    Several values at a site, from channels or a block, are independent given the class. A value
    that `fit` did not see favours no class.

    Parameters
    ----------
    alpha : float, default=1.0
        The count added to every entry of the table.

    Attributes
    ----------
    categories_ : ndarray of shape (n_categories,)
        The values seen in `fit`.
    probabilities_ : ndarray of shape (n_values, n_classes, n_categories)
        The tables.

    Examples
    --------
    >>> from sklearn_mrf import HMRFSegmenter
    >>> from sklearn_mrf.datasets import make_chequerboard
    >>> model = HMRFSegmenter(emission="categorical").fit(*make_chequerboard(random_state=0))
    >>> model.emission_.probabilities_[0].round(1)
    array([[0.7, 0.3],
           [0.3, 0.7]])
    """

    def __init__(self, alpha: float = 1.0) -> None:
        self.alpha = alpha

    def _fit(self, X: Array, weights: Array) -> None:
        alpha, categories = check_number("alpha", self.alpha), _categories(X)
        counts = np.array(
            [
                [np.bincount(codes, row, len(categories)) + alpha for row in weights]
                for codes in np.searchsorted(categories, X.T)
            ]
        )
        self.categories_ = categories
        self.probabilities_ = counts / counts.sum(axis=-1, keepdims=True).clip(1e-300)

    def _score(self, X: Array) -> Array:
        codes = np.searchsorted(self.categories_[:-1], X.T)
        codes[self.categories_[codes] != X.T] = len(self.categories_)
        with np.errstate(divide="ignore"):
            tables = np.pad(np.log(self.probabilities_), [(0, 0), (0, 0), (0, 1)])
        return np.transpose(sum(table.take(at, axis=1) for table, at in zip(tables, codes)))

    def _coordinates(self, X: Array) -> Array:
        values, counts = np.unique(X, return_counts=True)
        commonest = values[np.argsort(-counts, kind="stable")[:32]]
        return np.array([(value == X).mean(axis=1) for value in commonest])


def _categories(X: Array) -> Array:
    categories = np.unique(X)
    if len(categories) > _MAX_CATEGORIES:
        raise ValueError(
            f"The image has {len(categories)} distinct values, over the limit of "
            f"{_MAX_CATEGORIES} for categories. Use emission='gaussian' for measurements."
        )
    return categories
