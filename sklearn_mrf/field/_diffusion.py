"""Averaging values over a graph."""

import numpy as np

from .._compile import Array
from ._graph import Graph
from ._sweeps import sum_neighbors


def diffuse(values: Array, graph: Graph, n_steps: int) -> Array:
    """Replace (m, n_sites) `n_steps` times by the mean of each site and its neighbours.

    The result is in float32.
    """
    if not n_steps:
        return values.astype(np.float32)
    values = graph.scatter(values.astype(np.float32, copy=False), 0)
    means = np.zeros(values.shape, np.float32)
    for _ in range(n_steps):
        sum_neighbors(values, 1.0, graph.mean_factors, graph.runs, graph.neighbors, means)
        values, means = means, values
    return graph.gather(values)
