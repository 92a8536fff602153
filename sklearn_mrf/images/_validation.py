"""The one validator: what users may pass as an image, or as several."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._compile import Array
from .._parallel import is_lazy
from .._parameters import MAX_SITES, check_integer, is_auto
from ._arrays import unwrap
from ._files import as_picture, read_raster, spacing_of
from ._image import Image, make_image

# A longer last axis may as well count columns, so it is not taken for channels unasked.
_OBVIOUS_CHANNELS = 4
_MULTISPECTRAL_BANDS = 32


def is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def as_real_array(values: Any, name: str) -> Array:
    """Return an array of real numbers, in which NaN stands for what was masked."""
    if type(values) is np.ndarray and values.dtype.kind in "biuf":
        return values
    if issparse(values):
        raise TypeError(f"{name} is a sparse matrix. Convert it with .toarray().")
    if type(values).__name__ == "Pyramid":
        raise TypeError(
            f"{name} is a pyramid, which only the CAR and GMRF features take. Put GaussianPyramid "
            "directly before one of those, or leave it out."
        )
    try:
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"{name} must hold real numbers, but is a {type(values).__name__} of dtype "
            f"{array.dtype}. Pass an array of booleans, integers or floats."
        )
    if np.ma.is_masked(array):
        array = np.where(np.ma.getmaskarray(array), np.nan, np.ma.getdata(array))
    return np.asarray(array)


def check_image(
    image: Any,
    name: str = "The image",
    *,
    ndim: int = 2,
    channel_axis: Any = "last",
    n_channels: int | None = None,
) -> Image:
    """Read, check and convert one image, without changing the caller's array."""
    if isinstance(image, Image):
        check_channels(image.name, image.n_channels, n_channels)
        return image
    spacing = None
    is_plain = type(image) is np.ndarray  # small images would feel the tests for other types
    if not is_plain and (is_path(image) or hasattr(image, "getbands")):
        name = os.fspath(image) if is_path(image) else name
        raster = read_raster(image, ndim)
        image, channel_axis, spacing = as_picture(raster, ndim), -1, spacing_of(raster, ndim)
    if not is_plain:
        image, has_channels = unwrap(image, name)
        channel_axis = -1 if has_channels else channel_axis
    array = as_real_array(image, name)
    planes = _move_channels(array, name, ndim, channel_axis)
    if planes.size > MAX_SITES * len(planes):
        raise ValueError(
            f"{name} has {planes[0].size} pixels, over the limit of {MAX_SITES}. "
            "Cut it into tiles, or pass a Dask array."
        )
    check_channels(name, len(planes), n_channels)
    return make_image(planes, array.ndim > ndim, name, spacing)


def check_channels(name: str, found: int, expected: int | None) -> None:
    if expected is not None and found != expected:
        raise ValueError(
            f"{name} has {found} channel(s), but the first image seen in fit has {expected}. "
            "Convert all images to grey, or all to the same colour channels."
        )


def channels_first(array: Any, name: str, ndim: int, channel_axis: Any) -> Any:
    """Return a view of shape (channels, *shape), or say why the axes are unclear.

    `channel_axis` is "last" for estimators that have no such parameter.
    """
    array, has_channels = unwrap(array, name)
    return _move_channels(array, name, ndim, -1 if has_channels else channel_axis)


def _move_channels(array: Any, name: str, ndim: int, channel_axis: Any) -> Any:
    shape = array.shape
    if array.ndim not in (ndim, ndim + 1):
        raise ValueError(
            f"{name} has shape {shape}, but an image has {ndim} axes, or {ndim + 1} with "
            "channels. Pass one image as an array, and several as a list: [image] or list(X)."
        )
    if 0 in shape:
        raise ValueError(f"{name} is empty: it has shape {shape}.")
    if array.ndim == ndim:
        if channel_axis not in ("auto", "last", None, -1):
            raise ValueError(
                f"{name} has shape {shape}, which leaves no axis for channel_axis={channel_axis} "
                f"with ndim={ndim}. Use channel_axis='auto'."
            )
        return array[None]
    if channel_axis == "last":
        if shape[0] <= _OBVIOUS_CHANNELS < shape[-1]:
            raise ValueError(
                f"{name} has shape {shape}, which looks like channels first. "
                "Put them last with np.moveaxis(image, 0, -1)."
            )
    elif channel_axis is None or (is_auto(channel_axis) and shape[-1] > _OBVIOUS_CHANNELS):
        raise ValueError(
            f"{name} has shape {shape}, which is ambiguous with ndim={ndim}. Set channel_axis= if "
            "one axis holds channels, ndim=3 for a volume, or pass list(X) for several images."
        )
    axis = ndim
    if channel_axis not in ("auto", "last", -1):
        axis = check_integer("channel_axis", channel_axis, -ndim - 1, ndim) % array.ndim
    return array.transpose(axis, *range(axis), *range(axis + 1, array.ndim))


def holds_several(X: Any) -> bool:
    """Whether `X` is a sequence of images or paths, rather than one array or path."""
    if hasattr(X, "columns"):
        return np.asarray(X).dtype.kind in "OU"
    if hasattr(getattr(X, "dtype", None), "kind"):
        return X.dtype.kind in "OUT" and not is_path(X)
    if hasattr(X, "dtype"):  # polars and tensor libraries have dtypes of their own
        return len(X.shape) == 1
    return isinstance(X, Iterable) and not is_path(X)


def as_list(X: Any, name: str = "X") -> list[Any]:
    """Return the items of a sequence, or of a table with one column."""
    if isinstance(X, Mapping | Set | bytes):
        raise TypeError(f"{name} is a {type(X).__name__}. Pass a list of images or paths.")
    if getattr(X, "shape", ())[1:] == (1,):
        X = np.asarray(X)[:, 0]
    elif hasattr(X, "columns"):
        raise ValueError(f"{name} is a table of shape {X.shape}. Pass its one column of images.")
    items = list(X)
    if not items:
        raise ValueError(f"{name} is empty. Pass at least one image.")
    return items


def has_bands(shape: tuple[int, ...]) -> bool:
    """Whether the last of three axes is so unlike the others that it must hold channels."""
    *sides, last = shape
    if last <= _OBVIOUS_CHANNELS:
        return True
    is_multispectral = last <= min(_MULTISPECTRAL_BANDS, min(sides) / 2)
    is_hyperspectral = last > 1.25 * max(sides) and max(sides) < 1.5 * min(sides)
    return is_multispectral or is_hyperspectral


def is_collection(X: Any) -> bool:
    """Whether `X` is a sequence or a stack of 2D images."""
    shape: Any = getattr(X, "shape", ())
    if holds_several(X) or len(shape) > 3:
        return True
    if len(shape) < 3:
        return False
    n_images, height, width = shape
    # Wide images may come in any number, so only a square cube is taken for one image.
    return not has_bands(shape) or (width > max(height, _OBVIOUS_CHANNELS) and n_images != height)


def check_collection(X: Any) -> list[Any]:
    """Return the images of a collection, each still unread and unchecked."""
    if holds_several(X):
        return as_list(X)
    if is_path(X):
        raise ValueError(f"Expected a collection of images, but got the path {X}. Pass [image].")
    stack = X if is_lazy(X) or isinstance(X, np.ma.MaskedArray) else as_real_array(X, "X")
    shape = stack.shape
    if not is_collection(stack):
        raise ValueError(
            f"Expected a collection of images, but got shape {shape}, which looks like one "
            "image. Pass [image], or list(X) if its first axis counts images."
        )
    return as_list(stack)
