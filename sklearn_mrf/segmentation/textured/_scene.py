"""Class models fitted to the scene itself, with or without trained ones to start from.

They live in the few directions along which blocks differ between regions more than within them,
which a scene reveals without any label.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter

from ..._compile import Array
from ...images._image import Image
from .._clustering import Search, kmeans
from .._lattice import Geometry, Lattice, make_field
from .._mixtures import Mixture, pooled_covariance, shrink, weighted_moments
from .._sites import lattice_of, vectors_of
from .._solvers import Effort, graph_cut

FREEDOM = 20  # of Student's t for blocks
POOLING = 0.2
EIGHT_NEIGHBOURS = Geometry(2, (1.0, 1.0))

_N_DIRECTIONS = 12
_LAG = 4  # blocks this far apart share no pixels' noise, and mostly share their class
_VOTE_WIDTH, _VOTE_LIMIT = 2.0, 5.0
_ADAPTATIONS = 6
_TRAINED_WEIGHT = 0.15  # keeps each adapted class tied to its name
_OVERSEGMENTATION = 3
_MERGING_BETA = 3.3
_SEAM = 0.2  # a class with this share of foreign neighbours is about three blocks wide
_FEW_CYCLES = Effort(max_iter=2, tol=0.0, seed=0)


def blur_sites(values: Array, sites: Image, width: float = _VOTE_WIDTH) -> Array:
    """Blur (values, valid sites) over the grid, with 0 for nodata."""
    if sites.valid is None:
        grid = values.reshape(-1, *sites.shape)
        return gaussian_filter(grid, width, axes=(1, 2)).reshape(values.shape)
    grid = np.zeros((len(values), *sites.shape), values.dtype)
    grid[:, sites.valid] = values
    return gaussian_filter(grid, width, axes=(1, 2))[:, sites.valid]


class Projection(NamedTuple):
    center: Array
    basis: Array

    @classmethod
    def of(cls, sites: Image) -> "Projection":
        planes = (sites.planes - sites.mean[:, None, None]).astype(np.float32)
        down, across = (min(_LAG, size - 1) for size in sites.shape)
        pairs = (
            planes[:, down:] - planes[:, : -down or None],
            planes[..., across:] - planes[..., : -across or None],
        )
        steps = np.hstack([pair.reshape(len(planes), -1) for pair in pairs])
        steps = steps if sites.valid is None else steps[:, ~np.isnan(steps[0])]
        within = (steps @ steps.T).astype(float) / max(2 * steps.shape[1], 1)
        within += np.diag(1e-3 * within.diagonal() + 1e-6)
        smooth = blur_sites((vectors_of(sites) - sites.mean).T.astype(np.float32), sites)
        directions = eigh((smooth @ smooth.T).astype(float), within)[1]
        return cls(sites.mean, directions.T[::-1][:_N_DIRECTIONS])

    def __call__(self, X: Array) -> Array:
        return (self.basis @ (X - self.center).T).astype(np.float32)


def _fit_classes(points: Array, labels: Array, n_classes: int) -> Mixture:
    """One covariance and mean for each class. An empty one sits at the scene's mean."""
    moments = weighted_moments(points, labels == np.c_[:n_classes])
    prior = pooled_covariance(moments)
    return shrink(moments, prior + np.diag(1e-3 * (prior.diagonal() + 1)), POOLING)


def _class_scores(classes: Mixture, points: Array) -> Array:
    return classes._replace(weights=np.ones(len(classes.weights))).component_scores(points, FREEDOM)


def _adapted_score(
    trained: Callable[[Array], Array], projection: Projection, classes: Mixture, X: Array
) -> Array:
    return _TRAINED_WEIGHT * trained(X) + _class_scores(classes, projection(X)).T


def vote(scores: Array, sites: Image) -> Array:
    """Return the class that has the most bounded evidence around each site."""
    return blur_sites((scores - scores.max(axis=0)).clip(-_VOTE_LIMIT), sites).argmax(axis=0)


def adapt(trained: Callable[[Array], Array], sites: Image) -> Callable[[Array], Array]:
    """Label the scene, refit the classes to it, and repeat."""
    X, projection = vectors_of(sites), Projection.of(sites)
    points, anchor = projection(X), trained(X).T
    scores = anchor
    for _ in range(_ADAPTATIONS):
        classes = _fit_classes(points, vote(scores, sites), len(anchor))
        scores = _TRAINED_WEIGHT * anchor + _class_scores(classes, points)
    return partial(_adapted_score, trained, projection, classes)


def find_textures(sites: Image, n_classes: int, search: Search) -> Array:
    """Return the labels of the valid sites, from the start that ends with the least energy."""
    lattice, points = lattice_of(sites, EIGHT_NEIGHBOURS), Projection.of(sites)(vectors_of(sites))
    smooth = blur_sites(points, sites)
    starts = (
        kmeans(smooth, _OVERSEGMENTATION * n_classes, search.random, 1)
        for _ in range(search.n_starts(1))
    )
    return min(
        (_merge(points, lattice, labels, n_classes) for labels in starts), key=lambda r: r[0]
    )[1]


def _merge(points: Array, lattice: Lattice, labels: Array, n_classes: int) -> tuple[float, Array]:
    """Merge the cheapest pair of classes and relabel, until `n_classes` are left.

    Starting with too many avoids the trap of two textures merged and another split.
    """

    def relabel(labels: Array) -> tuple[float, Array]:
        used, labels = np.unique(labels, return_inverse=True)
        scores = _class_scores(_fit_classes(points, labels, len(used)), points)
        field = make_field(lattice, len(used), scores.T)
        framed = graph_cut(field, _MERGING_BETA, _FEW_CYCLES).labels
        left, new = np.unique(framed[lattice.valid], return_inverse=True)
        return field.energy(framed, _MERGING_BETA), new if len(left) >= n_classes else labels

    energy, labels = relabel(relabel(labels)[1])
    while labels.max() >= n_classes:
        kept, gone = _cheapest_pair(points, lattice, labels)
        energy, labels = relabel(np.where(labels == gone, kept, labels))
    return energy, labels


def _cheapest_pair(points: Array, lattice: Lattice, labels: Array) -> tuple[int, int]:
    """Weigh the likelihood that a merger loses against the border that it saves."""
    n_classes = labels.max() + 1
    sizes, means, covariances = _fit_classes(points, labels, n_classes)
    i, j = np.triu_indices(n_classes, 1)
    share, gap = (sizes[i] / (sizes[i] + sizes[j]))[:, None, None], means[i] - means[j]
    merged = share * covariances[i] + (1 - share) * covariances[j]
    merged += share * (1 - share) * gap[:, :, None] * gap[:, None]
    apart = sizes * np.linalg.slogdet(covariances)[1]
    loss = ((sizes[i] + sizes[j]) * np.linalg.slogdet(merged)[1] - apart[i] - apart[j]) / 2
    framed = np.full(len(lattice.valid), -1, np.int16)
    framed[lattice.valid] = labels
    borders = lattice.borders(framed, n_classes)
    cost = loss - _MERGING_BETA * borders[i, j]
    # The blocks across a strong edge resemble neither side, yet they are no texture of their own.
    is_seam = borders.sum(axis=1) > _SEAM * lattice.weights.sum() * sizes
    cheapest = np.lexsort((cost, ~(is_seam[i] | is_seam[j])))[0]
    return i[cheapest], j[cheapest]
