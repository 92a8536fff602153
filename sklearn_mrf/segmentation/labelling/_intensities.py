"""What the training images say of a new image's values: its gain, and whether it is in range.

A gain shifts the histogram of the logarithms. So an image's gain is the shift under which that
histogram is most likely, given the training images' own. Unlike a mean or a deviation, this hardly
depends on how much of each class the image shows.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..._compile import Array
from ...images import Image

_SAMPLED_PIXELS = 2**16
_CHECKED = 2**13  # of those, to tell whether an image is in range
_TAIL = 0.001  # the share of an image's pixels at each end that its range leaves out
_MARGIN = 0.5  # how far most pixels may lie outside the training range, as a share of its width
_DWARFED = 32  # an image with this many times smaller values is in other units
_BIN = 0.01  # of the histograms, in the log of the brightness
_HALF_WIDTH = 400  # bins
_BLUR = 4  # bins, which closes the gaps between small integers
_STRAY = 0.01  # the share of a new image that may be unlike any training pixel
_FEWEST_PIXELS = 30  # of a class in an image, to tell its level
_LEAST_GAIN = 1.15  # between the training images, to be worth an estimate
_UNEXPLAINED = 0.1  # the most of the gains' variance that their estimates may leave


class Intensities(NamedTuple):
    """Its fields are plain values. Those that were stored later have defaults."""

    low: Array  # (n_channels,): the range of the training images
    high: Array
    least_span: float  # the narrowest range of any one image that is not flat
    # If gains are estimated: the log density over bins of log brightness, and the middle bin's.
    profile: Array | None = None
    level: float = 0.0
    dark: float = np.inf  # what a tenth of the training pixels lie below
    step: float = 0.0  # between their values, if those are whole numbers
    is_loose: bool = False  # whether images at any exposure pass, and only other units do not

    @classmethod
    def loosely(cls, pixels: Array) -> "Intensities":
        """Return the range of (n_channels, n), for classes that were found without labels."""
        low, high = _range(pixels)
        span = float((high - low).max())
        return cls(low, high, span, dark=_dark(pixels), step=_step(pixels), is_loose=True)

    def gain(self, pixels: Array, name: str) -> float:
        """Return what to divide an image by, given a sample (n_channels, n). Check its range."""
        gain = 1.0
        if self.profile is not None and (found := _histogram(pixels.mean(axis=0))):
            gain = float(np.exp(_align(found, self.profile) - self.level))
        if pixels.size and self._is_outside(pixels[:, :: pixels.shape[1] // _CHECKED | 1] / gain):
            low, high = _range(pixels)
            raise ValueError(
                f"{name} has values from {low.min():.4g} to {high.max():.4g}, but the training "
                f"images have {self.low.min():.4g} to {self.high.max():.4g}. Bring it to their "
                "units, mark fill values by NaN, or add an image like it to them."
            )
        return gain

    def _is_outside(self, pixels: Array) -> bool:
        low, high = _range(pixels)
        size = np.abs([low, high]).max()
        trained_size = np.abs([self.low, self.high]).max()
        varies = self.high > self.low
        margin = _MARGIN * (self.high - self.low)
        is_far = (self.low - margin > pixels.T) | (self.high + margin < pixels.T)
        is_exposure = self.is_loose and size / _DWARFED < trained_size
        if varies.any() and is_far[:, varies].mean() > 0.5 and not is_exposure:
            return True
        # Floats from 0 to 1 lie inside the range of bytes, but so does an empty tile.
        is_narrow = 0 < (high - low).max() < self.least_span / _DWARFED
        if not is_narrow or size >= trained_size / _DWARFED:
            return False
        is_background = high.max() >= self.dark and _step(pixels) >= self.step
        return not is_background


def _dark(pixels: Array) -> float:
    return float(np.quantile(pixels, 0.1, method="nearest"))


def _step(pixels: Array) -> float:
    if (pixels != np.rint(pixels)).any() or np.abs(pixels).max() > 2**53:
        return 0.0
    return float(np.gcd.reduce(pixels.astype(np.int64), axis=None))


def sampling_grid(shape: tuple[int, ...]) -> tuple[slice, ...]:
    """Return the pixels that stand for an image. The step is odd, so as to miss regular grids."""
    step = int((np.prod(shape, dtype=float) / _SAMPLED_PIXELS) ** (1 / len(shape))) | 1
    return (slice(None, None, step),) * len(shape)


def sample_pixels(image: Image) -> Array:
    """Return some valid pixels as (n_channels, n)."""
    pixels = image.planes[:, *sampling_grid(image.shape)].reshape(image.n_channels, -1)
    pixels = pixels[:, ~np.isnan(pixels[0])]
    return pixels if pixels.size else image.pixels(_SAMPLED_PIXELS)


def _range(pixels: Array) -> Array:
    return np.quantile(pixels, [_TAIL, 1 - _TAIL], axis=1, method="nearest")


class _Histogram(NamedTuple):
    shares: Array  # (2 * _HALF_WIDTH + 1,)
    level: float  # the log brightness of the middle bin


def _histogram(brightness: Array) -> _Histogram | None:
    """Return the histogram of the logs about their median, or None if most values have none."""
    logs = np.log(brightness[brightness > 0])
    if not len(logs) or np.mean(brightness < 0) > _STRAY:
        return None
    level = float(np.median(logs))
    bins = np.rint((logs - level) / _BIN).clip(-_HALF_WIDTH, _HALF_WIDTH).astype(int)
    return _Histogram(
        np.bincount(bins + _HALF_WIDTH, minlength=2 * _HALF_WIDTH + 1) / len(bins), level
    )


def _align(histogram: _Histogram, profile: Array) -> float:
    """Return the log brightness in an image that corresponds to the profile's middle."""
    fits = np.correlate(profile - profile.min(), histogram.shares, "same")
    return histogram.level - _BIN * (int(fits.argmax()) - _HALF_WIDTH)


def _profile(histograms: list[_Histogram], anchors: Array) -> Array:
    """Return the log of the mean histogram, with each image's anchor in the middle."""
    bins = np.arange(-_HALF_WIDTH, _HALF_WIDTH + 1)
    shifted = [
        np.interp(bins, bins + (histogram.level - anchor) / _BIN, histogram.shares, 0, 0)
        for histogram, anchor in zip(histograms, anchors)
    ]
    return np.log(gaussian_filter1d(np.mean(shifted, axis=0), _BLUR) + _STRAY / len(bins))


def learn_intensities(
    examples: Iterable[tuple[Image, Array | None]], n_classes: int, with_gain: bool
) -> Intensities | None:
    """Look through the images and their label maps. Return None if all is nodata."""
    ranges = []
    histograms = []
    levels = []
    darks = []
    steps = []
    for image, labels in examples:
        if not image.n_valid:
            continue
        pixels = sample_pixels(image)
        ranges.append(_range(pixels))
        darks.append(_dark(pixels))
        steps.append(_step(pixels))
        histograms.append(_histogram(pixels.mean(axis=0)) if with_gain else None)
        levels.append(_class_levels(image, labels if with_gain else None, n_classes))
    if not ranges:
        return None
    bounds = np.array(ranges)
    profile, level = _learn_profile(histograms, np.array(levels))
    if profile is not None:
        anchors = np.array([_align(each, profile) if each else level for each in histograms])
        bounds /= np.exp(anchors - level)[:, None, None]
    spans = (bounds[:, 1] - bounds[:, 0]).max(axis=1)
    least_span = float(spans[spans > 0].min()) if spans.any() else 0.0
    low = bounds[:, 0].min(axis=0)
    high = bounds[:, 1].max(axis=0)
    return Intensities(low, high, least_span, profile, level, min(darks), min(steps))


def _class_levels(image: Image, labels: Array | None, n_classes: int) -> Array:
    """Return each class's mean brightness, and NaN where it has too few pixels."""
    if labels is None:
        return np.full(n_classes, np.nan)
    indices = np.flatnonzero(labels >= 0)
    indices = indices[:: len(indices) // _SAMPLED_PIXELS | 1]
    brightness = image.planes.reshape(image.n_channels, -1)[:, indices].mean(axis=0)
    counts = np.bincount(labels.take(indices), minlength=n_classes)
    sums = np.bincount(labels.take(indices), brightness, n_classes)
    return sums / np.where(counts >= _FEWEST_PIXELS, counts, np.nan)


def _learn_profile(
    histograms: list[_Histogram | None], levels: Array
) -> tuple[Array | None, float]:
    """Return the profile and its level, if the images differ in gains that it can tell.

    The labels give each image's true gain, as the classes' `levels` (n_images, n_classes) do not
    depend on their areas. Each is compared with its estimate from the other images.
    """
    is_useful = ((levels > 0).sum(axis=1) >= 2) & np.array(
        [each is not None for each in histograms]
    )
    if is_useful.sum() < 2:
        return None, 0.0
    useful = [each for each, keep in zip(histograms, is_useful) if keep and each is not None]
    gains = _log_gains(levels[is_useful])
    if np.ptp(gains) < np.log(_LEAST_GAIN):
        return None, 0.0
    level = float(np.mean([each.level for each in useful]))
    anchors = level + gains
    errors = []
    for i, histogram in enumerate(useful):
        others = _profile(useful[:i] + useful[i + 1 :], np.delete(anchors, i))
        errors.append(_align(histogram, others) - anchors[i])
    if np.mean(np.square(errors)) > _UNEXPLAINED * gains.var(ddof=1):
        return None, 0.0
    return _profile(useful, anchors), level


def _log_gains(levels: Array) -> Array:
    """Fit ``levels = gain * class's level`` by alternating least squares. The logs sum to 0."""
    is_known = ~np.isnan(levels)
    levels = np.nan_to_num(levels) / np.nanmax(levels)
    gains = np.ones(len(levels))
    for _ in range(20):
        typical = gains @ levels / np.maximum(gains**2 @ is_known, 1e-300)
        gains = levels @ typical / (is_known @ typical**2)
    return np.log(gains) - np.log(gains).mean()
