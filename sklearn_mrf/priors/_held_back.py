"""The prior that does best on labels which the emission has not seen."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from .._compile import Array
from ..field import LARGEST_SCORE, Energy, Graph, Lattice, Stopping, make_energy
from ._contrast import USUAL_CONTRAST, weigh_pairs
from ._posterior import probabilities
from ._shares import Prior
from ._smoothing import Smoothing

# The weight of the log shares starts here. Bayes's rule has 1, but the mean IoU cares more for rare
# classes, and a field counts a site's share again through its neighbours.
_FIRST_WEIGHT = 0.75
_WEIGHT_STEP = 0.25
# No class is held rarer than this, or a classifier's floored probabilities could not find it.
_LEAST_ODDS = 2e-3
_FIRST_BETA = 0.5
_BETA_RATIO = 2.5
_N_BETAS = 7
_PROGRESS = 0.02  # the share of what is still wrong that a step of the search must mend
_WORTH_A_SOLVER = 0.05  # the same for a field at all, which may double the time to predict
_TEMPERATURES = (0.5, 256.0)
_CALIBRATING_PIXELS = 2**15
_LEAST_PROBABILITY = 1e-30

Labeller = Callable[[Energy], Array]  # to labels (n_slots,)


class HeldBack(NamedTuple):
    """Labelled pixels, and the scores around them of an emission that was fitted without them."""

    graph: Graph
    scores: Array  # (n_sites, n_classes), with an atlas if there is one
    sites: Array  # (n_pixels,): the site of each pixel
    truth: Array  # (n_pixels,): its class
    weights: Array  # (n_pixels,): how many pixels it stands for
    groups: Array  # (n_pixels,): from 0 up; the errors of different groups are independent
    colors: Array | None = None  # (n_channels, *lattice), if contrast is to be tried

    def energy(self, log_odds: Array, beta: float = 0.0) -> Energy:
        n_classes = len(log_odds)
        return make_energy(self.graph, n_classes, lambda rows: self.scores[rows] + log_odds, beta)

    def mean_ious(self, labels: Array) -> Array:
        """Score `labels` (n_slots,) on all pixels, and then without each group in turn."""
        n_classes = self.scores.shape[1]
        n_groups = self.groups.max() + 1
        found = self.graph.gather(labels)[self.sites]
        cells = (self.groups * n_classes + self.truth) * 2 + (found == self.truth)
        by_truth = np.bincount(cells, self.weights, n_groups * n_classes * 2)
        missed, hit = np.moveaxis(by_truth.reshape(n_groups, n_classes, 2), -1, 0)
        claimed = np.bincount(self.groups * n_classes + found, self.weights, hit.size)
        counts = np.stack([hit, missed, claimed.reshape(hit.shape)])
        totals = counts.sum(axis=1, keepdims=True)
        hit, missed, claimed = np.concatenate([totals, totals - counts], axis=1)
        is_held = hit + missed > 0
        ious = hit / np.where(is_held, claimed + missed, np.inf)
        return ious.sum(axis=1) / is_held.sum(axis=1).clip(1)


class Trial(NamedTuple):
    """A prior, and how it did."""

    weight: float  # of the log odds
    beta: float
    labels: Array  # (n_slots,)
    mean_ious: Array

    @property
    def score(self) -> float:
        return float(self.mean_ious[0])

    def mends(self, other: "Trial", share: float) -> bool:
        """Whether it makes up over this share of what the other's score lacks."""
        return self.score - other.score > share * (1 - other.score)

    def beats(self, other: "Trial") -> bool:
        """Whether the gain is worth having, and more than its standard error by the jackknife."""
        gain, *others = self.mean_ious - other.mean_ious
        error = np.sqrt((len(others) - 1) * np.var(others))
        return bool(gain > error) and self.mends(other, _PROGRESS)


class PriorSearch(NamedTuple):
    """A greedy search for the weight of the shares, and for beta."""

    held: HeldBack
    prior: Prior  # at full weight
    is_weighed: bool  # or else it is taken as it is
    label: Labeller

    @classmethod
    def of_counts(cls, held: HeldBack, counts: Array, label: Labeller) -> "PriorSearch":
        # Nothing would show harm to a class that is not held back, so none is rarer than those.
        least = max(counts[held.truth].min() / counts.max(), _LEAST_ODDS)
        log_odds = np.log(np.maximum(counts / counts.max(), least))
        return cls(held, Prior(counts / counts.sum(), log_odds), True, label)

    def energy(self, weight: float, beta: float = 0.0) -> Energy:
        return self.held.energy(weight * self.prior.log_odds, beta)

    def attempt(self, weight: float, beta: float) -> Trial:
        labels = self.label(self.energy(weight, beta))
        return Trial(weight, beta, labels, self.held.mean_ious(labels))

    def at_beta(self, beta: float) -> Trial:
        """Choose the weight."""
        if not self.is_weighed:
            return self.attempt(1.0, beta)
        first = self.attempt(_FIRST_WEIGHT, beta)
        lighter = self._step_weight(first, -_WEIGHT_STEP)
        return self._step_weight(first, _WEIGHT_STEP) if lighter is first else lighter

    def _step_weight(self, best: Trial, step: float) -> Trial:
        while self.is_weighed and 0 <= best.weight + step <= 1:
            trial = self.attempt(best.weight + step, best.beta)
            if not trial.beats(best):
                break
            best = trial
        return best

    def raise_beta(self, start: Trial) -> Trial:
        """Go up from a trial without a field, for as long as that helps.

        The stronger the field, the less weight the shares can bear.
        """
        best = start
        last = start
        for beta in (self._first_beta() * _BETA_RATIO ** np.arange(_N_BETAS)).tolist():
            if best.score == 1:
                break
            trial = self._step_weight(self.attempt(last.weight, beta), -_WEIGHT_STEP)
            if trial.beats(best):
                best = trial
            elif trial.score <= last.score:
                break
            last = trial
        return best if best.mends(start, _WORTH_A_SOLVER) else start

    def _first_beta(self) -> float:
        """Faint evidence needs a lower start, or the field would erase everything at once."""
        scores = self.held.scores[:: len(self.held.scores) // 1000 + 1]
        second, top = np.sort(scores.clip(-LARGEST_SCORE), axis=1)[:, -2:].T
        return min(_FIRST_BETA, float(np.mean(top - second, dtype=float)))

    def with_contrast(self, contrast: float) -> "PriorSearch":
        graph = self.held.graph
        if self.held.colors is None or not isinstance(graph, Lattice):
            return self
        held = self.held._replace(graph=weigh_pairs(graph, self.held.colors, contrast))
        return self._replace(held=held, prior=self.prior._replace(contrast=contrast))

    def try_contrast(self, trial: Trial) -> tuple["PriorSearch", Trial]:
        """Return the search with the usual contrast, and its trial, if that does better.

        Edges protect fine detail, so the field may then bear a higher beta.
        """
        weighted = self.with_contrast(USUAL_CONTRAST)
        if weighted is self:
            return self, trial
        trials = [weighted.attempt(trial.weight, trial.beta * ratio) for ratio in (1, _BETA_RATIO)]
        best = max(trials, key=lambda each: each.score)
        return (weighted, best) if best.beats(trial) else (self, trial)

    def refine_beta(self, trial: Trial) -> Trial:
        """Try halfway to each of the neighbouring betas, and again if that helped much."""
        for ratio in (_BETA_RATIO**0.5, _BETA_RATIO**0.25):
            if not trial.beta:
                break
            start = trial
            others = [self.attempt(start.weight, start.beta * each) for each in (ratio, 1 / ratio)]
            trial = max([start, *others], key=lambda each: each.score)
            if not trial.mends(start, _PROGRESS):
                break
        return trial

    def temperature(self, trial: Trial, stopping: Stopping) -> float:
        """Return the temperature whose probabilities have the lowest Brier score.

        The log loss would be ruled by the few pixels that are wrongly labelled.
        """
        if trial.score == 1:  # nothing tells how doubtful to be
            return 1.0
        energy = self.energy(trial.weight)
        few = slice(None, None, len(self.held.truth) // _CALIBRATING_PIXELS | 1)
        slots = self.held.graph.slots()[self.held.sites[few]]
        fit = partial(_fit_log_temperature, self.held.truth[few], self.held.weights[few])
        first = fit(energy.scores[:, slots])
        if not trial.beta:
            return float(np.exp(first))

        def excess(log_temperature: float) -> float:
            """Return by how much the field's probabilities would still have to be tempered."""
            smoothing = Smoothing(trial.beta, float(np.exp(log_temperature)))
            proba = probabilities(energy, smoothing, trial.labels, stopping)
            return fit(np.log(proba[:, slots].clip(_LEAST_PROBABILITY)))

        # One step of the secant method, as each call costs several solvers.
        step = excess(first)
        slope = (step - excess(first + step)) / step if step else 1.0
        return float(np.clip(np.exp(first + step / np.clip(slope, 0.5, 4)), *_TEMPERATURES))

    def result(self, trial: Trial) -> Prior:
        """Return the trial's prior, without its beta."""
        return self.prior._replace(log_odds=trial.weight * self.prior.log_odds)


def _fit_log_temperature(truth: Array, weights: Array, scores: Array) -> float:
    """Minimise the Brier score of the softmax of `scores` (n_classes, n_pixels)."""
    scores = np.ascontiguousarray(scores.clip(-LARGEST_SCORE))

    def brier(log_temperature: float) -> float:
        proba = softmax(scores * np.float32(np.exp(-log_temperature)), axis=0)
        proba[truth, np.arange(len(truth))] -= 1
        return float(weights @ np.einsum("ki,ki->i", proba, proba))

    return float(minimize_scalar(brier, bounds=np.log(_TEMPERATURES), options={"xatol": 0.02}).x)
