"""The one EM loop, the shading that it can fit, and k-means to start it."""

from ._kmeans import kmeans, nearest, settle
from ._loop import EStep, Fit, as_responsibilities, first_maxima, mean_field_step, run_em, vote_step
from ._shading import (
    PROMISING,
    TRIAL_STEPS,
    WORTHWHILE,
    Shading,
    brightness,
    check_shading,
    class_brightness,
    gain_on_grid,
)

__all__ = [
    "PROMISING",
    "TRIAL_STEPS",
    "WORTHWHILE",
    "EStep",
    "Fit",
    "Shading",
    "as_responsibilities",
    "brightness",
    "check_shading",
    "class_brightness",
    "first_maxima",
    "gain_on_grid",
    "kmeans",
    "mean_field_step",
    "nearest",
    "run_em",
    "settle",
    "vote_step",
]
