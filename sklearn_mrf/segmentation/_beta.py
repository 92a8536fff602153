"""The textbook estimates of beta, which take the sites' noise to be independent."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._compile import Array
from .._parameters import check_integer
from ._lattice import Field
from ._potts import starting_labels, swendsen_wang
from ._solvers import Effort, Solution, Solver, bonds, draw_labels, one_hot
from ._sweeps import pseudolikelihood_slope

# Where all sites agree, every estimate runs off to infinity.
_LARGEST_BETA = 10.0
_SWEEPS_PER_STEP = 4
# A sampled estimate has converged if the last two quarters of its path agree this well.
_DRIFT = 0.05


class Smoothing(NamedTuple):
    beta: float
    n_iter: int = 0
    converged: bool = True
    temperature: float = 1.0  # what evidence and beta are divided by, for probabilities
    solution: Solution | None = None  # from the estimates that alternate with a solver


def beta_from_agreement(q: float, n_classes: int) -> float:
    """Convert a share of agreeing neighbours to beta, as if the pairs were independent.

    This is ``ln((n_classes - 1) q / (1 - q))``, where `q` is the alpha of Lim, Yu and Pyun.

    Parameters
    ----------
    q : float
        The share, from 0 to 1. Chance agreement or less gives 0, and the result is at most 10.
    n_classes : int
        The number of classes.

    Returns
    -------
    beta : float
        The smoothing strength.

    Examples
    --------
    >>> from sklearn_mrf import beta_from_agreement
    >>> round(beta_from_agreement(0.75, 2), 4)
    1.0986
    """
    check_integer("n_classes", n_classes, 2)
    if not 0 <= q <= 1:
        raise ValueError(f"q is a share of pairs, so it must be between 0 and 1; got {q}.")
    odds = (n_classes - 1) * q / max(1 - q, 1e-12)
    return float(min(np.log(max(odds, 1)), _LARGEST_BETA))


def expected_agreement(field: Field, labels: Array, beta: float) -> float:
    """Return the mean probability that a pair agrees, given the data and all other labels."""
    lattice, members = field.lattice, one_hot(field, labels)
    fields = field.scores.copy()
    for here, there, weight in lattice.pairs():
        fields[:, here] += beta * weight * members[:, there]
        fields[:, there] += beta * weight * members[:, here]
    total = agreeing = 0.0
    for here, there, weight in lattice.pairs():
        first = softmax(fields[:, here] - beta * weight * members[:, there], axis=0)
        second = softmax(fields[:, there] - beta * weight * members[:, here], axis=0)
        alike = (first * second).sum(axis=0, dtype=float)[
            lattice.valid[here] & lattice.valid[there]
        ]
        agreeing += weight * (alike / (alike + (1 - alike) * np.exp(-beta * weight))).sum()
        total += weight * len(alike)
    return min(agreeing / total, 1.0)


def _alternate(
    field: Field, solver: Solver, effort: Effort, agreement: Callable[[Array, float], float]
) -> Smoothing:
    """Label with the current beta and update it from the labels, until the agreement settles."""
    seen: list[float] = []
    # A weaker start may change no label, and would then pass for the answer.
    beta = field.lattice.critical_beta(field.n_classes)
    for n_iter in range(1, effort.max_iter + 1):
        beta = beta_from_agreement(seen[-1], field.n_classes) if seen else beta
        solution = solver(field, beta, effort)
        share = agreement(solution.labels, beta)
        # Labels are discrete, so the iteration may end in a short cycle.
        if any(abs(share - earlier) <= effort.tol for earlier in seen):
            return Smoothing(beta, n_iter, True, solution=solution)
        seen.append(share)
    return Smoothing(beta, effort.max_iter, False, solution=solution)


def besag(field: Field, solver: Solver, effort: Effort) -> Smoothing:
    return _alternate(field, solver, effort, lambda labels, _: field.lattice.agreement(labels))


def mfa(field: Field, solver: Solver, effort: Effort) -> Smoothing:
    return _alternate(field, solver, effort, lambda z, beta: expected_agreement(field, z, beta))


def _follow(beta: float, step: Callable[[float], float], effort: Effort) -> Smoothing:
    """Move beta by noisy steps that shrink, and return its mean over the path's second half."""
    path = np.empty(effort.max_iter)
    for n_iter in range(effort.max_iter):
        move = np.clip(step(beta), -0.5, 0.5) / (1 + n_iter / 8)
        path[n_iter] = beta = float(np.clip(beta + move, 0, _LARGEST_BETA))
    half = path[len(path) // 2 :]
    drift = abs(half[: len(half) // 2 + 1].mean() - half[len(half) // 2 :].mean())
    converged = len(half) > 2 and drift <= _DRIFT * max(half.mean(), 1)
    return Smoothing(float(half.mean()), effort.max_iter, bool(converged))


def pseudolikelihood(field: Field, solver: Solver, effort: Effort) -> Smoothing:
    """Maximise the pseudo-likelihood of labels drawn given the data: a stochastic EM.

    Mean field in place of the draws would drive beta to infinity on weak evidence, because no
    site of a settled mean field goes against its neighbours.
    """
    lattice, labels, random = field.lattice, field.best.copy(), effort.random()
    graph = field.n_classes, lattice.runs, lattice.steps, bonds(field, 1.0)

    def newton_step(beta: float) -> float:
        for _ in range(_SWEEPS_PER_STEP):
            draw_labels(field, labels, beta, random)
        slope, curvature = pseudolikelihood_slope(labels, *graph, beta)
        return slope / (curvature + 1e-9)

    return _follow(lattice.critical_beta(field.n_classes), newton_step, effort)


def maximum_likelihood(field: Field, solver: Solver, effort: Effort) -> Smoothing:
    """Move beta until neighbours agree as often under the prior as given the data."""
    lattice, n_classes, random = field.lattice, field.n_classes, effort.random()
    start = lattice.critical_beta(n_classes)
    posterior, prior = field.best.copy(), starting_labels(lattice, n_classes, start, random)

    def step(beta: float) -> float:
        shares = np.zeros(2)
        for _ in range(_SWEEPS_PER_STEP):
            draw_labels(field, posterior, beta, random)
            swendsen_wang(lattice, prior, n_classes, beta, random)
            shares += lattice.agreement(posterior), lattice.agreement(prior)
        wanted, found = (beta_from_agreement(q, n_classes) for q in shares / _SWEEPS_PER_STEP)
        # The agreement's slope in beta grows with the number of neighbours.
        return 2 / lattice.weights.sum() * np.clip(wanted - found, -0.5, 0.5)

    return _follow(start, step, effort)
