"""From checked training images to a model, with labels or without."""

import warnings

from .._compile import Array
from .._parameters import MAX_CLASSES, check_integer, is_auto
from ..emissions import StrokeEmission
from ._settings import Settings
from .sites import check_atlas
from .supervised import fit_pairs, fit_with_labels
from .training import Options, Trained, Training
from .unsupervised import fit_without_labels


def count_classes(n_classes: int | str | None, training: Training) -> int | None:
    """Return the number of classes, or None if it is to be found."""
    wanted = None
    if n_classes is not None and not is_auto(n_classes):
        wanted = check_integer("n_classes", n_classes, 1, MAX_CLASSES)
    if len(training.classes):
        if wanted not in (None, len(training.classes)):
            raise ValueError(
                f"n_classes={wanted}, but y holds {len(training.classes)} classes: "
                f"{training.classes}. Leave n_classes unset, or check that "
                f"unlabeled={training.targets.unlabeled} marks the unknown pixels."
            )
        return len(training.classes)
    if training.atlases is not None:
        image = training.image(0)
        return len(check_atlas(training.atlases[0], image.name, image.shape, wanted))
    if n_classes is None:
        raise ValueError(
            "No pixel is labelled, so n_classes is needed. Set it to a number or 'auto', or pass y."
        )
    return wanted


def train(training: Training, options: Options, settings: Settings, is_seeded: bool) -> Trained:
    if is_seeded and is_auto(options.emission):
        options = options._replace(emission=StrokeEmission())
    fit = fit_with_labels if len(training.classes) else fit_without_labels
    trained = fit(training, options, settings)
    if options.n_classes is None and trained.model.n_classes == 1:
        warnings.warn(
            "n_classes='auto' found no two distinct classes, so every pixel gets the same label. "
            "To split the image anyway, give the number of classes.",
            stacklevel=4,
        )
    pairs = fit_pairs(trained.model, training, options.contrast, is_seeded)
    return trained._replace(model=trained.model._replace(pairs=pairs))


def warn_of_small_classes(classes: Array, sizes: Array, has_labels: bool) -> None:
    small = classes[sizes < 1.5].tolist()
    if not small:
        return
    advice = "Label more pixels of them that are not nodata, or use smaller blocks."
    if not has_labels:
        advice = (
            "The image may be constant, or have fewer distinct values or regions than classes. "
            "Lower n_classes."
        )
    warnings.warn(f"The classes {small} are empty or have one member. {advice}", stacklevel=3)
