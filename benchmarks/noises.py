"""The default segmenter without labels, under noise that is not normal or not independent."""

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.filters import threshold_multiotsu

from sklearn_mrf import read_image, read_labels

from .common import blobs, error
from .unlabelled import find, iou

SHAPE = (256, 256)
SEEDS = range(100, 105)  # which development did not use


def grain(random, blur):
    values = gaussian_filter(random.normal(size=SHAPE), blur)
    return values / values.std()


def with_impulses(image, share, random):
    return np.where(random.random(SHAPE) < share, random.choice([0, 255], SHAPE), image)


def cases(random):
    two, three = (blobs(SHAPE, n_classes, 8, random) for n_classes in (2, 3))
    envelope = np.hypot(grain(random, 1), grain(random, 1))
    yield "normal, deviation 1", random.normal(two, 1), two
    yield "speckle, 1 : 3", random.exponential(3.0**two), two
    yield "speckle, 1 : 1.5", random.exponential(1.5**two), two
    yield "speckle, 1 : 4 : 16", random.exponential(4.0**three), three
    yield "shared speckle, amplitudes 1 : 2", envelope * 2**two, two
    yield "counts, 0.05 : 0.4", random.poisson(0.05 + 0.35 * two), two
    yield "counts, 0.2 : 1 : 3", random.poisson(np.take([0.2, 1, 3], three)), three
    yield "log-normal", random.lognormal(two, 1), two
    yield "10% impulses", with_impulses(random.normal(100 + 40 * two, 15), 0.1, random), two
    yield "grain of 1.5 pixels, deviation 0.5", two + 0.5 * grain(random, 1.5), two
    yield "grain of 2.5 pixels, deviation 0.4", two + 0.4 * grain(random, 2.5), two


def blurred_otsu(image, n_classes):
    blurred = gaussian_filter(image.astype(float), 2)
    return np.digitize(blurred, threshold_multiotsu(blurred, n_classes))


METHODS = find, lambda image, n: find(image, n, emission="gaussian"), blurred_otsu


def noises(data):
    yield "error %", "default", '`emission="gaussian"`', "blurred Otsu"
    errors = {}
    for seed in SEEDS:
        for name, image, truth in cases(np.random.default_rng(seed)):
            found = (method(image, truth.max() + 1) for method in METHODS)
            errors.setdefault(name, []).append([error(truth, each, match=True) for each in found])
    for name, rows in errors.items():
        yield name, *np.mean(rows, axis=0)


def dim_nuclei(data):
    yield "IoU", "default", '`emission="gaussian"`', "blurred Otsu"
    paths = sorted((data / "segmentation/nuclei").glob("??.png"))[::2]
    random = np.random.default_rng(0)
    for photons in (1, 4):
        scores = []
        for path in paths:
            image = read_image(path).astype(float)
            truth = read_labels(path.with_stem(f"{path.stem}_truth"))
            counts = random.poisson(photons * image / image[truth == 1].mean())
            scores.append([iou(truth, method(counts, 2)) for method in METHODS])
        yield f"{photons} a pixel", *np.mean(scores, axis=0)


BENCHMARKS = [noises, dim_nuclei]
