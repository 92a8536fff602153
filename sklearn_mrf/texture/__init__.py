"""Random field models of texture, and the features that they give."""

from ._input import check_texture, check_units, measure_units
from .features import (
    CHUNK,
    DIRECTED,
    MAX_MODELLED,
    SCALAR,
    SIGNED,
    STRIDE,
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GMRFFeatures,
    Rings,
    TextureFeatures,
    cosine_basis,
    cosine_components,
    region_features,
    ring,
)
from .models import CARModel, GMRFModel, select_neighborhood
from .moments import Layout, Offsets, bands, combine, complete_pixels, offsets_of_order, runs
from .preprocessing import GaussianPyramid, KLTransform, Pyramid, count_levels, shortest_side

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
    "region_features",
    "select_neighborhood",
]

# For the rest of the package, and not public.
__all__ += ["MAX_MODELLED", "Layout", "Offsets", "cosine_basis", "offsets_of_order"]
__all__ += ["CHUNK", "DIRECTED", "SCALAR", "SIGNED", "STRIDE", "Rings", "ring"]
__all__ += ["bands", "combine", "complete_pixels", "runs"]
__all__ += ["cosine_components", "count_levels", "shortest_side"]
__all__ += ["check_texture", "check_units", "measure_units"]
