"""The prior: how much to smooth, and how far to believe the scores."""

from ._auto import largest_beta
from ._contrast import (
    USUAL_CONTRAST,
    beta_to_reach_edges,
    check_connectivity,
    fit_metric,
    weigh_pairs,
)
from ._estimate import ESTIMATES, estimate_smoothing
from ._held_back import HeldBack, PriorSearch, Trial
from ._posterior import probabilities
from ._shares import Prior, beta_of_persistence, check_class_prior, mean_field_beta, persistence
from ._smoothing import Smoothing
from ._textbook import beta_from_agreement

__all__ = [
    "ESTIMATES",
    "USUAL_CONTRAST",
    "HeldBack",
    "Prior",
    "PriorSearch",
    "Smoothing",
    "Trial",
    "beta_from_agreement",
    "beta_of_persistence",
    "beta_to_reach_edges",
    "check_class_prior",
    "check_connectivity",
    "estimate_smoothing",
    "fit_metric",
    "largest_beta",
    "mean_field_beta",
    "persistence",
    "probabilities",
    "weigh_pairs",
]
