"""k-means, to start a search from."""

import warnings

import numpy as np
from scipy.cluster.vq import kmeans2

from ..._compile import Array
from ..sites import draw_by_weight
from ._loop import first_maxima

_SAMPLE = 2000
_STEPS = 10
_SETTLING_STEPS = 30
_SETTLED = 0.001


def kmeans(
    points: Array,
    n_clusters: int,
    random: np.random.Generator,
    n_init: int = 3,
    weights: Array | None = None,
) -> Array:
    """Return the cluster of each column of (n_dimensions, n_sites), by the best of a few runs.

    scikit-learn's runs on OpenMP, which can hang in a forked child.
    """
    drawn = draw_by_weight(np.ones(points.shape[1]) if weights is None else weights, _SAMPLE)
    sample = np.ascontiguousarray(points.T[drawn], float)
    n_drawn = len(sample)
    # In quantised data ties are common, and rounding should not be what breaks them.
    sample += 1e-4 * (sample.std() or 1) * random.standard_normal((n_drawn, 1))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of empty clusters
        runs = [
            kmeans2(
                sample,
                min(n_clusters, n_drawn),
                _STEPS,
                minit="++",
                check_finite=False,
                seed=random,
            )
            for _ in range(n_init)
        ]
    centres, _ = min(runs, key=lambda run: ((sample - run[0][run[1]]) ** 2).sum())
    labels = nearest(points, centres)
    if weights is None or n_init == 1:
        return labels
    # The best run goes on over all sites, so that it no longer depends on which were drawn.
    return settle(points, labels, weights)


def nearest(points: Array, centres: Array) -> Array:
    """Return the row of `centres` that is closest to each column of `points`."""
    centres = centres.astype(points.dtype)
    closeness = np.dot(centres, points)
    closeness -= (centres**2).sum(axis=1, keepdims=True) / 2
    return first_maxima(closeness).astype(np.intp)


def settle(points: Array, labels: Array, weights: Array) -> Array:
    """Run weighted k-means from these labels until they rest, which scipy's cannot."""
    used = np.flatnonzero(np.bincount(labels))
    labels = np.searchsorted(used, labels)
    centres = np.zeros((len(used), len(points)), points.dtype)
    weighted = points * weights
    for _ in range(_SETTLING_STEPS):
        sizes = np.bincount(labels, weights, len(used))
        sums = np.transpose([np.bincount(labels, values, len(used)) for values in weighted])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
        previous = labels
        labels = nearest(points, centres)
        if np.count_nonzero(labels != previous) < _SETTLED * len(labels):
            break
    return used[labels]
