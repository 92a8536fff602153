"""Pictures of segmentations, defects and models, in the style of scikit-learn's displays.

They need matplotlib: the ``plot`` extra.
"""

from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from numpy.typing import ArrayLike
from scipy.special import entr
from skimage.segmentation import find_boundaries
from sklearn.utils.validation import check_is_fitted

from ._compile import Array
from ._parameters import is_auto
from .images import as_real_array, check_image, check_label_map, is_labelled
from .inspection import TextureAnomalyDetector
from .segmentation import label_values
from .texture import GaussianPyramid, GMRFModel

__all__ = [
    "AnomalyDisplay",
    "CoefficientDisplay",
    "PyramidDisplay",
    "SegmentationDisplay",
    "UncertaintyDisplay",
]


def _viewable(image: Any) -> Array:
    """Return RGB in 0..1, from three channels or the mean of any other number. Nodata is white."""
    planes = check_image(image).planes
    planes = planes if len(planes) == 3 else planes.mean(axis=0, keepdims=True).repeat(3, axis=0)
    values = planes[np.isfinite(planes)]
    low, high = np.percentile(values, [0.1, 99.9]) if len(values) else (0, 1)
    return np.nan_to_num(np.moveaxis((planes - low) / (high - low or 1), 0, -1), nan=1).clip(0, 1)


class _Display:
    def _show(self, picture: Array, ax: Any, **style: Any) -> Self:
        self.ax_ = plt.subplots()[1] if ax is None else ax
        self.figure_ = self.ax_.figure
        self.im_ = self.ax_.imshow(picture, **style)
        self.ax_.set(xticks=[], yticks=[])
        return self

    def _add_colorbar(self, label: str) -> None:
        self.figure_.colorbar(self.im_, cax=self.ax_.inset_axes((1.03, 0, 0.04, 1)), label=label)


class SegmentationDisplay(_Display):
    """Labels in colour over their image in grey, with the borders drawn.

    Parameters
    ----------
    image : array of shape (H, W) or (H, W, C), or path
        The image, or one slice of a volume.
    labels : array of shape (H, W), or path
        Its label map.
    classes : array, default=None
        All classes, sorted, so that each has the same colour in every picture.
    unlabeled : int, default=-1
        The label that gets no colour.

    Attributes
    ----------
    ax_, figure_, im_
        matplotlib's axes, figure and image.
    """

    def __init__(self, image: Any, labels: Any, *, classes: Any = None, unlabeled: int = -1):
        self.image, self.labels, self.classes, self.unlabeled = image, labels, classes, unlabeled

    @classmethod
    def from_estimator(cls, segmenter: Any, image: Any, *, ax: Any = None) -> Self:
        """Segment an image with a fitted `HMRFSegmenter`, and plot the result."""
        labels, classes = segmenter.predict(image), segmenter.classes_
        *classes, unlabeled = label_values(classes, segmenter.unlabeled).tolist()
        if not is_auto(segmenter.channel_axis):
            image = check_image(image, channel_axis=segmenter.channel_axis)
        return cls(image, labels, classes=classes, unlabeled=unlabeled).plot(ax)

    @classmethod
    def from_predictions(cls, image: Any, labels: Any, *, ax: Any = None, **options: Any) -> Self:
        """Plot the labels, with the class's other parameters as `options`."""
        return cls(image, labels, **options).plot(ax)

    def plot(self, ax: Any = None, *, alpha: float = 0.4) -> Self:
        """Draw on `ax` or in a new figure, with colours of opacity `alpha`."""
        picture, labels = _viewable(self.image), check_label_map(self.labels, "labels", 2)
        if labels.shape != picture.shape[:2]:
            raise ValueError(
                f"labels has shape {labels.shape}, but the image has {picture.shape[:2]}. "
                "They must agree; of a volume, pass one slice."
            )
        known = is_labelled(labels, self.unlabeled)
        classes = np.unique(labels[known]) if self.classes is None else self.classes
        indices = np.where(known, np.searchsorted(classes, labels), -1)
        palette = plt.get_cmap("tab10" if len(classes) <= 10 else "tab20")
        picture = picture.mean(axis=-1, keepdims=True)
        opacity = (np.where(find_boundaries(indices), 1, alpha) * known)[..., None]
        colours = palette(indices % palette.N)[..., :3]
        return self._show(picture + opacity * (colours - picture), ax)


class UncertaintyDisplay(_Display):
    """The entropy of each pixel's probabilities, from 0 (sure) to 1 (all classes alike).

    Parameters
    ----------
    proba : array of shape (H, W, n_classes)
        As from `HMRFSegmenter.predict_proba`.

    Attributes
    ----------
    ax_, figure_, im_
        matplotlib's axes, figure and image.
    """

    def __init__(self, proba: Any) -> None:
        self.proba = proba

    @classmethod
    def from_estimator(cls, segmenter: Any, image: Any, *, ax: Any = None) -> Self:
        """Plot the uncertainty of a fitted `HMRFSegmenter` on an image."""
        return cls(segmenter.predict_proba(image)).plot(ax)

    @classmethod
    def from_predictions(cls, proba: Any, *, ax: Any = None) -> Self:
        """Plot the uncertainty of given probabilities."""
        return cls(proba).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        proba = as_real_array(self.proba, "proba")
        if proba.ndim != 3:
            raise ValueError(f"proba has shape {proba.shape}. Pass one slice: (H, W, n_classes).")
        entropy = entr(proba).sum(axis=-1) / np.log(max(proba.shape[-1], 2))
        self._show(entropy, ax, cmap="magma", vmin=0, vmax=1)
        self._add_colorbar("entropy")
        return self


class AnomalyDisplay(_Display):
    """An anomaly map in colour over its image in grey, with the defects outlined.

    Parameters
    ----------
    image : array of shape (H, W) or (H, W, C), or path
        The image.
    anomaly_map : array of shape (H, W)
        As from `TextureAnomalyDetector.anomaly_maps`.
    mask : boolean array of shape (H, W), default=None
        As from `TextureAnomalyDetector.predict_masks`.
    vmax : float, default=None
        The anomaly that gets the strongest colour. By default it is the map's peak.

    Attributes
    ----------
    ax_, figure_, im_
        matplotlib's axes, figure and the image of the map.
    """

    def __init__(
        self,
        image: object,
        anomaly_map: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        vmax: float | None = None,
    ) -> None:
        self.image = image
        self.anomaly_map = anomaly_map
        self.mask = mask
        self.vmax = vmax

    @classmethod
    def from_estimator(
        cls, detector: TextureAnomalyDetector, image: object, *, ax: Axes | None = None
    ) -> Self:
        """Inspect an image with a fitted detector, and plot the result.

        The colours run to twice the detector's threshold, so pictures of several parts compare.
        """
        [anomaly_map] = detector.anomaly_maps([image])
        [mask] = detector.predict_masks([image])
        return cls(image, anomaly_map, mask, vmax=-2 * detector.offset_).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        image: object,
        anomaly_map: ArrayLike,
        mask: ArrayLike | None = None,
        *,
        vmax: float | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Plot a given map, and a mask if there is one."""
        return cls(image, anomaly_map, mask, vmax=vmax).plot(ax)

    def plot(self, ax: Axes | None = None, *, alpha: float = 0.6) -> Self:
        """Draw on `ax` or in a new figure, with the strongest colour of opacity `alpha`."""
        grey = _viewable(self.image).mean(axis=-1)
        values = as_real_array(self.anomaly_map, "anomaly_map").astype(float)
        mask = np.zeros(grey.shape, bool) if self.mask is None else np.asarray(self.mask, bool)
        if not grey.shape == values.shape == mask.shape:
            raise ValueError(
                f"The image has shape {grey.shape}, anomaly_map {values.shape} and mask "
                f"{mask.shape}. They must agree: pass one item of each list."
            )
        vmax = self.vmax or np.nanmax(values, initial=0) or 1
        opacity = alpha * np.nan_to_num(values / vmax).clip(0, 1)

        self._show(grey, ax, cmap="gray", vmin=0, vmax=1)
        self.im_ = self.ax_.imshow(values, cmap="YlOrRd", vmin=0, vmax=vmax, alpha=opacity)
        if mask.any():
            self.ax_.contour(mask, levels=[0.5], colors="cyan", linewidths=1)
        self._add_colorbar("anomaly")
        return self


class CoefficientDisplay(_Display):
    """A model's coefficients, each where its neighbour lies around the marked pixel.

    Parameters
    ----------
    offsets : array of shape (n_offsets, 2)
        The offset ``s`` names the neighbour ``Y[r - s]``.
    coef : array of shape (n_offsets,)
        The weight of each neighbour.

    Attributes
    ----------
    ax_, figure_, im_
        matplotlib's axes, figure and image.
    """

    def __init__(self, offsets: Any, coef: Any) -> None:
        self.offsets, self.coef = offsets, coef

    @classmethod
    def from_estimator(
        cls, model: Any, *, channels: tuple[int, int] = (0, 0), ax: Any = None
    ) -> Self:
        """Plot a fitted `CARModel` or `GMRFModel`, for a predicted and a neighbour's channel."""
        check_is_fitted(model)
        offsets, coef = model.offsets_, model.coef_[:, *channels]
        if isinstance(model, GMRFModel):
            offsets, coef = np.r_[offsets, -offsets], np.r_[coef, coef]
        return cls(offsets, coef).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        places, largest = -np.asarray(self.offsets), np.abs(self.coef).max()
        reach = np.abs(places).max()
        grid = np.full((2 * reach + 1, 2 * reach + 1), np.nan)
        grid[*(places + reach).T] = self.coef
        edge, ticks = reach + 0.5, range(-reach, reach + 1)
        self._show(grid, ax, cmap="RdBu_r", norm=CenteredNorm(), extent=(-edge, edge, edge, -edge))
        self.ax_.plot(0, 0, "k+", markersize=12)
        self.ax_.set(xticks=ticks, yticks=ticks, xlabel="columns", ylabel="rows")
        for (row, column), value in zip(places, self.coef):
            colour = "white" if abs(value) > 0.6 * largest else "black"
            style = {"ha": "center", "va": "center", "color": colour, "size": min(9, 30 / reach)}
            self.ax_.text(column, row, f"{value:.2f}", **style)
        return self


class PyramidDisplay(_Display):
    """The levels of a pyramid side by side, on one scale of brightness.

    Parameters
    ----------
    pyramid : Pyramid
        As from `GaussianPyramid`.

    Attributes
    ----------
    ax_, figure_, im_
        matplotlib's axes, figure and image.
    """

    def __init__(self, pyramid: Any) -> None:
        self.pyramid = pyramid

    @classmethod
    def from_estimator(cls, transformer: GaussianPyramid, image: Any, *, ax: Any = None) -> Self:
        """Plot the pyramid that a fitted `GaussianPyramid` makes of an image."""
        return cls(transformer.transform([image])[0]).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        height = len(self.pyramid[0])
        levels = [
            np.pad(level, [(0, height - len(level)), (0, 4), (0, 0)], constant_values=np.nan)
            for level in (np.atleast_3d(level).astype(float) for level in self.pyramid)
        ]
        self._show(_viewable(np.hstack(levels)[:, :-4]), ax)
        self.ax_.set_axis_off()
        return self
