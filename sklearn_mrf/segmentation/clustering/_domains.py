"""Finding the clusters of a table whose rows lie on a graph.

A domain of a tissue is a mix of cell types, so it shows in a site's surroundings more than in the
site. The search therefore starts from a mixture of values averaged over the graph. EM then fits
the hidden field to the values themselves, which brings back small regions and sharp borders.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

from ..._compile import Array
from ...emissions import Emission, TiedEmission, score_classes
from ...field import Energy, Graph, SparseGraph, Stopping, diffuse
from ...priors import Smoothing, mean_field_beta, persistence
from .._settings import Settings
from ..em import Fit, as_responsibilities, kmeans, mean_field_step, run_em
from ..sites import Sites

_DIFFUSION_STEPS = 4  # an average over some 20 sites
_MIXTURE_SAMPLE = 2**13  # sites
_SCREENING_STEPS = 14  # of EM, after which the likeliest start goes on alone
_CELL_SIDE = 5  # noise is taken to be shared over at most this many sites a side
_DOMAIN_BORDERS = 0.45  # the most that domains have, against averaged noise
# Where there are domains, beta rises by steps until hardly any site is alone in its class.
_MOST_ALONE = 0.002
_GAIN_STEP = 1.4
_LARGEST_GAIN = 4.0
# The search for the number of clusters.
_SEARCH_SAMPLE = 2**14  # sites
_SEARCH_STARTS = 3
_MOST_CLUSTERS = 32
_LOOK_AHEAD = 3  # past the best number so far
_BETAS = np.array([0, 0.25, 0.5, 1, 1.5, 2])  # in critical ones


class Start(NamedTuple):
    labels: Array  # (n_sites,)
    temperature: float  # the number of sites that share their noise, around these labels
    sharpness: float  # the mean log density of the sites in these classes
    borders: float  # the weight of unequal pairs, for each site
    has_domains: bool = False  # regions far wider than the averaging


def make_sites(X: Array, graph: Graph | None = None, known: Array | None = None) -> Sites:
    """`known` (n_sites, n_classes) is the log prior of partial labels."""
    if graph is None:
        graph = SparseGraph.from_adjacency(sparse.csr_array((len(X), len(X))))
    return Sites(X, graph, np.ones(len(X)), graph.cells(_CELL_SIDE), known)


def count_clusters(sites: Sites, points: Array, settings: Settings) -> Array:
    """Return the criterion for 1, 2, ... clusters, for as long as it rises.

    It is the integrated completed likelihood for each site: how sharp the classes are, less what
    it costs to tell the labels given their neighbours', and the classes' parameters.
    """
    if len(points) > _SEARCH_SAMPLE:
        keys = settings.stopping.random().random(sites.cells.max() + 1)
        kept = keys[sites.cells] < _SEARCH_SAMPLE / len(points)
        sites = sites.subset(kept)
        points = points[kept]
    n_sites, n_values = sites.X.shape
    settings = settings._replace(beta="auto")
    whole = _assess(sites, np.zeros(n_sites, int), 1)
    gains = [0.0]
    costs = [0.0]
    temperatures = []
    criteria = np.zeros(1)
    # With more classes than this, some direction would have no variance left.
    most = min(_MOST_CLUSTERS, (n_sites - n_values) // 2)
    for n_classes in range(2, most + 1):
        start = find_start(sites, points, n_classes, _SEARCH_STARTS, settings.stopping)
        fit, _ = fit_field(TiedEmission(), sites, start, n_classes, settings)
        found = _assess(sites, fit.responsibilities.argmax(axis=0), n_classes)
        n_parameters = (n_classes - 1) * (n_values + 1)
        penalty = n_parameters * np.log(n_sites) / (2 * n_sites)
        gains.append(found.sharpness - whole.sharpness)
        costs.append(_label_cost(sites.graph, found.labels, fit.prior.log_odds) + penalty)
        temperatures.append(found.temperature)
        criteria = np.array(gains) / np.median(temperatures) - costs
        if n_classes > criteria.argmax() + _LOOK_AHEAD:
            break
    return criteria


def _label_cost(graph: Graph, labels: Array, log_odds: Array) -> float:
    """Return minus the mean log pseudo-likelihood of `labels`, at the beta that suits them best."""
    counts = _count_neighbors(graph, labels, len(log_odds))

    def cost(beta: float) -> float:
        log_proba = log_softmax(beta * counts + log_odds[:, None], axis=0)
        return -float(log_proba[labels, np.arange(len(labels))].mean())

    return min(map(cost, graph.critical_beta(len(log_odds)) * _BETAS))


def find_start(
    sites: Sites, points: Array, n_classes: int, n_init: int, stopping: Stopping
) -> Start:
    """Return labels for EM to start from. `sites.X` is white, and `points` is in its own units."""
    random = stopping.random()
    if not sites.graph.degree:
        labels = _fit_mixture(sites, sites.X, points, n_classes, n_init, stopping, random)
        return _assess(sites, labels, n_classes)
    averaged = diffuse(sites.X.T, sites.graph, _DIFFUSION_STEPS).T
    averaged = (averaged - averaged.mean(axis=0)) / (averaged.std() or 1)
    labels = _fit_mixture(sites, averaged, averaged, n_classes, n_init, stopping, random)
    smooth = _assess(sites, labels, n_classes)
    chance = _chance_borders(sites.graph, n_classes, random)
    if smooth.borders < _DOMAIN_BORDERS * chance:
        return smooth._replace(has_domains=True)
    # Averaging destroys classes that are scattered over the graph.
    briefly = stopping._replace(max_iter=_SCREENING_STEPS)
    labels = _fit_mixture(sites, sites.X, points, n_classes, 1, briefly, random)
    raw = _assess(sites, labels, n_classes)
    gain = (raw.sharpness - smooth.sharpness) / smooth.temperature
    cost = sites.graph.critical_beta(n_classes) * (raw.borders - smooth.borders)
    return raw if gain > cost else smooth


def _chance_borders(graph: Graph, n_classes: int, random: np.random.Generator) -> float:
    """Return `Start.borders` for the classes of averaged noise."""
    noise = random.standard_normal((n_classes, graph.n_sites), np.float32)
    labels = diffuse(noise, graph, _DIFFUSION_STEPS).argmax(axis=0)
    _, unequal = graph.count_pairs(graph.scatter(labels, -1))
    return unequal / graph.n_sites


def fit_field(
    emission: Emission, sites: Sites, start: Start, n_classes: int, settings: Settings
) -> tuple[Fit, Smoothing]:
    """Run EM, with the estimated beta raised by as much as the scores are too sure."""
    beta = settings.beta if sites.graph.degree else 0.0

    def run(gain: float) -> Fit:
        def e_step(energy: Energy, responsibilities: Array) -> Array:
            return mean_field_step(energy.with_beta(gain * energy.beta), responsibilities)

        responsibilities = as_responsibilities(start.labels, n_classes)
        fixed = None if isinstance(beta, str) else beta
        return run_em(
            emission, sites, responsibilities, settings.stopping, beta=fixed, e_step=e_step
        )

    gain = start.temperature if beta == "auto" else 1.0
    fit = run(gain)
    # In a domain that mixes cell types, a cell of a rare type is sure to lie somewhere else.
    while beta == "auto" and start.has_domains and gain < _LARGEST_GAIN:
        if _share_alone(sites, fit.responsibilities) <= _MOST_ALONE:
            break
        gain *= _GAIN_STEP
        fit = run(gain)
    if isinstance(beta, str):
        beta = gain * _agreement_beta(sites.graph, fit.responsibilities)
    return fit, Smoothing(beta, gain)


def _share_alone(sites: Sites, responsibilities: Array) -> float:
    """Return the share of the sites that have neighbours, but none in their own class."""
    labels = responsibilities.argmax(axis=0)
    counts = _count_neighbors(sites.graph, labels, len(responsibilities))
    is_alone = (counts[labels, np.arange(len(labels))] == 0) & counts.any(axis=0)
    if sites.log_prior is not None:
        is_alone &= ~_known_members(sites.log_prior).any(axis=0)
    return float(is_alone.mean())


def _count_neighbors(graph: Graph, labels: Array, n_classes: int) -> Array:
    """Return (n_classes, n_sites): the weight of each site's neighbours in each class."""
    members = graph.scatter(as_responsibilities(labels, n_classes), 0)
    return graph.gather(graph.neighbor_sum(members))


def _agreement_beta(graph: Graph, responsibilities: Array) -> float:
    kept = persistence(graph, graph.scatter(responsibilities.argmax(axis=0), -1))
    return mean_field_beta(graph, kept, len(responsibilities))


def _fit_mixture(
    sites: Sites,
    X: Array,
    points: Array,
    n_classes: int,
    n_init: int,
    stopping: Stopping,
    random: np.random.Generator,
) -> Array:
    """Label all sites by the likeliest of several tied mixtures of `X`, fitted to a sample."""
    rows = _sample_rows(sites, random)
    known = None if sites.log_prior is None else sites.log_prior[rows]
    sample = make_sites(X[rows], known=known)

    def run(start: Array, max_iter: int) -> Fit:
        return run_em(TiedEmission(), sample, start, stopping._replace(max_iter=max_iter), beta=0)

    def log_likelihood(fit: Fit) -> float:
        return fit.objective + cast(TiedEmission, fit.emission).mean_offset(sample.X)

    starts = _random_starts(points[rows], known, n_classes, n_init, random)
    fits = [run(start, _SCREENING_STEPS) for start in starts]
    best = max(fits, key=log_likelihood)
    best = best if best.converged else run(best.responsibilities, stopping.max_iter)
    scores = score_classes(best.emission, X, n_classes) + best.prior.log_odds
    if sites.log_prior is not None:
        scores += sites.log_prior
    return scores.argmax(axis=1)


def _sample_rows(sites: Sites, random: np.random.Generator) -> Array:
    """Return a bounded number of the sites, and as many of each class that has known ones."""
    order = random.permutation(len(sites.X))
    rows = order[:_MIXTURE_SAMPLE]
    if sites.log_prior is not None:
        for members in _known_members(sites.log_prior[order]):
            rows = np.append(rows, order[members][:_MIXTURE_SAMPLE])
    return np.unique(rows)


def _known_members(log_prior: Array) -> Array:
    """Return (n_classes, n_sites): which sites are known to have each class."""
    is_possible = log_prior.T == 0
    return is_possible & ~is_possible.all(axis=0)


def _random_starts(
    points: Array, known: Array | None, n_classes: int, n_init: int, random: np.random.Generator
) -> Iterator[Array]:
    """Yield responsibilities (n_classes, n_sites) that agree with the known labels."""
    members = np.zeros((n_classes, len(points)), bool) if known is None else _known_members(known)
    if members.any(axis=1).all():
        distances = [((points - points[row].mean(axis=0)) ** 2).sum(axis=1) for row in members]
        nearest = as_responsibilities(np.argmin(distances, axis=0), n_classes)
        yield np.where(members.any(axis=0), members, nearest)
        return
    for _ in range(n_init):
        start = as_responsibilities(kmeans(points.T, n_classes, random, 1), n_classes)
        if members.any():
            _, order = linear_sum_assignment(members @ start.T, maximize=True)
            start = np.where(members.any(axis=0), members, start[order])
        yield start


def _assess(sites: Sites, labels: Array, n_classes: int) -> Start:
    emission = TiedEmission().maximize(sites.X, as_responsibilities(labels, n_classes))
    residuals = sites.X - emission.means_[labels]
    sizes = np.bincount(labels, minlength=n_classes)
    # Only noise along the directions that tell the classes apart can mislead.
    noise = residuals @ (emission.coef_.T * np.sqrt(sizes))
    _, pieces = np.unique(sites.cells * n_classes + labels, return_inverse=True)
    shared = sum(np.sum(np.bincount(pieces, column) ** 2) for column in noise.T)
    temperature = max(1.0, float(shared / (np.sum(noise**2) or 1)))
    sharpness = np.linalg.slogdet(emission.precision_)[1] / 2
    _, unequal = sites.graph.count_pairs(sites.graph.scatter(labels, -1))
    return Start(labels, temperature, sharpness, unequal / len(labels))
