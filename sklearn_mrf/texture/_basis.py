"""Whitened channels, in which nearly collinear ones cost a model no precision."""

import numpy as np

from .._compile import Array
from ..images._image import Image
from ._karhunen_loeve import mix_channels
from ._moments import channel_covariance
from ._regression import whitening


def channel_basis(image: Image, joint: bool) -> tuple[Array, Array]:
    """Return the map from an image's channels to ones of variance 1, and the map back."""
    covariance, scale = channel_covariance(image)
    forward, back = whitening(covariance if joint else np.diag(covariance.diagonal()))
    if not len(forward):
        raise ValueError(f"{image.name} is flat or all nodata, so it has no texture to model.")
    return forward / scale, back * scale[:, None]


def change_basis(image: Image, mean: Array, basis: Array) -> Image:
    centred = image.planes - mean[:, None, None]
    centred.flags.writeable = False
    return image.with_planes(mix_channels(centred, basis, np.zeros(len(basis))))
