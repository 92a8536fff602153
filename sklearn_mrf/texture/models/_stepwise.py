"""Stepwise regression on blocks of terms: what adding, dropping or exchanging one block leaves."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from ..._compile import Array


class Regression(NamedTuple):
    """One model's moments: a block of `width` terms for each candidate, and last for the pixel."""

    matrix: Array
    n_pixels: float
    width: int


class Steps:
    """The sets that are one step from the chosen blocks, from one factorisation of those.

    Each method returns ln det of the sets' own moments, and of their residuals' moments.
    """

    def __init__(self, regression: Regression, chosen: list[int], others: list[int]) -> None:
        matrix, _, width = regression
        self.width = width
        blocks = np.arange(len(matrix)).reshape(-1, width)
        known, rest = blocks[chosen].ravel(), blocks[[*others, -1]].ravel()
        rows = matrix[known]
        factor = np.linalg.cholesky(rows.take(known, axis=1))
        inverse = dtrtri(factor, lower=True)[0] if chosen else factor
        self.log_det = _log_diagonal(factor).sum()
        # Each other block and the pixel, in an orthonormal basis of the chosen terms.
        explained = rows.take(rest, axis=1).T @ inverse.T
        self.explained = explained.reshape(len(others) + 1, width, len(known))

        # What is left of each with itself, and with the pixel.
        moments = matrix.reshape(len(blocks), width, len(blocks), width)
        own, pixel = [*others, -1], self.explained[-1]
        self.left = moments[own, :, own] - self.explained @ self.explained.mT
        self.shared = moments[others, :, -1] - self.explained[:-1] @ pixel.T

        # The directions of that basis which each chosen block alone provides.
        columns = inverse.T.reshape(len(chosen), width, len(known)).mT
        self.directions, triangles = np.linalg.qr(columns)
        self.log_dets_without = self.log_det + _log_diagonal(triangles).sum(axis=1)

    def dropping(self) -> tuple[Array, Array]:
        """For the chosen blocks less each one."""
        freed = self.explained[-1] @ self.directions
        noise = np.linalg.cholesky(self.left[-1] + freed @ freed.mT)
        return self.log_dets_without, _log_diagonal(noise).sum(axis=1)

    def adding(self, dropped: int | None = None) -> tuple[Array, Array]:
        """For the chosen blocks with each other one, and without the one at position `dropped`."""
        log_det, left, shared = self.log_det, self.left, self.shared
        if dropped is not None:
            freed = self.explained @ self.directions[dropped]
            log_det = self.log_dets_without[dropped]
            left = left + freed @ freed.mT
            shared = shared + freed[:-1] @ freed[-1].T
        width = self.width
        pairs = np.zeros((len(shared), 2 * width, 2 * width))  # only the lower half is read
        pairs[:, :width, :width] = left[:-1]
        pairs[:, width:, :width] = shared.mT
        pairs[:, width:, width:] = left[-1]
        logs = _log_diagonal(np.linalg.cholesky(pairs))
        return log_det + logs[:, :width].sum(axis=1), logs[:, width:].sum(axis=1)


def _log_diagonal(factors: Array) -> Array:
    """Return the terms of ln det of the matrices that have these triangular factors."""
    return 2 * np.log(np.abs(factors.diagonal(axis1=-2, axis2=-1)))
