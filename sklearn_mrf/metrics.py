"""Scores of label maps.

Each function takes one pair of maps, or two lists whose pixels are pooled. So
``sklearn.metrics.make_scorer(mean_iou)`` scores a segmenter in cross-validation.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment

from ._compile import Array
from ._parameters import check_choice, check_integer
from .images import (
    as_list,
    as_real_array,
    check_label_maps,
    holds_several,
    is_labelled,
    is_name,
    spread_over,
    unlabeled_value,
)

__all__ = ["calibration_error", "dice", "matched_accuracy", "mean_iou", "pixel_accuracy"]


def _as_maps(y_true: Any, y_pred: Any, unlabeled: Any, match: bool) -> list[list[Array]]:
    """Return both lists of maps. Unless classes are to be matched, a colour is the same in both."""
    is_list = holds_several(y_true) or holds_several(y_pred)
    truths = as_list(y_true, "y_true") if is_list else [y_true]
    predictions = as_list(y_pred, "y_pred") if is_list else [y_pred]
    if names := [each for each in truths if is_name(each)]:
        raise ValueError(
            f"y_true holds {names[0]!r}, which is no file. If it names a class, pass its index in "
            "the segmenter's classes_, or use the segmenter's own score."
        )
    groups = [{"y_true": truths}, {"y_pred": predictions}]
    if match:
        return [maps for group in groups for maps in check_label_maps(group, unlabeled)]
    return check_label_maps(groups[0] | groups[1], unlabeled)


def _confusion(y_true: Any, y_pred: Any, unlabeled: int, match: bool) -> Array:
    """Count the pixels by true class (rows) and predicted class, in the same order."""
    truths, predictions = _as_maps(y_true, y_pred, unlabeled, match)
    if len(truths) == len(predictions):
        truths = [spread_over(truth, found.shape) for truth, found in zip(truths, predictions)]
    shapes = [[labels.shape for labels in maps] for maps in (truths, predictions)]
    if shapes[0] != shapes[1]:
        raise ValueError(f"y_true has maps of shapes {shapes[0]}, but y_pred has {shapes[1]}.")
    pair = np.stack([np.concatenate(maps, axis=None) for maps in (truths, predictions)])
    pair = pair[:, is_labelled(pair, unlabeled_value(unlabeled)).all(axis=0)]
    if not pair.size:
        raise ValueError("No pixel has both a true and a predicted label, so there is no score.")
    classes = np.unique(pair)
    rows, columns = np.searchsorted(classes, pair)
    n = len(classes)
    counts = np.bincount(rows * n + columns, minlength=n * n).reshape(n, n)
    return counts[:, linear_sum_assignment(counts, maximize=True)[1]] if match else counts


def _overlaps(counts: Array) -> tuple[Array, Array]:
    """Return each class's intersection, and the sum of its true and predicted sizes."""
    sizes = counts.sum(axis=0) + counts.sum(axis=1)
    return counts.diagonal()[sizes > 0], sizes[sizes > 0]


def _average(scores: Array, average: str | None) -> float | Array:
    if average is None:
        return scores
    check_choice("average, unless None,", average, ["macro"])
    return float(scores.mean())


def pixel_accuracy(y_true: Any, y_pred: Any, *, match: bool = False, unlabeled: int = -1) -> float:
    """Return the share of pixels that have the right label.

    Parameters
    ----------
    y_true, y_pred : array or path, or lists of them
        The label maps. A number in `y_true` is the class of a whole image.
    match : bool, default=False
        First pair the predicted classes one to one with the true ones, as well as possible.
        Use this for unsupervised labels.
    unlabeled : int, default=-1
        Pixels with this value or NaN in either map do not count.

    Returns
    -------
    score : float
        From 0 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mrf.metrics import pixel_accuracy
    >>> truth, labels = np.array([[0, 0, 1, 1, -1]]), np.array([[1, 1, 0, 1, 0]])
    >>> pixel_accuracy(truth, labels), pixel_accuracy(truth, labels, match=True)
    (0.25, 0.75)
    """
    counts = _confusion(y_true, y_pred, unlabeled, match)
    return float(counts.trace() / counts.sum())


def matched_accuracy(y_true: Any, y_pred: Any, *, unlabeled: int = -1) -> float:
    """Return `pixel_accuracy` after the best matching of classes.

    Parameters
    ----------
    y_true, y_pred, unlabeled
        As for `pixel_accuracy`.

    Returns
    -------
    score : float
        From 0 to 1.
    """
    return pixel_accuracy(y_true, y_pred, match=True, unlabeled=unlabeled)


def mean_iou(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "macro",
    match: bool = False,
    unlabeled: int = -1,
) -> float | Array:
    """Return the intersection over the union, averaged over the classes in either map.

    Parameters
    ----------
    y_true, y_pred, match, unlabeled
        As for `pixel_accuracy`.
    average : "macro" or None, default="macro"
        None gives each class's score, in ascending order of the classes.

    Returns
    -------
    score : float or ndarray of shape (n_classes,)
        From 0 to 1.
    """
    shared, sizes = _overlaps(_confusion(y_true, y_pred, unlabeled, match))
    return _average(shared / (sizes - shared), average)


def dice(
    y_true: Any,
    y_pred: Any,
    *,
    average: str | None = "macro",
    match: bool = False,
    unlabeled: int = -1,
) -> float | Array:
    """Return the Dice coefficient, averaged over the classes in either map.

    Parameters
    ----------
    y_true, y_pred, match, unlabeled
        As for `pixel_accuracy`.
    average : "macro" or None, default="macro"
        None gives each class's score, in ascending order of the classes.

    Returns
    -------
    score : float or ndarray of shape (n_classes,)
        From 0 to 1.
    """
    shared, sizes = _overlaps(_confusion(y_true, y_pred, unlabeled, match))
    return _average(2 * shared / sizes, average)


def calibration_error(
    y_true: Any,
    y_proba: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    n_bins: int = 10,
    unlabeled: int = -1,
) -> float:
    """Return the mean gap between the probabilities' confidence and their accuracy.

    A pixel's confidence is its highest probability. Pixels are binned by it, and the bins' gaps
    are weighted by their sizes.

    Parameters
    ----------
    y_true : array or path, or a list of them
        The label maps. A number is the class of a whole image.
    y_proba : array of shape (..., n_classes), or a list of them
        What `HMRFSegmenter.predict_proba` returns. Pixels with NaN do not count.
    classes : array of shape (n_classes,), default=None
        The label of each column, such as the segmenter's `classes_`. None means 0, 1, 2, ...
    n_bins : int, default=10
        The number of equally wide bins between 0 and 1.
    unlabeled : int, default=-1
        Pixels with this value or NaN in `y_true` do not count.

    Returns
    -------
    error : float
        From 0 to 1.

    References
    ----------
    M. P. Naeini, G. Cooper and M. Hauskrecht, "Obtaining well calibrated probabilities using
    Bayesian binning", AAAI, 2015.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_mrf.metrics import calibration_error
    >>> calibration_error(np.array([[0, 0, 1, 1]]), np.full((1, 4, 2), [0.75, 0.25]))
    0.25
    """
    check_integer("n_bins", n_bins)
    is_list = holds_several(y_true) or holds_several(y_proba)
    maps = as_list(y_true, "y_true") if is_list else [y_true]
    [truths] = check_label_maps({"y_true": maps}, unlabeled)
    probas = as_list(y_proba, "y_proba") if is_list else [y_proba]
    if len(truths) != len(probas):
        raise ValueError(f"y_true has {len(truths)} maps, but y_proba has {len(probas)}.")
    gaps = np.zeros(n_bins)
    n_pixels = 0
    for truth, proba in zip(truths, probas):
        confidence, is_right = _confidence(truth, proba, classes, unlabeled)
        bins = np.minimum((confidence * n_bins).astype(int), n_bins - 1)
        gaps += np.bincount(bins, confidence - is_right, n_bins)
        n_pixels += len(bins)
    if not n_pixels:
        raise ValueError("No pixel has both a true label and probabilities, so there is no score.")
    return float(np.abs(gaps).sum() / n_pixels)


def _confidence(
    truth: Array, y_proba: ArrayLike, classes: ArrayLike | None, unlabeled: int
) -> tuple[Array, Array]:
    """Return the highest probability of each pixel that counts, and whether its class is right."""
    proba = as_real_array(y_proba, "y_proba")
    truth = spread_over(truth, proba.shape[:-1])
    if truth.shape != proba.shape[:-1]:
        raise ValueError(
            f"y_true has shape {truth.shape}, so y_proba needs that and a last axis of classes; "
            f"got {proba.shape}."
        )
    counts = is_labelled(truth, unlabeled_value(unlabeled)) & ~np.isnan(proba).any(axis=-1)
    truth, proba = truth[counts], proba[counts]
    if ((proba < 0) | (proba > 1 + 1e-6)).any():
        raise ValueError("y_proba must hold probabilities, from 0 to 1.")
    n_classes = proba.shape[1]
    labels = np.arange(n_classes) if classes is None else np.asarray(classes)
    if labels.shape != (n_classes,):
        raise ValueError(f"y_proba has {n_classes} classes, but classes has shape {labels.shape}.")
    if classes is None and not np.isin(truth, labels).all():
        raise ValueError(
            f"y_true has the labels {np.unique(truth).tolist()}, but y_proba's columns stand for 0 "
            f"to {n_classes - 1}. Pass classes=model.classes_, or set unlabeled."
        )
    return proba.max(axis=1).astype(float), labels[proba.argmax(axis=1)] == truth
