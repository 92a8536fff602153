"""Sites as a table with a graph, which is what fitting works on, and samples of them."""

from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...field import Geometry, Graph
from ...images import (
    draw_tiles,
    find_cells,
    golden_sequence,
    join_tiles,
    site_finder,
    spread,
    tile_indices,
    unravel,
)
from ._grid import Grid

_N_CUES = 4  # the values by which the sampler tells tiles apart
_CELL_SITES = 64


class Sites(NamedTuple):
    """The valid sites of a graph, in its order."""

    X: Array  # (n_sites, n_values)
    graph: Graph
    weights: Array  # (n_sites,): how much of the data each stands for; their mean is 1
    cells: Array  # (n_sites,): groups of some 64 close sites, whose noise may be shared
    log_prior: Array | None = None  # (n_sites, n_classes), from an atlas or known labels
    positions: Array | None = None  # (n_sites, ndim), from -1 to 1 in their image
    sources: Array | None = None  # (n_sites,): the index of that image, ascending

    def as_one_image(self) -> "Sites":
        return self._replace(sources=np.zeros(len(self.X), int))

    def subset(self, kept: Array) -> "Sites":
        """Return the sites where `kept` (n_sites,) is true."""
        parts = {
            name: np.asfortranarray(values[kept])
            for name, values in self._asdict().items()
            if isinstance(values, np.ndarray)
        }
        return self._replace(graph=self.graph.subgraph(kept), **parts)


def draw_by_weight(weights: Array, n: int) -> Array:
    """Return the indices of at most `n` sites that each stand for as much of the data."""
    totals = np.cumsum(weights)
    n = min(n, len(weights))
    return np.searchsorted(totals, (np.arange(n) + 0.5) * (totals[-1] / n))


def renumber(labels: Array) -> Array:
    """Return the labels, which are not negative, in the same order but with no number unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1).take(labels)


class Sample(NamedTuple):
    """Tiles of one grid, side by side. Each array has a first axis, and then their shape."""

    values: Array
    weights: Array  # 0 where there is no site
    positions: Array
    cells: Array
    log_prior: Array | None


def sample_grid(grid: Grid, n_sites: int, side: int) -> Sample:
    """Return tiles of this side with about `n_sites` valid sites, or the whole of a small grid."""
    shape = grid.valid.shape
    planes = grid.planes()
    if np.count_nonzero(grid.valid) <= n_sites:
        indices = np.arange(grid.valid.size).reshape(shape)
        weights = grid.valid.astype(float)
    else:
        cues = planes if len(planes) <= _N_CUES else planes[spread(len(planes), _N_CUES)]
        corners, tile_weights = draw_tiles(cues, grid.valid, side, n_sites)
        indices = tile_indices(corners, side, shape)
        weights = tile_weights[:, None] * ((indices >= 0) & grid.valid.take(indices))
        weights = weights.reshape(*weights.shape[:-2], -1)
        indices = indices.reshape(weights.shape).clip(0)
    return _sample_at(grid, planes, indices, weights)


def scatter_over_grid(grid: Grid, n_sites: int) -> Sample:
    """Return lone sites from all over the grid, each the mean of a few that touch it."""
    n_valid = int(np.count_nonzero(grid.valid))
    numbers = (golden_sequence(min(n_sites, n_valid)) * n_valid).astype(int)
    indices = site_finder(grid.valid)(numbers)
    indices = indices.reshape(*[1] * (grid.valid.ndim - 1), -1)
    planes = grid.planes()
    sample = _sample_at(grid, planes, indices, np.ones(indices.shape))
    for stride in np.cumprod([1, *grid.valid.shape[:0:-1]]):
        for step in (-stride, stride):
            near = (indices + step).clip(0, grid.valid.size - 1)
            sample.values[:] += _take(planes, np.where(grid.valid.take(near), near, indices))
    return sample._replace(values=sample.values / (1 + 2 * grid.valid.ndim))


def _sample_at(grid: Grid, planes: Array, indices: Array, weights: Array) -> Sample:
    shape = grid.valid.shape
    places = unravel(indices, shape)
    cell_side = round(_CELL_SITES ** (1 / len(shape)))
    cells = find_cells(places, shape, cell_side)
    return Sample(
        values=_take(planes, indices),
        weights=weights[None],
        positions=np.array([axis.take(place) for axis, place in zip(grid.coordinates, places)]),
        cells=cells[None],
        log_prior=None if grid.log_prior is None else _take(grid.log_prior, indices),
    )


def _take(planes: Array, indices: Array) -> Array:
    return planes.reshape(len(planes), -1).take(indices, axis=1)


def join_samples(samples: list[Sample], geometry: Geometry) -> Sites:
    """Return the sites of all samples, with no pair between two of them."""
    valid = join_tiles([sample.weights for sample in samples], 0)[0] > 0
    masks = [sample.weights.ravel() > 0 for sample in samples]

    def table(name: str) -> Array:
        parts = [getattr(sample, name) for sample in samples]
        rows = [part.reshape(len(part), -1).compress(mask, 1) for part, mask in zip(parts, masks)]
        return np.hstack(rows).T

    weights = table("weights")[:, 0]
    sizes = [np.count_nonzero(mask) for mask in masks]
    cells = table("cells")[:, 0]
    n_cells = 0
    for part in np.split(cells, np.cumsum(sizes)[:-1]):
        part[:] = n_cells + renumber(part)
        n_cells = part.max(initial=n_cells - 1) + 1
    return Sites(
        X=table("values"),
        graph=geometry.lattice(valid),
        weights=weights * (len(weights) / (weights.sum() or 1)),
        cells=cells,
        log_prior=None if samples[0].log_prior is None else table("log_prior"),
        positions=table("positions"),
        sources=np.repeat(np.arange(len(samples)), sizes),
    )
