"""Slow, literal twins of the texture kernels, written straight from the equations."""

from itertools import product

import numpy as np


def design(image, offsets, toroidal=False):
    """Return the centred pixels, their neighbours (pixels, offsets, channels) and their places."""
    image = np.atleast_3d(image).astype(float)
    height, width, _ = image.shape
    valid = ~np.isnan(image).any(axis=2)
    image = image - image[valid].mean(axis=0)
    pixels, neighbours, places = [], [], []
    for i, j in np.ndindex(height, width):
        around = [(i - a, j - b) for a, b in offsets]
        if toroidal:
            around = [(a % height, b % width) for a, b in around]
        if all(0 <= a < height and 0 <= b < width and valid[a, b] for a, b in [(i, j), *around]):
            pixels.append(image[i, j])
            neighbours.append([image[place] for place in around])
            places.append((i, j))
    return np.array(pixels), np.array(neighbours), places


def prior_matrix(image, n_blocks, prior):
    pixels = np.atleast_3d(image).reshape(-1, np.atleast_3d(image).shape[2])
    pixels = pixels[~np.isnan(pixels).any(axis=1)]
    covariance = np.atleast_2d(np.cov(pixels.T, bias=True))
    block = covariance if prior == "auto" else prior * np.eye(len(covariance))
    return np.kron(np.eye(n_blocks), block)


def car_moments(image, offsets, prior=0, toroidal=False):
    y, z, _ = design(image, offsets, toroidal)
    rows = np.hstack([z.reshape(len(z), -1), y])
    return rows.T @ rows + prior_matrix(image, len(offsets) + 1, prior), len(rows)


def car(image, offsets, prior=0, toroidal=False):
    """Return the coefficients (offsets, C, C) and the noise covariance."""
    moments, count = car_moments(image, offsets, prior, toroidal)
    c = len(moments) // (len(offsets) + 1)
    gamma = np.linalg.solve(moments[:-c, :-c], moments[:-c, -c:])
    noise = (moments[-c:, -c:] - moments[-c:, :-c] @ gamma) / (count + 2)
    return gamma.T.reshape(c, -1, c).swapaxes(0, 1), noise


def gmrf(plane, offsets, toroidal=False):
    """Return a coefficient for each pair, and the conditional variance."""
    y, z, _ = design(plane, [*offsets, *[(-a, -b) for a, b in offsets]], toroidal)
    pairs = z[:, : len(offsets), 0] + z[:, len(offsets) :, 0]
    coef = np.linalg.lstsq(pairs, y[:, 0])[0]
    return coef, np.mean((y[:, 0] - pairs @ coef) ** 2)


def simulate_car(shape, coef_by_offset, seed):
    """Run the recursion along slanted fronts, whose pixels need only earlier ones."""
    n_channels = len(np.atleast_2d(next(iter(coef_by_offset.values()))))
    field = np.random.default_rng(seed).normal(size=(shape[0] + 30, shape[1] + 40, n_channels))
    rows, columns = np.mgrid[5 : field.shape[0], 5 : field.shape[1] - 5]
    fronts = 3 * rows + columns
    for front in np.unique(fronts):
        i, j = rows[fronts == front], columns[fronts == front]
        for (a, b), block in coef_by_offset.items():
            field[i, j] += field[i - a, j - b] @ np.atleast_2d(block).T
    return field[30:, 25:-15]


def simulate_gmrf(side, coef_by_offset, seed):
    """Run a Gibbs sampler on a torus, a sparse grid of sites at a time."""
    random, field = np.random.default_rng(seed), np.zeros((side, side))
    for _, i, j in product(range(40), range(4), range(4)):
        around = np.pad(field, 4, "wrap")
        mean = sum(
            value * around[4 + i + sign * a :: 4, 4 + j + sign * b :: 4][: side // 4, : side // 4]
            for ((a, b), value), sign in product(coef_by_offset.items(), (1, -1))
        )
        field[i::4, j::4] = random.normal(mean)
    return field


def reduce(image, factor):
    height, width = image.shape[:2]
    valid = ~np.isnan(np.atleast_3d(image)).any(axis=2)
    out = np.full(image[::factor, ::factor].shape, np.nan)
    for i, j in product(range(0, height, factor), range(0, width, factor)):
        taps = [
            ((2 - abs(a)) * (2 - abs(b)), image[i + a, j + b])
            for a, b in product((-1, 0, 1), repeat=2)
            if 0 <= i + a < height and 0 <= j + b < width and valid[i + a, j + b]
        ]
        if valid[i, j]:
            out[i // factor, j // factor] = sum(w * v for w, v in taps) / sum(w for w, _ in taps)
    return out
