"""A fitted segmenter as plain values, and how it reads an image."""

import math
from typing import NamedTuple

from ..._compile import Array
from ...emissions import Emission
from ...field import Geometry
from ...images import Box, Image, check_image
from ...priors import Prior
from .._settings import Settings
from ..sites import valid_box
from ._intensities import Intensities, sample_pixels
from ._pairs import Pairs


class Reader(NamedTuple):
    """The settings that say what an image's axes are."""

    ndim: int
    connectivity: int
    spacing: tuple[float, ...] | None  # the user's
    channel_axis: int | str | None
    n_channels: int | None = None
    intensities: Intensities | None = None  # of the training images, if they had labels

    def read(self, item: object, name: str) -> Image:
        """Return the image at the trained gain, with the user's spacing in place of its file's."""
        image = check_image(
            item, name, ndim=self.ndim, channel_axis=self.channel_axis, n_channels=self.n_channels
        )
        return self.at_trained_gain(image._replace(spacing=self.spacing or image.spacing))

    def at_trained_gain(self, image: Image) -> Image:
        if self.intensities is None:
            return image
        gain = self.intensities.gain(sample_pixels(image), image.name)
        return image if gain == 1 else image.with_planes(image.planes / gain)

    def geometry(self, image: Image | None = None) -> Geometry:
        spacing = self.spacing if image is None else image.spacing
        return Geometry.check(self.ndim, self.connectivity, spacing)


class Model(NamedTuple):
    reader: Reader
    settings: Settings
    emission: Emission
    block: int
    prior: Prior
    # (n_classes, 2): the mean and deviation of each class's brightness, if shading is estimated.
    brightness: Array | None = None
    is_shaded: bool = False  # whether every image has a gain, or only those that show one
    lowest_levels: Array | None = None  # (n_classes,), if levels are fitted locally
    pairs: Pairs = Pairs()

    @property
    def n_classes(self) -> int:
        return len(self.prior.shares)

    @property
    def estimates_beta(self) -> bool:
        """Whether beta is estimated from each image, rather than given or learned from labels."""
        if self.settings.beta == "auto":
            return self.prior.beta is None
        return isinstance(self.settings.beta, str)

    @property
    def mask_value(self) -> Array | None:
        if self.prior.mask is None:
            return None
        return self.emission.means_[self.prior.mask]  # type: ignore[attr-defined]

    @property
    def alignment(self) -> int:
        return alignment(self.emission, self.block)


def alignment(emission: Emission, block: int) -> int:
    """Return the multiple at which a crop must start, to have the whole image's sites."""
    return math.lcm(block, getattr(emission, "alignment", 1))


def crop(image: Image, multiple: int) -> tuple[Image, Box]:
    """Cut off a frame of nodata."""
    box = valid_box(image, multiple)
    if image.planes[0][box].shape == image.shape:
        return image, box
    return image.with_planes(image.planes[:, *box]), box
