"""From evidence and a beta to labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._compile import Array
from ._lattice import LARGEST_SCORE, Field
from ._maxflow import Expansion
from ._sweeps import gibbs_sweep, icm_sweep, mean_field_sweep

# Rounding aside, every change lowers the energy, so ICM ends long before this.
_SETTLING_SWEEPS = 10_000
_TIE = 1e-5  # a gain of less than this share of beta a site is rounding


class Effort(NamedTuple):
    max_iter: int
    tol: float
    seed: int

    def random(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self.seed))


class Solution(NamedTuple):
    labels: Array
    n_iter: int
    converged: bool


Solver = Callable[[Field, float, Effort], Solution]


def bonds(field: Field, beta: float) -> Array:
    return (min(beta, LARGEST_SCORE) * field.lattice.weights).astype(np.float32)


def descend(field: Field, labels: Array, beta: float, max_iter: int = _SETTLING_SWEEPS) -> Solution:
    """Run ICM in place, to a local minimum of the energy."""
    lattice, strengths = field.lattice, bonds(field, beta)
    for n_iter in range(1, max_iter + 1):
        if not icm_sweep(field.scores, labels, lattice.runs, lattice.steps, strengths):
            return Solution(labels, n_iter, True)
    return Solution(labels, max_iter, False)


def icm(field: Field, beta: float, effort: Effort) -> Solution:
    return descend(field, field.best.copy(), beta, effort.max_iter)


def draw_labels(
    field: Field,
    labels: Array,
    beta: float,
    random: np.random.Generator,
    temperature: float = 1.0,
    totals: Array | None = None,
) -> None:
    """Run one sweep of the Gibbs sampler in place."""
    runs, steps, strengths = field.lattice.runs, field.lattice.steps, bonds(field, beta)
    uniform = random.random(len(labels), np.float32)
    totals = np.empty((0, 0), np.float32) if totals is None else totals
    gibbs_sweep(field.scores, labels, runs, steps, strengths, temperature, uniform, totals)


def annealing(field: Field, beta: float, effort: Effort) -> Solution:
    """Cool linearly to 0, from where the prior no longer holds regions together."""
    labels, random = field.best.copy(), effort.random()
    hottest = max(1, min(beta, LARGEST_SCORE) / field.lattice.critical_beta(field.n_classes))
    for temperature in np.linspace(hottest, 0, effort.max_iter, endpoint=False):
        draw_labels(field, labels, beta, random, temperature)
    return descend(field, labels, beta)._replace(n_iter=effort.max_iter)


def gibbs_marginals(field: Field, beta: float, effort: Effort) -> Array:
    """Estimate how often each site has each label, leaving out the first fifth of the chain.

    Adding up the probabilities that labels were drawn with has less noise than counting them.
    """
    labels, random = field.best.copy(), effort.random()
    totals, burn_in = np.zeros_like(field.scores), effort.max_iter // 5
    for sweep in range(effort.max_iter):
        draw_labels(field, labels, beta, random, totals=totals if sweep >= burn_in else None)
    totals /= effort.max_iter - burn_in
    return totals


def gibbs(field: Field, beta: float, effort: Effort) -> Solution:
    return Solution(
        most_probable(field, gibbs_marginals(field, beta, effort)), effort.max_iter, True
    )


def most_probable(field: Field, proba: Array) -> Array:
    labels, top = field.best.copy(), np.zeros(len(field.best), np.float32)
    for k, row in enumerate(proba):
        np.putmask(labels, (row > top) & field.lattice.valid, k)
        np.maximum(top, row, out=top)
    return labels


def one_hot(field: Field, labels: Array) -> Array:
    return (labels == np.arange(field.n_classes, dtype=np.int16)[:, None]).astype(np.float32)


def relax(field: Field, proba: Array, beta: float, temperature: float = 1.0) -> float:
    """Run one sweep of mean field in place. Return the mean distance that a site moved."""
    lattice = field.lattice
    moved = mean_field_sweep(
        field.scores,
        proba,
        lattice.valid,
        lattice.runs,
        lattice.steps,
        bonds(field, beta),
        1 / temperature,
    )
    return moved / max(lattice.n_sites, 1)


def site_probabilities(field: Field) -> Array:
    """Return each site's probabilities on its own evidence."""
    proba = np.zeros_like(field.scores)
    relax(field, proba, 0.0)
    return proba


def settle(
    field: Field, proba: Array, beta: float, effort: Effort, temperature: float = 1.0
) -> tuple[int, bool]:
    """Run mean field in place. Return the number of sweeps, and whether it came to rest."""
    for n_iter in range(1, effort.max_iter + 1):
        if relax(field, proba, beta, temperature) <= effort.tol:
            return n_iter, True
    return effort.max_iter, False


def mean_field(field: Field, beta: float, effort: Effort) -> Solution:
    proba = site_probabilities(field)
    n_iter, converged = settle(field, proba, beta, effort)
    return Solution(most_probable(field, proba), n_iter, converged)


def graph_cut(field: Field, beta: float, effort: Effort) -> Solution:
    """Cut once for two classes, which is exact. For more, let each class expand in turn."""
    expansion = Expansion(field, bonds(field, beta))
    if field.n_classes == 2:
        labels = np.minimum(field.best, 0)
        expansion.expand(labels, 1)
        return Solution(labels, 1, True)
    labels = descend(field, field.best.copy(), beta, max_iter=2).labels
    energy = np.inf
    for n_iter in range(1, effort.max_iter + 1):
        n_switched = sum(expansion.expand(labels, k) for k in range(field.n_classes))
        # Where labellings tie, rounding can switch sites back and forth for ever.
        previous, energy = energy, field.energy(labels, beta)
        is_tied = previous - energy <= _TIE * beta * n_switched
        if is_tied or n_switched <= effort.tol * field.lattice.n_sites:
            return descend(field, labels, beta)._replace(n_iter=n_iter)
    return Solution(descend(field, labels, beta).labels, effort.max_iter, False)


SOLVERS: dict[str, Solver] = {
    "icm": icm,
    "annealing": annealing,
    "gibbs": gibbs,
    "mean_field": mean_field,
    "graph_cut": graph_cut,
}
