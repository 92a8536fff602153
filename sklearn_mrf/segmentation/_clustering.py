"""Finding classes without labels: k-means to start, then refitting and labelling in turn."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array
from ..images._image import Image
from ._inference import Inference
from ._lattice import Lattice, make_field
from ._pilot import Pilot
from ._sites import lattice_of, vectors_of
from ._solvers import site_probabilities

_KMEANS_SITES = 4000
_KMEANS_STEPS = 20
# Refitting ends once this share of the sites, or less, changes its class.
_SETTLED = 0.02
_MAX_REFITS = 12


class Search(NamedTuple):
    inference: Inference
    n_init: Any
    random: np.random.Generator

    def n_starts(self, default: int) -> int:
        return default if self.n_init == "auto" else self.n_init


def kmeans(points: Array, n_clusters: int, random: np.random.Generator, n_init: int = 3) -> Array:
    """Return the cluster of each column, from the best of a few runs on a sample.

    scikit-learn's runs on OpenMP, which can hang in a forked child.
    """
    sample = points[:, random.permutation(points.shape[1])[:_KMEANS_SITES]].astype(float)
    # In quantised data ties are common, and rounding should not be what breaks them.
    sample += 1e-4 * sample.std() * random.standard_normal(sample.shape[1])
    runs = [_lloyd(sample, _seeds(sample, n_clusters, random)) for _ in range(n_init)]
    return _nearest(points, min(runs, key=lambda run: run[0])[1])


def _seeds(points: Array, n_clusters: int, random: np.random.Generator) -> Array:
    """Draw each centre with a probability that grows with its distance from the earlier ones."""
    centres: list[Array] = []
    distances = np.ones(points.shape[1])
    for _ in range(n_clusters):
        total = distances.cumsum()
        centres.append(points[:, np.searchsorted(total[:-1], random.random() * total[-1])])
        squares = ((points - centres[-1][:, None]) ** 2).sum(axis=0)
        distances = np.minimum(distances, squares) if len(centres) > 1 else squares
    return np.array(centres)


def _nearest(points: Array, centres: Array) -> Array:
    return (points.T @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)


def _lloyd(points: Array, centres: Array) -> tuple[float, Array]:
    labels = np.array(-1)
    for _ in range(_KMEANS_STEPS):
        previous, labels = labels, _nearest(points, centres)
        if np.mean(labels != previous) < 0.002:
            break
        members = (labels == np.arange(len(centres))[:, None]).astype(float)
        sizes = members.sum(axis=1, keepdims=True)
        centres = np.where(sizes, members @ points.T / sizes.clip(1), centres)
    return float(((points - centres[labels].T) ** 2).sum()), centres


def _starting_points(coordinates: Array, lattice: Lattice) -> tuple[Array, Array]:
    """Return the coordinates averaged over neighbours, and as they are, in units of their noise."""
    sites = np.flatnonzero(lattice.valid)
    rank = np.cumsum(lattice.valid) - 1
    span = np.ptp(coordinates, axis=1, keepdims=True)
    points = (coordinates - coordinates[:, :1]) / np.where(span, span, 1)
    steps = lattice.steps[lattice.lengths == 1]
    total, noise = points.copy(), np.zeros(len(points))
    for step in steps:
        around = points.take(rank[np.where(lattice.valid[sites + step], sites + step, sites)], 1)
        total += around
        noise += ((around - points) ** 2).mean(axis=1)
    gain = 1 / np.sqrt(noise + 1e-3 * points.var(axis=1) + (span[:, 0] == 0))[:, None]
    return total * (gain / (1 + len(steps))), points * gain


def cluster(
    refit: Callable[[Array, Array], Callable[[Array], Array]],
    coordinates: Callable[[Array], Array],
    sites: Image,
    n_classes: int,
    search: Search,
) -> Array:
    """Return the weights (classes, valid sites) from the start that ends with the least energy.

    Smoothed values find faint regions and raw ones fine detail, so the starts take turns.
    """
    lattice, X = lattice_of(sites, search.inference.geometry), vectors_of(sites)
    points = _starting_points(coordinates(X), lattice)
    results = []
    for start in range(search.n_starts(2)):
        labels = kmeans(points[start % 2], n_classes, search.random)
        results.append(_alternate(refit, X, lattice, _weights(labels, n_classes), search.inference))
    return min(results, key=lambda result: result[0])[1]


def _weights(labels: Array, n_classes: int) -> Array:
    return (labels == np.arange(n_classes)[:, None]).astype(np.float32)


def _alternate(
    refit: Callable[[Array, Array], Callable[[Array], Array]],
    X: Array,
    lattice: Lattice,
    weights: Array,
    inference: Inference,
) -> tuple[float, Array]:
    """Return the energy and the weights. With beta=0 this is the EM of a plain mixture."""
    n_classes, effort = len(weights), inference.effort
    pilot = Pilot(lattice, n_classes)
    beta = pilot.critical_beta if inference.beta else 0.0
    for _ in range(min(_MAX_REFITS, effort.max_iter) if beta else effort.max_iter):
        field, previous = make_field(lattice, n_classes, X, refit(X, weights)), weights
        labels = field.best
        if beta:
            labels[pilot.sites] = pilot.update(field.scores.take(pilot.sites, 1).clip(-1e4), beta)
            weights = _weights(labels[pilot.sites], n_classes)
        else:
            weights = site_probabilities(field)[:, lattice.valid]
        if np.abs(weights - previous).sum() / 2 <= (_SETTLED if beta else effort.tol) * len(X):
            break
    return field.energy(labels, beta), weights
