"""scikit-learn's classifiers and density estimators as emissions."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._compile import Array
from ..images._image import Image
from ._clustering import Search
from ._emission import Emission
from ._gaussian import GaussianEmission

# A forest returns probabilities of 0, which no neighbours could overrule.
_PROBABILITY_FLOOR = 1e-3


class _WrappedEmission(Emission):
    _sites_per_class = 5_000

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _cluster(self, sites: Image, n_classes: int, search: Search) -> Array:
        # A flexible model would only confirm the labels that it started from.
        return GaussianEmission()._cluster(sites, n_classes, search)


class ClassifierEmission(_WrappedEmission):
    """A classifier's probabilities, divided by each class's share in training."""

    def _fit(self, X: Array, weights: Array) -> None:
        from sklearn.calibration import CalibratedClassifierCV

        y = weights.argmax(axis=0)
        counts = np.bincount(y, minlength=len(weights))
        self.shares_ = counts / len(y)
        self.estimator_ = clone(self.estimator)
        if np.count_nonzero(counts) < 2:
            return
        if not hasattr(self.estimator_, "predict_proba"):
            # Calibration needs each class in every fold, so a lone pixel is counted twice.
            lone = np.flatnonzero(counts[y] == 1)
            X, y = np.r_[X, X[lone]], np.r_[y, y[lone]]
            folds = int(np.clip(counts[counts > 0].min(), 2, 5))
            self.estimator_ = CalibratedClassifierCV(self.estimator_, cv=folds, ensemble=False)
        self.estimator_.fit(X, y)

    def _score(self, X: Array) -> Array:
        scores, present = np.full((len(X), len(self.shares_)), -np.inf), self.shares_ > 0
        proba = self.estimator_.predict_proba(X) if present.sum() > 1 else np.ones((1, 1))
        scores[:, present] = np.log(proba.clip(_PROBABILITY_FLOOR) / self.shares_[present])
        return scores


class DensityEmission(_WrappedEmission):
    """A copy of a density estimator for each class."""

    def _fit(self, X: Array, weights: Array) -> None:
        members = weights.argmax(axis=0) == np.arange(len(weights))[:, None]
        self.estimators_ = [clone(self.estimator).fit(X[m]) if m.any() else None for m in members]

    def _score(self, X: Array) -> Array:
        impossible = np.full(len(X), -np.inf)
        return np.transpose(
            [impossible if e is None else e.score_samples(X) for e in self.estimators_]
        )
