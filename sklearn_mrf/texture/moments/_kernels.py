"""Loops that copy and mix planes.

Planes lie end to end in one flat array, with zeros between them. A plane seen at an offset is
then just another start in that array, and every loop is one-dimensional.
"""

import numpy as np
from numba import uint64

from ..._compile import Array, exact_kernel, kernel
from ..._parallel import map_parts
from ._runs import runs

_BLOCK = 1024  # pixels, whose terms stay in cache


@exact_kernel  # free to reorder, the compiler would divide every value
def standardise(planes: Array, mean: Array, scale: Array, first: int, out: Array) -> None:
    """Write ``(planes - mean) / scale`` from pixel `first` on, and 0 for nodata and outside."""
    n_channels, size = planes.shape
    length = out.shape[1]
    start = -first if first < 0 else 0
    stop = size - first if size - first < length else length
    for channel in range(n_channels):
        centre = mean[channel]
        gain = 1.0 / scale[channel]
        for p in range(uint64(start)):
            out[channel, p] = 0.0
        for p in range(start, stop):
            value = planes[channel, uint64(first + p)]
            out[channel, uint64(p)] = (value - centre) * gain if value == value else 0.0
        for p in range(stop if stop > 0 else 0, length):
            out[channel, uint64(p)] = 0.0


@kernel
def gather(data: Array, starts: Array, pixels: Array, out: Array) -> None:
    """Write ``out[i, j] = data[starts[i] + pixels[j]]``."""
    for i in range(len(starts)):
        start = starts[i]
        for j in range(len(pixels)):
            out[i, j] = data[uint64(start + pixels[j])]


@kernel
def combine(
    data: Array, starts: Array, weights: Array, offset: Array, first: int, stop: int, out: Array
) -> None:
    """Write ``out[i, p] = offset[i] + sum over j of weights[i, j] * data[starts[j] + p]``.

    The pixels `p` run from `first` to `stop`.
    """
    last = len(starts) - 1
    zero = weights.dtype.type(0)
    for block in range(first, stop, _BLOCK):
        end = block + _BLOCK if block + _BLOCK < stop else stop
        for i in range(len(out)):
            constant = offset[i]
            # Three terms at a time. Past the last one, the first of the three counts for nothing.
            for j in range(0, last + 1, 3):
                a, u = starts[j], weights[i, j]
                b, v = (starts[j + 1], weights[i, j + 1]) if j + 1 <= last else (a, zero)
                c, w = (starts[j + 2], weights[i, j + 2]) if j + 2 <= last else (a, zero)
                for p in range(block, end):
                    terms = u * data[uint64(a + p)] + v * data[uint64(b + p)]
                    terms += w * data[uint64(c + p)]
                    out[i, uint64(p)] = terms + (out[i, uint64(p)] if j else constant)


def mix_channels(planes: Array, weights: Array, offset: Array) -> Array:
    """Return ``weights @ pixel + offset`` for every pixel."""
    size = planes[0].size
    out = np.empty((len(weights), size))
    terms = planes.reshape(-1), np.arange(0, planes.size, size), np.ascontiguousarray(weights)
    map_parts(lambda run: combine(*terms, offset, *run, out), runs(0, size))
    return out.reshape(len(weights), *planes.shape[1:])
