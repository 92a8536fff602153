"""The default beta against the best fixed one, which is chosen knowing the truth."""

import numpy as np
from scipy.stats import gmean

from sklearn_mrf import segment

from . import cases
from .common import error

BETAS = 2 ** np.arange(-3.5, 9, 0.5)


def ratio(error, lowest):
    """Half a point is added to both, so that an almost perfect result does not dominate."""
    return (error + 0.5) / (lowest + 0.5)


def error_curve(evidence, truth):
    """Return the error at each fixed beta, up to where it is far past its lowest."""
    errors = {}
    for beta in [0.0, *BETAS]:
        labels = segment(evidence, beta=beta, ndim=truth.ndim, class_axis=-1).labels
        errors[beta] = error(truth, labels)
        if ratio(errors[beta], min(errors.values())) > 2.5 or np.ptp(labels[labels >= 0]) == 0:
            break
    return errors


def calibration_error(truth, proba):
    """Return the mean gap, in %, between confidence and accuracy, over ten bins of confidence."""
    proba, truth = proba[truth >= 0], truth[truth >= 0]
    confidence, is_right = proba.max(axis=1), proba.argmax(axis=1) == truth
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - is_right)
    return 100 * np.abs(gaps).sum() / len(truth)


def measure(evidence, truth):
    errors = error_curve(evidence, truth)
    best = min(errors, key=errors.get)
    result = segment(evidence, ndim=truth.ndim, class_axis=-1, return_proba=True)
    ours, calibration = error(truth, result.labels), calibration_error(truth, result.proba)
    return errors[0], best, errors[best], result.beta, ours, ratio(ours, errors[best]), calibration


def regret(data):
    yield (
        "case",
        "error % at 0",
        "best beta",
        "error %",
        "default beta",
        "error %",
        "regret",
        "calibration error %",
    )
    for title, group in [("development", cases.development), ("held out", cases.held_out)]:
        rows = []
        for name, case in group(data):
            rows.append(measure(*case))
            yield name, *rows[-1]
        for name, summarise in [("geometric mean", gmean), ("worst", np.max)]:
            yield f"**{title}: {name}**", *[""] * 5, *summarise(np.array(rows)[:, -2:], axis=0)


BENCHMARKS = [regret]
