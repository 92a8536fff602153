"""Features that bear a change of camera: a Wiener filter, learned from changed training images.

A row of features is taken as the clean image's row plus a disturbance. Given the covariances of
both, the filter is the best linear estimate of the clean row.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, cycle, islice
from typing import NamedTuple

import numpy as np

from ..._compile import Array
from ..._parallel import map_images
from ...images import Image, spread
from ..models import TooSmallError
from ._changes import (
    WHITE,
    Change,
    add_noise,
    blur,
    compress,
    resize,
    several,
    shade,
    zoom,
)

_MAX_IMAGES = 200
_MAX_CHANGES_AN_IMAGE = 24
_SOLID_SHARE = 0.95
# A feature that varies by less than this, in units of logarithms, holds only rounding.
_ROUNDING = 1e-5


class Design(NamedTuple):
    """What to prepare for, and how. `python -m benchmarks wiener_settings` shows the trade."""

    changes: tuple[Change, ...]  # taken in turn
    weight: float  # of the disturbance; over 1, as a class is much narrower than all images are
    shrinkage: float  # of the clean rows' covariance towards its diagonal
    n_changes: int = 800
    rank: int = 200  # the directions that are filtered; weaker ones would only cost clean images


# Blur and zoom come most often: they move features along a curve, which takes more to undo.
_CAMERA = Design(
    changes=(compress, blur, zoom, add_noise, blur, zoom, compress, shade, blur, zoom, several),
    weight=1.5,
    shrinkage=0.5,
    n_changes=1200,
    rank=64,
)
# Whitening lifts faint colour to the level of the brightness, and with it what damages colour.
# That damage dwarfs what the clean rows say of each other, so their correlations are left out.
_FAINT_COLOUR = Design((compress, compress, compress, add_noise), weight=10, shrinkage=1)


def choose_design(camera: bool, whitens_colour: bool) -> Design | None:
    if camera and whitens_colour:
        changes = 3 * _FAINT_COLOUR.changes + _CAMERA.changes
        return _FAINT_COLOUR._replace(changes=changes, n_changes=1600, rank=400)
    if whitens_colour:
        return _FAINT_COLOUR
    return _CAMERA if camera else None


def middle_part(image: Image, n_levels: int) -> Image:
    """Return as much of an image as shows what a change does to its features."""
    side = max(256, 32 * 2 ** (n_levels - 1))
    top, left = (max(0, size - side) // 2 for size in image.shape)
    part = image.with_planes(image.planes[:, top : top + side, left : left + side])
    # With much nodata, the middle alone may leave a coarse level too few pixels.
    return part if part.mask().mean() >= _SOLID_SHARE else image


def learn(
    design: Design,
    load: Callable[[int], Image],
    n_images: int,
    describe: Callable[[Image], Array],
    n_jobs: int | None,
    verbose: bool,
) -> dict[str, Array]:
    """Change some of the images that `load` gives by their index, and fit the filter."""
    chosen = spread(n_images, _MAX_IMAGES).tolist()
    pixels = map_images(lambda index, _: load(index).pixels(at_most=1000), chosen, n_jobs)
    scale = _grey_scale(np.hstack(list(pixels)))
    n_each = min(design.n_changes // len(chosen), _MAX_CHANGES_AN_IMAGE)
    turns = cycle(design.changes)
    changes = {index: list(islice(turns, n_each)) for index in chosen}

    def measure(index: int, _: str) -> tuple[Array, list[Array]]:
        image = load(index)
        row = describe(image)
        random = np.random.default_rng(index)
        disturbances = []
        for changed in _change(image, changes[index], scale, random):
            with suppress(TooSmallError):  # after a zoom out
                disturbances.append(describe(changed) - row)
        return row, disturbances

    rows, disturbances = zip(*map_images(measure, chosen, n_jobs, verbose))
    return fit_filter(np.array(rows), np.array(list(chain(*disturbances))), design)


def _grey_scale(pixels: Array) -> tuple[Array, Array]:
    """Return each channel's black and the size of one grey level, from (channels, pixels)."""
    low, high = np.quantile(pixels, [0.001, 0.999], axis=1)
    # Light starts at 0, unless the values are signed or sit on a large offset.
    black = np.where((low >= 0) & (low < 0.9 * high), 0, low)
    step = np.where(high > black, (high - black) / WHITE, 0)
    return black[:, None, None], step[:, None, None]


def _change(
    image: Image, changes: list[Change], scale: tuple[Array, Array], random: np.random.Generator
) -> Iterator[Image]:
    """Yield the image after each of the changes, in its own units and with its nodata."""
    black, step = scale
    filled = np.where(image.mask(), image.planes, image.mean[:, None, None])
    levels = ((filled - black) / np.where(step > 0, step, np.inf)).astype(np.float32)
    for change in changes:
        planes = change(levels, random).round() * step + black
        if image.valid is not None:
            [coverage] = resize(image.valid[None].astype(np.float32), planes.shape[1:])
            planes[:, coverage < 0.5] = np.nan
        yield image.with_planes(planes)


def fit_filter(clean: Array, disturbances: Array, design: Design) -> dict[str, Array]:
    """Return `mean`, and `detectors` and `directions` (rank, features), from two tables of rows.

    The filter takes ``(row - mean) @ detectors.T @ directions`` off a row. With ``S`` the clean
    covariance and ``N`` the disturbances' weighted second moment, that is ``(S + N)^-1 N``. Both
    have low rank beside their size, so it is solved among the rows.
    """
    power = np.mean(disturbances**2, axis=0) + _ROUNDING**2
    noise = disturbances * np.sqrt(design.weight / len(disturbances))
    signal = (clean - clean.mean(axis=0)) * np.sqrt((1 - design.shrinkage) / len(clean))
    # Few images show little of how features vary, so one more is assumed to vary as changes do.
    diagonal = design.shrinkage * clean.var(axis=0) + design.weight * power / len(clean) ** 2

    # By Woodbury's identity, `solved` is noise @ inverse(diag(diagonal) + signal.T @ signal).
    scaled = signal / diagonal
    inner = np.eye(len(signal)) + scaled @ signal.T
    solved = noise / diagonal - noise @ scaled.T @ np.linalg.solve(inner, scaled)

    ratios, mixtures = np.linalg.eigh(solved @ noise.T)  # of the disturbance to the signal
    strongest = mixtures[:, -design.rank :].T
    detectors = strongest @ solved / (1 + ratios[-design.rank :, None])
    return {"mean": clean.mean(axis=0), "detectors": detectors, "directions": strongest @ noise}
