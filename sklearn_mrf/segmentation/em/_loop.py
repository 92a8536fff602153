"""The one loop that fits a model to sites whose labels are hidden."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...emissions import Emission, fit_to_responsibilities, score_classes
from ...field import Energy, Stopping, diffuse, make_energy, mean_field_sweep
from ...priors import Prior, mean_field_beta, persistence
from ..sites import Sites, with_atlas
from ._shading import Shading

# From an energy and the last responsibilities (n_classes, n_sites) to the next.
EStep = Callable[[Energy, Array], Array]

_SWEEPS = 2  # of mean field between two M-steps
_RARE = 0.05  # a share
_AFFORDABLE = 0.25  # of the mean lead of a class
_VOTE_STEPS = 10  # a blur of about two sites
_VOTE_LIMIT = 5.0  # the most nats that one site can hold against a class


class Fit(NamedTuple):
    """Where EM ended. The emission is fitted in place."""

    emission: Emission
    responsibilities: Array  # (n_classes, n_sites)
    prior: Prior
    shading: Shading | None
    objective: float  # the mean log-likelihood of a site given its neighbours' probabilities
    n_iter: int
    converged: bool


def mean_field_step(energy: Energy, responsibilities: Array) -> Array:
    proba = energy.graph.scatter(responsibilities, 0)
    for _ in range(_SWEEPS):
        mean_field_sweep(energy, proba)
    return energy.graph.gather(proba)


def vote_step(
    energy: Energy, responsibilities: Array, n_steps: int = _VOTE_STEPS, discount: float = 0.0
) -> Array:
    """Give each site the class with the most evidence around it, less a `discount` of its own.

    It suits sites that overlap, whose scores are too sure for mean field to move a border.
    """
    evidence = energy.graph.gather(energy.scores).clip(-_VOTE_LIMIT)
    votes = diffuse(evidence, energy.graph, n_steps) - discount * evidence
    return as_responsibilities(first_maxima(votes), energy.n_classes)


def as_responsibilities(labels: Array, n_classes: int) -> Array:
    return np.equal.outer(np.arange(n_classes), labels).astype(np.float32)


def run_em(
    emission: Emission,
    sites: Sites,
    responsibilities: Array,
    stopping: Stopping,
    *,
    beta: float | None = None,
    prior: Prior | None = None,
    shading: Shading | None = None,
    noise: Array | None = None,
    refit: bool = True,
    e_step: EStep = mean_field_step,
) -> Fit:
    """Alternate between fitting the model and labelling the sites, from `responsibilities`.

    What is fitted: the emission if `refit`, `shading` if it is given, and `beta` and `prior`
    unless they are. `noise` goes to the emission's M-step.
    """
    X = sites.X
    for n_iter in range(1, stopping.max_iter + 1):  # noqa: B007
        weights = responsibilities * sites.weights
        if shading is not None:
            shading = shading.refit(sites, weights)
            X = shading.correct(sites)
        if refit:
            fit_to_responsibilities(emission, X, weights, noise)
        own_prior, own_beta = _estimate_prior(sites, responsibilities, beta)
        scores = score_classes(emission, X, len(weights))
        log_odds = (
            _guard_rare_classes(own_prior, scores, weights) if prior is None else prior.log_odds
        )
        unary = with_atlas(scores, sites.log_prior, own_prior.shares) + log_odds
        energy = make_energy(sites.graph, len(weights), unary.__getitem__, own_beta)
        previous = responsibilities
        responsibilities = e_step(energy, responsibilities)
        change = _change(previous, responsibilities, sites.weights)
        if change <= stopping.tol:
            break
    objective = _pseudo_likelihood(unary, log_odds, own_beta, sites, responsibilities)
    converged = bool(change <= stopping.tol)
    return Fit(
        emission, responsibilities, prior or own_prior, shading, objective, n_iter, converged
    )


def _change(old: Array, new: Array, weights: Array) -> float:
    """Return the share of the sites that moved, in which a rare class counts for more."""
    moved = np.abs(new - old) @ weights / len(weights)
    shares = new @ weights / len(weights)
    return float((moved / np.sqrt(len(new) * shares + 1e-4)).sum() / 2)


def _estimate_prior(
    sites: Sites, responsibilities: Array, beta: float | None
) -> tuple[Prior, float]:
    """Return the shares' prior, and a beta: the given one, or that of the labels' agreement."""
    n_classes = len(responsibilities)
    shares = responsibilities @ sites.weights / len(sites.X)
    if beta == 0 or n_classes == 1:
        return Prior.of_shares(shares), 0.0
    labels = sites.graph.scatter(first_maxima(responsibilities), -1)
    kept = persistence(sites.graph, labels)
    if beta is None:
        beta = mean_field_beta(sites.graph, kept, n_classes)
    return Prior.of_shares(shares, kept), beta


def _guard_rare_classes(prior: Prior, scores: Array, weights: Array) -> Array:
    """Return log odds that keep a rare class from feeding on the tail of a common one.

    While it is fitted it pays for its rarity at each site, as far as its evidence can afford.
    """
    if prior.shares.min() >= _RARE:
        return prior.log_odds
    commonest = prior.shares.argmax()
    leads = np.nan_to_num(scores.T - scores[:, commonest], posinf=1e30, neginf=-1e30)
    evidence = np.einsum("ki,ki->k", leads, weights) / weights.sum(axis=1).clip(1e-30)
    with np.errstate(divide="ignore"):
        whole = np.log(prior.shares / _RARE)
    return np.minimum(prior.log_odds, np.maximum(whole, -_AFFORDABLE * evidence))


def first_maxima(rows: Array) -> Array:
    """Return ``rows.argmax(axis=0)``, which numpy is slow at for few rows."""
    labels = np.zeros(rows.shape[1], np.int16)
    top = rows[0]
    for k in range(1, len(rows)):
        np.maximum(labels, (rows[k] > top) * np.int16(k), out=labels)
        top = np.maximum(top, rows[k])
    return labels


def _pseudo_likelihood(
    unary: Array, log_odds: Array, beta: float, sites: Sites, responsibilities: Array
) -> float:
    graph = sites.graph
    pull = graph.gather(graph.neighbor_sum(graph.scatter(responsibilities, 0)))
    pull = min(beta, 1e6) * pull.astype(float)
    density = _log_sum_exp(pull + unary.T) - _log_sum_exp(pull + log_odds[:, None])
    return float(density @ sites.weights / len(density))


def _log_sum_exp(rows: Array) -> Array:
    rows = rows.clip(-1e30)
    top = rows.max(axis=0)
    return top + np.log(np.exp((rows - top).clip(-40), dtype=np.float32).sum(axis=0))
