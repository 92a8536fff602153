"""
Segmenting by texture
=====================

Brick, grass and gravel have much the same grey values. ``emission="texture"`` separates them,
from one example of each or from nothing at all.
"""

import matplotlib.pyplot as plt
from skimage import data

from sklearn_mrf import HMRFSegmenter
from sklearn_mrf.datasets import make_mosaic
from sklearn_mrf.plot import SegmentationDisplay

image, truth = make_mosaic((384, 384), random_state=1)
# The mosaic holds nothing of these strips.
examples = [photograph()[384:] for photograph in (data.brick, data.grass, data.gravel)]
models = {
    "one example a class": HMRFSegmenter(emission="texture", random_state=0).fit(
        examples, [0, 1, 2]
    ),
    "no labels": HMRFSegmenter(3, emission="texture", random_state=0).fit(image),
}

figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
axes[0].imshow(image, cmap="gray")
axes[0].set(title="mosaic", xticks=[], yticks=[])
for ax, (name, model) in zip(axes[1:], models.items()):
    SegmentationDisplay.from_estimator(model, image, ax=ax)
    ax.set_title(f"{name}: {model.score(image, truth):.1%} right")
plt.show()
