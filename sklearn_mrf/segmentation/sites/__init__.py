"""From pixels to sites, and samples of them."""

from ._adjacency import Adjacency, check_adjacency, make_graph, nearest_neighbors
from ._artefacts import are_objects, far_sites, is_mere_noise, without_far_sites
from ._atlas import check_atlas, check_atlas_shape, with_atlas
from ._grid import Frame, Grid, block_labels, make_grid, to_pixels, valid_box
from ._noise import centre_and_scale, class_residuals, is_quiet, noise_shares, own_noise
from ._sites import (
    Sample,
    Sites,
    draw_by_weight,
    join_samples,
    renumber,
    sample_grid,
    scatter_over_grid,
)

__all__ = [
    "Adjacency",
    "Frame",
    "Grid",
    "Sample",
    "Sites",
    "are_objects",
    "block_labels",
    "centre_and_scale",
    "check_adjacency",
    "check_atlas",
    "check_atlas_shape",
    "class_residuals",
    "draw_by_weight",
    "far_sites",
    "is_mere_noise",
    "is_quiet",
    "join_samples",
    "make_graph",
    "make_grid",
    "nearest_neighbors",
    "noise_shares",
    "own_noise",
    "renumber",
    "sample_grid",
    "scatter_over_grid",
    "to_pixels",
    "valid_box",
    "with_atlas",
    "without_far_sites",
]
