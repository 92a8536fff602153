"""Scoring labelled pixels by emissions that were fitted without them."""

import math
from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ...emissions import Emission
from ...images import Box, boxes, join_tiles, reduce_tiles, spread
from ...metrics import mean_iou
from ...priors import HeldBack
from ..labelling import Model, find_scene, make_scorer
from ..sites import block_labels, make_grid, renumber, to_pixels
from ..training import Example
from ._folds import N_FOLDS, Folds
from ._labelled import Labelled

_HELD_PIXELS = 3 * 2**16
_WINDOW = {2: 64, 3: 24}  # pixels a side
# A fold is fitted to this share of the sample, so that all folds together cost less than the last
# fit. But it gets this many sites of each class, if there are as many.
_FOLD_SHARE = 1 / 5
_FOLD_SITES_PER_CLASS = 1000
_MOST_COLORS = 16  # channels; keeping more for a trial of contrast takes too much memory


class View(NamedTuple):
    """An image, and the windows of it that are scored."""

    source: int
    example: Example
    windows: list[Box]
    weights: Array  # (n_windows,): how many windows each stands for


def draw_view(source: int, example: Example, counts: Array, n_views: int, block: int) -> View:
    """Choose windows so that each class is seen about as much. `counts` are the classes' sizes."""
    labels = example.labels
    assert labels is not None
    side = math.lcm(_WINDOW[labels.ndim], block)
    n_windows = math.ceil(_HELD_PIXELS / max(n_views, 3) / side**labels.ndim)
    if labels.size <= n_windows * side**labels.ndim:
        return View(source, example, [tuple(slice(0, size) for size in labels.shape)], np.ones(1))
    rarity = np.append(1 / counts.clip(1), 0).astype(np.float32)
    worth = reduce_tiles(rarity[labels], side)
    corners = side * np.argwhere(worth > 0)
    worth = worth[worth > 0]
    chances = np.minimum(1, n_windows * worth / worth.sum())
    if len(worth) <= n_windows:
        chances[:] = 1
    # Systematic sampling: a window is drawn where the running sum of the chances passes a mark.
    is_drawn = np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0
    return View(source, example, boxes(corners[is_drawn], side), 1 / chances[is_drawn])


def block_ceiling(views: Iterable[View], block: int) -> float:
    """Return the mean IoU of labelling each block by its most frequent true class."""
    truths = []
    found = []
    for view in views:
        assert view.example.labels is not None
        for window in view.windows:
            truth = view.example.labels[window]
            truths.append(truth)
            found.append(to_pixels(block_labels(truth, block), block, truth.shape))
    return float(mean_iou(truths, found))


def fit_folds(
    emission: Emission, sample: Labelled, folds: Folds, wanted: Iterable[int]
) -> dict[int, Emission]:
    """Fit a copy of the unfitted emission without each wanted fold that leaves two classes."""
    n_classes = len(sample.counts)
    sizes = np.bincount(sample.y, minlength=n_classes)
    limits = np.maximum((sizes * _FOLD_SHARE).astype(int), _FOLD_SITES_PER_CLASS)
    homes = folds.of(sample.sources, sample.pixels)
    fitted = {}
    for fold in wanted:
        members = [np.flatnonzero((homes != fold) & (sample.y == k)) for k in range(n_classes)]
        quotas = limits * folds.is_known[fold]
        chosen = [rows[spread(len(rows), quota)] for rows, quota in zip(members, quotas)]
        if sum(len(rows) > 0 for rows in chosen) >= 2:
            fitted[fold] = sample.subset(np.sort(np.concatenate(chosen))).fit(deepcopy(emission))
    return fitted


class _Window(NamedTuple):
    valid: Array  # (1, *sites)
    scores: Array  # (n_valid, n_classes)
    sites: Array  # (n_pixels,): the valid site of each pixel that is judged
    truth: Array  # (n_pixels,)
    weights: Array  # (n_pixels,)
    groups: Array  # (n_pixels,)
    colors: Array | None  # (n_channels, *sites)


def hold_back(
    model: Model, fitted: dict[int, Emission], folds: Folds, views: Iterable[View]
) -> HeldBack | None:
    """Score each site by the emission that has not seen its fold. None if nothing can be judged."""
    windows: list[_Window] = []
    for view in views:
        windows += _score_windows(model, fitted, folds, view)
        geometry = model.reader.geometry(view.example.image)
    if not any(len(window.truth) for window in windows):
        return None
    valid, scores, sites, truth, weights, groups, colors = zip(*windows)
    firsts = np.cumsum([0, *map(len, scores)])
    return HeldBack(
        graph=geometry.lattice(join_tiles(list(valid), False)[0]),
        scores=np.asfortranarray(np.concatenate(scores)),
        sites=np.concatenate([part + first for part, first in zip(sites, firsts)]),
        truth=np.concatenate(truth),
        weights=np.concatenate(weights),
        groups=renumber(np.concatenate(groups)),
        colors=None if colors[0] is None else join_tiles(list(colors), np.nan),
    )


def _score_windows(
    model: Model, fitted: dict[int, Emission], folds: Folds, view: View
) -> Iterator[_Window]:
    image, labels, atlas = view.example
    assert labels is not None
    block = model.block
    grid = make_grid(model.emission, image, block, atlas)
    parts = [
        tuple(slice(axis.start // block, -(-axis.stop // block)) for axis in window)
        for window in view.windows
    ]
    is_shown = np.zeros(grid.valid.shape, bool)
    for part in parts:
        is_shown[part] = grid.valid[part]
    indices = np.flatnonzero(is_shown)
    homes = folds.of(view.source, block * np.argwhere(is_shown))

    scores = np.zeros((len(indices), model.n_classes), np.float32)
    for fold, emission in fitted.items():
        if (is_home := homes == fold).any():
            unseen = model._replace(emission=emission)
            score = make_scorer(unseen, grid, find_scene(unseen, grid, image))
            scores[is_home] = score(indices[is_home])
    if grid.log_prior is not None:
        scores += grid.log_prior[:, is_shown].T

    rows = np.zeros(grid.valid.shape, np.int32)
    rows[is_shown] = np.arange(len(indices))
    for window, part, weight in zip(view.windows, parts, view.weights):
        valid = grid.valid[part]
        own = rows[part][valid]
        is_labelled = labels[window] >= 0
        numbers = np.cumsum(valid).reshape(valid.shape) - 1
        sites = to_pixels(numbers, block, is_labelled.shape)[is_labelled]
        truth = labels[window][is_labelled]
        home = homes[own[sites]]
        is_fair = folds.is_known[home, truth]
        groups = view.source * N_FOLDS + home[is_fair]
        weights = np.full(np.count_nonzero(is_fair), weight)
        colors = None
        if block == 1 and image.n_channels <= _MOST_COLORS:
            colors = image.planes[:, *window].copy()
        yield _Window(
            valid[None], scores[own], sites[is_fair], truth[is_fair], weights, groups, colors
        )
