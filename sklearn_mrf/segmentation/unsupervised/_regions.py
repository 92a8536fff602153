"""Finding classes that are regions, such as textures: start with too many, and merge them.

That avoids the trap of two textures sharing a class while a third is split.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parameters import is_auto
from ...emissions import RegionEmission
from ...field import Energy, Geometry, diffuse
from ...priors import Prior
from .._settings import Settings
from ..em import Fit, as_responsibilities, first_maxima, kmeans, run_em
from ..sites import Sites, renumber
from ..training import Options
from ._partition import Partition
from ._separation import DISTINCT

_CLUSTERS_PER_CLASS = 3
_FEWEST_CLUSTERS = 12
_MOST_COUNTED = 16  # classes
_SMOOTHING_STEPS = 10  # a blur of about two sites
# Neighbouring blocks share much of their evidence, so it takes a strong prior to make regions.
_BETA = 3.3
_EIGHT_NEIGHBOURS = Geometry(2, (1.0, 1.0))
_SETTLED = 0.005  # a share of the sites; the blocks along a border never quite come to rest


def find_regions(
    emission: RegionEmission, sites: Sites, options: Options, settings: Settings
) -> tuple[Fit, int, Array | None]:
    """Return the classes, their number, and if that was sought the criterion for 1, 2, ..."""
    smooth = diffuse(emission.project(sites.X), sites.graph, _SMOOTHING_STEPS)
    lattice = _EIGHT_NEIGHBOURS.lattice(sites.graph.unframed(sites.graph.valid))
    search = _Search(
        emission, sites._replace(graph=lattice), smooth, settings, settings.stopping.random()
    )
    if sites.log_prior is not None and np.ptp(sites.log_prior, axis=1).any():
        n_classes = sites.log_prior.shape[1]
        return search.refine(sites.log_prior.argmax(axis=1), n_classes), n_classes, None

    separations = None
    if options.n_classes is None:
        labels, separations = search.count_classes()
        n_classes = int(labels.max()) + 1
    else:
        n_classes = options.n_classes
        labels = search.start(n_classes)
    n_further = 0 if is_auto(options.n_init) else int(options.n_init) - 1
    starts = [labels, *(search.start(n_classes) for _ in range(n_further))]
    fits = (search.refine(start, n_classes) for start in starts)
    return max(fits, key=lambda fit: fit.objective), n_classes, separations


class _Search(NamedTuple):
    """Labels are (n_sites,), and number the classes that have any site from 0 up."""

    emission: RegionEmission
    sites: Sites
    smooth: Array  # (n_directions, n_sites)
    settings: Settings
    random: np.random.Generator

    def start(self, n_classes: int) -> Array:
        """Return labels with this many classes, if the sites have as many to offer."""
        n_clusters = max(_CLUSTERS_PER_CLASS * n_classes, _FEWEST_CLUSTERS)
        *_, last = self.merge(n_clusters, n_classes, n_classes + 2)
        return last.labels

    def count_classes(self) -> tuple[Array, Array]:
        """Return labels with as many classes as are distinct, and the criterion for 1, 2, ..."""
        separations = np.zeros(_MOST_COUNTED)  # a number that the mergers skip has no support
        labels = {}
        for partition in self.merge(3 * _MOST_COUNTED // 2, 1, _MOST_COUNTED):
            if partition.n_classes <= _MOST_COUNTED:
                separations[partition.n_classes - 1] = partition.separation()
                labels[partition.n_classes] = partition.labels
        return labels[np.flatnonzero(separations >= DISTINCT)[-1] + 1], separations

    def merge(self, n_clusters: int, fewest: int, careful: int) -> Iterator[Partition]:
        """Yield ever fewer classes, down to `fewest`.

        From `careful` classes down, the sites are labelled anew after each merger.
        """
        labels = renumber(kmeans(self.smooth, n_clusters, self.random, n_init=1))
        labels = self.relabel(self.relabel(labels, fewest), fewest)
        while True:
            partition = Partition(self.emission, self.sites, labels)
            yield partition
            if partition.n_classes <= fewest:
                return
            kept, gone = partition.cheapest_merger()
            labels = renumber(np.where(labels == gone, kept, labels))
            n_left = partition.n_classes - 1
            if n_left <= careful or n_left % 3 == 0:
                labels = self.relabel(labels, fewest)

    def relabel(self, labels: Array, fewest: int) -> Array:
        """Take one step of EM, in which classes may die out as long as `fewest` are left."""
        sites = self.sites._replace(log_prior=None)
        start = as_responsibilities(labels, labels.max() + 1)
        fit = self.em(sites, start, _BETA, 1, fewest)
        return renumber(first_maxima(fit.responsibilities))

    def refine(self, labels: Array, n_classes: int) -> Fit:
        """Run EM to its end, under a weaker prior if the user asks for one."""
        beta = _BETA if isinstance(self.settings.beta, str) else min(self.settings.beta, _BETA)
        start = as_responsibilities(labels, n_classes)
        return self.em(self.sites, start, beta, self.settings.stopping.max_iter, n_classes)

    def em(self, sites: Sites, start: Array, beta: float, max_iter: int, fewest: int) -> Fit:
        stopping = self.settings.stopping
        solving = stopping
        if self.settings.solver in ("auto", "graph_cut"):
            solving = stopping._replace(max_iter=1)  # the model is about to change anyway

        def label(energy: Energy, responsibilities: Array) -> Array:
            solution = self.settings.solver_for(energy)(energy, solving)
            labels = energy.graph.gather(solution.labels)
            if np.count_nonzero(np.bincount(labels)) < fewest:
                return responsibilities
            return as_responsibilities(labels, energy.n_classes)

        stopping = stopping._replace(max_iter=max_iter, tol=max(stopping.tol, _SETTLED))
        prior = Prior.uniform(len(start))
        return run_em(self.emission, sites, start, stopping, beta=beta, prior=prior, e_step=label)
