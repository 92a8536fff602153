"""Solvers that update one site at a time: ICM, the Gibbs sampler, annealing and mean field.

Labels are (n_slots,) in int16, and probabilities (n_classes, n_slots) in float32.

References
----------
Geman and Geman (1984), "Stochastic relaxation, Gibbs distributions, and the Bayesian restoration
of images".
Besag (1986), "On the statistical analysis of dirty pictures".
Zhang (1992), "The mean field theory in EM procedures for Markov random fields".
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from . import _sweeps
from ._energy import Energy
from ._graph import Graph
from ._icm import icm_sweep
from ._stopping import Solution, Stopping

Result = TypeVar("Result")

# Rounding aside, every change lowers the energy, so ICM ends long before this.
_MAX_DESCENT_SWEEPS = 10_000


def _sweep_bands(graph: Graph, sweep: Callable[[Array], Result]) -> list[Result]:
    """Return ``sweep(runs)`` for the even bands, which do not touch, and then the odd ones."""
    runs = [band.runs for band in graph.bands]
    return map_parts(sweep, runs[::2]) + map_parts(sweep, runs[1::2])


def descend(energy: Energy, labels: Array, max_iter: int = _MAX_DESCENT_SWEEPS) -> Solution:
    """Run iterated conditional modes in place, to a local minimum of the energy."""
    model = energy.finite_beta, *energy.graph.neighbors

    def sweep(runs: Array) -> int:
        return icm_sweep(energy.scores, labels, runs, *model)

    for n_iter in range(1, max_iter + 1):
        if not any(_sweep_bands(energy.graph, sweep)):
            return Solution(labels, n_iter, True)
    return Solution(labels, max_iter, False)


def icm(energy: Energy, stopping: Stopping) -> Solution:
    return descend(energy, energy.best.copy(), stopping.max_iter)


def draw_labels(
    energy: Energy,
    labels: Array,
    random: np.random.Generator,
    temperature: float = 1.0,
    totals: Array | None = None,
) -> None:
    """Run one sweep of the Gibbs sampler in place, and add its probabilities to `totals`."""
    if totals is None:
        totals = np.empty((0, 0), np.float32)
    uniform = random.random(len(labels), np.float32)
    model = energy.graph.neighbors, energy.finite_beta, float(temperature)
    _sweep_bands(
        energy.graph,
        lambda runs: _sweeps.gibbs_sweep(energy.scores, labels, runs, *model, uniform, totals),
    )


def annealing(energy: Energy, stopping: Stopping) -> Solution:
    """Cool linearly to 0, from where the prior no longer holds regions together."""
    labels = energy.best.copy()
    random = stopping.random()
    hottest = max(1, energy.finite_beta / energy.graph.critical_beta(energy.n_classes))
    for temperature in np.linspace(hottest, 0, stopping.max_iter, endpoint=False):
        draw_labels(energy, labels, random, temperature)
    return descend(energy, labels)._replace(n_iter=stopping.max_iter)


def gibbs_marginals(energy: Energy, stopping: Stopping) -> Array:
    """Estimate how often each site has each label, leaving out the first fifth of the chain.

    Adding up the probabilities that labels were drawn with has less noise than counting them.
    """
    labels = energy.best.copy()
    random = stopping.random()
    n_burn_in = stopping.max_iter // 5
    for _ in range(n_burn_in):
        draw_labels(energy, labels, random)
    totals = np.zeros_like(energy.scores)
    for _ in range(n_burn_in, stopping.max_iter):
        draw_labels(energy, labels, random, totals=totals)
    totals *= energy.graph.valid
    totals /= stopping.max_iter - n_burn_in
    return totals


def gibbs(energy: Energy, stopping: Stopping) -> Solution:
    labels = most_probable(energy, gibbs_marginals(energy, stopping))
    return Solution(labels, stopping.max_iter, True)


def mean_field_sweep(energy: Energy, proba: Array, temperature: float = 1.0) -> float:
    """Run one sweep of mean field in place. Return the mean distance that a site moved."""
    graph = energy.graph
    model = graph.neighbors, energy.finite_beta, float(temperature)
    sweep = partial(_sweeps.mean_field_sweep, energy.scores, proba, graph.valid)
    moved = sum(_sweep_bands(graph, lambda runs: sweep(runs, *model)))
    return moved / max(graph.n_sites, 1)


def site_probabilities(energy: Energy, temperature: float = 1.0) -> Array:
    """Return each site's probabilities on its own evidence."""
    proba = np.zeros_like(energy.scores)
    mean_field_sweep(energy.with_beta(0), proba, temperature)
    return proba


def mean_field(energy: Energy, stopping: Stopping) -> Solution:
    proba = site_probabilities(energy)
    n_iter = 0
    converged = False
    while n_iter < stopping.max_iter and not converged:
        converged = mean_field_sweep(energy, proba) <= stopping.tol
        n_iter += 1
    return Solution(most_probable(energy, proba), n_iter, converged)


def most_probable(energy: Energy, proba: Array) -> Array:
    labels = energy.best.copy()
    top = np.zeros(len(labels), np.float32)
    for k, row in enumerate(proba):
        np.putmask(labels, (row > top) & energy.graph.valid, k)
        np.maximum(top, row, out=top)
    return labels


def one_hot(energy: Energy, labels: Array) -> Array:
    return (labels == np.arange(energy.n_classes, dtype=np.int16)[:, None]).astype(np.float32)


def pseudolikelihood_slope(energy: Energy, labels: Array) -> tuple[float, float]:
    """Return the first derivative of the log pseudo-likelihood in beta, and minus the second."""
    graph = energy.graph
    return _sweeps.pseudolikelihood_slope(
        labels, energy.n_classes, graph.runs, graph.neighbors, energy.finite_beta
    )
