"""Choosing a neighbourhood from the images, one offset at a time."""

from typing import Any

import numpy as np

from ..._compile import Array
from ..._linalg import RANK_TOLERANCE
from ..._parameters import MAX_RADIUS, check_choice, check_flag, check_integer, check_number
from ...images import Image, check_collection, is_collection
from .._input import check_texture
from ..moments import offsets_within
from ._basis import change_basis, channel_basis
from ._bayes import log_normaliser
from ._estimation import Model, checked_moments, posterior_matrix, stack_moments
from ._stepwise import Regression, Steps

# A fit that leaves less than this share of the variance is exact.
_EXACT = 100 * RANK_TOLERANCE


def select_neighborhood(
    images: Any,
    model: str = "car",
    *,
    radius: float = 5,
    max_size: int = 12,
    joint: bool = True,
    channel_axis: int | str = "auto",
) -> list[tuple[int, int]]:
    """Choose the offsets that describe one or more images best.

    The search adds the offset that raises the score most, and drops any that has become
    needless, until no single change helps. Every candidate is scored on the same pixels. Each
    image has coefficients of its own, and their scores add up.

    For "car" the score is the evidence. For "gmrf" the next pair is the one with the strongest
    partial correlation, as long as that passes the Bayesian information criterion.

    Parameters
    ----------
    images : image, or collection of images
        An array of three axes is a stack unless its last clearly holds channels. NaN is nodata.
    model : {"car", "gmrf"}, default="car"
        The model that the neighbourhood is for.
    radius : float, default=5
        The length of the longest offset to consider.
    max_size : int, default=12
        The most offsets to return. On photographs the score keeps rising, so this decides.
    joint : bool, default=True
        For "car", model all channels together or each alone.
    channel_axis : int or "auto", default="auto"
        The axis of an image that holds its channels. "auto" is the last, if the shape is clear.

    Returns
    -------
    offsets : list of (int, int)
        At least one, nearest first, ready for ``neighborhood=``. For "gmrf", one of each pair.

    See Also
    --------
    CARModel.log_evidence : The score of one neighbourhood.

    Examples
    --------
    >>> from skimage.data import brick
    >>> from sklearn_mrf.texture import select_neighborhood
    >>> select_neighborhood([brick()], max_size=3)
    [(0, 1), (1, 0), (1, 1)]
    """
    symmetric = check_choice("model", model, ["car", "gmrf"]) == "gmrf"
    check_integer("max_size", max_size)
    if not 1 <= check_number("radius", radius) <= MAX_RADIUS:
        raise ValueError(f"radius must be between 1 and {MAX_RADIUS}; got {radius}.")
    candidates = offsets_within(radius)
    joint = check_flag("joint", joint) and not symmetric
    prior = 0 if symmetric else "auto"
    full = Model(candidates, joint, symmetric, prior, toroidal=False, sized_by="radius")
    is_one_image = channel_axis != "auto" and getattr(images, "ndim", 0) == 3
    items = check_collection(images) if is_collection(images) and not is_one_image else [images]
    regressions = []
    for index, item in enumerate(items):
        regressions += _regressions(check_texture(item, f"image {index}", channel_axis), full)
    chosen = _search(regressions, symmetric, len(candidates), max_size)
    return [candidates[index] for index in sorted(chosen)]


def _regressions(image: Image, model: Model) -> list[Regression]:
    image = image.cropped()
    model.check_size(image.n_channels)
    white = change_basis(image, image.mean, channel_basis(image, model.joint)[0])
    batch = stack_moments([checked_moments(white, model)])
    scale = np.tile(batch.scale, (len(model.offsets) + 1, 1))
    matrices = np.moveaxis(posterior_matrix(batch, model) * scale[:, None] * scale, -1, 0)
    n_pixels = batch.n_pixels[0]
    if model.symmetric:  # it has no prior to keep an exact pattern's matrix regular
        matrices = matrices + RANK_TOLERANCE * n_pixels * np.eye(len(scale))
    return [Regression(matrix, n_pixels, len(batch.scale)) for matrix in matrices]


def _score(regression: Regression, logs: tuple[Array, Array], size: int, symmetric: bool) -> Array:
    """Return the scores of sets of one size, up to a constant, from their log determinants."""
    neighbours, noise = logs
    count = regression.n_pixels
    if not symmetric:
        return log_normaliser(neighbours, noise, count, regression.width)
    log_variance = np.maximum(noise - np.log(count), np.log(_EXACT))
    # The pseudo-likelihood meets each pair of pixels twice, so it is halved.
    return -count / 4 * log_variance - size * np.log(count)


def _search(
    regressions: list[Regression], symmetric: bool, n_candidates: int, max_size: int
) -> frozenset[int]:
    """Climb by adding, dropping or exchanging one candidate."""
    scores: dict[frozenset[int], float] = {frozenset(): -np.inf}

    def ranked(sets: list[frozenset[int]], logs: list[tuple[Array, Array]]) -> list[frozenset[int]]:
        terms = [_score(r, pair, len(sets[0]), symmetric) for r, pair in zip(regressions, logs)]
        for each, total in zip(sets, np.sum(terms, axis=0).tolist()):
            scores.setdefault(each, total)  # two roundings of one score could make a cycle
        return sorted(sets, key=scores.__getitem__, reverse=True)

    chosen: frozenset[int] = frozenset()
    while True:
        members = sorted(chosen)
        others = [index for index in range(n_candidates) if index not in chosen]
        steps = [Steps(regression, members, others) for regression in regressions]
        fewer = [chosen - {index} for index in members if len(members) > 1]
        drops = ranked(fewer, [each.dropping() for each in steps]) if fewer else []
        best = max([chosen, *drops], key=scores.__getitem__)
        # At the limit, the least useful members are the first to be offered in exchange.
        bases = [chosen] if len(chosen) < max_size else drops
        for base in bases if others else []:
            dropped = None if base == chosen else fewer.index(base)
            more = ranked([base | {i} for i in others], [each.adding(dropped) for each in steps])
            best = max(best, more[0], key=scores.__getitem__)
            if best != chosen:
                break
        if best == chosen:
            return chosen
        chosen = best
