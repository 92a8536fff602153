"""What every solver is told, and what it reports."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._compile import Array
from ._energy import Energy


class Stopping(NamedTuple):
    """Iterations end when at most a share `tol` of the labels or probabilities changes."""

    max_iter: int
    tol: float
    seed: int

    def at_most(self, n_iter: int) -> "Stopping":
        return self._replace(max_iter=min(self.max_iter, n_iter))

    def random(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self.seed))


class Solution(NamedTuple):
    labels: Array  # (n_slots,) in int16
    n_iter: int
    converged: bool


Solver = Callable[[Energy, Stopping], Solution]
