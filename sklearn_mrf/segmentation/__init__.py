"""Segmentation with a hidden Potts field."""

from ._beta import beta_from_agreement
from ._categorical import CategoricalEmission
from ._gaussian import GaussianEmission
from ._inference import Segmentation
from ._segment import segment
from ._segmenter import HMRFSegmenter
from .textured import TextureEmission

__all__ = [
    "CategoricalEmission",
    "GaussianEmission",
    "HMRFSegmenter",
    "Segmentation",
    "TextureEmission",
    "beta_from_agreement",
    "segment",
]
