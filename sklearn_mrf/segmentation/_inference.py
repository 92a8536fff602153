"""Estimating beta and labelling one field: what `segment` and the segmenter share."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._compile import Array
from .._parameters import check_choice, check_integer, check_number
from ._auto import automatic
from ._beta import Smoothing, besag, maximum_likelihood, mfa, pseudolikelihood
from ._lattice import Field, Geometry
from ._solvers import SOLVERS, Effort, Solver, one_hot, settle

ESTIMATORS: dict[str, Callable[[Field, Solver, Effort], Smoothing]] = {
    "auto": automatic,
    "besag": besag,
    "mfa": mfa,
    "pseudolikelihood": pseudolikelihood,
    "ml": maximum_likelihood,
}


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The result of segmenting one image.

    Attributes
    ----------
    labels : ndarray
        The class of each pixel. Nodata is -1, or a segmenter's `unlabeled`.
    proba : ndarray or None
        The probability of each class along a last axis, and NaN for nodata, if asked for.
    beta : float
        The smoothing strength that was used.
    agreement : float
        The weighted share of neighbouring pairs with equal labels.
    energy : float
        Minus the log-likelihood of the labels, plus `beta` times the weight of unequal pairs.
    n_iter : int
        The iterations of the solver or of the estimate of beta, whichever took more.
    converged : bool
        False if either ran out of iterations.
    """

    labels: Array
    proba: Array | None
    beta: float
    agreement: float
    energy: float
    n_iter: int
    converged: bool


class Inference(NamedTuple):
    """The checked settings of a segmentation."""

    beta: Any
    solver: str
    geometry: Geometry
    effort: Effort

    @classmethod
    def check(cls, settings: Any, seed: int) -> "Inference":
        """Check the entries of a mapping of parameters."""
        beta = check_number("beta", settings["beta"], ESTIMATORS)
        solver = check_choice("solver", settings["solver"], ["auto", *SOLVERS])
        if solver == "auto":
            # The paper's estimates overshoot, and at such a beta an exact cut erases everything.
            solver = "annealing" if beta in ("besag", "mfa") else "graph_cut"
        return cls(
            beta,
            solver,
            Geometry.check(settings["ndim"], settings["connectivity"], settings["spacing"]),
            Effort(
                check_integer("max_iter", settings["max_iter"]),
                check_number("tol", settings["tol"]),
                seed,
            ),
        )

    def smoothing(self, field: Field) -> Smoothing:
        if not isinstance(self.beta, str):
            return Smoothing(self.beta)
        if field.n_classes == 1 or not field.lattice.count_pairs(field.best)[0]:
            return Smoothing(0.0)
        return ESTIMATORS[self.beta](field, SOLVERS[self.solver], self.effort)

    def run(
        self, field: Field, return_proba: bool, smoothing: Smoothing | None = None
    ) -> Segmentation:
        """Return the labels as class indices, in the shape of the field."""
        lattice, smoothing = field.lattice, smoothing or self.smoothing(field)
        solver = SOLVERS[self.solver if smoothing.beta else "icm"]
        solution = smoothing.solution or solver(field, smoothing.beta, self.effort)
        proba = None
        if return_proba:
            # Starting from the labels keeps the probabilities about the same segmentation.
            proba = one_hot(field, solution.labels)
            settle(field, proba, smoothing.beta, self.effort, smoothing.temperature)
            proba = np.moveaxis(lattice.unframed(proba), 0, -1).astype(float, order="C")
            proba /= np.where(lattice.unframed(lattice.valid), proba.sum(axis=-1), np.nan)[
                ..., None
            ]
        return Segmentation(
            lattice.unframed(solution.labels),
            proba,
            smoothing.beta,
            lattice.agreement(solution.labels),
            field.energy(solution.labels, smoothing.beta),
            max(solution.n_iter, smoothing.n_iter),
            solution.converged and smoothing.converged,
        )

    def warn_unless(self, converged: bool) -> None:
        if not converged:
            warnings.warn(
                f"The segmentation did not converge in max_iter={self.effort.max_iter} "
                "iterations. Raise max_iter or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )


def uncrop(values: Array, box: tuple[slice, ...], shape: tuple[int, ...], fill: Any) -> Array:
    """Put values of the box back in an array of the whole shape."""
    if values.shape[: len(shape)] == shape:
        return values
    whole = np.full(shape + values.shape[len(shape) :], fill, values.dtype)
    whole[box] = values
    return whole
