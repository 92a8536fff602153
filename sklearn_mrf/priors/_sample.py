"""The part of a field on which the default beta is measured."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..field import Energy, Geometry, Graph, Lattice
from ..images import choose_tiles, join_tiles, look_up, slabs

# A sample has this many sites, or for a large image this share of them: its cost stays well
# below the solver's.
_FEWEST_SITES = 2**16
_SHARE = 1 / 32
_TILE_SIDES = {2: 64, 3: 16}


class Sample(NamedTuple):
    graph: Graph
    scores: Array  # (n_classes, n_sites), of the classes that are the best at some site
    dilution: float  # what a border costs in the whole field, over what it costs in the sample


def draw_sample(energy: Energy) -> Sample:
    """Return all of a sparse graph, or tiles of a lattice with only the pairs along its axes."""
    graph = energy.graph
    counts = map_parts(
        lambda part: np.bincount(energy.best[part] + 1, minlength=energy.n_classes + 1),
        slabs(energy.best.shape),
    )
    # One more count, of 0, stands for the invalid slots, whose label is -1.
    sizes = np.append(np.sum(counts, axis=0)[1:], 0)
    present = np.flatnonzero(sizes)
    if not isinstance(graph, Lattice):
        return Sample(graph, graph.gather(energy.scores[present]), 1.0)

    commonness = graph.unframed(look_up(sizes.astype(np.float32), energy.best))
    flips, order = _find_orientation(commonness)
    commonness = commonness[flips].transpose(order)
    valid = graph.unframed(graph.valid)[flips].transpose(order)
    scores = graph.unframed(energy.scores)[:, *flips].transpose(0, *(order + 1))

    n_sites = max(_FEWEST_SITES, int(_SHARE * graph.n_sites))
    if graph.n_sites > n_sites:
        tiles = choose_tiles(commonness[None], valid, _TILE_SIDES[valid.ndim], n_sites)
        valid = join_tiles([valid[None, *tile] for tile in tiles], False)[0]
        scores = join_tiles([scores[:, *tile] for tile in tiles], 0)
    spacing = tuple(graph.geometry.spacing[axis] for axis in order)
    lattice = Geometry(1, spacing).lattice(valid)
    return Sample(lattice, np.array([scores[k][valid] for k in present]), _dilution(graph))


def _find_orientation(mass: Array) -> tuple[tuple[slice, ...], Array]:
    """Return the flips, and then the order of axes, that turn an image one way however it came.

    The tiles and the pilot's sweeps start from a corner, so beta would otherwise depend on which.
    """
    moments = np.empty(mass.ndim)
    remaining = mass
    for axis, length in enumerate(mass.shape):
        profile = remaining.sum(axis=tuple(range(1, remaining.ndim)), dtype=float)
        moments[axis] = profile @ (np.arange(length) - (length - 1) / 2)
        remaining = remaining.sum(axis=0, dtype=float)
    flips = tuple(slice(None, None, -1 if moment < 0 else 1) for moment in moments)
    # The longest axis comes last, where the lattice's rows are.
    return flips, np.lexsort([np.abs(moments), np.array(mass.shape)])


def _dilution(lattice: Lattice) -> float:
    """Diagonal pairs add to the cost of a border, and affinities take from it."""
    costs = lattice.weights * lattice.lengths
    dilution = float(costs.sum() / costs[lattice.lengths == 1].sum())
    if lattice.affinities is None:
        return dilution
    weighted, _ = lattice.count_pairs(lattice.valid)
    plain, _ = replace(lattice, affinities=None).count_pairs(lattice.valid)
    return dilution * weighted / plain
