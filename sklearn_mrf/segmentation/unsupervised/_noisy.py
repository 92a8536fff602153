"""Regions under noise that Gaussians miss: speckle, few photons, impulses, or a coarse grain.

Gaussians would spend a class on the noise's tail, or split the noise at a threshold. Ranks have no
tail, so the regions are sought in their local means, and each class's histogram is then measured.

References
----------
Jones and Sibson (1987), "What is projection pursuit?", for the negentropy from moments.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from ..._compile import Array
from ...emissions import HistogramEmission
from ...field import diffuse
from ...images import spread
from .._settings import Settings
from ..em import EStep, Fit, as_responsibilities, first_maxima, mean_field_step, run_em, vote_step
from ..sites import Sites, centre_and_scale, class_residuals, is_quiet
from ..training import Options
from ._search import Found, dark_to_bright
from ._starts import Start, Starts

_MOST_VALUES = 4  # of a site; a sum over many is about normal
_MISFIT = 0.015  # nats a site; Rayleigh noise loses a little more
_LARGEST_MISFIT = 1.0  # of one class, so that a rare one does not decide
# Steps of diffusion: for thin regions, for most, and to see through a grain.
_NARROW, _WIDE, _WIDEST = 2, 10, 25
_VOTES = 3  # steps of EM; after many, histograms would drift away from the regions
_STRUCTURE = 1.5  # times the variance that smoothing leaves of independent noise
# The share of the variance that a narrow blur removes: where Gaussians have found no valley, and
# where they have but it may be that of a tail.
_SOME_GRAIN, _MUCH_GRAIN = 0.03, 0.15
_UNEXPLAINED = 0.15  # of the variance within classes, that the widest blur leaves


def find_noisy_regions(
    sites: Sites,
    gaussians: Found,
    sample_widely: Callable[[], Sites],
    options: Options,
    settings: Settings,
) -> tuple[Sites, Found] | None:
    """Return histogram classes and their sites, or None if the `gaussians` are to be believed."""
    if sites.X.shape[1] > _MOST_VALUES or gaussians.fit.shading is not None:
        return None
    has_valleys = gaussians.n_distinct == len(gaussians.fit.responsibilities)
    if gaussians.is_normal and has_valleys:
        return None
    if not is_quiet(sites):
        if gaussians.is_normal:
            return None
        if found := _find_under_noise(sites, gaussians, options, settings):
            return sites, found
    if options.n_classes is None:
        return None
    if _grain_share(sites) < (_MUCH_GRAIN if has_valleys else _SOME_GRAIN):
        return None
    sites = sample_widely()
    found = _find_under_grain(sites, options, settings)
    return None if found is None else (sites, found)


def are_normal(sites: Sites, responsibilities: Array) -> bool:
    """Whether the values in each class are about normal."""
    weights = responsibilities * sites.weights
    weights = weights[weights.sum(axis=1) > 0]
    columns = spread(sites.X.shape[1], _MOST_VALUES)
    return all(_misfit(sites.X[:, column], weights) <= _MISFIT for column in columns)


def _misfit(values: Array, weights: Array) -> float:
    """Return about how many nats a site loses if its class is taken to be normal."""
    sizes = weights.sum(axis=1)
    weights = weights / sizes[:, None]
    values = (values - values[0]) / (np.ptp(values) or 1)
    errors = values - (weights @ values)[:, None]
    squares = errors**2
    variances = np.vecdot(weights, squares).clip(1e-30)
    skewness = np.vecdot(weights, squares * errors) / variances**1.5
    kurtosis = np.vecdot(weights, squares**2) / variances**2
    negentropy = (skewness**2 / 12 + (kurtosis - 3) ** 2 / 48).clip(max=_LARGEST_MISFIT)
    negentropy[variances <= 1e-30] = 0  # flat values have no noise
    # A sample of a normal class has this much by chance: a chi-square of 2 degrees, over 2n.
    return float((sizes @ negentropy - 2 * len(sizes)) / sizes.sum())


def _grain_share(sites: Sites) -> float:
    values = centre_and_scale(sites.X).T
    grain = values - diffuse(values, sites.graph, _NARROW)
    return float(grain.var() / (values.var() or 1))


def _find_under_noise(
    sites: Sites, gaussians: Found, options: Options, settings: Settings
) -> Found | None:
    """Return the regions under independent noise, or None if there are none."""
    scores = _normal_scores(sites.X)
    if not _has_structure(scores, _WIDE, sites, settings):
        return None

    def measure(start: Start, n_steps: int) -> Found:
        voted = _vote(sites, scores, start, n_steps, options, settings)
        # A last step gives back the detail that the votes have rounded off.
        fit = _run_em(sites, voted.responsibilities, 1, options, settings)
        return Found(fit, start.n_distinct, is_normal=False)

    candidates = []
    for n_steps in (_WIDE, _NARROW, _WIDEST):
        start, separations = _starts(sites, scores, n_steps, settings).first(options.n_classes)
        candidates.append(measure(start, n_steps))
        if options.n_classes in (None, start.n_distinct):
            break
    n_classes = options.n_classes or start.n_distinct
    if n_classes == 1:
        return None
    if gaussians.n_distinct == n_classes:  # ranks hide how far a rare class stands out
        labels = first_maxima(gaussians.fit.responsibilities)
        candidates.append(measure(Start(labels, n_classes), _NARROW))
    found = max(candidates, key=lambda found: found.fit.objective)._replace(separations=separations)
    # What is finer than these regions may be the very thing to find, as print is on a page.
    residuals = class_residuals(scores.T, found.fit.responsibilities).T
    return None if _has_structure(residuals, _NARROW, sites, settings) else found


def _find_under_grain(sites: Sites, options: Options, settings: Settings) -> Found | None:
    """Return the regions under noise that near neighbours share, if all are distinct."""
    scores = _normal_scores(sites.X)
    start, _ = _starts(sites, scores, _WIDEST, settings).first(options.n_classes)
    if start.n_distinct != options.n_classes:
        return None
    # A photograph also has regions once it is blurred, but they hold detail at every scale.
    residuals = class_residuals(scores.T, as_responsibilities(start.labels, start.n_distinct)).T
    if diffuse(residuals, sites.graph, _WIDEST).var() > _UNEXPLAINED * residuals.var():
        return None
    return Found(_vote(sites, scores, start, _WIDEST, options, settings), start.n_distinct)


def _has_structure(values: Array, n_steps: int, sites: Sites, settings: Settings) -> bool:
    """Whether smoothing leaves clearly more of (n_values, n_sites) than if they were shuffled."""
    shuffled = settings.stopping.random().permutation(values, axis=1)
    left = diffuse(values, sites.graph, n_steps).var(axis=1)
    by_chance = diffuse(shuffled, sites.graph, n_steps).var(axis=1)
    return bool((left > _STRUCTURE * by_chance).any())


def _starts(sites: Sites, scores: Array, n_steps: int, settings: Settings) -> Starts:
    """Return the starts for the local means of `scores` (n_values, n_sites)."""
    points = diffuse(scores, sites.graph, n_steps)
    noise = points - diffuse(points, sites.graph, n_steps)
    points /= noise.std(axis=1, keepdims=True).clip(1e-6)
    return Starts(points, np.zeros_like(points), sites, settings.stopping.random())


def _vote(
    sites: Sites, scores: Array, start: Start, n_steps: int, options: Options, settings: Settings
) -> Fit:
    """Fit histograms to the classes that the sites within `n_steps` of diffusion vote for.

    A site has no vote of its own, or its class's histogram would only confirm its value.
    """
    members = as_responsibilities(start.labels, options.n_classes or start.n_distinct)
    members = members[dark_to_bright(scores.mean(axis=0), members)]
    probe = settings.stopping.random().choice([-1, 1], (1, len(sites.X)))
    own_share = float(np.mean(probe * diffuse(probe, sites.graph, n_steps)))
    votes = partial(vote_step, n_steps=n_steps, discount=own_share)
    return _run_em(sites, members, _VOTES, options, settings, votes)


def _run_em(
    sites: Sites,
    start: Array,
    n_steps: int,
    options: Options,
    settings: Settings,
    e_step: EStep = mean_field_step,
) -> Fit:
    stopping = settings.stopping.at_most(n_steps)
    prior = options.prior(len(start))
    fit = run_em(HistogramEmission(), sites, start, stopping, prior=prior, e_step=e_step)
    return fit._replace(converged=True)


def _normal_scores(X: Array) -> Array:
    """Return (n_values, n_sites): the normal quantile of each rank. Ties share their middle one."""
    scores = []
    for values in X.T:
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        scores.append(ndtri((np.cumsum(counts) - counts / 2) / len(values)).take(inverse))
    return np.array(scores)
