"""Values far off the scale: hot pixels, glints and unmasked fills, or else a rare class."""

import numpy as np

from ..._compile import Array
from ...field import find_patches
from ._noise import class_residuals, noise_shares
from ._sites import Sites

_GAP = 2.0  # what is far lies beyond an empty stretch this many times the range of the rest
_FEWEST_OBJECTS = 10
_MERE_NOISE = 0.9  # of the variance


def far_sites(sites: Sites) -> Array:
    """Mark the sites that an empty stretch parts from the others, in any of their values."""
    is_far = np.zeros(len(sites.X), bool)
    for values in sites.X.T:
        low, high = _usual_range(np.unique(values))
        is_far |= (values < low) | (values > high)
    return is_far & ~is_far.all()


def without_far_sites(sites: Sites) -> Sites:
    is_far = far_sites(sites)
    return sites.subset(~is_far) if is_far.any() else sites


def _usual_range(values: Array) -> tuple[float, float]:
    """Grow a range from the middle half of the distinct values, up to a wide gap on each side.

    A fill is one distinct value, so it lies outside that half however much of the image it takes.
    """
    if len(values) < 8:  # codes or counts, in which a gap says nothing
        return values[0], values[-1]
    first, last = len(values) // 4, len(values) * 3 // 4
    gaps = np.diff(values)
    for _ in range(2):
        above = np.flatnonzero(gaps[last:] > _GAP * (values[last:-1] - values[first]))
        last = last + above[0] if len(above) else len(values) - 1
        below = np.flatnonzero(gaps[:first] > _GAP * (values[last] - values[1 : first + 1]))
        first = below[-1] + 1 if len(below) else 0
    return values[first], values[last]


def are_objects(is_far: Array, sites: Sites) -> bool:
    """Whether far sites are many separate things, each with a value of its own."""
    labels = sites.graph.scatter(np.where(is_far, 0, -1).astype(np.int16), -1)
    patches = sites.graph.gather(find_patches(sites.graph, labels))[is_far]
    n_values = len(np.unique(sites.X[is_far], axis=0))
    return len(np.unique(patches)) >= _FEWEST_OBJECTS and n_values > 2


def is_mere_noise(sites: Sites, responsibilities: Array) -> bool:
    """Whether, within these classes, neighbours share next to nothing."""
    residuals = class_residuals(sites.X, responsibilities)
    return bool(
        (noise_shares(sites._replace(X=residuals))[residuals.any(axis=0)] >= _MERE_NOISE).all()
    )
