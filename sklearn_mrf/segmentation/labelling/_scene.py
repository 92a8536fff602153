"""What is estimated anew from each image before it is labelled, and that all its chunks share."""

from enum import Enum
from typing import NamedTuple, Self

from ..._compile import Array
from ...emissions import Emission, fit_to_responsibilities, score_classes
from ...field import Energy, Geometry, make_energy
from ...priors import Prior, Smoothing
from ..em import Shading, run_em, vote_step
from ..sites import Grid, Sample, Sites, join_samples, sample_grid, without_far_sites
from ._exposure import estimate_gain
from ._model import Model

# The trained scores keep each adapted class tied to its name, with this weight.
_TRAINED_WEIGHT = 0.15
# Beta times the number of neighbours. A border then costs about what it does in merging regions.
_ADAPTED_PULL = 32.0
_ADAPTATIONS = 6
_FEWEST_TO_ADAPT = 100  # sites
_SAMPLE = 2**15  # sites


class Tiles(Enum):
    """The side of a sample's tiles, in 2D and in 3D."""

    MANY = 6, 5  # follow the image's histogram and light most closely
    LARGE = 16, 6  # have room to average noise out
    WIDE = 48, 24  # show regions and their borders


class Scene(NamedTuple):
    gain: Array | None = None  # the coefficients of its shading
    adapted: Emission | None = None
    smoothing: Smoothing | None = None  # None until the scores are known

    def correct(self, sites: Sites) -> Array:
        """Return the values of a sample of this image, as under even light."""
        if self.gain is None:
            return sites.X
        return (
            Shading.even(sites.as_one_image())._replace(coefficients=self.gain[None]).correct(sites)
        )


def draw_sample(
    emission: Emission, grid: Grid, block: int, share: float = 1.0, tiles: Tiles = Tiles.MANY
) -> Sample:
    """Return `share` times the sample that a model is fitted to."""
    n_sites = share * _SAMPLE
    if hasattr(emission, "adapt"):
        # Its sites must not overlap.
        grid = grid.thinned(round(getattr(emission, "window", 1) / block))
        return sample_grid(grid, int(2 * n_sites), 32)
    return sample_grid(grid, int(n_sites), tiles.value[grid.valid.ndim - 2])


def needs_sample(model: Model) -> bool:
    return model.brightness is not None or hasattr(model.emission, "adapt")


def survey(model: Model, samples: list[Sample], geometry: Geometry) -> Scene:
    """Fit the shading or the emission to samples of one image."""
    sites = join_samples(samples, geometry).as_one_image()
    if model.brightness is not None and len(sites.X):
        return Scene(gain=estimate_gain(model, without_far_sites(sites)))
    if hasattr(model.emission, "adapt") and len(sites.X) >= _FEWEST_TO_ADAPT:
        return Scene(adapted=_adapt(model, sites))
    return Scene()


def _adapt(model: Model, sites: Sites) -> Emission:
    """Refit the classes to the scene, starting from the trained ones."""
    trained = score_classes(model.emission, sites.X, model.n_classes)
    start = vote_step(make_energy(sites.graph, model.n_classes, trained.__getitem__), trained)
    adapted = model.emission.adapt(sites.X, sites.graph)  # type: ignore[attr-defined]
    run_em(
        _Anchored(adapted, _TRAINED_WEIGHT * trained),
        sites._replace(log_prior=None),
        start,
        model.settings.stopping._replace(max_iter=_ADAPTATIONS),
        beta=0,
        prior=Prior.uniform(model.n_classes),
        e_step=vote_step,
    )
    return adapted


class _Anchored(NamedTuple):
    """An emission of some given sites, with fixed scores added to its own."""

    emission: Emission
    anchor: Array  # (n_sites, n_classes)

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        self.emission.fit(X, y, sample_weight)
        return self

    def maximize(self, X: Array, responsibilities: Array, noise: Array | None) -> None:
        fit_to_responsibilities(self.emission, X, responsibilities)

    def log_likelihood(self, X: Array) -> Array:
        return self.anchor + score_classes(self.emission, X, self.anchor.shape[1])


def scene_scores(model: Model, scene: Scene, X: Array) -> Array:
    """Return the log-likelihoods (n_sites, n_classes) in this scene."""
    scores = score_classes(model.emission, X, model.n_classes)
    if scene.adapted is None:
        return scores
    return _TRAINED_WEIGHT * scores + score_classes(scene.adapted, X, model.n_classes)


def choose_smoothing(model: Model, energy: Energy | None) -> Smoothing:
    """Return the smoothing that is given, or was learned from labels, or else estimate it."""
    if not isinstance(model.settings.beta, str):
        return Smoothing(model.settings.beta)
    if model.prior.beta is not None and not model.estimates_beta:
        return Smoothing(model.prior.beta, model.prior.temperature)
    if energy is None:  # there are no sites
        return Smoothing(0.0)
    if model.prior.mask is not None:
        energy = energy.without(model.prior.mask)
    smoothing = model.settings.smoothing(energy)
    if model.settings.is_textbook:
        return smoothing
    beta = min(smoothing.beta, model.prior.most_beta)
    return smoothing._replace(beta=max(beta, _least_beta(model, energy)))


def _least_beta(model: Model, energy: Energy) -> float:
    """Classes that are refitted to a scene fit its patches too, which then pass for regions."""
    overlap = max(1, getattr(model.emission, "window", 1) / model.block)
    if not hasattr(model.emission, "adapt") or energy.graph.n_sites < _FEWEST_TO_ADAPT * overlap**2:
        return model.prior.least_beta
    return _ADAPTED_PULL * overlap / max(energy.graph.degree, 4)
