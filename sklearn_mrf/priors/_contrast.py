"""Pairs that are weaker across an image's edges, so that borders follow them.

A pair's weight is multiplied by ``exp(-contrast * d / 2)``, where ``d`` is its squared difference
in colour, in units of the mean one. Here ``d`` counts only as far as it stands out from the
differences around it, so noise and texture leave the pairs as they are.

References
----------
Boykov and Jolly (2001), "Interactive graph cuts for optimal boundary and region segmentation of
objects in N-D images".
"""

from collections.abc import Iterable

import numpy as np
from scipy.ndimage import uniform_filter

from .._compile import Array
from .._linalg import principal_axes
from .._parallel import map_parts
from .._parameters import check_integer, is_auto
from ..field import Energy, Lattice
from ..images import spread

# What "auto" is where contrast is used: the weights of Boykov and Jolly.
USUAL_CONTRAST = 1.0
# The side of the window that tells how rough the surroundings are, in sites.
_WINDOW = 15
# An edge differs by over this many mean differences. One pair in twenty of white noise does.
_STANDING_OUT = 2.5
# No edge parts a pair altogether, or a site enclosed by edges would have no neighbours.
_LEAST_AFFINITY = 0.02
# A border is blurred if the sites on it have under this share of the typical margin.
_BLURRED = 0.25
# All of a site's pairs then weigh this many margins, which moves a border by about its blur.
_BORDER_PULL = 3.5
_N_PAIRS = 2**15  # that the metric is measured on
_MAX_AXES = 8
# Colour changes less than light, and says more of objects. This bounds how far it is raised.
_RIDGE = 0.02


def check_connectivity(connectivity: int | str, ndim: int, has_contrast: bool) -> int:
    """Resolve "auto". Diagonals free a border from the grid where edges can tell it where to go.

    In a volume they would triple the pairs.
    """
    if is_auto(connectivity):
        return 2 if has_contrast and ndim == 2 else 1
    return check_integer(f"With ndim={ndim}, connectivity", connectivity, 1, ndim)


def fit_metric(images: Iterable[Array]) -> Array:
    """Return (n_axes, n_channels), which whitens neighbours' differences to a mean square of 1.

    Each image is (n_channels, *shape), with NaN for nodata.
    """
    differences = np.hstack([_sample_differences(planes) for planes in images])
    if not differences.any():
        return np.zeros((1, len(differences)))
    # Each channel counts alike, whatever its units.
    sizes = np.abs(differences).mean(axis=1)
    gains = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
    differences *= gains[:, None]
    variances, axes = principal_axes(differences @ differences.T / differences.shape[1])
    variances = variances[:_MAX_AXES]
    weights = 1 / (variances + _RIDGE * variances[0])
    weights /= weights @ variances
    return np.sqrt(weights)[:, None] * axes[:_MAX_AXES] * gains


def weigh_pairs(
    lattice: Lattice, planes: Array, contrast: float, metric: Array | None = None
) -> Lattice:
    """Return the lattice with affinities from `planes` (n_channels, *shape).

    A part of a larger image comes with that image's `metric`, from `fit_metric`.
    """
    seen = _without_nodata(lattice, planes)
    if not contrast or not seen.n_sites:
        return lattice
    if metric is None:
        metric = fit_metric([planes])
    squares = _squared_differences(seen, planes, metric)
    squares -= (_STANDING_OUT * _roughness(seen, squares)) ** 2
    np.maximum(squares, 0, out=squares)
    squares *= -min(contrast, 1e20) / 2
    affinities = np.exp(squares, out=squares)
    return lattice.with_affinities(np.maximum(affinities, _LEAST_AFFINITY, out=affinities))


def beta_to_reach_edges(energy: Energy) -> float:
    """Return a beta that moves blurred borders onto nearby edges, or 0 if they are sharp.

    Smooth scores have no noise to overrule, so the estimates of beta leave them as they are.
    """
    graph = energy.graph
    labels = energy.best
    steps = [np.empty(0, np.float32)]  # by how much a site prefers its label to its neighbour's
    for here, there, _ in graph.pairs():
        is_border = (labels[here] != labels[there]) & graph.valid[here] & graph.valid[there]
        slots = np.arange(len(labels))[here][is_border]
        steps.append(-energy.scores[labels[there][is_border], slots])
    border_steps = np.concatenate(steps)
    if not len(border_steps):
        return 0.0
    sample = np.flatnonzero(graph.valid)[spread(graph.n_sites, _N_PAIRS)]
    margins = -np.sort(energy.scores[:, sample], axis=0)[-2]
    margin = float(np.median(margins))
    if not np.median(border_steps) < _BLURRED * margin < np.inf:
        return 0.0
    return _BORDER_PULL * margin / graph.degree


def _sample_differences(planes: Array) -> Array:
    """Return (n_channels, n_pairs) for pairs along each axis in turn."""
    shape = np.array(planes.shape[1:])
    sites = np.flatnonzero(~np.isnan(planes[0]))
    first = np.array(np.unravel_index(sites[spread(len(sites), _N_PAIRS)], planes.shape[1:]))
    moves = np.eye(len(shape), dtype=int)[:, np.arange(first.shape[1]) % len(shape)]
    second = np.minimum(first + moves, shape[:, None] - 1)
    differences = planes[:, *second] - planes[:, *first]
    return differences[:, (first != second).any(axis=0) & ~np.isnan(differences[0])]


def _without_nodata(lattice: Lattice, planes: Array) -> Lattice:
    is_seen = lattice.gather(lattice.framed(~np.isnan(planes[0]), False))
    return lattice if is_seen.all() else lattice.subgraph(is_seen)


def _squared_differences(lattice: Lattice, planes: Array, metric: Array) -> Array:
    """Return (n_forward_steps, n_slots), with 0 where there is no pair."""
    steps = lattice.forward_steps
    squares = np.zeros((len(steps), len(lattice.valid)), np.float32)
    valid = lattice.unframed(lattice.valid)
    # Taking off one site's value first keeps the digits of values far from 0.
    origin = planes[:, *np.array(np.unravel_index(valid.argmax(), valid.shape))]
    values = np.zeros(len(lattice.valid), np.float32)
    for axis in metric:
        projected = np.tensordot(axis, planes, 1) - axis @ origin
        np.copyto(lattice.unframed(values), projected.clip(-1e6, 1e6), where=valid)
        for row, step in zip(squares, steps):
            row[:-step] += np.square(values[step:] - values[:-step])
    for row, step in zip(squares, steps):
        row[:-step] *= lattice.valid[step:] & lattice.valid[:-step]
    return squares


def _roughness(lattice: Lattice, squares: Array) -> Array:
    """Return (n_slots,): the mean difference of the pairs around each slot."""
    totals = np.zeros(len(lattice.valid), np.float32)
    counts = np.zeros_like(totals)
    for row, step in zip(squares, lattice.forward_steps):
        totals += np.sqrt(row)
        counts[:-step] += lattice.valid[step:] & lattice.valid[:-step]
    totals, counts = map_parts(
        lambda sums: uniform_filter(sums.reshape(lattice.shape), _WINDOW, mode="constant").ravel(),
        (totals, counts),
    )
    return totals / counts.clip(0.5 / _WINDOW ** len(lattice.shape))
