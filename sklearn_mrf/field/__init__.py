"""Graphs, the Potts energy on them, and its solvers. Nothing here knows an image."""

from ._diffusion import diffuse
from ._energy import LARGEST_SCORE, Energy, make_energy
from ._geodesic import geodesic_distances
from ._graph import Graph, critical_beta
from ._lattice import Geometry, Lattice
from ._local import (
    draw_labels,
    gibbs_marginals,
    mean_field_sweep,
    most_probable,
    one_hot,
    pseudolikelihood_slope,
    site_probabilities,
)
from ._messages import TRWS, BeliefPropagation
from ._potts import find_patches, starting_labels, swendsen_wang
from ._solvers import SOLVERS
from ._sparse import SparseGraph
from ._stopping import Solution, Solver, Stopping

__all__ = [
    "LARGEST_SCORE",
    "SOLVERS",
    "TRWS",
    "BeliefPropagation",
    "Energy",
    "Geometry",
    "Graph",
    "Lattice",
    "Solution",
    "Solver",
    "SparseGraph",
    "Stopping",
    "critical_beta",
    "diffuse",
    "draw_labels",
    "find_patches",
    "geodesic_distances",
    "gibbs_marginals",
    "make_energy",
    "mean_field_sweep",
    "most_probable",
    "one_hot",
    "pseudolikelihood_slope",
    "site_probabilities",
    "starting_labels",
    "swendsen_wang",
]
