"""Training labels, in the forms that users give them."""

import os
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._compile import Array
from .._parameters import MAX_CLASSES
from ..images._files import SUFFIXES
from ..images._labels import check_label_map, is_labelled, spread_over
from ..images._validation import as_list, holds_several

# These are not read, but a string that ends in one is no class name either.
_OTHER_SUFFIXES = {".gz", ".h5", ".mat", ".mha", ".nii", ".npy", ".npz", ".nrrd"}


class Targets(NamedTuple):
    """For each image a label map or its path, the one class that it shows, or None."""

    items: list[Any]
    ndim: int
    unlabeled: int

    @classmethod
    def check(cls, y: Any, n_images: int | None, ndim: int, unlabeled: int) -> "Targets":
        """`n_images` is None if X was one image rather than a list."""
        if y is None or n_images is None:
            return cls([y] * (n_images or 1), ndim, unlabeled)
        is_column = getattr(y, "shape", ()) == (n_images, 1)
        if not (holds_several(y) or is_column or getattr(y, "ndim", 0) in (1, ndim + 1, ndim + 2)):
            raise ValueError(
                f"X is a list of {n_images} image(s), so y must be a list too: of a label map or a "
                "class for each. Pass [y]."
            )
        items = as_list(y, "y")
        if len(items) != n_images:
            raise ValueError(f"X has {n_images} image(s), but y has {len(items)} entries.")
        if any(isinstance(item, Real) and item == unlabeled for item in items):
            warnings.warn(
                f"y holds {unlabeled}, so those images count as unlabelled. If it is a class, "
                "set unlabeled to another value; if not, pass None for them.",
                stacklevel=3,
            )
        return cls(items, ndim, unlabeled)

    def read(self, index: int) -> Array:
        """Return a label map, or an array without axes for one class."""
        item = self.items[index]
        if item is None:
            return np.array(np.nan)
        if isinstance(item, str) and not _names_file(item):
            return np.array(item)
        return check_label_map(item, f"The label map of image {index}", self.ndim)

    def classes(self) -> Array:
        """Return the sorted classes; whole floats become integers."""
        found = [self._values(index) for index in range(len(self.items))]
        found = [values for values in found if len(values)] or [np.array([], int)]
        if len({values.dtype.kind == "U" for values in found}) > 1:
            raise TypeError("y mixes class names with numbers or label maps. Use one kind.")
        classes = np.unique(np.concatenate(found))
        if len(classes) > MAX_CLASSES:
            raise ValueError(
                f"y holds {len(classes)} classes, over the limit of {MAX_CLASSES}. "
                "Pass a map of classes, not of single objects or grey values."
            )
        if classes.dtype.kind == "U" and 0 <= self.unlabeled < len(classes):
            raise ValueError(
                f"Named classes are returned as indices, and unlabeled={self.unlabeled} is one of "
                "them. Use unlabeled=-1."
            )
        is_byte_map = classes.dtype == np.uint8 and len(classes) > 2 and classes[-1] == 255
        if is_byte_map and self.unlabeled == -1 and classes[-2] < 2 * len(classes):
            warnings.warn(
                f"y holds 255 beside the classes {classes[:-1].tolist()}, and it is taken for a "
                "class. If it marks unknown pixels, pass unlabeled=255.",
                stacklevel=4,
            )
        return classes.astype(np.int64) if classes.dtype.kind == "f" else classes

    def _values(self, index: int) -> Array:
        labels = self.read(index).ravel()
        if labels.dtype.kind == "U":
            return labels
        # Maps are mostly runs of one value, so this leaves little to sort.
        values = np.unique(labels[np.r_[True, labels[1:] != labels[:-1]][: len(labels)]])
        return values[is_labelled(values, self.unlabeled)]

    def indices(self, index: int, classes: Array, shape: tuple[int, ...]) -> Array:
        """Return each pixel's index into `classes`, or -1."""
        labels = self.read(index)
        labels = spread_over(labels, shape) if labels.ndim else labels
        if labels.ndim and labels.shape != shape:
            is_colour = labels.shape[:-1] == shape
            raise ValueError(
                f"The label map of image {index} has shape {labels.shape}, but the image has "
                f"{shape}. " + ("Map each colour to a class." if is_colour else "They must agree.")
            )
        known = labels.dtype.kind == "U" or is_labelled(labels, self.unlabeled)
        found = np.full(labels.shape, -1, np.int16)
        found[known] = np.searchsorted(classes, labels[known]) if np.any(known) else -1
        return np.broadcast_to(found, shape)


def _names_file(item: str) -> bool:
    suffix = os.path.splitext(item)[1].lower()
    return suffix in SUFFIXES | _OTHER_SUFFIXES or bool(suffix and os.path.isfile(item))


def label_values(classes: Array, unlabeled: int) -> Array:
    """Return the output value of each class index, and last that of nodata, for index -1."""
    values = np.arange(len(classes)) if classes.dtype.kind == "U" else classes
    dtype = np.result_type(values, np.min_scalar_type(unlabeled))
    return np.array([*values.tolist(), unlabeled], np.int64 if dtype.kind == "f" else dtype)
