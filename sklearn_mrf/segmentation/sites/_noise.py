"""What each site does not share with its neighbours."""

import numpy as np

from ..._compile import Array
from ...field import Graph, diffuse
from ._sites import Sites

_QUIET = 0.1  # of the variance


def own_noise(X: Array, graph: Graph) -> Array:
    """Return (n_sites, n_values) with the variance of the sites' independent noise.

    Taking off the neighbours' mean twice leaves almost nothing of a blurred edge.
    """
    # The same filter on white noise tells its gain, on any graph.
    probe = 2 * np.random.default_rng(0).integers(2, size=len(X)) - 1
    # In float32, values keep their digits only near 0, and only within a range.
    centred = (X - np.median(X[:: len(X) // 64 + 1], axis=0)).T
    units = np.abs(centred).max(axis=1, keepdims=True).clip(1e-300)
    values = np.vstack([centred / units, probe], dtype=np.float32)
    for _ in range(2):
        values -= diffuse(values, graph, 1)
    gain = np.sqrt(np.mean(values[-1] ** 2, dtype=float))
    if gain < 0.1:  # hardly any site has a neighbour
        return X - X.mean(axis=0)
    return (values[:-1] * (units / gain)).T


def centre_and_scale(X: Array) -> Array:
    """Return (n_sites, n_values) with a mean of 0 and, unless it is flat, a range of 1."""
    span = np.ptp(X, axis=0)
    return (X - X.mean(axis=0)) / np.where(span > 0, span, 1)


def class_residuals(X: Array, responsibilities: Array) -> Array:
    """Return (n_sites, n_values): each site less the mean of its class."""
    means = responsibilities @ X / responsibilities.sum(axis=1).clip(1e-30)[:, None]
    return X - responsibilities.T @ means


def noise_shares(sites: Sites) -> Array:
    """Return the share of each value's variance that is independent noise."""
    span = np.ptp(sites.X, axis=0)
    values = (sites.X - sites.X[0]) / np.where(span > 0, span, 1)
    return np.mean(own_noise(values, sites.graph) ** 2, axis=0) / values.var(axis=0).clip(1e-300)


def is_quiet(sites: Sites) -> bool:
    """Whether the sites have so little noise that any classes show site by site."""
    return bool(noise_shares(sites).max() < _QUIET)
