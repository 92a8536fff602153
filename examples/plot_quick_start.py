"""
Both jobs in a minute
=====================

Classify tiles of three real textures from five examples each, and segment a micrograph into
three classes without any label. The first run compiles the kernels.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import immunohistochemistry
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import HMRFSegmenter, TextureFeatures
from sklearn_mrf.datasets import load_textures
from sklearn_mrf.plot import SegmentationDisplay

textures = load_textures()
train, test, y_train, y_test = train_test_split(
    textures.images, textures.target, train_size=15, stratify=textures.target, random_state=0
)
classifier = make_pipeline(TextureFeatures(), StandardScaler(), SVC()).fit(train, y_train)
print(f"Textures: {classifier.score(test, y_test):.1%} of {len(test)} unseen tiles are right.")

photograph = immunohistochemistry()
segmenter = HMRFSegmenter(n_classes=3, random_state=0).fit(photograph)
shares = np.bincount(segmenter.labels_.ravel()) / segmenter.labels_.size
print(f"Micrograph: beta is {segmenter.beta_:.2f}, and the classes cover {shares.round(2)}.")

figure, axes = plt.subplot_mosaic(
    "abcPPPSSS;defPPPSSS;ghiPPPSSS", figsize=(10, 3.7), layout="constrained"
)
for key, tile, label in zip("abcdefghi", test, classifier.predict(test[:9])):
    axes[key].imshow(tile, cmap="gray", vmin=0, vmax=255)
    axes[key].set_title(textures.target_names[label], size=10)
axes["P"].imshow(photograph)
axes["P"].set_title("A stained tissue section")
SegmentationDisplay.from_predictions(photograph, segmenter.labels_, ax=axes["S"])
axes["S"].set_title("HMRFSegmenter(n_classes=3)")
for ax in axes.values():
    ax.set_axis_off()
figure.savefig("quick_start.png")
print("The figure is in quick_start.png.")
