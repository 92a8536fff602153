"""Training labels, in the forms that users give them."""

import warnings
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ..._compile import Array
from ..._parameters import MAX_CLASSES
from ...images import (
    BLACK,
    Contents,
    Image,
    as_list,
    as_text,
    check_colour,
    decode_label_map,
    holds_several,
    is_labelled,
    is_name,
    load_label_map,
    reconcile,
    relabel,
    spread_over,
    unlabeled_value,
)
from ._scribbles import continues_past_labels

_MANY_CLASSES = 16
_PATCHES = 1.5  # for each value of a map of objects, as a few lie in pieces


class Targets(NamedTuple):
    """For each image a label map or its path, the one class that it shows, or None."""

    items: list[Any]
    ndim: int
    unlabeled: int
    tables: list[dict[int, int]]  # for each image, the stored values that are another class
    found: list[Array]  # for each image, its classes
    colors: dict[int, str]  # of the classes, if the maps have any

    @classmethod
    def check(
        cls,
        y: Any,
        n_images: int | None,
        ndim: int,
        unlabeled: Any,
        colors: Mapping[int, str] | None = None,
    ) -> "Targets":
        """Look through the labels, and give each colour one class.

        `n_images` is None if X was one image rather than a list. `unlabeled` is an integer or a
        colour. `colors` are those of a fitted model, whose classes the maps are matched to.
        """
        unknown = unlabeled_value(unlabeled)
        items = _as_items(y, n_images, ndim, unknown)
        contents = [_contents(item, index, ndim) for index, item in enumerate(items)]
        fitted = {value: check_colour(text, "colors_") for value, text in (colors or {}).items()}
        if len({each.values.dtype.kind == "U" for each in contents if len(each.values)}) > 1:
            contents = _without_unlabelled_maps(contents, unknown)
        if any(each.values.dtype.kind == "U" for each in contents):
            names = [each.values for each in contents]
            return cls(items, ndim, unknown, [{} for _ in items], names, {})
        tables, legend = reconcile(contents, unlabeled, fitted)
        found = [relabel(each.values, table) for each, table in zip(contents, tables)]
        found = [values[is_labelled(values, unknown)] for values in found]
        texts = {value: as_text(colour) for value, colour in legend.items()}
        return cls(items, ndim, unknown, tables, found, texts)

    def read(self, index: int) -> Array:
        """Return a label map, or an array without axes for one class."""
        item = self.items[index]
        if item is None:
            return np.array(np.nan)
        if is_name(item):
            return np.array(item)
        labels = decode_label_map(item, f"The label map of image {index}", self.ndim)
        return relabel(labels.values, self.tables[index])

    def classes(self) -> Array:
        """Return the sorted classes; whole floats become integers."""
        found = [values for values in self.found if len(values)] or [np.array([], int)]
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

    def check_for_fit(self, load: Callable[[int], Image]) -> None:
        """Catch scribbles that cannot be meant as they are. `load` returns the whole image."""
        classes = sorted({value for values in self.found for value in values.tolist()})
        if len(classes) == 1 and any(map(self._has_unlabelled, range(len(self.items)))):
            raise ValueError(
                f"y labels only one class, {self.colors.get(classes[0], classes[0])}, so every "
                "pixel would get it. Label each class, the background too, or pass n_classes "
                "and no y."
            )
        if len(classes) >= _MANY_CLASSES:
            self._warn_of_objects()
        if len(classes) > 1 and classes[0] in (0, BLACK) and self.unlabeled == -1:
            index = int(np.argmax([len(values) for values in self.found]))
            if len(self.found[index]) < 2 or self._has_unlabelled(index):
                return
            image = load(index)
            labels = self.indices(index, np.array(classes), image.shape)
            if continues_past_labels(image, labels):
                remedy = "unlabeled=0" if classes[0] == 0 else "unlabeled='black'"
                warnings.warn(
                    f"{np.mean(labels == 0):.0%} of the label map of image {index} is 0 or black, "
                    "which is taken for a class, but the rest looks like scribbles. If it marks "
                    f"unknown pixels, as in napari and ilastik, pass {remedy}.",
                    stacklevel=3,
                )

    def _warn_of_objects(self) -> None:
        from skimage.measure import label

        index = int(np.argmax([len(values) for values in self.found]))
        labels = self.read(index)
        n_classes = len(self.found[index])
        if n_classes < _MANY_CLASSES or self._has_unlabelled(index):
            return
        _, n_patches = label(labels.astype(np.int64), background=labels.min(), return_num=True)
        if n_patches < _PATCHES * n_classes and np.mean(labels == labels.min()) > 2 / n_classes:
            warnings.warn(
                f"The label map of image {index} has {n_classes} classes, nearly each in one piece "
                "on a background. If it numbers single objects, pass labels > 0 instead.",
                stacklevel=4,
            )

    def _has_unlabelled(self, index: int) -> bool:
        labels = self.read(index)
        return labels.dtype.kind != "U" and not is_labelled(labels, self.unlabeled).all()

    def indices(self, index: int, classes: Array, shape: tuple[int, ...]) -> Array:
        """Return each pixel's index into `classes`, or -1."""
        labels = self.read(index)
        labels = spread_over(labels, shape) if labels.ndim else labels
        if labels.ndim and labels.shape != shape:
            is_colour = labels.shape[:-1] == shape
            raise ValueError(
                f"The label map of image {index} has shape {labels.shape}, but the image has "
                f"{shape}. "
                + ("Give colours as RGB in uint8." if is_colour else "They must agree.")
            )
        known = labels.dtype.kind == "U" or is_labelled(labels, self.unlabeled)
        found = np.full(labels.shape, -1, np.int16)
        found[known] = np.searchsorted(classes, labels[known]) if np.any(known) else -1
        return np.broadcast_to(found, shape)


def _as_items(y: Any, n_images: int | None, ndim: int, unlabeled: int) -> list[Any]:
    if y is None or n_images is None:
        return [y] * (n_images or 1)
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
            stacklevel=4,
        )
    return items


def _contents(item: Any, index: int, ndim: int) -> Contents:
    name = f"The label map of image {index}"
    if item is None:
        return Contents(np.array([]), None, name)
    if is_name(item):
        return Contents(np.array([item]), None, name)
    return Contents.of(load_label_map(item, name, ndim))


def _without_unlabelled_maps(contents: list[Contents], unlabeled: int) -> list[Contents]:
    """Beside class names, numbers may only say that an image is unlabelled."""
    numbers = [each.values for each in contents if each.values.dtype.kind != "U"]
    if any(is_labelled(values, unlabeled).any() for values in numbers):
        raise TypeError("y mixes class names with numbers or label maps. Use one kind.")
    empty = Contents(np.array([]), None, "")
    return [each if each.values.dtype.kind == "U" else empty for each in contents]


def label_values(classes: Array, unlabeled: Any) -> Array:
    """Return the output value of each class index, and last that of nodata, for index -1."""
    unlabeled = unlabeled_value(unlabeled)
    values = np.arange(len(classes)) if classes.dtype.kind == "U" else classes
    dtype = np.result_type(values, np.min_scalar_type(unlabeled))
    return np.array([*values.tolist(), unlabeled], np.int64 if dtype.kind == "f" else dtype)
