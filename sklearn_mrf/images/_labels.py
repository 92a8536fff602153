"""What a label map is."""

import os
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array
from .._parameters import check_integer
from ._colours import check_colour, grey, pack
from ._files import SUFFIXES, as_array, read_raster
from ._formats import Raster
from ._lossy import check_blends, check_codec
from ._validation import as_real_array, is_path

# These are not read, but a string that ends in one is no class name either.
_OTHER_SUFFIXES = {".gz", ".h5", ".mat", ".mha", ".npy", ".npz", ".nrrd"}
_INTEGERS = -(2**62), 2**62
_MOST_NUMBERED = 32  # nobody paints only in colours as dark as this


class LabelMap(NamedTuple):
    values: Array  # whole numbers, or colours; NaN is unlabelled
    palette: Array | None  # the colour of each value
    name: str
    distinct: Array = np.empty(0)  # its values, once `load_label_map` has looked


def read_labels(path: Any, *, ndim: int = 2) -> Array:
    """Read a label map: its stored values, a palette's indices, or its colours.

    Estimators and metrics match palettes by colour across files. One file does not show what
    its indices mean in another, so pass them the paths, and not what this returns.

    Parameters
    ----------
    path : str, path-like or PIL.Image.Image
        A file in a lossless format.
    ndim : {2, 3}, default=2
        With 3, the file's pages are the slices of a volume.

    Returns
    -------
    labels : ndarray
        Of `ndim` axes. An RGB file gives the integer ``0xFFRRGGBB`` for each colour, or grey
        levels if all are grey. Nodata and transparent pixels are NaN, which is unlabelled.

    See Also
    --------
    write_labels : Write a label map.
    """
    if not _is_file(path):
        raise TypeError(f"path must be a path or a Pillow image; got {type(path).__name__}.")
    return check_label_map(path, "The label map", check_integer("ndim", ndim, 2, 3))


def load_label_map(labels: Any, name: str, ndim: int | None) -> LabelMap:
    """Read and check a map of whole numbers or colours, in which NaN or a mask is unlabelled.

    With `ndim` None, a file is a volume if it has several pages.
    """
    found = decode_label_map(labels, name, ndim)
    values = distinct(found.values)
    if values.dtype.kind == "f":
        is_whole = (values == np.round(values)) & (np.abs(values) <= np.float64(2**53))
        if not is_whole.all():
            raise ValueError(
                f"{found.name} holds values that are not whole numbers, so it is no label map. "
                "If it was resized, use nearest-neighbour interpolation."
            )
    if _is_file(labels) or found.values.ndim < np.ndim(labels):  # it was stored, or painted
        check_blends(found.values, values, found.name)
    return found._replace(distinct=values)


def decode_label_map(labels: Any, name: str, ndim: int | None) -> LabelMap:
    """Return one value a pixel, without looking at which values there are."""
    if not _is_file(labels):
        array = as_real_array(labels, name)
        if ndim is None and _is_painted(array):
            ndim = array.ndim - 1
        if ndim is None or array.dtype != np.uint8 or array.shape[ndim:] not in ((3,), (4,)):
            return LabelMap(array, None, name)
        raster = Raster(array[None] if ndim == 2 else array)
        return _from_bands(raster.masked_by(3) if array.shape[-1] == 4 else raster, name, ndim)
    name = os.fspath(labels) if is_path(labels) else name
    raster = read_raster(labels, ndim or 3, as_labels=True)
    check_codec(raster, name, labels if is_path(labels) else getattr(labels, "filename", ""))
    return _from_bands(raster, name, ndim or (2 if len(raster.values) == 1 else 3))


def is_name(item: Any) -> bool:
    """Whether `item` is the name of a class, rather than of a file."""
    if not isinstance(item, str):
        return False
    suffix = os.path.splitext(item)[1].lower()
    return not (suffix in SUFFIXES | _OTHER_SUFFIXES or (suffix and os.path.isfile(item)))


def _is_painted(array: Array) -> bool:
    """Whether a map of unknown axes has colours. A volume of three slices has small numbers."""
    if array.dtype != np.uint8 or array.ndim not in (3, 4) or array.shape[-1] not in (3, 4):
        return False
    return not 0 < np.max(array, where=array < 255, initial=0) < _MOST_NUMBERED


def _is_file(labels: Any) -> bool:
    return is_path(labels) or hasattr(labels, "getbands")


def _from_bands(raster: Raster, name: str, ndim: int) -> LabelMap:
    values, n_bands = raster.values, raster.values.shape[-1]
    if n_bands == 1:
        palette = None if raster.palette is None else pack(raster.palette)
        return LabelMap(as_array(raster, ndim), palette, name)
    first = values[..., :1]
    is_shown = raster.valid & (first == first)
    if not any((is_shown & (values[..., n : n + 1] != first)).any() for n in range(1, n_bands)):
        palette = grey(np.arange(256)) if values.dtype == np.uint8 else None
        return LabelMap(as_array(raster._replace(values=first), ndim), palette, name)
    if n_bands != 3 or values.dtype.char not in "BH":
        raise ValueError(
            f"{name} has {n_bands} bands of {values.dtype}, but a label map has one integer or one "
            "RGB colour a pixel. If each band shows a class, take np.argmax over them."
        )
    if values.dtype.char == "H":
        values = (values >> 8 if values.max() > 255 else values).astype(np.uint8)
    return LabelMap(as_array(raster._replace(values=pack(values)[..., None]), ndim), None, name)


def check_label_map(labels: Any, name: str, ndim: int | None) -> Array:
    """Return the values of one label map, as `load_label_map` finds them."""
    return load_label_map(labels, name, ndim).values


def unlabeled_value(unlabeled: Any) -> int:
    """Return the integer that stands for unknown pixels, which is -1 if a colour names them."""
    if isinstance(unlabeled, Number) or unlabeled is None:
        return check_integer("unlabeled", unlabeled, *_INTEGERS)
    check_colour(unlabeled, "unlabeled")
    return -1


def distinct(labels: Array) -> Array:
    """Return the sorted values of a map, without NaN."""
    labels = labels.ravel(order="K")
    # Maps are mostly runs of one value, so this leaves little to sort.
    starts = np.r_[True, labels[1:] != labels[:-1]][: len(labels)]
    return np.unique(labels[starts & (labels == labels)])


def spread_over(labels: Array, shape: tuple[int, ...]) -> Array:
    """Return one class, or a map with a channel axis of length 1, as a map of `shape`."""
    if labels.shape == (*shape, 1):
        return labels[..., 0]
    return labels if labels.ndim else np.broadcast_to(labels, shape)


def is_labelled(labels: Array, unlabeled: int) -> Array:
    known = labels != np.int64(unlabeled)
    return known & ~np.isnan(labels) if labels.dtype.kind == "f" else known
