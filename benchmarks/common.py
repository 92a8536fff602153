"""Timing, and the inputs that several benchmarks share."""

from pathlib import Path
from time import perf_counter

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage import data as photographs

from sklearn_mrf.metrics import pixel_accuracy


def seconds(function, *arguments, repeats=5, **options):
    """Return the best time of several calls. The first may compile, so it is an extra one."""
    times = []
    for _ in range(repeats + 1):
        start = perf_counter()
        function(*arguments, **options)
        times.append(perf_counter() - start)
    return min(times[1:])


def peak_gigabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def error(truth, labels, **options):
    return 100 * (1 - pixel_accuracy(truth, labels, **options))


def crops(side, n, colour=True):
    """Return `n` different uint8 crops of a photograph, mirrored to make it large enough."""
    photograph = photographs.immunohistochemistry() if colour else photographs.gravel()
    padding = [(0, side + n)] * 2 + [(0, 0)] * colour
    large = np.pad(photograph, padding, mode="reflect")
    return [large[i : i + side, i : i + side].copy() for i in range(n)]


def blobs(shape, n_classes, scale, random):
    """Return a label map of smooth regions, about `scale` pixels across."""
    return np.argmax(
        [gaussian_filter(random.normal(size=shape), scale) for _ in range(n_classes)], 0
    )


def smooth_gain(valid, random):
    """Return a random dome that runs from 0.6 to 1.4 over the valid pixels."""
    axes = np.ix_(*(np.linspace(-1, 1, size) for size in valid.shape))
    field = sum(random.normal() * axis - axis**2 / 2 for axis in axes)
    return 0.6 + 0.8 * (field - field[valid].min()) / np.ptp(field[valid])


def brainweb(data, noise=0):
    stored = np.load(data / "segmentation/brainweb.npz")
    image = stored["image"] + np.random.default_rng(0).normal(0, noise, stored["image"].shape)
    return np.where(stored["truth"] < 0, np.nan, image), stored["truth"]


def indian_pines(data, seed=0):
    """Return the cube, the map of training pixels, and the map of test pixels."""
    stored, random = np.load(data / "segmentation/indian_pines.npz"), np.random.default_rng(seed)
    truth = stored["truth"]
    train = np.full_like(truth, -1)
    for k in range(truth.max() + 1):
        members = np.flatnonzero(truth == k)
        train.flat[random.choice(members, 50 if len(members) >= 100 else 15, replace=False)] = k
    return stored["image"], train, np.where(train < 0, truth, -1)
