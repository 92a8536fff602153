"""Time and memory as the input grows, and the cost of starting."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path
from time import perf_counter

import numpy as np
from PIL import Image
from skimage.data import retina

from sklearn_mrf import HMRFSegmenter, TextureFeatures
from sklearn_mrf.datasets import make_mosaic

from .common import blobs, crops, peak_gigabytes, seconds


def time_and_peak(function, *arguments):
    """Return the seconds of one call, and the peak bytes that another one allocates."""
    start = perf_counter()
    function(*arguments)
    elapsed = perf_counter() - start
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return elapsed, peak


def four_classes(side, seed=0):
    random = np.random.default_rng(seed)
    truth = np.pad(blobs((1000, 1000), 4, 12, random).astype("u1"), (0, side - 1000), "symmetric")
    return 40 + 40 * truth + random.binomial(60, 0.5, truth.shape).astype("u1") * 3 - 30


def large_images(data):
    yield "megapixels", "segmenter: ns a pixel", "bytes a pixel", "TextureFeatures: ns", "bytes"
    segment, describe = HMRFSegmenter(4, random_state=0).fit, TextureFeatures().fit_transform
    segment(four_classes(1000)), describe([four_classes(1000)])
    for side in (1000, 3162, 10_000):
        image = four_classes(side)
        costs = [time_and_peak(segment, image), time_and_peak(describe, [image])]
        yield round(side**2 / 1e6), *(np.multiply(costs, [1e9, 1]) / side**2).ravel()


def many_files(data):
    yield "files of 64 x 64", "ms a file", "peak MB", "MB of the table"
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{index}.png") for index in range(1000)]
        for path, image in zip(paths, crops(64, len(paths))):
            Image.fromarray(image).save(path)
        model = TextureFeatures().fit(paths[:1])
        row = model.transform(paths[:1]).nbytes
        for n in (1000, 5000, 30_000):
            elapsed, peak = time_and_peak(model.fit_transform, paths * (n // len(paths)))
            yield n, 1000 * elapsed / n, peak / 1e6, n * row / 1e6


def dask_array(data):
    import dask.array as da
    from distributed import Client, LocalCluster

    yield "Dask, two worker processes", "value"
    image = four_classes(4000)
    model = HMRFSegmenter(4, random_state=0).fit(image)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        same = model.predict(da.from_array(image, 1000)).compute() == model.labels_
        yield (
            "4000 x 4000 in chunks of 1000: % of labels equal to the whole's",
            f"{100 * same.mean():.4f}",
        )
        seams = same[np.r_[998:1002, 1998:2002, 2998:3002]]
        yield "the same, within two rows of a seam", f"{100 * seams.mean():.4f}"
        huge = da.map_blocks(
            lambda block_id: four_classes(2000, block_id),
            chunks=[(2000,) * 10] * 2,
            meta=image[:0, :0],
        )
        start = perf_counter()
        model.predict(huge).sum().compute()
        yield "20,000 x 20,000 in chunks of 2000: seconds, with making it", perf_counter() - start
        yield "peak GB of a worker", max(client.run(peak_gigabytes).values())


def labelled_memory(data):
    yield "bytes a pixel, 4 classes", "grey", "RGB"
    truth = blobs((2000, 2000), 4, 12, np.random.default_rng(0)).astype("i1")
    noise = np.random.default_rng(0).integers(100, size=(*truth.shape, 3), dtype="u1")
    colour = 40 * truth[..., None].astype("u1") + noise
    for emission in ("gaussian", "context"):
        model = HMRFSegmenter(emission=emission, random_state=0)
        peaks = [
            (time_and_peak(model.fit, image, truth)[1], time_and_peak(model.predict, image)[1])
            for image in (colour[..., 0], colour)
        ]
        for call, row in zip(("fit", "predict"), np.transpose(peaks) / truth.size):
            yield f"{emission}, {call}", *row


def two_threads(data):
    yield "one input", "seconds", "with `n_jobs=2`", "times as fast", "same result"
    random = np.random.default_rng(0)
    grey = four_classes(4000)
    photograph = np.tile(retina(), (3, 3, 1))
    volume = random.normal(np.pad(blobs((64,) * 3, 3, 4, random), (0, 192), "symmetric"), 0.5)
    colour = crops(4000, 1)
    mosaic, truth = make_mosaic(random_state=0)
    context = HMRFSegmenter(emission="context", random_state=0).fit(mosaic, truth)
    for name, estimator, method, X in [
        ("4000 x 4000, noisy", HMRFSegmenter(4, random_state=0), "fit_predict", grey),
        ("4233 x 4233, a photograph", HMRFSegmenter(3, random_state=0), "fit_predict", photograph),
        ("256 x 256 x 256", HMRFSegmenter(3, ndim=3, random_state=0), "fit_predict", volume),
        (
            "3072 x 3072, context",
            context,
            "predict",
            np.pad(mosaic, (0, 3072 - len(mosaic)), "symmetric"),
        ),
        ("4000 x 4000, `TextureFeatures`", TextureFeatures(), "fit_transform", colour),
    ]:
        times, results = [], []
        for n_jobs in (1, 2):
            call = getattr(estimator.set_params(n_jobs=n_jobs), method)
            times.append(seconds(call, X, repeats=2))
            results.append(call(X))
        yield f"{name}, `{method}`", *times, times[0] / times[1], np.array_equal(*results)


JOBS = {
    "`TextureFeatures`": "TextureFeatures().fit_transform([data.coffee()])",
    "inspection": "TextureAnomalyDetector().fit(np.split(data.brick(), 8)).predict([data.grass()])",
    "without labels": "HMRFSegmenter(2, random_state=0).fit(data.coins())",
    "with labels": "HMRFSegmenter(random_state=0).fit(*datasets.make_mosaic(random_state=0))",
}


def first_run(data):
    yield "times the import of scikit-learn", "first run", "later run"
    imports = "import numpy as np; from skimage import data; from sklearn_mrf import datasets;"
    for name, job in JOBS.items():
        baseline = seconds(
            subprocess.check_call, [sys.executable, "-c", "import sklearn"], repeats=2
        )
        command = [sys.executable, "-c", f"{imports} from sklearn_mrf import *; {job}"]
        ratios = []
        with tempfile.TemporaryDirectory() as cache:
            for _ in range(2):
                start = perf_counter()
                subprocess.check_call(command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
                ratios.append((perf_counter() - start) / baseline)
        yield f"{name} ({baseline:.1f} s)", *ratios


BENCHMARKS = [large_images, labelled_memory, two_threads, many_files, dask_array, first_run]
