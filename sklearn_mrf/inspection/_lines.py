"""Prediction errors added up along lines, where a faint crack or scratch outweighs the grain."""

import numpy as np

from .._compile import Array
from .._parallel import map_parts
from ..images import blur
from ..texture import combine
from ._levels import Level

_REACH = 8  # pixels of a level to each side
_N_DIRECTIONS = 16  # so that the ends of one line lie within 1.5 pixels of the next one's
_N_BLURS = 3  # the prediction has to reach past the line to the surface beside it

_STEPS = np.arange(-_REACH, _REACH + 1)
_ANGLES = np.linspace(0, np.pi, _N_DIRECTIONS, endpoint=False)
_ROWS = np.rint(np.outer(np.sin(_ANGLES), _STEPS)).astype(np.intp) + _REACH
_COLUMNS = np.rint(np.outer(np.cos(_ANGLES), _STEPS)).astype(np.intp) + _REACH
_TAPER = np.cos(np.pi / 3 * _STEPS / _REACH).astype(np.float32)[None]  # a half at the ends


def line_responses(level: Level) -> Array:
    """Return the size of the summed errors (n_directions, h, w) of the line through each pixel."""
    errors = np.pad(_prediction_errors(level), _REACH)
    height, width = level.valid.shape
    stride = errors.shape[1]
    sums = np.empty((_N_DIRECTIONS, 1, height * stride), np.float32)
    flat = np.pad(errors.ravel(), (0, 2 * _REACH))

    def sum_lines(direction: int) -> None:
        starts, out = _ROWS[direction] * stride + _COLUMNS[direction], sums[direction]
        combine(flat, starts, _TAPER, np.zeros(1, np.float32), 0, out.size, out)
        np.abs(out, out=out)

    map_parts(sum_lines, range(_N_DIRECTIONS))
    return sums.reshape(_N_DIRECTIONS, height, stride)[..., :width]


def _prediction_errors(level: Level) -> Array:
    """Return the brightness less its local mean, in units of its mean size; 0 at nodata."""
    brightness = level.planes[0]
    blurred = np.stack([brightness, level.valid])
    for _ in range(_N_BLURS):
        blurred = blur(blurred)
    errors = brightness - blurred[0] / np.where(level.valid, blurred[1], np.inf)
    return errors / (np.abs(errors).mean(where=level.valid) or 1)
