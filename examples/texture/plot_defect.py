"""
Finding a defect
================

A model of sound material says how probable each pixel is, given its neighbours. A scratch and a
patch of grain are far less probable than the gravel around them. A map of local parameters shows
the same without any sound example.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.data import gravel
from skimage.draw import disk, line

from sklearn_mrf import CAR2DFeatures, FeatureMap
from sklearn_mrf.texture import CARModel

sound, sample = gravel()[256:], gravel()[:256, :256].astype(float)
sample[line(40, 30, 100, 110)] += 50
spot = disk((180, 170), 14)
sample[spot] += np.random.default_rng(0).normal(0, 15, len(spot[0]))

surprise = -CARModel(order=5).fit(sound).score_samples(sample)
surprise = gaussian_filter(np.nan_to_num(surprise, nan=np.nanmean(surprise)), 3)
[local] = FeatureMap(CAR2DFeatures(), window=20).fit_transform([sample])

pictures = {
    "damaged gravel": sample,
    "minus the log density": surprise,
    "local noise level": local[..., -1],
}
figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
for ax, (title, picture), colours in zip(axes, pictures.items(), ["gray", "magma", "magma"]):
    ax.imshow(picture, cmap=colours)
    ax.set(title=title, xticks=[], yticks=[])
plt.show()
