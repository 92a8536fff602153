"""Finding one image's shading, given classes that are already fitted."""

from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import entr

from ..._compile import Array
from ...images import spread
from ..em import (
    PROMISING,
    TRIAL_STEPS,
    WORTHWHILE,
    Fit,
    Shading,
    as_responsibilities,
    brightness,
    run_em,
)
from ..sites import Sites
from ._model import Model

_GUESSING_STEPS = 6
_N_BINS = 128
_EXPOSURES = 2 ** np.linspace(-4, 4, 129)
_EXPOSURE_SITES = 128
_PROMISE_SITES = 2048
_PROMISE_STEPS = 4
_FARTHEST = 6.0  # deviations; a site further from every class is an artefact


class _Brightness(NamedTuple):
    """An emission of brightness alone, which is all that a gain changes."""

    means: Array
    deviations: Array

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        return self

    def distances(self, values: Array) -> Array:
        """Return (n_classes, n_sites), in deviations."""
        return np.abs(values - self.means[:, None]) / self.deviations[:, None]

    def log_likelihood(self, X: Array) -> Array:
        distances = self.distances(X[:, 0]).clip(max=_FARTHEST)
        return (-(distances**2) / 2 - np.log(self.deviations)[:, None]).T

    def density(self, X: Array) -> Array:
        """Return the log density of each site, if the classes are equally likely."""
        scores = self.log_likelihood(X).T
        return np.log(np.exp(scores - scores.max()).sum(axis=0)) + scores.max()

    def proba(self, values: Array, log_prior: Array | None) -> Array:
        scores = self.log_likelihood(values[:, None]) + (
            0 if log_prior is None else np.nan_to_num(log_prior)
        )
        proba = np.exp(scores.T - scores.T.max(axis=0))
        return (proba / proba.sum(axis=0)).astype(np.float32)


class Guess(NamedTuple):
    coefficients: Array  # (n_images, n_terms)
    promise: float  # by how many nats these gains lower the histogram's entropy


def guess_shading(sites: Sites, n_classes: int) -> Guess:
    """Return gains to start a search from, given sites scattered over the images.

    This is k-means on their brightness. Its classes may split the light instead of the objects,
    so it also starts from the gain of a single class.
    """
    sample = sites._replace(X=brightness(sites.X)[:, None])
    flat = Shading.even(sample)
    starts = (flat, flat.of_one_class(sample))
    fits = [_cluster_brightness(sample, start, n_classes) for start in starts]
    low, high = np.quantile(sample.X, [0.005, 0.995])
    entropies = [_entropy(each.correct(sample), sample.weights, high - low) for each in fits]
    promise = _entropy(sample.X, sample.weights, high - low) - min(entropies)
    return Guess(fits[np.argmin(entropies)].coefficients, promise)


def _entropy(values: Array, weights: Array, span: float) -> float:
    """Return that of a smoothed histogram, whose bins are a fixed share of `span`."""
    if span <= 0:
        return 0.0
    bins = ((values[:, 0] - np.median(values)) / span + 2).clip(0, 4) * _N_BINS
    counts = np.bincount(bins.astype(np.intp), weights, 4 * _N_BINS + 1)
    return float(entr(gaussian_filter1d(counts / counts.sum(), 2)).sum())


def _cluster_brightness(sites: Sites, shading: Shading, n_classes: int) -> Shading:
    """Run k-means, and in its later steps refit the gains too."""
    values = shading.correct(sites)[:, 0]
    low, high = np.quantile(values, [0.01, 0.99])
    levels = np.linspace(low, high, 2 * n_classes + 1)[1::2]
    for step in range(2 * _GUESSING_STEPS):
        labels = np.searchsorted((levels[1:] + levels[:-1]) / 2, values)
        if step >= _GUESSING_STEPS:
            shading = shading.refit(sites, as_responsibilities(labels, n_classes) * sites.weights)
            values = shading.correct(sites)[:, 0]
        sizes = np.bincount(labels, sites.weights, n_classes)
        sums = np.bincount(labels, sites.weights * values, n_classes)
        levels = np.sort(np.divide(sums, sizes, out=levels, where=sizes > 0))
    return shading


def estimate_gain(model: Model, sites: Sites) -> Array | None:
    """Return the coefficients of the image's gain, or None if even light explains it as well."""
    assert model.brightness is not None
    classes = _Brightness(*model.brightness.T)
    sites = sites._replace(X=brightness(sites.X)[:, None])
    flat = Shading.even(sites, model.brightness)
    stopping = model.settings.stopping

    def run(shading: Shading | None, n_steps: int, start: Array | None = None) -> Fit:
        if start is None:
            values = sites.X if shading is None else shading.correct(sites)
            start = classes.proba(values[:, 0], sites.log_prior)
        fit = run_em(classes, sites, start, stopping.at_most(n_steps), shading=shading, refit=False)
        return fit._replace(objective=fit.objective - _shrinkage(fit.shading, sites))

    to_beat = -np.inf
    if not model.is_shaded:
        if _promise(model, sites, classes) < PROMISING:
            return None
        to_beat = run(None, 2).objective + WORTHWHILE
    starts = [_expose(flat, sites, classes), _expose(flat.of_one_class(sites), sites, classes)]
    trials = [run(start, TRIAL_STEPS) for start in starts]
    if all(trial.objective <= to_beat for trial in trials):
        return None
    fits = [
        trial if trial.converged else run(trial.shading, stopping.max_iter, trial.responsibilities)
        for trial in trials
    ]
    fit = max(fits, key=lambda fit: fit.objective)
    assert fit.shading is not None
    return fit.shading.coefficients[0] if fit.objective > to_beat else None


def _promise(model: Model, sites: Sites, classes: _Brightness) -> float:
    """Return what a few steps towards a gain add to the mean log-likelihood of a few sites."""
    is_drawn = np.zeros(len(sites.X), bool)
    is_drawn[spread(len(sites.X), _PROMISE_SITES)] = True
    sites = sites.subset(is_drawn)
    shading = _expose(Shading.even(sites, model.brightness), sites, classes)
    for _ in range(_PROMISE_STEPS):
        proba = classes.proba(shading.correct(sites)[:, 0], sites.log_prior)
        shading = shading.refit(sites, proba * sites.weights)
    gains = classes.density(shading.correct(sites)) - classes.density(sites.X)
    return np.average(gains, weights=sites.weights) - _shrinkage(shading, sites)


def _shrinkage(shading: Shading | None, sites: Sites) -> float:
    """Return what dividing by the gain adds to a density, merely by shrinking the values.

    Stretching them earns nothing in return, or a blank image would go to the brightest class.
    """
    if shading is None:
        return 0.0
    return max(0.0, float(np.log(shading.gain()) @ sites.weights / sites.weights.sum()))


def _expose(shading: Shading, sites: Sites, classes: _Brightness) -> Shading:
    """Scale the gain to where the classes best explain the values; in doubt, not at all."""
    few = spread(len(sites.X), _EXPOSURE_SITES)
    values = shading.correct(sites)[few] / _EXPOSURES
    densities = classes.density(values.reshape(-1, 1)).reshape(values.shape)
    stops = np.log(_EXPOSURES)
    fits = np.average(densities, 0, sites.weights[few]) - stops.clip(0) - WORTHWHILE * abs(stops)
    return shading._replace(coefficients=shading.coefficients * _EXPOSURES[fits.argmax()])
