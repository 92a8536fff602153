"""Segmenting a Dask array chunk by chunk, with one beta for the whole."""

from functools import partial
from typing import Any

import numpy as np

from .._compile import Array
from ..images._chunks import map_with_halo
from ..images._tiles import Box, boxes, join_tiles, spread
from ..images._validation import channels_first, check_channels
from ._inference import Segmentation
from ._labelling import Labeller, Survey

# The pixels of a Dask array that its beta is estimated from, and the windows that they come in.
_SURVEY = 2**22
_WINDOWS = 16
_LEAST_SHARE = 0.01


def segment_lazily(
    labeller: Labeller, array: Any, name: str, return_proba: bool, return_beta: bool
) -> Segmentation:
    """Return lazy labels and probabilities. Only `return_beta` computes anything."""
    import dask

    ndim, block = labeller.inference.geometry.ndim, labeller.block
    planes = channels_first(array, name, ndim, labeller.channel_axis)
    check_channels(name, len(planes), labeller.n_channels)
    array, labeller = planes.transpose(*range(1, ndim + 1), 0), labeller._replace(channel_axis=-1)
    windows = [array[box] for box in _windows(array.shape[:-1], block)]
    survey = dask.delayed(partial(_survey, labeller, name))(windows)

    # A volume's halo is a far larger share of a chunk, and its borders are stiffer.
    halo = labeller.emission._halo * block // (1 if ndim == 2 else 4)
    apply = partial(map_with_halo, array=array, ndim=ndim, halo=halo, align=block, shared=survey)
    labels = apply(partial(_segment_chunk, labeller, name, False), dtype=labeller.values.dtype)
    proba, n_classes = None, len(labeller.values) - 1
    if return_proba:
        proba = apply(
            partial(_segment_chunk, labeller, name, True), dtype=float, n_outputs=n_classes
        )
    smoothing = survey.compute().smoothing if return_beta else None
    beta = smoothing.beta if smoothing else np.nan
    return Segmentation(labels, proba, beta, np.nan, np.nan, 0, True)


def _windows(shape: tuple[int, ...], block: int) -> list[Box]:
    if np.prod(shape) <= _SURVEY:
        return [(slice(None),) * len(shape)]
    side = max(1, round((_SURVEY / _WINDOWS) ** (1 / len(shape))) // block) * block
    corners = np.argwhere(np.ones(-(-np.array(shape) // side), bool)) * side
    return boxes(corners[spread(len(corners), _WINDOWS)], side)


def _survey(labeller: Labeller, name: str, windows: list[Array]) -> Survey:
    parts = [labeller.emission._sites(labeller.read(w, name), labeller.block) for w in windows]
    sites = parts[0].with_planes(join_tiles([part.planes for part in parts], np.nan))
    if len(windows) > 1 and sites.n_valid < _LEAST_SHARE * sites.planes[0].size:
        return Survey(None, None)  # the windows missed the data, so each chunk looks at its own
    score = labeller.emission._scorer(sites)
    smoothing = labeller.smoothing(labeller.field(sites, score))
    return Survey(score, smoothing._replace(solution=None))


def _segment_chunk(
    labeller: Labeller, name: str, return_proba: bool, chunk: Array, survey: Survey
) -> Any:
    result = labeller.segment(chunk, name, return_proba, survey=survey)
    labeller.inference.warn_unless(result.converged)
    return result.proba if return_proba else result.labels
