"""Shading: a smooth gain over each image, as from uneven light or an MRI's bias field.

The gain is a polynomial in the position. It is fitted to the sites' brightness, given their
classes, inside the EM (Van Leemput and others, 1999, take the polynomial in the logarithm).
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from ..._compile import Array
from ..._parameters import is_auto
from ...emissions import Emission, weighted_moments
from .._settings import Settings
from ..sites import Sites

# Shading is used if it raises the mean log-likelihood by this, a tenth off the variance.
WORTHWHILE = 0.05
# It is tried if a quick guess promises this. A guess sees no neighbours, and is optimistic.
PROMISING = 0.15
# True shading shows its worth in this many steps of EM. Only then is it fitted to the end.
TRIAL_STEPS = 10

# By the number of axes. Both give ten terms, too few to follow the regions themselves.
_DEGREE = {2: 3, 3: 2}
_LEAST_GAIN = 0.05  # of the mean; a polynomial may dip below 0 where no site holds it
_DAMPING = 1.001  # of the levels, which could otherwise trade any factor with the gains
_FREEDOM = 4
# A gain is held to be flat as firmly as by this share of the sites, or by one exact to a tenth.
_RIDGE = 1e-4
_LEAST_RIDGE = 1.0


def _powers(ndim: int) -> list[tuple[int, ...]]:
    degree = _DEGREE[ndim]
    return [powers for powers in np.ndindex(*[degree + 1] * ndim) if sum(powers) <= degree]


def gain_on_grid(coefficients: Array, coordinates: list[Array]) -> Array:
    """Return one image's gain at the grid of these coordinates."""
    ndim = len(coordinates)
    gain: Array = np.zeros([_DEGREE[ndim] + 1] * ndim)
    gain[*np.transpose(_powers(ndim))] = coefficients
    for axis in coordinates:
        gain = polyval(axis, gain)
    return np.maximum(gain, _LEAST_GAIN * abs(coefficients[0]), out=gain)


def brightness(X: Array) -> Array:
    return X.mean(axis=1)


def class_brightness(X: Array, weights: Array) -> Array:
    """Return the mean and the deviation of each class's brightness, as (n_classes, 2)."""
    values = brightness(X)
    unit = np.abs(values).max() or 1.0
    sizes, means, covariances = weighted_moments(values[None] / unit, weights)
    variances = covariances.ravel()
    variances = variances + 1e-2 * (variances @ sizes) / sizes.sum() + 1e-24
    return unit * np.column_stack([means, np.sqrt(variances)])


def check_shading(shading: bool | str, emission: Emission, settings: Settings) -> bool | str:
    """Return the parameter, or False where "auto" does not apply."""
    is_light = not hasattr(emission, "site_features") and not hasattr(emission, "embed")
    if is_auto(shading):
        return is_light and not settings.is_plain and shading
    if shading and not is_light:
        raise ValueError(
            f"shading=True needs an emission over the pixels' own values, but "
            f"{type(emission).__name__} is not one. Use shading='auto' or emission='gaussian'."
        )
    return shading


class Shading(NamedTuple):
    """The gains over some sites' images."""

    coefficients: Array  # (n_images, n_terms); the first term is constant
    terms: Array  # (n_terms, n_sites)
    images: list[slice]  # the sites of each
    classes: Array | None  # as from `class_brightness`, unless that is fitted too

    @classmethod
    def even(cls, sites: Sites, classes: Array | None = None) -> "Shading":
        assert sites.positions is not None
        axes = sites.positions.T
        monomials = [[np.ones(len(axis)), axis, axis**2, axis**2 * axis] for axis in axes]
        terms = np.ones((len(_powers(len(axes))), len(sites.X)))
        for term, powers in zip(terms, _powers(len(axes))):
            for axis, power in enumerate(powers):
                term *= monomials[axis][power]
        images = cls.images_of(sites)
        coefficients = np.zeros((len(images), len(terms)))
        coefficients[:, 0] = 1
        return cls(coefficients, terms, images, classes)

    @staticmethod
    def images_of(sites: Sites) -> list[slice]:
        assert sites.sources is not None
        bounds = np.searchsorted(sites.sources, np.arange(sites.sources[-1] + 2))
        return [slice(*pair) for pair in pairwise(bounds)]

    def gain(self) -> Array:
        """Return the gain at each site."""
        parts = [
            np.maximum(row @ self.terms[:, image], _LEAST_GAIN * abs(row[0]))
            for row, image in zip(self.coefficients, self.images)
        ]
        return np.concatenate(parts)

    def correct(self, sites: Sites) -> Array:
        return sites.X / self.gain()[:, None]

    def of_one_class(self, sites: Sites) -> "Shading":
        """Return the gains that would explain the sites if they had one class."""
        gains = self._replace(classes=None).refit(sites, sites.weights[None])
        return gains._replace(classes=self.classes)

    def refit(self, sites: Sites, weights: Array) -> "Shading":
        """Fit the gains by weighted least squares, given weights (n_classes, n_sites)."""
        values = brightness(sites.X)
        gain = self.gain()
        corrected = values / gain
        classes = self.classes
        if classes is None:
            classes = class_brightness(corrected[:, None], weights)
        unit = classes[:, 1].max()
        values = values / unit
        levels, deviations = classes.T / unit
        # A site far from its class counts less, as under Student's t.
        squares = (corrected / unit - levels[:, None]) ** 2
        precision = weights / (deviations[:, None] ** 2 + squares / _FREEDOM)
        return self._replace(coefficients=self._solve(values, gain, levels, precision, sites))

    def _solve(
        self, values: Array, gain: Array, levels: Array, precision: Array, sites: Sites
    ) -> Array:
        """Take a Gauss-Newton step on ``values = gain * level``, weighted by `precision`."""
        pull = levels @ precision
        stiffness = levels**2 @ precision
        coupling = precision * gain * levels[:, None]
        normal = np.array(
            [(self.terms[:, at] * stiffness[at]) @ self.terms[:, at].T for at in self.images]
        )
        right = np.array([self.terms[:, at] @ (pull[at] * values[at]) for at in self.images])
        ridge = np.zeros_like(right)
        ridge[:, 1:] = _RIDGE * normal[:, :1, 0]
        right[:, 0] += _LEAST_RIDGE
        inverse = np.linalg.inv(normal + (ridge + _LEAST_RIDGE)[:, None] * np.eye(len(self.terms)))
        coefficients = np.einsum("iab,ib->ia", inverse, right)
        if self.classes is None:
            # Moving the levels with the gains lets a gain take over what classes had split up.
            cross = np.array([self.terms[:, at] @ coupling[:, at].T for at in self.images])
            response = inverse @ cross  # (n_images, n_terms, n_classes)
            schur = np.diag(_DAMPING * precision @ gain**2 + 1e-30) - (cross.mT @ response).sum(
                axis=0
            )
            excess = precision @ (gain * values) - np.einsum("iak,ia->k", cross, coefficients)
            coefficients -= response @ np.linalg.solve(schur, excess)
        # A gain below 0 is no light at all.
        coefficients[coefficients[:, 0] <= 0] = np.eye(len(self.terms))[0]
        if self.classes is not None:
            return coefficients
        # Only the product of gain and level is known, so the gain's geometric mean is set to 1.
        logs = np.log(self._replace(coefficients=coefficients).gain())
        return coefficients / np.exp(logs @ sites.weights / sites.weights.sum())
