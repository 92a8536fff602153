"""Emissions: how each class scores a site. They know no solver and no beta."""

from ._base import Emission, fit_to_responsibilities, score_classes
from ._categorical import CategoricalEmission
from ._estimators import ClassifierEmission, DensityEmission, name_classes
from ._gaussian import GaussianEmission, principal_basis, rounding_step
from ._histogram import HistogramEmission
from ._mixtures import Mixture, pooled_covariance, shrink, weighted_moments
from ._strokes import StrokeEmission
from ._tied import TiedEmission
from .context import ContextEmission
from .texture import RegionEmission, TextureEmission

__all__ = [
    "CategoricalEmission",
    "ClassifierEmission",
    "ContextEmission",
    "DensityEmission",
    "Emission",
    "GaussianEmission",
    "HistogramEmission",
    "Mixture",
    "RegionEmission",
    "StrokeEmission",
    "TextureEmission",
    "TiedEmission",
    "fit_to_responsibilities",
    "name_classes",
    "pooled_covariance",
    "principal_basis",
    "rounding_step",
    "score_classes",
    "shrink",
    "weighted_moments",
]
