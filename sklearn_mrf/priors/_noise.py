"""How the scores vary inside the regions of a labelling, and how they change at its borders.

A site's *margin* is how far its best class scores above its second. Its *lead* is how far its
label scores above that label's *rival*, the class with the most evidence against it.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import entr

from .._compile import Array
from ..field import LARGEST_SCORE, Graph
from ..images import spread

# Pairs at whose ends the noise is measured: enough for errors of a few percent.
_N_PAIRS = 2**13
# Scores count down to this many typical margins, so that a few cannot set the variance.
_LOWEST_SCORE = -16
# A margin this many times the lower quartile is as good as a given class: a fill value, say.
_BEYOND_DOUBT = 100
# A smaller class counts as this large, so that a few odd sites in it are not prevalent noise.
_FEWEST_ENDS = 1000
# A class with no more inner pairs than this beyond its sites is a handful of specks.
_FEWEST_INNER = 10
# A border is a step where the scores make this much of their change in one pair.
_MOST = 0.7
# Keeps the length finite where the scores hardly change.
_LARGEST_CORRELATION = 0.95


class Noise(NamedTuple):
    """The lead inside regions. Each class counts as much as it has sites that are overruled."""

    mean: float
    deviation: float
    length: float  # the number of sites in a line that share their noise
    overruled: float  # the share of the sites whose label is not their best class
    prevalence: float  # that share in the class where it is second highest


class Borders(NamedTuple):
    log_odds: float  # that a neighbour has a site's class, rather than one given other class
    n_rivals: float  # the effective number of classes that one class meets
    sharpness: float  # the step in the scores across a border, over that between its regions
    step_share: float  # the share of the borders that make most of that step at once
    erasing_bond: float  # what the weaker class at a typical border gains, for each pair of it


class Evidence:
    """The scores on a graph, laid out to be measured against one labelling after another.

    `scores` is (n_classes, n_sites), with 0 for each site's best class.

    Attributes
    ----------
    margin : float
        The median margin, or 0 if no site both prefers a class and allows another.
    relative_scores : ndarray of shape (n_classes, n_sites)
        The scores over `margin`, so that their squares stay within float32.
    pair_weight : float
        The weight of a typical pair.
    n_axes : float
        The number of such pairs for each site, which on a lattice is its dimension.
    """

    def __init__(self, graph: Graph, scores: Array) -> None:
        self.graph = graph
        tails, heads, weights = graph.edges()
        self._pairs = np.array([tails, heads], np.intp)
        total_weight = weights.sum(dtype=float)
        self.pair_weight = float(np.square(weights, dtype=float).sum() / total_weight)
        self.n_axes = float(total_weight / self.pair_weight / graph.n_sites)
        self._weights = weights / np.float32(self.pair_weight)
        self._n_pairs = total_weight / self.pair_weight

        chosen = spread(len(tails), _N_PAIRS)
        ends = self._pairs.take(chosen, axis=1)
        margins = _find_margins(scores.take(ends, axis=1))
        is_telling = _find_telling(margins)
        self.margin = float(np.median(margins[is_telling])) if is_telling.any() else 0.0
        unit = self.margin or 1.0
        self.relative_scores = np.maximum(scores, max(_LOWEST_SCORE * unit, -LARGEST_SCORE)) / unit
        self._ends = ends[is_telling]
        self._end_scores = self.relative_scores.take(self._ends, axis=1)
        self._end_best = (self._end_scores == 0).astype(np.float32)
        # Where both ends of a chosen pair tell, their places among the ends, and its weight.
        places = np.cumsum(is_telling).reshape(2, -1) - 1
        both_tell = is_telling.all(axis=0)
        self._end_pairs = places.compress(both_tell, axis=1)
        self._end_weights = self._weights[chosen[both_tell]]

    def _odds(self, scores: Array, temperature: float) -> Array:
        # The floor keeps out slow subnormal numbers.
        return np.exp(np.maximum(scores * np.float32(self.margin / temperature), -40))

    def expected_error(self, temperature: float = 1.0) -> float:
        """Return the share of sites whose best class is wrong, if the scores are calibrated."""
        return float(1 - np.mean(1 / self._odds(self._end_scores, temperature).sum(0), dtype=float))

    def temperature_for(self, error: float) -> float:
        """Return the temperature, at least 1, at which `error` is to be expected."""
        hottest = -_LOWEST_SCORE * self.margin
        if not self.expected_error() < error < self.expected_error(hottest):
            return 1.0

        # brentq leaves its function in a reference cycle, so that must not hold these arrays.
        def excess(log_temperature: float, evidence: Evidence) -> float:
            return evidence.expected_error(np.exp(log_temperature)) - error

        return float(np.exp(brentq(excess, 0, np.log(hottest), args=(self,), xtol=0.01)))

    def persistence(self, temperature: float) -> tuple[float, float]:
        """Estimate, without labels, how much more often than by chance neighbours agree.

        Return that, from 0 to 1 but for chance, and its standard error. The variance of calibrated
        probabilities tells how much of it is signal, and independent noise leaves only the signal
        in the covariance of neighbours. Shared noise makes the estimate too high.
        """
        n_classes = len(self.relative_scores)
        centred = self._odds(self.relative_scores, temperature)
        centred /= centred.sum(axis=0)
        centred -= 1 / n_classes
        centred = self.graph.scatter(centred, 0)
        variance = np.sum(centred**2, dtype=float) / self.graph.n_sites
        if variance == 0:
            return 0.0, np.inf
        products = np.sum(centred * self.graph.neighbor_sum(centred), dtype=float)
        correlation = products / (2 * self._n_pairs * self.pair_weight) / variance
        reliability = variance / (1 - 1 / n_classes)
        error = 1 / np.sqrt(self._n_pairs * (n_classes - 1))
        return float(correlation / reliability), float(error / reliability)

    def measure(self, labels: Array) -> tuple[Noise, Borders]:
        """Hold the scores against `labels` (n_sites,)."""
        end_labels = labels.take(self._ends).astype(np.intp)
        members = (end_labels == np.arange(len(self._end_scores))[:, None]).astype(np.float32)
        means = members @ self._end_scores.T / members.sum(axis=1, keepdims=True).clip(1)
        contrasts = means.diagonal()[:, None] - means
        noise = self._measure_noise(end_labels, members, contrasts)
        return noise, self._measure_borders(labels, contrasts)

    def _measure_noise(self, labels: Array, members: Array, contrasts: Array) -> Noise:
        """`contrasts` (n_classes, n_classes) is the mean lead of each label over each class."""
        classes = np.arange(len(members))
        ends = np.arange(len(labels))
        sizes = members.sum(axis=1)
        own_scores = _pick(self._end_scores, labels, ends)
        n_overruled = members @ (own_scores < 0)

        against = (members * -own_scores) @ self._end_best.T
        nearest = np.where(classes[:, None] == classes, np.inf, contrasts).argmin(axis=1)
        rivals = np.where(n_overruled > 0, against.argmax(axis=1), nearest)
        leads = own_scores - _pick(self._end_scores, rivals.take(labels), ends)
        means = contrasts[classes, rivals]
        variances = members @ (leads - means.take(labels)) ** 2 / sizes.clip(1)

        weights = n_overruled if n_overruled.any() else sizes
        is_high = _mark_highest_quarters(leads, labels)
        correlation = _correlate(is_high, labels, self._end_pairs, self._end_weights)
        return Noise(
            mean=self.margin * float(np.average(means, weights=weights)),
            deviation=self.margin * float(np.average(variances, weights=weights)) ** 0.5,
            length=(1 + correlation) / (1 - correlation),
            overruled=float(n_overruled.sum() / len(labels)),
            prevalence=float(np.sort(n_overruled / sizes.clip(_FEWEST_ENDS))[-2]),
        )

    def _measure_borders(self, labels: Array, contrasts: Array) -> Borders:
        n_classes = len(contrasts)
        cut = np.flatnonzero(np.not_equal(*labels.take(self._pairs)))
        # Of many borders, some stand for the rest.
        stride = len(cut) // _N_PAIRS | 1
        cut = cut[::stride]
        weights = stride * self._weights.take(cut)
        tails, heads = self._pairs.take(cut, axis=1)
        first = labels.take(tails).astype(np.intp)
        second = labels.take(heads).astype(np.intp)
        contacts = np.bincount(first * n_classes + second, weights, n_classes**2)
        contacts = contacts.reshape(n_classes, n_classes)
        contacts = contacts + contacts.T
        n_unequal = contacts.sum() / 2
        log_odds = np.log((self._n_pairs - n_unequal + 1) / (n_unequal + 1))
        if n_unequal == 0:
            return Borders(float(log_odds), 1.0, 1.0, 1.0, np.inf)

        # The entropy of the class beyond a border counts only the classes that really meet.
        entropy = (entr(contacts).sum() - entr(contacts.sum(axis=1)).sum()) / contacts.sum()
        scores = self.relative_scores
        steps = _pick(scores, first, tails) - _pick(scores, second, tails)
        steps += _pick(scores, second, heads) - _pick(scores, first, heads)
        full_steps = _pick(contrasts + contrasts.T, first, second).clip(np.finfo(np.float32).eps)

        # Scattered sites of a rare class make few borders, but hold together only by chance.
        sizes = np.bincount(labels, minlength=n_classes)
        perimeters = contacts.sum(axis=1)
        n_inner = (2 * self.n_axes * sizes - perimeters).clip(1)
        log_ratios = np.log(np.outer(n_inner, n_inner) / contacts.clip(1) ** 2)
        log_odds += entropy
        # A lone site breaks twice the pairs that a line does, so half the log odds suit it.
        log_odds = min(log_odds, max(np.average(log_ratios, weights=contacts), log_odds / 2))

        # The gain of each class over the classes that it meets, for each pair of its border.
        gains = sizes * (contacts * contrasts).sum(axis=1) / perimeters.clip(1) ** 2
        # Single sites are no objects to be kept: in a blank image they are the last of the noise.
        is_object = (n_inner > sizes + _FEWEST_INNER) & contrasts.any(axis=1)
        gains = np.where(is_object, gains, self._n_pairs)
        weaker = np.minimum.outer(gains, gains).clip(np.finfo(np.float32).eps)
        return Borders(
            log_odds=float(log_odds),
            n_rivals=float(np.exp(entropy)),
            sharpness=float(weights @ steps / (weights @ full_steps)),
            step_share=float(weights @ (steps > _MOST * full_steps) / n_unequal),
            erasing_bond=self.margin * float(np.exp(np.average(np.log(weaker), weights=contacts))),
        )


def _pick(table: Array, rows: Array, columns: Array) -> Array:
    """Return ``table[rows, columns]``, several times as fast."""
    return table.take(rows * table.shape[1] + columns)


def _find_margins(scores: Array) -> Array:
    """Return the margins of (n_classes, ...) scores whose best is 0."""
    first = scores[0]
    second = np.full_like(first, -np.inf)
    for row in scores[1:]:
        second = np.maximum(second, np.minimum(first, row))
        first = np.maximum(first, row)
    return -second


def _find_telling(margins: Array) -> Array:
    """Return which sites tell about the noise: they have evidence, but are not beyond all doubt."""
    is_telling = (margins > 0) & (margins < np.inf)
    if is_telling.any():
        is_telling &= margins / _BEYOND_DOUBT < np.quantile(margins[is_telling], 0.25)
    return is_telling


def _mark_highest_quarters(leads: Array, labels: Array) -> Array:
    """Return 1 for the highest quarter of each label's leads and 0 for the rest, less the mean.

    The low leads include the structure that the labels miss, which would pass for shared noise.
    """
    marks = np.empty(len(leads), np.float32)
    for label in np.flatnonzero(np.bincount(labels)):
        inside = np.flatnonzero(labels == label)
        values = leads[inside]
        rank = 3 * len(values) // 4
        is_high = values > np.partition(values, rank)[rank]
        marks[inside] = is_high - is_high.mean()
    return marks


def _correlate(values: Array, labels: Array, pairs: Array, weights: Array) -> float:
    """Return the correlation of centred `values` over the `pairs` (2, n_pairs) of equal labels."""
    first, second = values.take(pairs)
    weights = weights * np.equal(*labels.take(pairs))
    variance = weights @ (first**2 + second**2) / 2
    if variance == 0:
        return 0.0
    return float(np.clip(weights @ (first * second) / variance, 0, _LARGEST_CORRELATION))
