"""The moment matrix of a wide window over many channels, in an image without nodata.

A Fourier transform along the rows gives all sideways lags at once. Those sums take in the
positions at which the window hangs over a side, which a strip of columns there then takes out.
"""

import numpy as np
from scipy import fft

from ..._compile import Array
from ._neighborhoods import Offsets


def wide_moments(planes: Array, window: Offsets) -> Array:
    """Sum the outer products of a window's values over its complete positions: (terms, terms).

    There must be such a position in the planes (channels, rows, columns).
    """
    rows, columns = (np.array(window) - np.min(window, axis=0)).T
    span = columns.max()
    lagged = _products_across(planes, rows.max(), span)

    # For each two offsets, the products are known with the one of the lesser row first.
    first, second = np.nonzero(rows[:, None] <= rows)
    pair = rows[second] * (rows[second] + 1) // 2 + rows[first]
    blocks = lagged[pair, columns[second] - columns[first]]
    for side, inset in (planes, span - columns), (planes[..., ::-1], columns):
        overhang = _overhang(side[..., :span], rows.max())
        blocks -= overhang[pair, inset[first], :, inset[second]]

    matrix = np.empty((len(window), len(planes), len(window), len(planes)))
    matrix[second, :, first] = blocks.mT
    matrix[first, :, second] = blocks
    return matrix.reshape(len(window) * len(planes), -1)


def _products_across(planes: Array, depth: int, span: int) -> Array:
    """Return `_products_down` of whole rows, as (pairs, sideways lags, channels, channels).

    Lags up to `span` either way are right, and the negative ones come last.
    """
    n = len(planes)
    size = fft.next_fast_len(planes.shape[2] + span, real=True)
    spectra = fft.rfft(planes, size).transpose(2, 0, 1)
    # Products of such small matrices are much faster in real numbers.
    lines = np.empty((len(spectra), 2 * n, planes.shape[1]))
    lines[:, :n] = spectra.real
    lines[:, n:] = spectra.imag
    sums = _products_down(lines, depth)
    cross = np.empty((*sums.shape[:2], n, n), complex)
    np.add(sums[..., :n, :n], sums[..., n:, n:], out=cross.real)
    np.subtract(sums[..., n:, :n], sums[..., :n, n:], out=cross.imag)
    return fft.irfft(cross, size, axis=1)


def _products_down(lines: Array, depth: int) -> Array:
    """Return the sums of products of lines (..., n, rows), each moved down by up to `depth` rows.

    They run over the rows from `depth`. The result is (pairs, ..., n, n), where the moves
    ``a <= b`` are pair ``b * (b + 1) // 2 + a``.
    """
    *batch, n, height = lines.shape
    sums = np.empty(((depth + 1) * (depth + 2) // 2, *batch, n, n))
    for b in range(depth + 1):
        first = b * (b + 1) // 2
        sums[first] = lines[..., depth:] @ lines[..., depth - b : height - b].mT
        for a in range(1, b + 1):
            # Against both a row higher, one row enters at the top and one leaves at the bottom.
            ends = lines[..., [depth - a, height - a]] * [1, -1]
            change = ends @ lines[..., [depth - b, height - b]].mT
            sums[first + a] = sums[first - b + a - 1] + change
    return sums


def _overhang(strip: Array, depth: int) -> Array:
    """Return what windows add that hang over the left of a strip (channels, rows, columns).

    The result is (pairs, columns + 1, channels, columns + 1, channels). A term's column is the
    number of the strip's columns that it meets.
    """
    n_channels, height, span = strip.shape
    lines = strip.transpose(2, 0, 1).reshape(span * n_channels, height)
    products = _products_down(lines, depth)
    sums = np.zeros((len(products), span + 1, n_channels, span + 1, n_channels))
    products = products.reshape(sums[:, 1:, :, 1:].shape)
    for column in range(span):
        sums[:, column + 1, :, 1:] = sums[:, column, :, :-1] + products[:, column]
    return sums
