"""
Man-made or natural: the aerial experiment
==========================================

Lim, Yu and Pyun model blocks of 4 x 4 grey pixels by Gaussian mixtures, train on five aerial
photographs, and label a sixth by annealing.

Pass a folder to redo this on your own photographs: each ``NAME.jpg`` has a label map
``NAME_truth.png``, in which 255 is unknown, and the last is the test. Without one, the example
runs on a **stand-in that is not aerial**: mosaics of brick, as man-made, with grass and gravel.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from sklearn_mrf import HMRFSegmenter, read_image, read_labels
from sklearn_mrf.datasets import make_mosaic
from sklearn_mrf.metrics import pixel_accuracy
from sklearn_mrf.plot import SegmentationDisplay

parser = argparse.ArgumentParser()
parser.add_argument("folder", nargs="?", type=Path)
if folder := parser.parse_args().folder:
    source, paths = folder.name, sorted(folder.glob("*.jpg"))
    images = [np.atleast_3d(read_image(path)).mean(axis=2) for path in paths]
    maps = [read_labels(path.with_name(f"{path.stem}_truth.png")) for path in paths]
else:
    source, mosaics = "a stand-in mosaic", [make_mosaic(random_state=seed) for seed in range(6)]
    images, maps = [image for image, _ in mosaics], [truth == 0 for _, truth in mosaics]

methods = {
    "the paper's method": HMRFSegmenter(block_size=4, beta="mfa", solver="annealing"),
    'emission="texture"': HMRFSegmenter(emission="texture"),
}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
SegmentationDisplay.from_predictions(images[-1], maps[-1], unlabeled=255, ax=axes[0])
axes[0].set_title(f"the truth, on {source}")
for ax, (name, model) in zip(axes[1:], methods.items()):
    model.set_params(unlabeled=255, random_state=0).fit(images[:-1][:5], maps[:-1][:5])
    labels = model.predict(images[-1])
    SegmentationDisplay.from_predictions(images[-1], labels, unlabeled=255, ax=ax)
    ax.set_title(f"{name}: {1 - pixel_accuracy(maps[-1], labels, unlabeled=255):.1%} wrong")
plt.show()
