"""Labels for EM to start from, and the number of classes.

k-means splits where the most variance is, as Otsu's threshold does. It misses a class that is rare,
or close to another beside a broad one. Merging many clusters by likelihood finds those, but in an
ordinary photograph it ends with scraps. So it is believed only where it finds more valleys.
"""

from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...emissions import Mixture, pooled_covariance, rounding_step, weighted_moments
from ...field import diffuse
from ..em import as_responsibilities, first_maxima, kmeans, nearest, settle
from ..sites import Sites
from ._separation import DISTINCT, Separation

# Steps of diffusion. Smoothed values show faint regions, and raw ones fine detail.
_RAW, _FLAT, _USUAL, _WIDE, _WIDEST = 0, 1, 2, 10, 30
_FEWEST_CLUSTERS = 12  # to merge from
_LEAST_TRIED, _MOST_TRIED = 8, 32  # numbers of classes
_NEGLIGIBLE_STEP = 0.1  # of the noise
_REASSIGNMENTS = 2
_FLAT_SHARE = 1 / 3
_MERE_NOISE = 0.8  # of the variance
_LOOK_AHEAD = 3  # past the best number so far


class Start(NamedTuple):
    labels: Array  # (n_sites,)
    n_distinct: int  # of its classes
    n_steps: int = 0  # of the diffusion under which its classes have shown themselves


class Scale:
    """The sites at one smoothness, and the ways to split them."""

    def __init__(
        self,
        points: Array,
        dither: Array | None,
        n_steps: int,
        sites: Sites,
        random: np.random.Generator,
    ) -> None:
        self.points = diffuse(points, sites.graph, n_steps)
        self.dithered = self.points
        if dither is not None:
            self.dithered = self.points + diffuse(dither, sites.graph, n_steps)
        self.n_steps = n_steps
        self.sites = sites
        self.random = random
        self.n_clusters = 0
        self.splits: dict[int, Array] = {}

    def by_variance(self, n_classes: int) -> Array:
        if n_classes not in self.splits:
            self.splits[n_classes] = kmeans(
                self.points, n_classes, self.random, 3, self.sites.weights
            )
        return self.splits[n_classes]

    def by_likelihood(self, n_classes: int) -> Array:
        if self.n_clusters < n_classes + 2:
            self.n_clusters = max(_FEWEST_CLUSTERS, 2 * n_classes)
            # Far sites are drawn more often, so that a rare class gets a cluster.
            squares = ((self.points - self.points.mean(axis=1, keepdims=True)) ** 2).sum(axis=0)
            odds = 1 + (squares / (squares.mean() + 1e-30)).clip(max=100) ** 2 / 3
            self.clusters = kmeans(self.points, self.n_clusters, self.random, 1, odds)
            weights = as_responsibilities(self.clusters, self.n_clusters) * self.sites.weights
            self.mergers = _merge_all(weighted_moments(self.points, weights))
        labels = self.mergers[min(n_classes, len(self.mergers))][self.clusters]
        # Small clusters merge early, so a rare class may have taken in the tail of a large one.
        for _ in range(_REASSIGNMENTS):
            weights = as_responsibilities(labels, n_classes) * self.sites.weights
            moments = _with_floor(weighted_moments(self.points, weights))
            labels = first_maxima(moments.component_scores(self.points.astype(float)))
        return labels

    def separation(self, labels: Array, n_classes: int) -> Separation:
        # The flat sites alone would understate a class's spread.
        only_valleys = self.n_steps == _FLAT
        return Separation(self.dithered, labels, n_classes, self.sites, only_valleys=only_valleys)

    def count_distinct(self, labels: Array, n_classes: int) -> int:
        """Judge labels that come from elsewhere, once each site has the nearest class's here."""
        weights = as_responsibilities(labels, n_classes) * self.sites.weights
        sizes, means, _ = weighted_moments(self.points, weights)
        means = means[sizes > 0]
        return self.separation(nearest(self.points, means), len(means)).count()

    def improve(self, best: Start, n_classes: int) -> Start:
        """Return a start with more distinct classes than `best`, or else that one."""
        labels = self.by_variance(n_classes)
        n_distinct = self.separation(labels, n_classes).count()
        if n_distinct == n_classes:
            return Start(labels, n_classes, self.n_steps)
        if n_distinct > best.n_distinct:
            best = Start(labels, n_distinct)
        for n_merged in range(n_classes, best.n_distinct, -1):
            labels = self.by_likelihood(n_merged)
            if self.separation(labels, n_merged).least(DISTINCT) >= DISTINCT:
                if n_merged == n_classes:
                    return Start(labels, n_classes, self.n_steps)
                return Start(_subdivide(self, labels, n_classes), n_merged)
        return best


class Starts:
    """Starts for points (n_dimensions, n_sites) that are in units of their noise."""

    def __init__(
        self, points: Array, noise: Array | None, sites: Sites, random: np.random.Generator
    ) -> None:
        """`noise` is the points' own, or None if they are no measurements."""
        self.points = points
        self.noise = noise
        self.sites = sites
        self.random = random
        self.known: dict[int | str, Scale] = {}
        # Rounded values have a valley between any two. Spread over their step, they have not.
        self.dither = None
        steps = rounding_step(points.T)[:, None]
        if noise is not None and steps.max() > _NEGLIGIBLE_STEP:
            self.dither = (steps * (random.random(points.shape) - 0.5)).astype(np.float32)

    def first(self, n_classes: int | None) -> tuple[Start, Array | None]:
        """Return the best start and, if its number of classes was sought, the criterion."""
        if n_classes is None:
            return self.count()
        return self.best(n_classes), None

    def best(self, n_classes: int) -> Start:
        """Return the labels with the most distinct classes, and in doubt those of k-means."""
        if len(np.unique(self.points[0])) < n_classes:
            values, labels = np.unique(self.points, axis=1, return_inverse=True)
            if values.shape[1] < n_classes:  # smoothing would invent the missing ones
                return Start(labels.ravel(), values.shape[1])
        best = self.judge(self._smoothed(_USUAL).by_variance(n_classes), n_classes)
        scales = self._scales(_RAW, _USUAL, _WIDE)
        while best.n_distinct < n_classes and (scale := next(scales, None)):
            best = scale.improve(best, n_classes)
        return best

    def judge(self, labels: Array, n_classes: int) -> Start:
        """Count the classes that are distinct as they are, or else where the image is flat."""
        n_distinct = self._smoothed(_RAW).count_distinct(labels, n_classes)
        if n_distinct == n_classes or self.noise is None:
            return Start(labels, n_distinct)
        n_flat = self._flat().count_distinct(labels, n_classes)
        if n_flat == n_classes:
            return Start(labels, n_classes, _FLAT)
        return Start(labels, max(n_distinct, n_flat))

    def settled(self, labels: Array) -> Start:
        return Start(settle(self._smoothed(_USUAL).points, labels, self.sites.weights), 0)

    def further(self, n_classes: int) -> Iterator[Array]:
        """Yield other labels to start from: those of the mergers, and then random ones."""
        yield self._smoothed(_USUAL).by_likelihood(n_classes)
        for scale in cycle(self._scales(_RAW, _USUAL, _WIDE)):
            yield kmeans(scale.points, n_classes, self.random, 1, self.sites.weights)

    def count(self) -> tuple[Start, Array]:
        """Return labels with as many classes as are distinct, and a criterion for 1, 2, ...

        That is the depth of the shallowest valley between the classes.
        """
        best = Start(np.zeros(len(self.sites.X), int), 1)
        depths = [np.inf]
        for n_classes in range(2, _MOST_TRIED + 1):
            deepest = -np.inf
            for scale in self._scales(_RAW, _USUAL, _WIDE, _WIDEST):
                for labels in (scale.by_variance(n_classes), scale.by_likelihood(n_classes)):
                    depth = scale.separation(labels, n_classes).least(deepest)
                    if depth > deepest and depth >= DISTINCT:
                        best = Start(labels, n_classes, scale.n_steps)
                    deepest = max(deepest, depth)
            depths.append(deepest)
            if n_classes >= max(_LEAST_TRIED, best.n_distinct + _LOOK_AHEAD):
                break
        return best, np.array(depths)

    def _scales(self, *steps: int) -> Iterator[Scale]:
        """Yield the points after these steps of diffusion, and then other views of them."""
        yield from map(self._smoothed, steps)
        if self.noise is None:
            return
        yield self._flat()
        # In an image of little but noise, regions may differ in nothing but its size.
        if self.noise.var() >= _MERE_NOISE * self.points.var(axis=1).mean():
            if "rough" not in self.known:
                sizes = np.sqrt(np.abs(self.noise))
                self.known["rough"] = Scale(sizes, None, _WIDEST, self.sites, self.random)
            yield self.known["rough"]

    def _smoothed(self, n_steps: int) -> Scale:
        if n_steps not in self.known:
            self.known[n_steps] = Scale(self.points, self.dither, n_steps, self.sites, self.random)
        return self.known[n_steps]

    def _flat(self) -> Scale:
        """Count only the sites around which the image is flat, since slopes fill the valleys."""
        if "flat" not in self.known:
            smooth = self._smoothed(_USUAL).points
            means = diffuse(np.vstack([smooth, (smooth**2).sum(axis=0)]), self.sites.graph, 1)
            slopes = means[-1] - (means[:-1] ** 2).sum(axis=0)
            weights = self.sites.weights * np.where(
                slopes <= np.quantile(slopes, _FLAT_SHARE), 1, 1e-3
            )
            sites = self.sites._replace(weights=weights / weights.mean())
            self.known["flat"] = Scale(self.points, self.dither, _FLAT, sites, self.random)
        return self.known["flat"]


def merging_losses(moments: Mixture, first: Array, second: Array) -> tuple[Array, Mixture]:
    """Return the log-likelihood that each merger of two Gaussians loses, and the merged ones."""
    sizes, means, covariances = moments
    totals = sizes[first] + sizes[second]
    share = (sizes[first] / totals)[:, None, None]
    gap = means[first] - means[second]
    merged = share * covariances[first] + (1 - share) * covariances[second]
    merged += share * (1 - share) * gap[:, :, None] * gap[:, None]
    apart = sizes * np.linalg.slogdet(covariances)[1]
    losses = (totals * np.linalg.slogdet(merged)[1] - apart[first] - apart[second]) / 2
    return losses, Mixture(totals, means[second] + share[:, 0] * gap, merged)


def _with_floor(moments: Mixture) -> Mixture:
    """A cluster is no narrower than a fraction of the noise, even if its values are all equal."""
    pooled = pooled_covariance(moments)
    return moments._replace(covariances=moments.covariances + 1e-2 * (pooled + np.eye(len(pooled))))


def _merge_all(moments: Mixture) -> dict[int, Array]:
    """Merge the cheapest pair again and again. Return each cluster's class, for each number.

    A merger saves the cost of telling the two apart, as in Kittler and Illingworth's threshold.
    """
    moments = _with_floor(moments)
    sizes = moments.weights
    owners = np.where(sizes > 0, np.arange(len(sizes)), sizes.argmax())
    mergers = {}
    while True:
        left, classes = np.unique(owners, return_inverse=True)
        mergers[len(left)] = classes
        if len(left) == 1:
            return mergers
        first, second = left[np.array(np.triu_indices(len(left), 1))]
        losses, merged = merging_losses(moments, first, second)
        for part in (first, second):
            losses += sizes[part] * np.log(sizes[part] / merged.weights)
        cheapest = losses.argmin()
        owners[owners == second[cheapest]] = first[cheapest]
        for values, new in zip(moments, merged):
            values[first[cheapest]] = new[cheapest]


def _subdivide(scale: Scale, labels: Array, n_classes: int) -> Array:
    """Split the class with the most variance in two, until there are enough."""
    for new in range(labels.max() + 1, n_classes):
        weights = as_responsibilities(labels, new) * scale.sites.weights
        sizes, _, covariances = weighted_moments(scale.points, weights)
        members = np.flatnonzero(labels == np.argmax(sizes * covariances.trace(0, 1, 2)))
        halves = kmeans(scale.points[:, members], 2, scale.random, 1, scale.sites.weights[members])
        labels[members[halves == 1]] = new
    return labels
