"""Finding classes in sites without labels: a start, then EM, with shading if that does better."""

from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from ..._compile import Array
from ..._linalg import principal_axes
from ..._parameters import is_auto
from ...emissions import (
    ClassifierEmission,
    DensityEmission,
    Emission,
    GaussianEmission,
    HistogramEmission,
    principal_basis,
    weighted_moments,
)
from .._settings import Settings
from ..em import (
    PROMISING,
    TRIAL_STEPS,
    WORTHWHILE,
    EStep,
    Fit,
    Shading,
    as_responsibilities,
    brightness,
    first_maxima,
    mean_field_step,
    run_em,
    vote_step,
)
from ..labelling import Guess
from ..sites import Sites, centre_and_scale, is_quiet, own_noise
from ..training import Options
from ._regions import find_regions
from ._starts import Start, Starts

_COLOURS = 4
_MAX_AXES = 32  # principal components, in which classes are sought
_MAX_DIMENSIONS = 16  # of measurements, in which a start is sought


class Found(NamedTuple):
    fit: Fit
    n_distinct: int  # the classes that are left once those without a valley between are joined
    separations: Array | None = None  # for each number of classes from 1, if that was sought
    is_quantised: bool = False  # whether the classes are mere ranges of colours
    is_normal: bool = True  # whether the scores vary as the default beta supposes


def find_classes(
    emission: Emission,
    sites: Sites,
    options: Options,
    settings: Settings,
    guess: Guess | None = None,
) -> Found:
    """Return the classes of the sites, with shading if there is a `guess` at it that holds.

    The fit's emission is a working copy, or a stand-in.
    """
    if hasattr(emission, "adapt"):
        return Found(*find_regions(emission.adapt(sites.X, sites.graph), sites, options, settings))
    if isinstance(
        emission, ClassifierEmission | DensityEmission | GaussianEmission | HistogramEmission
    ):
        # A flexible model would only confirm the labels that it started from.
        emission = GaussianEmission()
        if sites.X.shape[1] > _MAX_AXES:
            sites = sites._replace(X=_reduced(sites.X))
    if sites.log_prior is not None and is_auto(options.class_prior):
        options = options._replace(class_prior="uniform")  # an atlas holds the shares already
    search = _Search(emission, options, settings, settings.stopping.random())
    if guess is None or (is_auto(options.shading) and guess.promise < PROMISING):
        return search.evenly(sites)
    shading = Shading.even(sites)._replace(coefficients=guess.coefficients)
    if not is_auto(options.shading):
        return search.shaded(sites, shading)
    shaded = search.at_most(TRIAL_STEPS).shaded(sites, shading)
    even = search.evenly(sites)
    n_left = settings.stopping.max_iter - shaded.fit.n_iter
    if n_left and not shaded.fit.converged and _is_better(sites, shaded, even):
        fit = search.at_most(n_left).em(sites, shaded.fit.responsibilities, shaded.fit.shading)
        fit = fit._replace(n_iter=shaded.fit.n_iter + fit.n_iter)
        if even.fit.converged and not fit.converged:
            return even  # a gain that never comes to rest follows the objects, not the light
        shaded = search.with_gains(sites, fit, shaded)
    return shaded if _is_better(sites, shaded, even) else even


def _is_better(sites: Sites, shaded: Found, even: Found) -> bool:
    gain = _sharpness(sites, shaded.fit) - _sharpness(sites, even.fit)
    # Between further classes that are not distinct, what the gain leaves is split arbitrarily.
    n_classes = len(shaded.fit.responsibilities)
    is_telling = n_classes in (2, shaded.n_distinct) or shaded.n_distinct > even.n_distinct
    return gain > WORTHWHILE and is_telling


def refit_ranges(found: Found, sites: Sites, options: Options, settings: Settings) -> Found:
    """Fit ranges of colours again, to other sites."""
    search = _Search(found.fit.emission, options, settings, settings.stopping.random())
    scores = found.fit.emission.log_likelihood(sites.X)
    start = search.starts(sites).settled(first_maxima(scores.T))
    fit = search.at_most(1).refine(sites, start, scores.shape[1])
    return found._replace(fit=fit._replace(converged=True))


class _Search(NamedTuple):
    emission: Emission
    options: Options
    settings: Settings
    random: np.random.Generator

    def evenly(self, sites: Sites) -> Found:
        """Run EM from the best start, and from further ones if `n_init` asks for them."""
        if (atlas := _informative_prior(sites)) is not None:
            return Found(self.em(sites, atlas), len(atlas))
        starts = self.starts(sites)
        first, separations = starts.first(self.options.n_classes)
        n_classes = self.options.n_classes or first.n_distinct
        if first.n_distinct < n_classes and self.is_quantising(sites):
            fit = self.at_most(1).refine(sites, first, n_classes)
            return Found(fit._replace(converged=True), first.n_distinct, is_quantised=True)
        fit = self.refine(sites, first, n_classes)
        n_starts = self.options.n_init
        if is_auto(n_starts):
            # With many channels a second start costs much, and the objective hardly tells.
            is_doubtful = first.n_distinct < n_classes and sites.X.shape[1] <= _COLOURS
            n_starts = 2 if is_doubtful and first.labels.max() + 1 == n_classes else 1
        for labels in islice(starts.further(n_classes), int(n_starts) - 1):
            other = self.refine(sites, first._replace(labels=labels), n_classes)
            fit = max(fit, other, key=lambda fit: fit.objective)
        return Found(fit, first.n_distinct, separations)

    def is_quantising(self, sites: Sites) -> bool:
        """Whether classes without a valley between them are mere ranges of a photograph's colours.

        EM has nothing to find then, and where it wanders to depends on the sample.
        """
        if self.settings.beta != "auto" or not is_auto(self.options.n_init):
            return False
        if not isinstance(self.emission, GaussianEmission) or sites.positions is None:
            return False
        _, basis = principal_basis(sites.X)
        return 1 < len(basis) <= _COLOURS and is_quiet(sites)

    def shaded(self, sites: Sites, guess: Shading) -> Found:
        """Start from the classes that the guessed gains reveal, and fit both together."""
        if (atlas := _informative_prior(sites)) is not None:
            return Found(self.em(sites, atlas, guess), len(atlas))
        starts = self.starts(sites._replace(X=guess.correct(sites)))
        first, separations = starts.first(self.options.n_classes)
        fit = self.refine(sites, first, self.options.n_classes or first.n_distinct, guess)
        return self.with_gains(sites, fit, Found(fit, first.n_distinct, separations))

    def with_gains(self, sites: Sites, fit: Fit, before: Found) -> Found:
        """Count the distinct classes again, now that the gains have changed."""
        assert fit.shading is not None
        starts = self.starts(sites._replace(X=fit.shading.correct(sites)))
        labels = first_maxima(fit.responsibilities)
        n_classes = len(fit.responsibilities)
        at_least = min(before.n_distinct, n_classes - 1)
        n_distinct = max(starts.judge(labels, n_classes).n_distinct, at_least)
        return Found(fit, n_distinct, before.separations)

    def refine(
        self, sites: Sites, start: Start, n_classes: int, shading: Shading | None = None
    ) -> Fit:
        responsibilities = as_responsibilities(start.labels, n_classes)
        # The user's shares name the classes in this order.
        responsibilities = responsibilities[dark_to_bright(brightness(sites.X), responsibilities)]
        if not start.n_steps or shading is not None or self.settings.beta != "auto":
            return self.em(sites, responsibilities, shading)
        # Regions that show only when smoothed are not left to dissolve into specks. A last step
        # then gives back the detail that the votes have rounded off.
        voted = self.em(sites, responsibilities, e_step=partial(vote_step, n_steps=start.n_steps))
        fit = self.at_most(1).em(sites, voted.responsibilities)
        return fit._replace(n_iter=voted.n_iter, converged=voted.converged)

    def at_most(self, n_steps: int) -> "_Search":
        """Return the search with no more steps of EM than these."""
        stopping = self.settings.stopping.at_most(n_steps)
        return self._replace(settings=self.settings._replace(stopping=stopping))

    def em(
        self,
        sites: Sites,
        start: Array,
        shading: Shading | None = None,
        e_step: EStep = mean_field_step,
    ) -> Fit:
        noise = None
        if isinstance(self.emission, GaussianEmission) and not self.settings.is_plain:
            noise = own_noise(sites.X if shading is None else shading.correct(sites), sites.graph)
        return run_em(
            clone(self.emission, safe=False),
            sites,
            start,
            self.settings.stopping,
            beta=None if isinstance(self.settings.beta, str) else self.settings.beta,
            prior=self.options.prior(len(start)),
            shading=shading,
            noise=noise,
            e_step=e_step,
        )

    def starts(self, sites: Sites) -> Starts:
        if hasattr(self.emission, "embed"):
            points = self.emission.embed(sites.X, sites.graph).T
            return Starts(np.ascontiguousarray(points, np.float32), None, sites, self.random)
        return Starts(*_in_units_of_noise(sites), sites, self.random)


def dark_to_bright(values: Array, weights: Array) -> Array:
    """Return the classes in the order of their mean value, and last the empty ones."""
    sizes = weights.sum(axis=1)
    means = np.where(sizes > 0, weights @ values / sizes.clip(1e-30), np.inf)
    return np.argsort(means, kind="stable")


def _reduced(X: Array) -> Array:
    """Return the leading principal components, and a column that keeps the mean the brightness.

    The map is linear, so a gain acts on them as it does on the sites.
    """
    _, basis = principal_basis(X)
    components = basis[: _MAX_AXES - 1] @ X.T
    light = brightness(X)
    light *= len(components) / (np.ptp(light) or 1)
    return np.vstack([components, light - components.sum(axis=0)]).T


def _informative_prior(sites: Sites) -> Array | None:
    """Return the probabilities (n_classes, n_sites) of an atlas that tells the classes apart."""
    if sites.log_prior is None or not np.ptp(sites.log_prior, axis=1).any():
        return None
    proba = np.exp(sites.log_prior.T)
    return (proba / proba.sum(axis=0)).astype(np.float32)


def _in_units_of_noise(sites: Sites) -> tuple[Array, Array]:
    """Return the sites and their own noise, both as (n_dimensions, n_sites)."""
    values = centre_and_scale(sites.X)
    noise = own_noise(values, sites.graph)
    units = np.sqrt(np.mean(noise**2, axis=0) + 1e-3 * values.var(axis=0))
    axes = np.diag(1 / np.where(units > 0, units, 1))
    if len(axes) > _MAX_DIMENSIONS:
        _, principal = principal_axes(axes @ (values.T @ values) @ axes)
        axes = principal[:_MAX_DIMENSIONS] @ axes
    return np.dot(axes, values.T).astype(np.float32), np.dot(axes, noise.T).astype(np.float32)


def _sharpness(sites: Sites, fit: Fit) -> float:
    """Return the mean log-likelihood of the sites and their labels, under Gaussian classes."""
    center, basis = principal_basis(sites.X)
    X = sites.X if fit.shading is None else fit.shading.correct(sites)
    white = np.dot(basis[:_MAX_DIMENSIONS], (X - center).T)
    sizes, _, covariances = weighted_moments(white, fit.responsibilities * sites.weights)
    floor = 1e-2 * np.average(covariances, 0, sizes) + 1e-6 * np.eye(len(white))
    spread = np.average(np.linalg.slogdet(covariances + floor)[1], weights=sizes) / 2
    labels = sites.graph.scatter(fit.responsibilities.argmax(axis=0).astype(np.int16), -1)
    _, borders = sites.graph.count_pairs(labels)
    return -spread - sites.graph.critical_beta(len(sizes)) * borders / len(X)
