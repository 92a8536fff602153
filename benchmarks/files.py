"""Reading and writing files, beside each format's own library, and from file to file."""

import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import nibabel
import numpy as np
import rasterio
import tifffile
from PIL import Image

from sklearn_mrf import HMRFSegmenter, read_image, read_labels, write_labels

from .common import blobs, crops, peak_gigabytes, seconds

PLACE = {"crs": "EPSG:32618", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
AERIAL_COLOURS = [0x3C1098, 0x6EC1E4, 0x8429F6, 0xE2A929, 0xFEDD3A]


def _create_geotiff(path, shape, count, **options):
    profile = {"height": shape[0], "width": shape[1], "count": count, "dtype": "uint8", **PLACE}
    return rasterio.open(path, "w", "GTiff", tiled=True, compress="deflate", **profile, **options)


def _write_geotiff(path, image, **options):
    bands = np.moveaxis(np.atleast_3d(image), -1, 0)
    with _create_geotiff(path, image.shape, len(bands), **options) as dataset:
        dataset.write(bands)


def _rasterio(path):
    with rasterio.open(path) as dataset:
        return dataset.read(), dataset.dataset_mask()


def _pillow(path):
    with Image.open(path) as file:
        return np.array(file)


def _times(folder, side):
    """Yield a name, our seconds and the library's."""
    photo = crops(side, 1)[0].clip(1)
    labels = blobs((side, side), 5, side / 50, np.random.default_rng(0)).astype(np.uint8)
    margin = photo * (np.arange(side) > side // 8)[:, None].astype(np.uint8)
    colours = np.random.default_rng(0).integers(256, size=(5, 3), dtype=np.uint8)
    Image.fromarray(photo).save(folder / "a.jpg")
    Image.fromarray(photo).save(folder / "a.png", compress_level=1)
    Image.fromarray(labels).save(folder / "labels.png")
    Image.fromarray(colours[labels]).save(folder / "colours.png")
    tifffile.imwrite(folder / "a.tif", photo * np.uint16(257), compression="lzw")
    _write_geotiff(folder / "geo.tif", margin, nodata=0)
    for name, file, ours, theirs in [
        ("read JPEG, Pillow", "a.jpg", read_image, _pillow),
        ("read PNG, Pillow", "a.png", read_image, _pillow),
        ("read LZW TIFF, tifffile", "a.tif", read_image, tifffile.imread),
        ("read GeoTIFF and mask, rasterio", "geo.tif", read_image, _rasterio),
        ("read grey labels, Pillow", "labels.png", read_labels, _pillow),
        ("read colour labels, Pillow", "colours.png", read_labels, _pillow),
    ]:
        yield name, seconds(ours, folder / file), seconds(theirs, folder / file)
    yield (
        "write PNG, Pillow",
        seconds(write_labels, folder / "b.png", labels),
        seconds(Image.fromarray(labels).save, folder / "b.png"),
    )
    yield (
        "write GeoTIFF, rasterio",
        seconds(write_labels, folder / "b.tif", labels, like=folder / "geo.tif"),
        seconds(_write_geotiff, folder / "b.tif", labels),
    )


def file_speed(data):
    yield "task, library", "side", "ms", "ms of the library alone", "ratio"
    with tempfile.TemporaryDirectory() as folder:
        for side in (128, 2048):
            for name, ours, theirs in _times(Path(folder), side):
                yield name, side, 1000 * ours, 1000 * theirs, ours / theirs
    scan = data / "segmentation/ibsr/IBSR_01.nii.gz"
    ours = seconds(read_image, scan, ndim=3)
    theirs = seconds(lambda: np.asarray(nibabel.load(scan).dataobj))
    yield "read NIfTI, nibabel", 256, 1000 * ours, 1000 * theirs, ours / theirs


def _decode_by_hand(path):
    rgb = np.array(Image.open(path).convert("RGB")) @ [1 << 16, 1 << 8, 1]
    return np.select([rgb == colour for colour in AERIAL_COLOURS], range(5), -1)


def aerial_masks(data):
    yield "tile", "classes from files", "by hand", "accuracy from files, %", "by hand"
    for tile in sorted((data / "segmentation/aerial").glob("tile*")):
        photos = [tile / f"{number}.jpg" for number in range(1, 10)]
        masks = [tile / f"{number}_mask.png" for number in range(1, 10)]
        counts, scores = [], []
        for y, unlabeled in [(masks, "#9b9b9b"), ([*map(_decode_by_hand, masks)], -1)]:
            model = HMRFSegmenter(emission="gaussian", unlabeled=unlabeled, random_state=0)
            model.fit(photos[::2], y[::2])
            counts.append(len(model.classes_))
            scores.append(f"{100 * model.score(photos[1::2], y[1::2]):.4f}")
        yield tile.name, *counts, *scores


def _write_scene(path, truth, n):
    """Write `truth`, n x n times over, as noisy RGB with a margin of nodata."""
    side, random = len(truth), np.random.default_rng(0)
    noise = random.integers(1, 100, (3, side, side), dtype=np.uint8)
    with _create_geotiff(path, (n * side, n * side), 3, nodata=0, zlevel=1, bigtiff="yes") as file:
        for row, column in np.ndindex(n, n):
            tile = 40 * truth + np.roll(noise, 7 * (row * n + column), axis=2)
            if column == 0:
                tile[..., :100] = 0
            file.write(tile, window=rasterio.windows.Window(column * side, row * side, side, side))


def file_to_file(data, side=20_000):
    from distributed import Client, LocalCluster

    yield f"A GeoTIFF of {side} x {side} x 3, two worker processes", "value"
    truth = blobs((2000, 2000), 4, 20, np.random.default_rng(0)).astype(np.uint8)
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "scene.tif"), Path(folder, "labels.tif")
        _write_scene(source, truth, side // len(truth))
        scene = read_image(source, chunks=1024)
        model = HMRFSegmenter(4, random_state=0).fit(scene[:1024, :1024].compute())
        cluster = LocalCluster(2, threads_per_worker=1, dashboard_address=None, memory_limit=0)
        with cluster, Client(cluster) as client, warnings.catch_warnings(action="ignore"):
            start = perf_counter()
            write_labels(result, model.predict(scene), like=source)
            yield "seconds", perf_counter() - start
            yield "peak GB of a worker", max(client.run(peak_gigabytes).values())
        corner = read_image(result, chunks=2000)[-2000:, -2000:].compute()
        yield "error in the last tile, %", 100 * np.mean(corner != truth)


BENCHMARKS = [file_speed, aerial_masks, file_to_file]
