"""
Segmenting from scribbles
=========================

A few strokes name the classes: table, crockery, and coffee. The strokes keep their labels, and
the probabilities show where another one would help most.
"""

import matplotlib.pyplot as plt
import numpy as np
from skimage.data import coffee

from sklearn_mrf import HMRFSegmenter
from sklearn_mrf.plot import SegmentationDisplay, UncertaintyDisplay

image = coffee()
scribbles = np.full(image.shape[:2], -1)
scribbles[20:380, 30:36] = scribbles[20:380, 550:556] = scribbles[384:390, 36:130] = 0
scribbles[260:266, 85:310] = scribbles[110:300, 440:446] = scribbles[20:85, 285:291] = 1
scribbles[140:146, 215:360] = scribbles[110:180, 285:291] = 2

model = HMRFSegmenter(random_state=0).fit(image, scribbles)

figure, axes = plt.subplots(1, 3, figsize=(11, 2.8), layout="constrained")
SegmentationDisplay(image, scribbles).plot(axes[0], alpha=1)
SegmentationDisplay.from_predictions(image, model.labels_, ax=axes[1])
UncertaintyDisplay.from_estimator(model, image, ax=axes[2])
for ax, title in zip(axes, ["scribbles", "labels", "uncertainty"]):
    ax.set_title(title)
plt.show()
