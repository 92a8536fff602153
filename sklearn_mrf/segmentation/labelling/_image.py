"""One image, from its pixels to its labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from ..._compile import Array
from ..._parameters import is_auto
from ...emissions import GaussianEmission
from ...field import Energy, Graph, make_energy
from ...images import Box, Image, count_cells, site_finder
from .._result import Segmentation, solve, uncrop
from ..em import gain_on_grid
from ..sites import Frame, Grid, block_labels, make_grid, to_pixels, with_atlas
from ._borders import follow_labels, refine_borders
from ._levels import with_local_levels
from ._model import Model, crop
from ._scene import Scene, choose_smoothing, draw_sample, needs_sample, scene_scores, survey
from ._seeds import has_seeds, spread_seeds

# From the flat indices of sites to their scores (n_sites, n_classes).
Scorer = Callable[[Array], Array]


def segment_image(
    model: Model,
    image: Image,
    *,
    atlas: Array | None = None,
    known: Array | None = None,
    return_proba: bool = False,
    scene: Scene | None = None,
    frame: Frame | None = None,
) -> Segmentation:
    """Label an image with class indices, and -1 for nodata.

    `atlas` is (n_classes, *shape), and `known` holds the indices that must be kept, or -1. A chunk
    comes with the `scene` and the `frame` of its whole image.
    """
    shape = image.shape
    valid = image.valid
    image, box, frame = _crop(model, image, frame)
    grid, score, scene = _score(model, image, _part(atlas, box), scene, frame)
    lattice = model.reader.geometry(image).lattice(grid.valid)
    energy = _energy(model, grid, score, lattice)
    weighted = model.pairs.weigh(lattice, image, model.block)
    refine = _refiner(model, image)
    del image, grid, score  # the solver needs the memory

    seeds = None if known is None else block_labels(known[box], model.block)
    if model.pairs.is_seeded and has_seeds(seeds):
        energy, smoothing = spread_seeds(energy, lattice, seeds)
        if not is_auto(model.settings.beta):
            smoothing = choose_smoothing(model, energy)
    else:
        smoothing = scene.smoothing or choose_smoothing(model, energy)
    if seeds is not None:
        energy.clamp(lattice.framed(seeds, -1))
    result = solve(energy._replace(graph=weighted), smoothing, model.settings, return_proba)
    del energy

    result = _to_whole_image(refine(result), box, shape, valid, known)
    return replace(result, shading=_gain(scene, frame, box, shape), contrast=model.pairs.contrast)


def survey_image(model: Model, image: Image, atlas: Array | None) -> Scene:
    """Return all that `segment_image` would estimate from this image."""
    image, box, frame = _crop(model, image, Frame.around(image.shape))
    grid, score, scene = _score(model, image, _part(atlas, box), None, frame)
    energy = _energy(model, grid, score, model.reader.geometry(image).lattice(grid.valid))
    return scene._replace(smoothing=choose_smoothing(model, energy))


def describe(model: Model, image: Image, atlas: Array | None, frame: Frame) -> Grid:
    """Return the sites of a chunk, without its frame of nodata or a mask."""
    image, box, frame = _crop(model, image, frame)
    grid = make_grid(model.emission, image, model.block, _part(atlas, box), frame)
    return grid.without(model.mask_value)


def log_likelihood(model: Model, image: Image) -> Array:
    """Return the emission's scores in this scene, as (*grid, n_classes) with NaN for nodata."""
    shape = count_cells(image.shape, model.block)
    image, box, frame = _crop(model, image, None)
    grid, score, _ = _score(model, image, None, None, frame)
    scores = np.full((grid.valid.size, model.n_classes), np.nan)
    indices = np.flatnonzero(grid.valid)
    for first in range(0, len(indices), 2**16):
        part = indices[first : first + 2**16]
        scores[part] = score(part)
    sites = tuple(slice(part.start // model.block, -(-part.stop // model.block)) for part in box)
    return uncrop(scores.reshape(*grid.valid.shape, -1), sites, shape, np.nan)


def _crop(model: Model, image: Image, frame: Frame | None) -> tuple[Image, Box, Frame]:
    image, box = crop(image, model.alignment)
    if frame is None:
        return image, box, Frame.around(image.shape)
    origin = tuple(first + part.start for first, part in zip(frame.origin, box))
    return image, box, frame._replace(origin=origin)


def _part(planes: Array | None, box: Box) -> Array | None:
    return None if planes is None else planes[:, *box]


def _score(
    model: Model, image: Image, atlas: Array | None, scene: Scene | None, frame: Frame
) -> tuple[Grid, Scorer, Scene]:
    """Return the image's sites, and how they score once the model is fitted to the scene."""
    grid = make_grid(model.emission, image, model.block, atlas, frame)
    scene = scene or find_scene(model, grid, image)
    return grid, make_scorer(model, grid, scene), scene


def find_scene(model: Model, grid: Grid, image: Image) -> Scene:
    if not needs_sample(model):
        return Scene()
    sample = draw_sample(model.emission, grid.without(model.mask_value), model.block)
    return survey(model, [sample], model.reader.geometry(image))


def make_scorer(model: Model, grid: Grid, scene: Scene) -> Scorer:
    read = grid.read
    if scene.gain is not None:
        read = partial(_read_evenly, read, gain_on_grid(scene.gain, grid.coordinates))
    if model.lowest_levels is not None and model.lowest_levels.min() < 1:
        gaussians = cast(GaussianEmission, model.emission)
        return with_local_levels(gaussians, model.lowest_levels, read, grid.valid)
    if scene.gain is None and scene.adapted is None and hasattr(model.emission, "score_sites"):
        return partial(model.emission.score_sites, read)
    return lambda indices: scene_scores(model, scene, read(indices))


def _read_evenly(read: Callable[[Array], Array], gain: Array, indices: Array) -> Array:
    return read(indices) / gain.take(indices)[:, None]


def _energy(model: Model, grid: Grid, score: Scorer, graph: Graph) -> Energy:
    """Add the prior to the scores."""
    find_sites = site_finder(grid.valid)

    def unary(rows: slice) -> Array:
        indices = find_sites(np.arange(rows.start, rows.stop))
        scores = score(indices)
        if grid.log_prior is not None:
            log_prior = grid.log_prior.reshape(model.n_classes, -1).take(indices, axis=1)
            scores = with_atlas(scores, log_prior.T, model.prior.shares)
        return scores + model.prior.log_odds

    return make_energy(graph, model.n_classes, unary)


def _refiner(model: Model, image: Image) -> Callable[[Segmentation], Segmentation]:
    """Return the step from the labels of sites to those of pixels. It does not hold the image."""
    if model.block == 1:
        return lambda result: result
    valid = image.mask()
    pixel_model = None
    if hasattr(model.emission, "pixel_model"):
        pixel_model = model.emission.pixel_model(image)

    def refine(result: Segmentation) -> Segmentation:
        coarse = to_pixels(result.labels, model.block, valid.shape)
        labels = coarse
        if pixel_model is not None:
            labels = refine_borders(
                pixel_model, result.labels, model.block, valid, result.beta, model.settings
            )
        proba = result.proba
        if proba is not None:
            proba = follow_labels(to_pixels(proba, model.block, valid.shape), coarse, labels)
        return replace(result, labels=labels, proba=proba)

    return refine


def _to_whole_image(
    result: Segmentation, box: Box, shape: tuple[int, ...], valid: Array | None, known: Array | None
) -> Segmentation:
    """Undo the crop, and restore the known labels and the nodata that blocks have covered."""
    labels = uncrop(result.labels, box, shape, -1)
    proba = None if result.proba is None else uncrop(result.proba, box, shape, np.nan)
    if known is not None:
        labels = np.where(known >= 0, known, labels)
        if proba is not None:
            proba[known >= 0] = np.equal.outer(known[known >= 0], np.arange(proba.shape[-1]))
    if valid is not None:
        labels = np.where(valid, labels, -1)
        if proba is not None:
            proba[~valid] = np.nan
    return replace(result, labels=labels, proba=proba)


def _gain(scene: Scene, frame: Frame, box: Box, shape: tuple[int, ...]) -> Array | None:
    if scene.gain is None:
        return None
    cropped = tuple(part.stop - part.start for part in box)
    return uncrop(gain_on_grid(scene.gain, frame.coordinates(cropped)), box, shape, np.nan)
