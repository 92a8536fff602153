"""Fitting without labels."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..._compile import Array
from ..._parameters import is_auto
from ...emissions import Emission, GaussianEmission, HistogramEmission, fit_to_responsibilities
from ...images import spread
from ...priors import Prior
from .._settings import Settings
from ..em import brightness, check_shading, class_brightness
from ..labelling import Guess, Intensities, Model, Tiles, lowest_levels
from ..sites import (
    Sites,
    are_objects,
    draw_by_weight,
    far_sites,
    is_mere_noise,
    own_noise,
    without_far_sites,
)
from ..training import Options, Trained, Training, prepare_emission
from ._bounds import bound_beta
from ._mask import beside_mask, find_mask, with_mask
from ._noisy import are_normal, find_noisy_regions
from ._sampling import sample_images
from ._search import Found, dark_to_bright, find_classes, refit_ranges

_ENLARGEMENT = 4
_TYPICAL_SITES = 8192


def fit_without_labels(
    training: Training, options: Options, settings: Settings, mask_value: Array | None = None
) -> Trained:
    """Find classes in a sample of the images without this value, and fit the emission to them."""
    seed = settings.stopping.seed
    emission, block = prepare_emission(options.emission, options.block_size, training, seed)
    options = options._replace(shading=check_shading(options.shading, emission, settings))
    sample = partial(sample_images, training, emission, block, mask_value)
    sites, guess, options = _first_sample(sample, options)
    has_pixels = block == 1 and isinstance(emission, GaussianEmission | HistogramEmission)
    reader = training.reader
    if has_pixels:
        pixels = sites.X[:: len(sites.X) // _TYPICAL_SITES | 1].T
        reader = reader._replace(intensities=Intensities.loosely(pixels))
    sites, found = _find_among_artefacts(emission, sites, options, settings, guess)

    # Otherwise the user has said what the classes are like.
    is_free = has_pixels and not settings.is_plain and sites.log_prior is None
    may_have_mask = is_free and mask_value is None and is_auto(options.class_prior)
    if may_have_mask and (mask := find_mask(sites, found.fit.responsibilities)):
        rest = fit_without_labels(training, beside_mask(options, mask), settings, mask.value)
        rest = rest._replace(model=rest.model._replace(reader=reader))
        return with_mask(rest, mask, len(sites.X))

    is_shaded = found.fit.shading is not None
    if found.fit.shading is not None:
        sites = sites._replace(X=found.fit.shading.correct(sites))

    def resample(size: float, tiles: Tiles | None = None) -> Sites:
        return without_far_sites(sample(options._replace(shading=False), size, tiles)[0])

    is_whole = not np.ptp(sites.weights)
    if is_free:
        found = found._replace(is_normal=are_normal(sites, found.fit.responsibilities))
    regions = None
    if is_free and (is_auto(options.emission) or isinstance(emission, HistogramEmission)):
        sample_widely = partial(resample, 1, Tiles.WIDE)
        regions = find_noisy_regions(sites, found, sample_widely, options, settings)
    if regions:
        sites, found = regions
        emission = HistogramEmission()
        options = options._replace(shading=False)  # a gain is sought under Gaussians
    elif found.is_quantised and not is_whole and not far_sites(sites).any():
        # Their limits lie where sites are densest, so a sample's every whim moves many labels.
        sites = resample(_ENLARGEMENT)
        found = refit_ranges(found, sites, options, settings)

    model = Model(reader, settings, emission, block, found.fit.prior, is_shaded=is_shaded)
    return _finish(model, sites, found, options, is_ordered=training.atlases is not None)


def _first_sample(
    sample: Callable[..., tuple[Sites, Guess | None]], options: Options
) -> tuple[Sites, Guess | None, Options]:
    """Return the sites, a guess at their shading, and the options that suit them."""
    if options.n_classes is None:
        sites, guess = sample(options, 2, Tiles.WIDE)  # valleys take more sites to show than means
    else:
        sites, guess = sample(options)
    if sites.log_prior is not None:
        sites = _where_atlas_speaks(sites, sites.log_prior)
    if is_auto(options.shading) and sites.X.shape[1] > 1 and (sites.X.mean(axis=0) < 0).any():
        # Such channels are features or components, whose mean is no brightness.
        return sites, None, options._replace(shading=False)
    return sites, guess, options


def _finish(
    model: Model, sites: Sites, found: Found, options: Options, is_ordered: bool
) -> Trained:
    """Order the classes from dark to bright, unless they are, and fit the model to them."""
    fit = found.fit
    emission = model.emission
    weights = fit.responsibilities * sites.weights
    shares = weights.sum(axis=1) / sites.weights.sum()
    order = np.arange(len(shares))
    if not is_ordered:
        shares = fit.prior.shares
        values = sites.X[:, 0] if hasattr(emission, "site_features") else brightness(sites.X)
        order = dark_to_bright(values, weights)
    weights = weights[order]
    model = _fit_emission(model, sites, weights)

    prior = options.prior(len(order)) or Prior(shares[order], fit.prior.log_odds[order])
    prior = bound_beta(prior, emission, sites, found, weights)
    model = model._replace(
        prior=prior, brightness=class_brightness(sites.X, weights) if options.shading else None
    )
    sizes = fit.responsibilities.sum(axis=1)[order]
    return Trained(model, sizes, fit.n_iter, fit.converged, fit.objective, found.separations)


def _fit_emission(model: Model, sites: Sites, weights: Array) -> Model:
    """Fit the user's emission to the weights (n_classes, n_sites) of the classes found."""
    emission = model.emission
    if not isinstance(emission, GaussianEmission) or model.settings.is_plain:
        few = spread(
            len(sites.X), len(weights) * getattr(emission, "sites_per_class", len(sites.X))
        )
        fit_to_responsibilities(emission, sites.X[few], weights[:, few])
        return model
    emission.maximize(sites.X, weights, own_noise(sites.X, sites.graph))
    if model.block > 1 or emission.n_components_.max() > 1:
        return model
    typical = draw_by_weight(sites.weights, _TYPICAL_SITES)
    labels = weights[:, typical].argmax(axis=0)
    return model._replace(lowest_levels=lowest_levels(emission, sites.X[typical], labels))


def _where_atlas_speaks(sites: Sites, log_prior: Array) -> Sites:
    is_silent = np.isnan(log_prior[:, 0])
    if is_silent.all():
        raise ValueError(
            "The atlas is 0 or NaN at every valid pixel. Check that it fits the image."
        )
    return sites.subset(~is_silent) if is_silent.any() else sites


def _find_among_artefacts(
    emission: Emission, sites: Sites, options: Options, settings: Settings, guess: Guess | None
) -> tuple[Sites, Found]:
    """Leave out sites far off the scale, unless they make a better class than the rest offers."""
    find = partial(find_classes, emission, options=options, settings=settings, guess=guess)
    is_measured = not hasattr(emission, "embed") and not hasattr(emission, "adapt")
    if not is_measured or not (is_far := far_sites(sites)).any():
        return sites, find(sites)
    rest = sites.subset(~is_far)
    found = find(rest)
    has_spare_class = options.n_classes is None or found.n_distinct < options.n_classes
    if not has_spare_class or np.count_nonzero(is_far) < 2:
        return rest, found
    with_far = find(sites)
    responsibilities = with_far.fit.responsibilities[:, ~is_far]
    if are_objects(is_far, sites) or is_mere_noise(rest, responsibilities):
        return sites, with_far
    return rest, found
