"""What a fit without labels knows of beta, that the scores of an image alone could not tell."""

import numpy as np
from scipy.special import rel_entr

from ..._compile import Array
from ...emissions import Emission, GaussianEmission, HistogramEmission
from ...field import make_energy
from ...priors import Prior, beta_of_persistence, largest_beta, persistence
from ..em import first_maxima
from ..sites import Sites, is_quiet
from ._search import Found

_SCATTERED_PERSISTENCE = 0.1


def bound_beta(
    prior: Prior, emission: Emission, sites: Sites, found: Found, weights: Array
) -> Prior:
    """Return the prior with a beta, or with limits to it.

    `emission` has been fitted to the `weights` (n_classes, n_sites).
    """
    if len(weights) == 1 or not isinstance(emission, GaussianEmission | HistogramEmission):
        return prior
    graph = sites.graph
    n_classes = len(weights)
    critical = graph.critical_beta(n_classes)
    labels = first_maxima(weights)
    kept = persistence(graph, graph.scatter(labels, -1))
    chain = beta_of_persistence(kept, n_classes)
    has_valleys = found.n_distinct == n_classes

    if isinstance(emission, HistogramEmission):
        prior = prior._replace(least_beta=_least_beta(emission, critical))
    elif not has_valleys and is_quiet(sites):
        # These classes are mere ranges of values, so their specks are detail and not noise.
        return prior._replace(beta=critical)
    elif kept < _SCATTERED_PERSISTENCE:
        # A scattered class would pass for the noise of a blank image.
        return prior._replace(beta=chain)

    most = np.inf
    if not found.is_normal:
        # Skewed scores would pass for overconfident ones, though they were fitted to this image.
        # At face value they need the beta of a Markov chain, shared among the axes.
        most = 2 * chain / max(graph.degree, 2)
    if not has_valleys and isinstance(emission, GaussianEmission):
        # A thin class would pass for noise, and be erased.
        energy = make_energy(graph, n_classes, emission.log_likelihood(sites.X).__getitem__)
        most = min(most, largest_beta(energy, labels))
    return prior._replace(most_beta=max(most, critical))


def _least_beta(emission: HistogramEmission, critical: float) -> float:
    """Return the beta that regions need, even where most sites say next to nothing.

    It is the critical one, or for fainter evidence the deviation of a log-likelihood ratio, whose
    variance is twice its mean.
    """
    divergences = sum(
        rel_entr(table[:, None], table).sum(axis=2) for table in emission.probabilities_
    )
    nearest = np.min(divergences, where=divergences > 0, initial=np.inf)
    return float(min(critical, np.sqrt(2 * nearest)))
