"""A Gaussian mixture of the statistics of good surface, and the distance from it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._linalg import whitening
from .._parallel import map_parts
from ..texture import runs

# The statistics have no units. One that never varied in training gets this deviation.
_SMALLEST_DEVIATION = 0.01
# Every component keeps this share of the overall covariance, which steadies the rare ones.
_SHRINKAGE = 0.05
_SITES_PER_STATISTIC = 10  # that a component needs
_TOLERANCE = 0.01  # of the gain in log-likelihood for each statistic
_BLOCK = 1024  # windows, whose deviations from all components stay in cache


class Mixture(NamedTuple):
    """Component k has a deviance of ``|factors[k] @ x - centres[k]|^2 + costs[k]``."""

    factors: Array  # (n_components, n_statistics, n_statistics)
    centres: Array  # (n_components, n_statistics)
    costs: Array  # (n_components,)


def fit_mixture(sites: Array, n_components: int, seed: int) -> Mixture:
    """Fit up to `n_components` Gaussians to (n_sites, n_statistics)."""
    # These are slow to import, and no other job needs them.
    from sklearn.cluster import kmeans_plusplus
    from sklearn.mixture import GaussianMixture

    n_sites, n_statistics = sites.shape
    mean = sites.mean(axis=0, dtype=float)
    centred = sites - mean
    covariance = centred.T @ centred / n_sites + _SMALLEST_DEVIATION**2 * np.eye(n_statistics)
    forward = whitening(covariance, square=True).forward

    affordable = n_sites // (_SITES_PER_STATISTIC * n_statistics)
    n_components = int(np.clip(affordable, 1, n_components))
    # Whitening would let the many directions of noise hide the few that tell surfaces apart.
    standardised = centred / np.sqrt(covariance.diagonal())
    _, seeds = kmeans_plusplus(standardised, n_components, random_state=seed)
    white = centred @ forward.T
    model = GaussianMixture(
        n_components,
        reg_covar=_SHRINKAGE,
        tol=_TOLERANCE * n_statistics,
        init_params="random",
        means_init=white[seeds],
        random_state=seed,
    ).fit(white)

    roots = model.precisions_cholesky_.mT
    centres = np.einsum("kij,kj->ki", roots, model.means_ + forward @ mean)
    costs = -2 * (np.log(model.weights_) + np.linalg.slogdet(roots).logabsdet)
    # Deviances have an arbitrary zero. Pin it, so that fits to other samples share one scale.
    deviances = _deviances(Mixture(roots @ forward, centres, costs), sites.T)
    costs += n_statistics - deviances.mean()
    parts = roots @ forward, centres, costs
    return Mixture(*(part.astype(np.float32) for part in parts))


def distances(mixture: Mixture, statistics: Array) -> Array:
    """Return the root (h, w) of the least deviance, of statistics (n_statistics, h, w)."""
    sites = statistics.reshape(len(statistics), -1)
    parts = (sites[:, first:stop] for first, stop in runs(0, sites.shape[1], _BLOCK))
    deviances = np.concatenate(map_parts(partial(_deviances, mixture), parts))
    return np.sqrt(deviances.clip(0)).reshape(statistics.shape[1:])


def _deviances(mixture: Mixture, sites: Array) -> Array:
    n_components, n_statistics = mixture.centres.shape
    stacked = mixture.factors.reshape(-1, n_statistics) @ sites
    white = stacked.reshape(n_components, n_statistics, -1)
    white -= mixture.centres[:, :, None]
    return (np.einsum("kij,kij->kj", white, white) + mixture.costs[:, None]).min(axis=0)
