"""From an anomaly map to the outlines of its defects."""

import numpy as np
from scipy.ndimage import binary_propagation, maximum_filter

from .._compile import Array
from ..segmentation import segment
from ._evidence import Finding

# Each pixel's log odds lie within -1 and 1. At this beta no gap or spur of one pixel's width is
# worth its two sides, while a sure region of three pixels' width is.
_BETA = 1.0


def defect_mask(finding: Finding, threshold: float, reach: int) -> Array:
    """Return the defects whose peaks pass `threshold`, in a map blurred by `reach` pixels."""
    anomaly_map = finding.anomaly_map
    values = np.nan_to_num(anomaly_map).astype(float)
    if values.max() <= threshold:
        return ~np.isnan(anomaly_map) & (finding.overall > threshold)

    # Where a part is odd all over, only what stands out from that is outlined, if anything does.
    background = np.nanmedian(anomaly_map)
    if values.max() - background > threshold:
        values -= background

    # The edge of a blurred step lies at half its height, however high that is.
    heights = maximum_filter(values, 2 * reach + 1)
    edge = np.maximum(heights, threshold) / 2
    peaks = (values == heights) & (values > threshold)
    scores = np.zeros((*values.shape, 2))
    scores[..., 1] = np.clip(2 * (values / edge - 1), -1, 1)
    scores[peaks, 0] = -np.inf
    scores[np.isnan(anomaly_map)] = np.nan

    marked = segment(scores, beta=_BETA, class_axis=-1).labels == 1
    return binary_propagation(peaks, mask=marked)
