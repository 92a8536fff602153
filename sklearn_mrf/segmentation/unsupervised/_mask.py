"""A class that is a mask and no measurement, as the zeros around a skull-stripped brain are.

It would crowd the other classes out of the sample, and make their noise look small. So they are
found without it, and it is then added as a class of one value.
"""

from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...emissions import GaussianEmission, HistogramEmission
from ..em import brightness, first_maxima
from ..sites import Sites
from ..training import Options, Trained

_PURE = 0.9  # the share of a class that has the mask's value
_VARIED = 0.5  # the most of any other class that has one value
_HARD_EDGE = 0.25  # of the way to a typical value; where values are clipped, the edge is soft
_LEAST_SHARE = 0.05


class Mask(NamedTuple):
    value: Array  # (n_values,)
    share: float
    is_darkest: bool  # or else it is the brightest


def find_mask(sites: Sites, responsibilities: Array) -> Mask | None:
    """Return the class that has one value, at an end of the range and with a hard edge."""
    labels = first_maxima(responsibilities)
    light = brightness(sites.X)
    for end, is_darkest in ((light.argmin(), True), (light.argmax(), False)):
        is_masked = light == light[end]
        share = float(sites.weights @ is_masked / sites.weights.sum())
        members = labels == labels[end]
        if share < _LEAST_SHARE or np.average(is_masked, weights=members * sites.weights) < _PURE:
            continue
        others = [light[labels == k] for k in np.unique(labels[~members])]
        if len(others) < 2 or any(np.mean(each == np.median(each)) > _VARIED for each in others):
            continue
        if not np.ptp(sites.X[is_masked], axis=0).any() and _has_hard_edge(is_masked, sites):
            return Mask(sites.X[end], share, is_darkest)
    return None


def _has_hard_edge(is_masked: Array, sites: Sites) -> bool:
    graph = sites.graph
    is_edge = graph.gather(graph.neighbor_sum(graph.scatter(is_masked[None], False)))[0] > 0
    light = brightness(sites.X)
    steps = np.abs(light - light[is_masked.argmax()])
    edge = steps[is_edge & ~is_masked]
    return not len(edge) or bool(np.median(edge) > _HARD_EDGE * np.median(steps[~is_masked]))


def beside_mask(options: Options, mask: Mask) -> Options:
    """Return the options for the other classes. A gain would move any value but 0."""
    return options._replace(
        n_classes=options.n_classes and options.n_classes - 1,
        shading=not mask.value.any() and options.shading,
    )


def with_mask(trained: Trained, mask: Mask, n_sites: int) -> Trained:
    """Add the mask to the classes that were found without it."""
    model = trained.model
    index = 0 if mask.is_darkest else model.n_classes
    assert isinstance(model.emission, GaussianEmission | HistogramEmission)
    model.emission._insert_constant(index, mask.value)
    prior = model.prior._replace(
        shares=np.insert((1 - mask.share) * model.prior.shares, index, mask.share),
        log_odds=np.insert(model.prior.log_odds, index, 0),
        mask=index,
    )
    model = model._replace(prior=prior)
    if model.lowest_levels is not None:
        model = model._replace(lowest_levels=np.insert(model.lowest_levels, index, 1))
    if trained.separations is not None:
        trained = trained._replace(separations=np.insert(trained.separations, 0, np.inf))
    return trained._replace(
        model=model, sizes=np.insert(trained.sizes, index, mask.share * n_sites)
    )
