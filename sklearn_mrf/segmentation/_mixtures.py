"""Mixtures of Gaussians or of Student's t, over (values, sites) arrays of either precision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._compile import Array


class Mixture(NamedTuple):
    weights: Array  # (components,); those of weight 0 are padding
    means: Array  # (components, values)
    covariances: Array

    def component_scores(self, X: Array, freedom: float | None = None) -> Array:
        """Return the weighted log densities; with `freedom`, of Student's t up to a constant."""
        scores = np.full((len(self.weights), X.shape[1]), -np.inf, X.dtype)
        used = np.flatnonzero(self.weights)
        for m, whiten in zip(used, np.linalg.inv(np.linalg.cholesky(self.covariances[used]))):
            white = whiten.astype(X.dtype) @ X if len(X) > 1 else X * whiten.astype(X.dtype)
            white -= (whiten @ self.means[m]).astype(X.dtype)[:, None]
            score = np.einsum("ij,ij->j", white, white, out=scores[m])
            if freedom:
                np.log(score / freedom + 1, out=score)
            score *= -(freedom + len(X)) / 2 if freedom else -0.5
            constant = np.log(whiten.diagonal() / np.sqrt(2 * np.pi)).sum()
            score += float(constant + np.log(self.weights[m]))
        return scores

    def score(self, X: Array, freedom: float | None = None) -> Array:
        scores = self.component_scores(X, freedom)
        if np.count_nonzero(self.weights) <= 1:
            return scores[self.weights.argmax()]
        top = scores.max(axis=0)
        return top + np.log(_relative(scores, top).sum(axis=0))


def _relative(scores: Array, top: Array) -> Array:
    # The floor keeps slow subnormal numbers out of later products.
    return np.exp(np.maximum(scores - top, -30))


def weighted_moments(X: Array, weights: Array) -> Mixture:
    """Return the total weight, the mean and the covariance of the sites under each row."""
    counts = weights.sum(axis=1, dtype=float)
    means, covariances = np.zeros((len(weights), len(X))), np.zeros((len(weights), len(X), len(X)))
    for m in np.flatnonzero(counts):
        members = np.flatnonzero(weights[m] > 1e-8)
        values, share = X.take(members, axis=1), (weights[m, members] / counts[m]).astype(X.dtype)
        means[m] = mean = values @ share
        values = (values - mean[:, None]) * np.sqrt(share)
        covariances[m] = values @ values.T
    return Mixture(counts, means, covariances)


def pooled_covariance(moments: Mixture) -> Array:
    return np.average(moments.covariances, axis=0, weights=moments.weights)


def shrink(moments: Mixture, prior: Array, share: float) -> Mixture:
    """Move each covariance `share` of the way to `prior`, and further if it rests on few sites."""
    own = ((1 - share) * moments.weights / (moments.weights + len(prior)))[:, None, None]
    return moments._replace(covariances=own * moments.covariances + (1 - own) * prior)


def fit_mixture(
    X: Array,
    key: Array,
    n_components: int,
    regularise: Callable[[Mixture], Mixture],
    n_steps: int,
    freedom: float | None = None,
) -> Mixture:
    """Run a few steps of EM, from groups of equal size along `key`."""
    groups = np.empty(len(key), int)
    groups[np.argsort(key, kind="stable")] = np.arange(len(key)) * n_components // len(key)
    mixture = regularise(weighted_moments(X, groups == np.arange(n_components)[:, None]))
    for _ in range(n_steps if n_components > 1 else 0):
        scores = mixture.component_scores(X, freedom)
        shares = _relative(scores, scores.max(axis=0))
        mixture = regularise(weighted_moments(X, shares / shares.sum(axis=0)))
    return mixture._replace(weights=mixture.weights / len(key))


def stack_mixtures(mixtures: list[Mixture | None], n_values: int) -> Mixture:
    """Pad one mixture for each class, or None, to arrays with the classes first."""
    shape = len(mixtures), max(len(m.weights) for m in mixtures if m is not None)
    stacked = Mixture(*(np.zeros(shape + (n_values,) * rank) for rank in range(3)))
    for k, mixture in enumerate(mixtures):
        for padded, values in zip(stacked, mixture or ()):
            padded[k, : len(values)] = values
    return stacked


def class_scores(X: Array, stacked: Mixture, freedom: float | None = None) -> Array:
    """Return the log-likelihoods (sites, classes)."""
    return np.array([Mixture(*parts).score(X, freedom) for parts in zip(*stacked)]).T
