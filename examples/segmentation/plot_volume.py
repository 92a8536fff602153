"""
Porosity of a volume
====================

A simulated scan of a porous cylinder, with slices twice as far apart as its pixels. NaN marks
the air around it. Labelling each voxel alone overstates the pores; the field does not.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import binary_blobs

from sklearn_mrf import HMRFSegmenter
from sklearn_mrf.plot import SegmentationDisplay

solid = ~binary_blobs(112, 0.15, n_dim=3, volume_fraction=0.2, rng=0)[::2]
volume = solid + np.random.default_rng(0).normal(0, 0.6, solid.shape)
inside = np.hypot(*np.ogrid[-56:56, -56:56]) < 54
volume[:, ~inside] = np.nan

model = HMRFSegmenter(2, ndim=3, spacing=(2, 1, 1), random_state=0).fit(volume)
results = {
    "truth": np.where(inside, solid, -1),
    "field": model.labels_,
    "each voxel alone": model.set_params(beta=0).predict(volume),
}

figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
for ax, (name, labels) in zip(axes, results.items()):
    SegmentationDisplay.from_predictions(volume[28], labels[28], ax=ax)
    ax.set_title(f"{name}: {np.mean(labels[:, inside] == 0):.1%} pores")
plt.show()
