"""Segmentation by texture."""

import numpy as np
from PIL import Image

from sklearn_mrf import HMRFSegmenter, read_image, read_labels

from . import peers
from .common import error, seconds


def by_texture(n_classes=None, **options):
    return HMRFSegmenter(n_classes, emission="texture", random_state=0, **options)


def from_examples(examples, image):
    return by_texture().fit(examples, range(len(examples))).predict(image)


def from_maps(images, maps, tests):
    return by_texture(unlabeled=255).fit(images, maps).predict(tests)


def prague(data):
    yield "mosaic", "classes", "error %", "forest's", "times as fast", "error % without labels"
    rows = []
    for folder in sorted((data / "segmentation/prague").iterdir()):
        image, truth = read_image(folder / "image.png"), read_labels(folder / "truth.png")
        examples = [read_image(path) for path in sorted(folder.glob("train_*.png"))]
        forest = examples, [np.full(e.shape, k) for k, e in enumerate(examples)], [image]
        rows.append(
            [
                error(truth, from_examples(examples, image)),
                error(truth, peers.forest(*forest)[0]),
                seconds(peers.forest, *forest, repeats=1)
                / seconds(from_examples, examples, image, repeats=1),
                error(truth, by_texture(len(examples)).fit_predict(image), match=True),
            ]
        )
        yield folder.name, len(examples), *rows[-1]
    yield "mean", "", *np.mean(rows, axis=0)


def outex_mosaics(data):
    yield "pixels right %", "worst", "ms", "ms of the multiscale features", "ratio"
    folder = data / "segmentation/outex_mosaics"
    truth, images = (
        read_labels(folder / "truth.png"),
        [read_image(p) for p in sorted(folder.glob("0*.png"))],
    )
    right = [100 - error(truth, by_texture(5).fit_predict(image), match=True) for image in images]
    ours, theirs = (
        1000 * np.mean([seconds(method, image, repeats=1) for image in images[:8]])
        for method in (by_texture(5).fit_predict, peers.multiscale)
    )
    yield np.mean(right), min(right), ours, theirs, ours / theirs


def aerial(data):
    yield (
        "error %",
        "texture",
        "the paper's block mixtures",
        "forest",
        "times as fast",
    )
    paper = HMRFSegmenter(
        block_size=4, beta="mfa", solver="annealing", unlabeled=255, random_state=0
    )
    rows = []
    for folder in sorted((data / "segmentation/aerial").iterdir()):
        images = [np.array(Image.open(folder / f"{i}.jpg").convert("L")) for i in range(1, 10)]
        maps = [read_labels(folder / f"{i}_truth.png") for i in range(1, 10)]
        results = [
            m.fit(images[:5], maps[:5]).predict(images[5:])
            for m in (by_texture(unlabeled=255), paper)
        ]
        results.append(peers.forest(images[:5], maps[:5], images[5:]))
        rows.append(
            [np.mean([error(*pair, unlabeled=255) for pair in zip(maps[5:], r)]) for r in results]
        )
        ours = seconds(from_maps, images[:5], maps[:5], images[5:], repeats=1)
        rows[-1].append(seconds(peers.forest, images[:5], maps[:5], images[5:], repeats=1) / ours)
        yield folder.name, *rows[-1]
    yield "mean", *np.mean(rows, axis=0)


BENCHMARKS = [prague, outex_mosaics, aerial]
