"""From images to rows of features: for whole images, for windows and for regions."""

from ._channels import MAX_MODELLED, cosine_basis, cosine_components
from ._feature_map import FeatureMap
from ._regions import region_features
from ._rings import CHUNK, DIRECTED, SCALAR, SIGNED, STRIDE, Rings, ring
from ._texture_features import TextureFeatures
from ._transformers import CAR2DFeatures, CAR3DFeatures, GMRFFeatures

__all__ = [
    "MAX_MODELLED",
    "CAR2DFeatures",
    "CAR3DFeatures",
    "FeatureMap",
    "GMRFFeatures",
    "TextureFeatures",
    "cosine_basis",
    "cosine_components",
    "region_features",
]
__all__ += ["CHUNK", "DIRECTED", "SCALAR", "SIGNED", "STRIDE", "Rings", "ring"]
