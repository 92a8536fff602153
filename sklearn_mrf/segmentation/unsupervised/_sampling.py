"""The sample of the training images in which classes are sought."""

from itertools import compress

from ..._compile import Array
from ...emissions import Emission, GaussianEmission
from ..labelling import Guess, Tiles, draw_sample, guess_shading
from ..sites import (
    Grid,
    Sample,
    Sites,
    is_quiet,
    join_samples,
    make_grid,
    scatter_over_grid,
    without_far_sites,
)
from ..training import Options, Training

_MAX_IMAGES = 256
_SCATTERED = 4096  # sites of one image, to guess its shading from
_FEWEST_SCATTERED = 1024  # of each of many
_MOST_GUESSED = 8  # classes
_USUAL_CLASSES = 3


def sample_images(
    training: Training,
    emission: Emission,
    block: int,
    mask_value: Array | None,
    options: Options,
    size: float = 1.0,
    tiles: Tiles | None = None,
) -> tuple[Sites, Guess | None]:
    """Return a sample, to which each further image adds less, and a guess at any shading."""
    share = size * min(len(training.items), _MAX_IMAGES) ** -0.5
    samples = []
    scattered = []
    varies = []
    for image, _, atlas in training.examples(emission, block, _MAX_IMAGES):
        if not image.n_valid:
            continue
        grid = make_grid(emission, image, block, atlas).without(mask_value)
        if not grid.valid.any():
            continue
        varies.append(image.spread.any())
        samples.append(_draw(emission, grid, block, share, training, tiles))
        if options.shading:
            n_sites = max(_FEWEST_SCATTERED, int(share * _SCATTERED))
            scattered.append(scatter_over_grid(grid, n_sites))
    if not samples:
        raise ValueError("Every pixel is nodata, so there is nothing to learn from.")
    if any(varies):  # a blank frame among others would take a class of its own
        samples = list(compress(samples, varies))
        scattered = list(compress(scattered, varies))
    geometry = training.reader.geometry(image)
    guess = None
    if scattered:
        lone = without_far_sites(join_samples(scattered, geometry))
        guess = guess_shading(lone, min(options.n_classes or _USUAL_CLASSES, _MOST_GUESSED))
    return join_samples(samples, geometry), guess


def _draw(
    emission: Emission,
    grid: Grid,
    block: int,
    share: float,
    training: Training,
    tiles: Tiles | None,
) -> Sample:
    """Sample one image, in larger tiles if its classes may show only once they are smoothed."""
    if tiles is None and isinstance(emission, GaussianEmission):
        sample = draw_sample(emission, grid, block, share, Tiles.MANY)
        if is_quiet(join_samples([sample], training.reader.geometry())):
            return sample
    return draw_sample(emission, grid, block, share, tiles or Tiles.LARGE)
