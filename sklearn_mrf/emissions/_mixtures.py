"""Mixtures of Gaussians or of Student's t, over (values, sites) arrays of either precision."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numba import uint64

from .._compile import Array, kernel

_BLOCK = 256  # sites, whose values stay in the cache
_FEW_VALUES = 4  # with no more, picking out a class's sites takes longer than it saves


class Mixture(NamedTuple):
    weights: Array  # (components,); those of weight 0 are padding
    means: Array  # (components, values)
    covariances: Array

    def component_scores(self, X: Array, freedom: float | None = None) -> Array:
        """Return the weighted log densities; with `freedom`, of Student's t up to a constant."""
        used = np.flatnonzero(self.weights)
        whiten = np.linalg.inv(np.linalg.cholesky(self.covariances[used]))
        shifts = np.einsum("mij,mj->mi", whiten, self.means[used])
        constants = np.log(whiten.diagonal(0, 1, 2) / np.sqrt(2 * np.pi)).sum(axis=1)
        constants += np.log(self.weights[used])

        scores = np.empty((len(used), X.shape[1]), X.dtype)
        X = np.require(X, requirements=["C", "W"])
        buffer = np.empty(_BLOCK, X.dtype)
        _square_distances(X, whiten.astype(X.dtype, "C"), shifts.astype(X.dtype), buffer, scores)
        if freedom:
            np.log(scores / freedom + 1, out=scores)
            scores *= freedom + len(X)
        scores *= -0.5
        scores += constants.astype(X.dtype)[:, None]
        if len(used) == len(self.weights):
            return scores
        padded = np.full((len(self.weights), X.shape[1]), -np.inf, X.dtype)
        padded[used] = scores
        return padded

    def score(self, X: Array, freedom: float | None = None) -> Array:
        scores = self.component_scores(X, freedom)
        if np.count_nonzero(self.weights) <= 1:
            return scores[self.weights.argmax()]
        top = scores.max(axis=0)
        return top + np.log(_relative(scores, top).sum(axis=0))


@kernel
def _square_distances(X: Array, whiten: Array, shifts: Array, white: Array, out: Array) -> None:
    """Write the squared norms of ``whiten[m] @ X - shifts[m]``, for lower triangular `whiten`."""
    n_values, n_sites = X.shape
    for start in range(0, n_sites, len(white)):
        first = uint64(start)
        n = uint64(min(len(white), n_sites - start))
        for m in range(len(whiten)):
            for j in range(n):
                out[m, first + j] = 0
            for i in range(n_values):
                shift = shifts[m, i]
                for j in range(n):
                    white[j] = -shift
                for k in range(0, i - 3, 4):  # four at once, to store less often
                    a, b = whiten[m, i, k], whiten[m, i, k + 1]
                    c, d = whiten[m, i, k + 2], whiten[m, i, k + 3]
                    for j in range(n):
                        p = first + j
                        pair = a * X[k, p] + b * X[k + 1, p]
                        white[j] += pair + c * X[k + 2, p] + d * X[k + 3, p]
                for k in range(i - i % 4, i):
                    factor = whiten[m, i, k]
                    for j in range(n):
                        white[j] += factor * X[k, first + j]
                factor = whiten[m, i, i]
                for j in range(n):
                    value = white[j] + factor * X[i, first + j]
                    out[m, first + j] += value * value


def _relative(scores: Array, top: Array) -> Array:
    # The floor keeps slow subnormal numbers out of later products.
    return np.exp(np.maximum(scores - top, -30))


def weighted_moments(X: Array, weights: Array) -> Mixture:
    """Return the total weight, mean and covariance of (n_values, n_sites) under each row."""
    counts = weights.sum(axis=1, dtype=float)
    means = np.zeros((len(weights), len(X)))
    covariances = np.zeros((len(weights), len(X), len(X)))
    for m in np.flatnonzero(counts):
        is_member = weights[m] > 1e-8
        share = (weights[m] * is_member).astype(X.dtype, copy=False)
        values = X
        if len(X) > _FEW_VALUES:
            members = np.flatnonzero(is_member)
            values = X.take(members, axis=1)
            share = share.take(members)
        share *= 1 / float(counts[m])
        mean = values @ share
        values = values - mean[:, None]
        means[m] = mean
        covariances[m] = (values * share) @ values.T
    covariances = (covariances + covariances.mT) / 2
    return Mixture(counts, means, covariances)


def pooled_covariance(moments: Mixture) -> Array:
    return np.einsum("m,mij->ij", moments.weights / moments.weights.sum(), moments.covariances)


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
    weights: Array | None = None,
) -> Mixture:
    """Run a few steps of EM on (n_values, n_sites), from groups of equal size along `key`."""
    if weights is None:
        weights = np.ones(len(key), X.dtype)
    groups = np.empty(len(key), int)
    groups[np.argsort(key, kind="stable")] = np.arange(len(key)) * n_components // len(key)
    members = np.equal.outer(np.arange(n_components), groups)
    mixture = regularise(weighted_moments(X, members * weights))
    if n_components == 1:
        n_steps = 0
    for _ in range(n_steps):
        scores = mixture.component_scores(X, freedom)
        shares = _relative(scores, scores.max(axis=0))
        mixture = regularise(weighted_moments(X, shares * (weights / shares.sum(axis=0))))
    return mixture._replace(weights=mixture.weights / weights.sum(dtype=float))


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
    if stacked.weights.shape[1] == 1:
        return Mixture(*(part[:, 0] for part in stacked)).component_scores(X, freedom).T
    return np.array([Mixture(*parts).score(X, freedom) for parts in zip(*stacked)]).T
