"""What an estimate of the smoothing finds."""

from typing import NamedTuple


class Smoothing(NamedTuple):
    """How to label a field, and how to find its probabilities.

    The labels minimise the energy with `beta`. The probabilities are the marginals of a Potts
    field whose scores are divided by `temperature` and whose beta is `coupling`, mixed with each
    site's own probabilities.
    """

    beta: float  # in the units of the scores as given
    temperature: float = 1.0
    n_iter: int = 0
    converged: bool = True
    coupling: float | None = None  # None stands for beta / temperature
    field_share: float = 1.0  # the marginals' share in the mixture
