"""Putting several kinds of evidence on one scale, and into one map."""

import math
from typing import NamedTuple

import numpy as np

from .._compile import Array
from .._parallel import map_parts

FINEST_EVIDENCE = 1  # the level

# Stands in for 0 on a surface so even that training sees no variation. Others have 1 or more.
_SMALLEST_RANGE = 1e-2


class Evidence(NamedTuple):
    """How unusual each pixel of a level is, by one set of statistics."""

    values: Array  # (h, w)
    valid: Array  # (h, w)
    level: int
    usual_share: float  # of a good image's pixels, at which it is to count for nothing

    def usual(self) -> float:
        """Return the value that the usual share of this image's pixels stay under."""
        values = self.values[self.valid]
        rank = int(self.usual_share * len(values))
        return float(np.partition(values, rank)[rank])

    def peak(self) -> float:
        return float(self.values[self.valid].max())


class Finding(NamedTuple):
    """How anomalous an image is."""

    anomaly_map: Array  # (H, W), NaN at nodata
    overall: float  # on the same scale, for a part that is wrong all over

    def peak(self) -> float:
        return max(float(np.nanmax(self.anomaly_map)), self.overall)


def fuse(evidence: list[Evidence], valid: Array, ranges: Array) -> Finding:
    """Combine the evidence of an image whose pixels are `valid` (H, W).

    Each kind counts from 0 at its usual value on good parts to 1 at its usual peak there, which
    `ranges` (n_evidence, 2) holds. So one that is erratic on good parts has little say. The map is
    their geometric mean, about 1, in which kinds that agree outweigh one that is extreme. A wrong
    colour all over may show in one kind alone, so the overall anomaly is a root mean square.
    """

    def rescale(index: int) -> tuple[Array, float]:
        kind = evidence[index]
        usual, peak = ranges[index].tolist()
        unit = max(peak - usual, _SMALLEST_RANGE)
        excess = np.maximum(kind.values - usual, 0) / unit
        return np.log1p(excess), max(kind.usual() - usual, 0) / unit

    terms, shifts = zip(*map_parts(rescale, range(len(evidence))))
    logs: dict[int, Array] = {}
    for kind, term in zip(evidence, terms):
        logs[kind.level] = logs.get(kind.level, 0) + term

    total = logs[max(logs)]
    for level in reversed(range(FINEST_EVIDENCE, max(logs))):
        total = logs[level] + expand(total, logs[level].shape)
    anomaly_map = expand(np.expm1(total / len(evidence)), valid.shape)
    anomaly_map[~valid] = np.nan
    return Finding(anomaly_map, math.sqrt(np.square(shifts).mean()))


def expand(plane: Array, shape: tuple[int, ...]) -> Array:
    """Interpolate linearly to the next finer level, which has `shape`."""
    for axis, size in enumerate(shape):
        expanded = np.empty((*plane.shape[:axis], size, *plane.shape[axis + 1 :]), plane.dtype)
        coarse, fine = plane.swapaxes(0, axis), expanded.swapaxes(0, axis)
        fine[-1] = coarse[-1]
        fine[::2] = coarse
        fine[1:-1:2] = (coarse[:-1] + coarse[1:]) / 2
        plane = expanded
    return plane
