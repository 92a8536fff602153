"""
Turned and relit images
=======================

How far does a change move a tile's features? The scale is the typical distance between two
different tiles of the same photograph. Each invariance removes one kind of change.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import rotate
from scipy.spatial.distance import pdist
from skimage.data import immunohistochemistry
from skimage.util import view_as_blocks
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import TextureFeatures

tiles = view_as_blocks(immunohistochemistry(), (128, 128, 3)).reshape(-1, 128, 128, 3) / 255
light = np.array([[0.4, 0.1, 0.3], [0.0, 0.7, 0.1], [0.2, -0.2, 0.6]])
changes = {
    "original": tiles,
    "quarter turn": np.rot90(tiles, axes=(1, 2)),
    "turned by 30°": rotate(tiles, 30, axes=(1, 2), reshape=False),
    "relit": tiles @ light,
    "relit, quarter turn": np.rot90(tiles, axes=(1, 2)) @ light,
}
# A disc holds the same part of a tile at every angle.
outside = np.hypot(*np.ogrid[-63.5:64, -63.5:64])[..., None] > 62
changes = {name: np.where(outside, np.nan, changed) for name, changed in changes.items()}

figure, axes = plt.subplots(2, len(changes), figsize=(11, 5), layout="constrained", sharey="row")
for ax, (name, changed) in zip(axes[0], changes.items()):
    ax.imshow(np.nan_to_num(changed[0], nan=1).clip(0, 1))
    ax.set_title(name)
    ax.set_axis_off()
for invariance in [None, "rotation", "illumination", ("rotation", "illumination")]:
    model = make_pipeline(TextureFeatures(invariance), StandardScaler())
    table = model.fit_transform(changes["original"])
    name = "both" if isinstance(invariance, tuple) else str(invariance)
    for ax, changed in zip(axes[1], changes.values()):
        shift = (
            np.linalg.norm(model.transform(changed) - table, axis=1).mean() / pdist(table).mean()
        )
        ax.bar_label(ax.barh(name, shift), fmt=" %.2f")
        ax.set(xlim=(0, 8), xlabel="distance moved")
plt.show()
