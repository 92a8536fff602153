"""Segmentation with a hidden Potts field."""

from ._estimator import HMRFSegmenter
from ._result import Segmentation
from ._segment import segment
from .clustering import HMRFClustering
from .training import label_values

__all__ = [
    "HMRFClustering",
    "HMRFSegmenter",
    "Segmentation",
    "label_values",
    "segment",
]
