"""One image of a call, from what the user passed to what the user gets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import is_lazy
from ..images import as_list, channels_first, holds_several, look_up
from ._result import Segmentation
from .labelling import Model, choose_smoothing, segment_image, segment_lazily
from .sites import check_atlas
from .training import Targets, Training


class Batch(NamedTuple):
    items: Sequence[object]
    atlases: Sequence[object] | None
    known: Targets | None
    values: Array  # of each class index, and last that of nodata

    def known_indices(self, index: int, shape: tuple[int, ...]) -> Array | None:
        """Return the class indices that must hold in an image, and -1 elsewhere."""
        if self.known is None:
            return None
        classes = self.values[:-1]
        if len(strangers := np.setdiff1d(self.known.found[index], classes)):
            raise ValueError(
                f"known holds {strangers.tolist()} for image {index}, but the classes are "
                f"{classes.tolist()}. Mark unknown pixels by unlabeled={self.values[-1]}."
            )
        return self.known.indices(index, classes, shape)


def one_for_each(argument: object, X: object, name: str) -> list[object] | None:
    """Return an argument that goes with the images as a list."""
    if argument is None:
        return None
    if not holds_several(X):
        return [argument]
    n_images = len(as_list(X))
    if not holds_several(argument) or len(as_list(argument, name)) != n_images:
        raise ValueError(f"X is a list of {n_images} image(s), so {name} must be one as long.")
    return as_list(argument, name)


def segment_item(
    model: Model, batch: Batch, return_proba: bool, return_beta: bool, index: int, name: str
) -> Segmentation:
    item = batch.items[index]
    atlas = None if batch.atlases is None else batch.atlases[index]
    if is_lazy(item):
        shape = channels_first(item, name, model.reader.ndim, model.reader.channel_axis).shape[1:]
        return segment_lazily(
            model,
            item,
            name,
            atlas=atlas,
            known=batch.known_indices(index, shape),
            values=batch.values,
            return_proba=return_proba,
            return_beta=return_beta,
        )
    # The list hands over the only reference, so that the image can go before the solver runs.
    images = [model.reader.read(item, name)]
    shape = images[0].shape
    result = segment_image(
        model,
        images.pop(),
        atlas=None if atlas is None else check_atlas(atlas, name, shape, model.n_classes),
        known=batch.known_indices(index, shape),
        return_proba=return_proba,
    )
    return replace(result, labels=look_up(batch.values, result.labels))


def label_training_image(
    model: Model, training: Training, values: Array, index: int, name: str
) -> Segmentation:
    """Segment a training image, keeping its labels. One that shows a single class has no need."""
    if not len(training.classes):
        model = model._replace(reader=model.reader._replace(intensities=None))  # they set the range
        batch = Batch(training.items, training.atlases, None, values)
        return segment_item(model, batch, False, True, index, name)
    image = training.image(index)
    known = training.targets.indices(index, training.classes, image.shape)
    if not training.targets.read(index).ndim and known.min() >= 0:
        labels = values[np.where(image.mask(), known, -1)]
        return Segmentation(labels, None, 0.0, 1.0, np.nan, 0, True)
    if not model.estimates_beta and (known[image.mask()] >= 0).all():
        labels = values[np.where(image.mask(), known, -1)]
        return Segmentation(
            labels, None, choose_smoothing(model, None).beta, np.nan, np.nan, 0, True
        )
    atlas = None
    if training.atlases is not None:
        atlas = check_atlas(training.atlases[index], name, image.shape, model.n_classes)
    result = segment_image(model, image, atlas=atlas, known=known)
    return replace(result, labels=look_up(values, result.labels))
