"""From the `emission` parameter to an emission that is ready to fit."""

from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier

from .._parameters import check_choice
from ._categorical import CategoricalEmission
from ._emission import Emission
from ._gaussian import GaussianEmission
from ._wrappers import ClassifierEmission, DensityEmission
from .textured import TextureEmission

_EMISSIONS: dict[str, type[Emission]] = {
    "gaussian": GaussianEmission,
    "categorical": CategoricalEmission,
    "texture": TextureEmission,
}


def make_emission(emission: Any, seed: int) -> Emission:
    if isinstance(emission, str):
        return _EMISSIONS[check_choice("emission", emission, _EMISSIONS)]()
    if isinstance(emission, Emission):
        return clone(emission)
    if isinstance(emission, BaseEstimator) and is_classifier(emission):
        return ClassifierEmission(_seeded(emission, seed))
    if hasattr(emission, "score_samples"):
        return DensityEmission(_seeded(emission, seed))
    raise TypeError(
        f"emission must be one of {', '.join(map(repr, _EMISSIONS))}, a classifier, or a density "
        f"estimator with score_samples; got {emission!r}."
    )


def _seeded(estimator: Any, seed: int) -> Any:
    """Return a clone in which every unset `random_state` is `seed`."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.split("__")[-1] == "random_state" and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))
