"""The model of a good surface, and the evidence that an image departs from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..images import Image
from ..texture import bands
from ._evidence import FINEST_EVIDENCE, Evidence, Finding, fuse
from ._levels import build_levels
from ._lines import line_responses
from ._mixture import Mixture, distances, fit_mixture
from ._windows import Windows, describe_windows

# Evidence of a small or thin defect matters only in its upper tail. Below that it is the grain.
_USUAL_FOR_AREAS = 0.5
_USUAL_FOR_MARKS = 0.8
_SMALLEST_LINE_SIZE = 1e-3  # stands in for 0 on a flat surface
_STRIP_PIXELS = 2**14  # whose responses stay in cache


class Description(NamedTuple):
    """All that the model sees of an image."""

    windows: list[Windows]
    lines: list[Array]  # (n_directions, h, w) for each level from FINEST_EVIDENCE
    valid: list[Array]  # (h, w) for each level from 0


class Sample(NamedTuple):
    """The little that training keeps of an image."""

    sites: list[Array]  # (n_sites, n_statistics) for each set of windows
    is_spot: list[bool]
    line_sizes: Array  # (n_line_levels, n_directions): the mean response


class Surface(NamedTuple):
    """A mixture for each set of windows, and the lines' usual responses."""

    mixtures: Sequence[Mixture]
    line_sizes: Array  # (n_line_levels, n_directions)


def describe(image: Image, n_levels: int) -> Description:
    """Compute the statistics of an image's windows and lines."""
    levels, colour = build_levels(image, n_levels)
    lines = [line_responses(level) for level in levels[FINEST_EVIDENCE:-1]]
    return Description(describe_windows(levels, colour), lines, [level.valid for level in levels])


def draw_sample(description: Description, n_sites: int, random: np.random.Generator) -> Sample:
    """Draw up to `n_sites` windows of each set."""
    sites = []
    for windows in description.windows:
        candidates = windows.statistics[:, description.valid[windows.level]].T
        chances = None if windows.is_spot else _favour_rare(candidates)
        size = min(n_sites, len(candidates))
        sites.append(random.choice(candidates, size, replace=False, p=chances))
    valid = description.valid[FINEST_EVIDENCE:]
    sizes = [lines.mean(axis=(1, 2), where=v) for lines, v in zip(description.lines, valid)]
    return Sample(sites, [windows.is_spot for windows in description.windows], np.array(sizes))


def _favour_rare(sites: Array) -> Array:
    """Return chances that grow with the squared distance from the mean of (n_sites, n_statistics).

    False alarms come from the rare structures of good parts, which an even sample would miss.
    """
    squares = np.square(sites - sites.mean(axis=0)).sum(axis=1, dtype=float) + np.finfo(float).eps
    return squares / squares.sum()


def fit_surface(samples: Sequence[Sample], n_components: int, seed: int) -> Surface:
    """Fit the model to the samples of several images."""
    mixtures = []
    for index, is_spot in enumerate(samples[0].is_spot):
        sites = np.concatenate([sample.sites[index] for sample in samples])
        mixtures.append(fit_mixture(sites, 1 if is_spot else n_components, seed))
    line_sizes = np.mean([sample.line_sizes for sample in samples], axis=0)
    return Surface(mixtures, line_sizes.clip(_SMALLEST_LINE_SIZE))


def weigh(description: Description, surface: Surface) -> list[Evidence]:
    """Return the evidence of each set of windows and each level's lines, in their own units."""
    evidence = []
    valid = description.valid
    for windows, mixture in zip(description.windows, surface.mixtures):
        # A window that an edge cuts short has the noise of fewer pixels.
        values = distances(mixture, windows.statistics) * np.sqrt(windows.coverage)
        usual_share = _USUAL_FOR_MARKS if windows.is_spot else _USUAL_FOR_AREAS
        evidence.append(Evidence(values, valid[windows.level], windows.level, usual_share))
    for index, lines in enumerate(description.lines):
        level = FINEST_EVIDENCE + index
        strongest = _strongest(lines, surface.line_sizes[index])
        evidence.append(Evidence(strongest, valid[level], level, _USUAL_FOR_MARKS))
    return evidence


def _strongest(lines: Array, sizes: Array) -> Array:
    """Return the greatest response (h, w) of all directions, each in units of its usual size."""

    def of_rows(rows: tuple[int, int]) -> Array:
        return (lines[:, slice(*rows)] / sizes[:, None, None]).max(axis=0)

    _, height, width = lines.shape
    return np.concatenate(map_parts(of_rows, bands(height, width, _STRIP_PIXELS)))


def examine(image: Image, surface: Surface, ranges: Array) -> Finding:
    """Compare an image with the surface, given the range of each kind of evidence on good ones."""
    n_levels = FINEST_EVIDENCE + len(surface.line_sizes) + 1
    return fuse(weigh(describe(image, n_levels), surface), image.mask(), ranges)
