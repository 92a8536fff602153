"""Checks on the way in: which axis holds the channels, and whether the units are those of `fit`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._parameters import check_integer
from ..images import Image, check_image, has_bands, is_path, read_image

# The training images' "encodings" such as "uint8", the "range" of their values, and the least and
# greatest of their "magnitudes". It is empty where units do not matter.
Units = dict[str, list]

# Encodings differ by a factor of 255. This is halfway there, on a log scale.
_UNIT_RATIO = 16


class Crop(np.ndarray):
    """Part of an image whose axes and units were checked as a whole. Channels are last."""


def check_texture(
    item: object, name: str, channel_axis: int | str = "auto", n_channels: int | None = None
) -> Image:
    """Return `check_image` of a 2D image. Where `n_channels` is unknown, refuse unclear axes."""
    if isinstance(item, Crop):
        return check_image(np.asarray(item), name, n_channels=n_channels, channel_axis=-1)
    if channel_axis != "auto":
        check_integer("channel_axis", channel_axis, -3, 2)
        return check_image(item, name, channel_axis=channel_axis, n_channels=n_channels)
    image = check_image(item, name, n_channels=n_channels)
    if n_channels is not None:
        return image
    shape = (*image.shape, image.n_channels)
    names_its_axes = is_path(item) or isinstance(item, Image) or hasattr(item, "dims")
    if not names_its_axes and not has_bands(shape):
        raise ValueError(
            f"{name} has shape {shape}, which may be a volume, several images, or have its "
            "channels first. Textures are 2D: pass slices as separate images. If one axis does "
            "hold channels, name it with channel_axis=, which is -1 for the last."
        )
    return image


def measure_units(checked: Iterable[tuple[object, Image]]) -> Units:
    """Summarise training images, each given as the caller passed it and as it was checked."""
    found = [
        (_encoding(item, image), _magnitude(image), *_value_range(image))
        for item, image in checked
        if image.spread.any() and not isinstance(item, Crop | Image)
    ]
    if not found:
        return {}
    encodings, magnitudes, lows, highs = zip(*found)
    return {
        "encodings": sorted(set(encodings)),
        "range": [min(lows), max(highs)],
        "magnitudes": [min(magnitudes), max(magnitudes)],
    }


def check_units(item: object, image: Image, units: Units) -> None:
    """Refuse an image that is stored in another way than in `fit`, and on a far other scale.

    Either alone is ordinary: a cast to float, or a very dark picture.
    """
    if not units or isinstance(item, Crop | Image):
        return
    least, greatest = units["magnitudes"]

    def is_usual(magnitude: float) -> bool:
        return least / _UNIT_RATIO <= magnitude <= greatest * _UNIT_RATIO

    if is_usual(_magnitude(image)) or not image.spread.any():
        return
    if is_usual(np.median(np.abs(image.pixels(at_most=1000)))):  # a hot pixel has misled the mean
        return
    encoding = _encoding(item, image)
    if encoding not in units["encodings"]:
        found, seen = ("{:.5g} to {:.5g}".format(*r) for r in (_value_range(image), units["range"]))
        raise ValueError(
            f"{image.name} holds {encoding}, in the range {found}. The images seen in fit held "
            f"{' and '.join(units['encodings'])}, in the range {seen}. Values are never rescaled, "
            "so convert all images in one way, such as by skimage.util.img_as_ubyte."
        )


def _value_range(image: Image) -> tuple[float, float]:
    return float(np.nanmin(image.planes)), float(np.nanmax(image.planes))


def _magnitude(image: Image) -> float:
    return max(abs(m) + s for m, s in zip(image.mean.tolist(), image.spread.tolist()))


def _encoding(item: Any, image: Image) -> str:
    dtype = np.asarray(read_image(item) if is_path(item) else item).dtype
    if dtype.kind in "biu":
        return dtype.name
    low, high = _value_range(image)
    # Whole numbers would be a cast of nearly black bytes.
    if low >= 0 and high <= 1 and (image.pixels(at_most=1000) % 1).any():
        return "floats from 0 to 1"
    return "floats"
