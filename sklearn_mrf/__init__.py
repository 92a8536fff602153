"""Markov random fields for images, as scikit-learn estimators."""

from ._migration import register_stored_names
from .emissions import (
    CategoricalEmission,
    ContextEmission,
    Emission,
    GaussianEmission,
    HistogramEmission,
    TextureEmission,
)
from .images import read_image, read_labels, write_labels
from .inspection import TextureAnomalyDetector
from .priors import beta_from_agreement
from .segmentation import HMRFClustering, HMRFSegmenter, Segmentation, segment
from .texture import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    KLTransform,
    Pyramid,
    TextureFeatures,
)

register_stored_names()

__all__ = [
    "CAR2DFeatures",
    "CAR3DFeatures",
    "CategoricalEmission",
    "ContextEmission",
    "Emission",
    "FeatureMap",
    "GMRFFeatures",
    "GaussianEmission",
    "GaussianPyramid",
    "HMRFClustering",
    "HMRFSegmenter",
    "HistogramEmission",
    "KLTransform",
    "Pyramid",
    "Segmentation",
    "TextureAnomalyDetector",
    "TextureEmission",
    "TextureFeatures",
    "beta_from_agreement",
    "read_image",
    "read_labels",
    "segment",
    "write_labels",
]
