"""
Choosing a neighbourhood
========================

Let the image choose eight offsets, and draw the coefficients that they get. The cross marks the
pixel that is predicted. A pyramid lets the same small model see further.
"""

import matplotlib.pyplot as plt
from skimage.data import brick

from sklearn_mrf import GaussianPyramid
from sklearn_mrf.plot import CoefficientDisplay, PyramidDisplay
from sklearn_mrf.texture import CARModel, GMRFModel, select_neighborhood

image = brick()
figure, axes = plt.subplot_mosaic(
    [["pyramid"] * 2, ["car", "gmrf"]], figsize=(8, 8), layout="constrained"
)
PyramidDisplay.from_estimator(GaussianPyramid().fit([image]), image, ax=axes["pyramid"])
for name, model in [("car", CARModel()), ("gmrf", GMRFModel())]:
    model.set_params(neighborhood=select_neighborhood([image], name, radius=4, max_size=8))
    CoefficientDisplay.from_estimator(model.fit(image), ax=axes[name])
    axes[name].set_title(name.upper())
plt.show()
