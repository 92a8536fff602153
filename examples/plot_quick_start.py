"""
Three jobs in a minute
======================

Find coins under uneven light without any label, segment three textures from a few strokes, and
classify tiles from five examples of each class. The first run compiles the kernels.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coins
from skimage.filters import threshold_otsu
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import HMRFSegmenter, TextureFeatures
from sklearn_mrf.datasets import load_textures, make_mosaic
from sklearn_mrf.plot import SegmentationDisplay

photograph = coins()
segmenter = HMRFSegmenter(n_classes=2, random_state=0).fit(photograph)
print(f"Coins: they cover {segmenter.labels_.mean():.0%}, and beta is {segmenter.beta_:.2f}.")

mosaic, truth = make_mosaic(random_state=0)
strokes = np.full(truth.shape, -1)
rows = np.arange(len(truth)) % 100 // 4 == 10
strokes[rows] = truth[rows]
regions = HMRFSegmenter(random_state=0).fit_predict(mosaic, strokes)
print(f"Mosaic: {np.mean(regions == truth):.1%} of the pixels are right.")

textures = load_textures()
train, test, y_train, y_test = train_test_split(
    textures.images, textures.target, train_size=15, stratify=textures.target, random_state=0
)
classifier = make_pipeline(TextureFeatures(), StandardScaler(), SVC()).fit(train, y_train)
print(f"Textures: {classifier.score(test, y_test):.1%} of {len(test)} unseen tiles are right.")

figure, axes = plt.subplot_mosaic(
    "PPPOOOHHH;PPPOOOHHH;PPPOOOHHH;SSSRRRabc;SSSRRRdef;SSSRRRghi",
    figsize=(10, 6.4),
    height_ratios=[4, 4, 4, 5, 5, 5],
    layout="constrained",
)
for key, title, picture in [
    ("P", "Uneven light", photograph),
    ("O", "Otsu's threshold", photograph > threshold_otsu(photograph)),
    ("H", "HMRFSegmenter(n_classes=2)", segmenter.labels_),
]:
    axes[key].imshow(picture, cmap="gray")
    axes[key].set_title(title)
for key, title, labels in [("S", "A few strokes", strokes), ("R", "HMRFSegmenter()", regions)]:
    SegmentationDisplay.from_predictions(mosaic, labels, ax=axes[key])
    axes[key].set_title(title)
for key, tile, label in zip("abcdefghi", test, classifier.predict(test[:9])):
    axes[key].imshow(tile, cmap="gray", vmin=0, vmax=255)
    axes[key].set_title(textures.target_names[label], size=10)
for ax in axes.values():
    ax.set_axis_off()
figure.savefig("quick_start.png")
print("The figure is in quick_start.png.")
