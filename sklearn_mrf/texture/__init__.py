"""Random field models of texture, and the features that they give."""

from ._feature_map import FeatureMap
from ._karhunen_loeve import KLTransform
from ._models import CARModel, GMRFModel
from ._pyramid import GaussianPyramid, Pyramid
from ._selection import select_neighborhood
from ._texture_features import TextureFeatures
from ._transformers import CAR2DFeatures, CAR3DFeatures, GMRFFeatures

__all__ = [
    "CAR2DFeatures",
    "CAR3DFeatures",
    "CARModel",
    "FeatureMap",
    "GMRFFeatures",
    "GMRFModel",
    "GaussianPyramid",
    "KLTransform",
    "Pyramid",
    "TextureFeatures",
    "select_neighborhood",
]
