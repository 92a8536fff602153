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

from sklearn_mrf import HMRFSegmenter, TextureFeatures

from .common import blobs, crops, seconds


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


def _peak_gigabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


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
        yield "peak GB of a worker", max(client.run(_peak_gigabytes).values())


def first_run(data):
    yield "script", "seconds", "times the import of scikit-learn"
    script = (
        "from sklearn_mrf import *; from skimage.data import coffee; image = coffee();"
        "TextureFeatures().fit_transform([image]); HMRFSegmenter(3).fit_predict(image)"
    )
    baseline = seconds(subprocess.check_call, [sys.executable, "-c", "import sklearn"])
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first run", "later run"):
            start = perf_counter()
            subprocess.check_call(
                [sys.executable, "-c", script], env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )
            yield name, perf_counter() - start, (perf_counter() - start) / baseline


BENCHMARKS = [large_images, many_files, dask_array, first_run]
