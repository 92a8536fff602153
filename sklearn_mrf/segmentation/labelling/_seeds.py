"""Classes that spread from their scribbles, as for one object in a photograph.

A site is drawn to the class whose scribbles are nearest along a path that crosses few changes in
the class probabilities. Things that only look like the object are far by that measure. Lengths
are relative to the image's size, so a photograph gives the same result at any resolution.

References
----------
Bai and Sapiro (2007), "A geodesic framework for fast interactive image and video segmentation and
matting".
Price, Morse and Cohen (2010), "Geodesic graph cut for interactive image segmentation".
"""

from typing import NamedTuple, TypeGuard

import numpy as np
from scipy.ndimage import gaussian_filter

from ..._compile import Array
from ...field import Energy, Lattice, geodesic_distances, make_energy, site_probabilities
from ...images import reduce_tiles
from ...priors import Smoothing

# Paths are found on a grid of about this many sites, whose side is the unit of length.
_WORKING_SITES = 40_000
_SWEEPS = 2
_EIGHT_NEIGHBORS = 4 + 4 / np.sqrt(2)  # their weight


class Constants(NamedTuple):
    """They were set on the GrabCut photographs. The benchmark `seed_constants` varies each."""

    largest_gap: float = 3.0  # nats at which colour levels off, at the root of this
    step_length: float = 0.002  # of a unit through the class's own colours; a border is 1
    foreign_length: float = 0.015  # what a unit through other colours adds
    nearest: float = 0.03  # added to each distance, so that a scribble's pull is finite
    pull: float = 6.0  # the weight of minus the log distance
    beta: float = 20.0  # for a unit of border, on eight neighbours


CONSTANTS = Constants()


def has_seeds(known: Array | None) -> TypeGuard[Array]:
    """Whether there are scribbles of two classes, to spread against each other."""
    if known is None:
        return False
    labels = known[known >= 0]
    return bool(len(labels) and labels.min() < labels.max())


def spread_seeds(energy: Energy, lattice: Lattice, known: Array) -> tuple[Energy, Smoothing]:
    """Return the energy with the pull of the scribbles `known` (*shape), and its smoothing."""
    unit = (max(lattice.n_sites, 1) / _WORKING_SITES) ** (1 / known.ndim)
    factor = max(1, round(unit))
    proba = lattice.unframed(site_probabilities(energy))
    sums = np.array([reduce_tiles(plane, factor) for plane in proba], np.float32)
    del proba
    seeds = np.array([reduce_tiles(known == k, factor) > 0 for k in range(len(sums))])
    distances = _find_distances(sums, seeds, lattice, factor / unit)
    pulls = -CONSTANTS.pull * np.log(distances + np.float32(CONSTANTS.nearest))

    scores = lattice.gather(energy.scores)
    for row, pull in zip(scores, pulls):
        bounded = np.sqrt(CONSTANTS.largest_gap) * np.tanh(row / CONSTANTS.largest_gap)
        pull = _enlarge(pull, factor, known.shape)[lattice.unframed(lattice.valid)]
        np.copyto(row, bounded + pull, where=row > -np.inf)
    beta = CONSTANTS.beta * unit * _EIGHT_NEIGHBORS / lattice.degree
    # The probabilities go as the inverse distances, which show where another stroke would help.
    smoothing = Smoothing(beta, temperature=CONSTANTS.pull, coupling=1 / lattice.degree)
    return make_energy(lattice, len(scores), scores.T.__getitem__), smoothing


def _find_distances(sums: Array, seeds: Array, lattice: Lattice, side: float) -> Array:
    """Return each class's distance from its seeds, on a grid whose sites are `side` units wide.

    That, `seeds`, and the `sums` of the probabilities are all (n_classes, *grid).
    """
    valid = sums.sum(axis=0) > 0
    proba = gaussian_filter(sums, 1.0, axes=range(1, sums.ndim))[:, valid]
    proba /= proba.sum(axis=0)
    geometry = lattice.geometry._replace(connectivity=2)
    tails, heads, weights = geometry.lattice(valid).edges()
    steps = np.float32(side) / weights
    lengths = np.float32(CONSTANTS.step_length) * steps
    for row in proba:
        lengths += np.abs(row.take(tails) - row.take(heads)) / 2
    distances = np.full(sums.shape, np.inf, np.float32)
    for k, row in enumerate(proba):
        foreign = 1 - (row.take(tails) + row.take(heads)) / 2
        own_lengths = lengths + CONSTANTS.foreign_length * foreign * steps
        distances[k, valid] = geodesic_distances(
            seeds[k, valid], tails, heads, own_lengths, _SWEEPS
        )
    # What no path reaches is as far as anything.
    return np.minimum(distances, distances.max(where=np.isfinite(distances), initial=0))


def _enlarge(values: Array, factor: int, shape: tuple[int, ...]) -> Array:
    """Interpolate linearly from the centres of blocks to their sites."""
    for axis, size in enumerate(shape):
        last = values.shape[axis] - 1
        places = ((np.arange(size, dtype=np.float32) + 0.5) / factor - 0.5).clip(0, last)
        before = places.astype(np.intp)
        shares = np.expand_dims(places % 1, tuple(range(1, len(shape) - axis)))
        after = values.take(np.minimum(before + 1, last), axis)
        values = values.take(before, axis)
        values += shares * (after - values)
    return values
