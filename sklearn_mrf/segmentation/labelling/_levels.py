"""Borders halfway between the background and each object's own level.

Cells, grains and letters differ in brightness, and a blurred rim belongs half to each side. So
where a class stands well clear of a quiet one, its contrast to that one is fitted locally.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter

from ..._compile import Array
from ..._parallel import map_parts
from ...emissions import GaussianEmission
from ...images import count_cells, find_cells, unravel
from ..em import first_maxima

CELL = 4  # pixels a side; the level is constant within one
_WINDOW = 3  # cells a side, of a box that is applied twice
_ROUNDS = 6
# In the quiet class's deviations: no local level comes closer, so no border comes within three.
_CLEARANCE = 6.0
_LEAST_VARIATION = 0.1  # of its contrast; a class that varies less has one level
_PRIOR_SHARE = 0.01  # the class's mean counts as this share of a window
_HIGHEST = 4.0  # times the class's contrast; a glint counts as no more
_FLOOR = 0.1  # times the same; on a noiseless ground a halo must not pass for an object
_CHUNK = 2**16

# From the flat indices of sites to a row for each.
Rows = Callable[[Array], Array]


class Contrast(NamedTuple):
    """A line through the values, on which a class is at 1 and the nearest other one at 0."""

    label: int
    ground: int
    origin: Array  # (n_values,)
    direction: Array  # (n_values,)
    precision: float  # of the class, along the line

    @classmethod
    def of_class(cls, emission: GaussianEmission, label: int) -> "Contrast":
        means = emission.component_means_[:, 0]
        gaps = means[label] - means
        scaled = np.linalg.solve(emission.component_covariances_[label, 0], gaps.T).T
        precisions = (gaps * scaled).sum(axis=1)
        precisions[(precisions == 0) | (emission.n_components_ == 0)] = np.inf
        ground = int(precisions.argmin())
        direction = scaled[ground] @ emission.basis_ / precisions[ground]
        return cls(label, ground, emission.means_[ground], direction, precisions[ground])

    def of(self, X: Array) -> Array:
        return np.dot(self.direction, (X - self.origin).T)


def lowest_levels(emission: GaussianEmission, X: Array, labels: Array) -> Array:
    """Return the least local level of each class, on its `Contrast`. At 1 it has only its mean."""
    lowest = np.ones(len(emission.means_))
    for label in np.unique(labels).tolist():
        contrast = Contrast.of_class(emission, label)
        if not (labels == contrast.ground).any():
            continue
        own, ground = (
            _robust_deviation(contrast.of(X[labels == k])) for k in (label, contrast.ground)
        )
        if own > max(ground, _LEAST_VARIATION):
            lowest[label] = np.clip(_CLEARANCE * ground, _FLOOR, 1)
    return lowest


def _robust_deviation(values: Array) -> float:
    """Return the normal deviation that has these values' median absolute deviation."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def with_local_levels(emission: GaussianEmission, lowest: Array, read: Rows, valid: Array) -> Rows:
    """Return the function that scores the sites of an image, whose values `read` gives."""
    contrasts = [Contrast.of_class(emission, k) for k in np.flatnonzero(lowest < 1).tolist()]
    levels = [_fit_levels(emission, each, lowest[each.label], read, valid) for each in contrasts]

    def score(indices: Array) -> Array:
        X = read(indices)
        scores = emission.log_likelihood(X)
        cells = _cells(indices, valid.shape)
        for contrast, level in zip(contrasts, levels):
            shift = level.take(cells) - 1
            excess = contrast.of(X) - 1
            scores[:, contrast.label] += contrast.precision * shift * (excess - shift / 2)
        return scores

    return score


def _cells(indices: Array, shape: tuple[int, ...]) -> Array:
    return find_cells(unravel(indices, shape), shape, CELL)


def _fit_levels(
    emission: GaussianEmission, contrast: Contrast, lowest: float, read: Rows, valid: Array
) -> Array:
    """Return the class's level in each cell: the mean of the sites around that are past half."""
    cells, values = _candidates(emission, contrast, lowest, read, valid)
    grid = count_cells(valid.shape, CELL)
    levels = np.ones(grid, np.float32)
    prior = _PRIOR_SHARE * CELL**valid.ndim
    for _ in range(_ROUNDS):
        is_member = values > levels.take(cells) / 2
        counts, sums = (
            _blur(np.bincount(cells, weights, levels.size).reshape(grid))
            for weights in (is_member, is_member * values)
        )
        levels = ((sums + prior) / (counts + prior)).clip(lowest)
    return levels


def _candidates(
    emission: GaussianEmission, contrast: Contrast, lowest: float, read: Rows, valid: Array
) -> tuple[Array, Array]:
    """Return the cells and the contrasts of the sites that could belong to the class."""

    def find(first: int) -> tuple[Array, Array]:
        part = first + np.flatnonzero(valid.reshape(-1)[first : first + _CHUNK])
        X = read(part)
        values = contrast.of(X)
        kept = np.flatnonzero(values > lowest / 2)
        if len(emission.means_) > 2 and len(kept):
            labels = first_maxima(emission.log_likelihood(X[kept]).T)
            kept = kept[(labels == contrast.label) | (labels == contrast.ground)]
        return _cells(part[kept], valid.shape), values[kept].clip(max=_HIGHEST).astype(np.float32)

    valid = np.ascontiguousarray(valid)
    cells, contrasts = zip(*map_parts(find, range(0, valid.size, _CHUNK)))
    return np.concatenate(cells), np.concatenate(contrasts)


def _blur(cells: Array) -> Array:
    once = uniform_filter(cells.astype(np.float32), _WINDOW, mode="constant")
    return uniform_filter(once, _WINDOW, mode="constant")
