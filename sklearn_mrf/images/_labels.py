"""What a label map is."""

import os
from typing import Any

import numpy as np

from .._compile import Array
from ._files import read_labels
from ._validation import as_real_array, is_path


def check_label_map(labels: Any, name: str, ndim: int | None) -> Array:
    """Read and check a map of whole numbers, in which NaN or a mask means unlabelled.

    With `ndim` None, a file is a volume if it has several pages.
    """
    if is_path(labels) or hasattr(labels, "getbands"):
        name = os.fspath(labels) if is_path(labels) else name
        labels = read_labels(labels, ndim=ndim or 3)
        labels = labels[0] if ndim is None and len(labels) == 1 else labels
    array = as_real_array(labels, name)
    if array.dtype.kind == "f":
        is_whole = (array == np.round(array)) & (np.abs(array) <= np.float64(2**53))
        if not (is_whole | np.isnan(array)).all():
            raise ValueError(
                f"{name} holds values that are not whole numbers, so it is no label map. "
                "If it was resized, use nearest-neighbour interpolation."
            )
    return array


def spread_over(labels: Array, shape: tuple[int, ...]) -> Array:
    """Return one class, or a map with a channel axis of length 1, as a map of `shape`."""
    if labels.shape == (*shape, 1):
        return labels[..., 0]
    return labels if labels.ndim else np.broadcast_to(labels, shape)


def is_labelled(labels: Array, unlabeled: int) -> Array:
    known = labels != np.int64(unlabeled)
    return known & ~np.isnan(labels) if labels.dtype.kind == "f" else known
