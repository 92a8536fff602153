"""The training images, which are read as they are needed, and what fitting them gives."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone, is_classifier

from ..._compile import Array
from ..._parameters import check_choice, check_integer, is_auto
from ...emissions import (
    CategoricalEmission,
    ClassifierEmission,
    ContextEmission,
    DensityEmission,
    Emission,
    GaussianEmission,
    HistogramEmission,
    TextureEmission,
    name_classes,
)
from ...images import Image, spread
from ...priors import Prior, check_class_prior
from ..labelling import Model, Reader, alignment, crop
from ..sites import check_atlas
from ._targets import Targets

EMISSIONS: dict[str, type] = {
    "auto": GaussianEmission,  # without labels
    "gaussian": GaussianEmission,
    "histogram": HistogramEmission,
    "categorical": CategoricalEmission,
    "texture": TextureEmission,
    "context": ContextEmission,
}
_MAX_BLOCK = 64
_PREPARING_IMAGES = 16
_KEPT_VALUES = 2**25  # of the images that are kept between passes
_KEPT_MULTIPLE = ContextEmission.alignment  # where they are cut off, which suits the others too


class Options(NamedTuple):
    """The segmenter's parameters that only fitting reads."""

    n_classes: int | None  # None if it is to be found
    emission: object
    block_size: int | str
    class_prior: str | ArrayLike
    shading: bool | str
    n_init: int | str
    contrast: float | str = 0.0

    def prior(self, n_classes: int | None) -> Prior | None:
        """Return the prior that the user has fixed, or None."""
        if n_classes is not None:
            return check_class_prior(self.class_prior, n_classes)
        if not isinstance(self.class_prior, str):
            raise ValueError("class_prior gives a share for each class, so set n_classes too.")
        check_class_prior(self.class_prior, 1)
        return None


class Example(NamedTuple):
    image: Image
    labels: Array | None  # class indices, and -1 where unknown or nodata
    atlas: Array | None  # (n_classes, *shape)


class Training(NamedTuple):
    items: Sequence[object]
    atlases: Sequence[object] | None
    targets: Targets
    classes: Array  # those in the labels
    reader: Reader
    kept: dict[int, Example] | None = None  # if given, `load` keeps here what there is room for

    def image(self, index: int) -> Image:
        return self.reader.read(self.items[index], f"image {index}")

    def load(self, index: int, multiple: int = 1) -> Example:
        """Return an image without its frame of nodata, cut off at a `multiple` of pixels."""
        if self.kept is None or _KEPT_MULTIPLE % multiple:
            return self._load(index, multiple)
        example = self.kept.get(index) or self._load(index, _KEPT_MULTIPLE)
        if sum(each.image.planes.size for each in self.kept.values()) < _KEPT_VALUES:
            self.kept[index] = example
        return example

    def _load(self, index: int, multiple: int) -> Example:
        whole = self.image(index)
        image, box = crop(whole, multiple)
        labels = None
        if len(self.classes):
            labels = self.targets.indices(index, self.classes, whole.shape)[box]
            labels = np.where(image.mask(), labels, -1)
        atlas = None
        if self.atlases is not None:
            n_classes = len(self.classes) or None
            atlas = check_atlas(self.atlases[index], whole.name, whole.shape, n_classes)[:, *box]
        return Example(image, labels, atlas)

    def examples(self, emission: Emission, block: int, at_most: int) -> Iterator[Example]:
        """Yield some of the images, evenly spread, cropped as this emission needs them."""
        for index in spread(len(self.items), at_most):
            yield self.load(index, alignment(emission, block))


class Trained(NamedTuple):
    model: Model
    sizes: Array  # (n_classes,): the sites that each was fitted to
    n_iter: int = 0  # of the EM
    converged: bool = True
    objective: float = np.nan
    separations: Array | None = None  # for each number of classes from 1, if that was searched
    held_back_scores: dict[str, float] | None = None  # of the emissions, if one was chosen


def prepare_emission(
    choice: object, block_size: int | str, training: Training, seed: int
) -> tuple[Emission, int]:
    """Return a new emission for the parameter `choice`, ready to describe sites, and their size."""
    emission = make_emission(choice, seed)
    block = choose_block(emission, block_size)
    if isinstance(emission, ContextEmission) and not len(training.classes):
        raise ValueError("ContextEmission needs labels. Pass y, or use emission='texture'.")
    if isinstance(emission, ClassifierEmission | ContextEmission) and len(training.classes):
        name_classes(emission, training.classes)
    if hasattr(emission, "prepare"):
        examples = training.examples(emission, block, _PREPARING_IMAGES)
        emission.prepare((example.image for example in examples), block)
    return emission, block


def choose_block(emission: Emission, block_size: int | str) -> int:
    if is_auto(block_size):
        block_size = getattr(emission, "block_size", 1)
    return check_integer("block_size", block_size, 1, _MAX_BLOCK)


def make_emission(choice: object, seed: int) -> Emission:
    if isinstance(choice, str):
        return _seeded(EMISSIONS[check_choice("emission", choice, EMISSIONS)](), seed)
    if isinstance(choice, Emission) and not isinstance(choice, type):
        return _seeded(choice, seed)
    if isinstance(choice, BaseEstimator) and is_classifier(choice):
        return ClassifierEmission(_seeded(choice, seed))
    if hasattr(choice, "score_samples"):
        return DensityEmission(_seeded(choice, seed))
    raise TypeError(
        f"emission must be one of {', '.join(map(repr, EMISSIONS))}, an object with fit and "
        f"log_likelihood, a classifier, or a density estimator with score_samples; got {choice!r}."
    )


def _seeded(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Return a copy in which every unset `random_state` is `seed`."""
    copy = clone(estimator, safe=False)
    parameters = copy.get_params() if hasattr(copy, "get_params") else {}
    for name, value in parameters.items():
        if name.split("__")[-1] == "random_state" and value is None:
            copy.set_params(**{name: seed})
    return copy
