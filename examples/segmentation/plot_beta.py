"""
Error against beta
==================

The line is the error of the graph cut at each fixed beta, and the marks are what each estimator
chooses. Where neighbours share their noise, as in most real images, the likelihood estimates take
the noise for structure and smooth too little. Besag's and the MFA estimate overshoot either way,
which happens to suit regions as large as these.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.ndimage import gaussian_filter

from sklearn_mrf import segment
from sklearn_mrf.datasets import make_mosaic

truth = make_mosaic((160, 160), random_state=0)[1]
white = np.random.default_rng(0).normal(size=(*truth.shape, 3))
noises = {"independent noise": white, "shared noise": gaussian_filter(white, (2, 2, 0))}
estimators = {"auto": "*", "pseudolikelihood": "s", "ml": "^", "besag": "o", "mfa": "x"}

figure, axes = plt.subplots(1, 2, figsize=(10, 4), sharey=True, layout="constrained")
for ax, (title, noise) in zip(axes, noises.items()):
    scores = (np.eye(3)[truth] + 0.6 * noise / noise.std()) / 0.6**2
    betas = np.geomspace(0.2, 100, 22)
    errors = [100 * np.mean(segment(scores, beta=beta).labels != truth) for beta in betas]
    ax.loglog(betas, errors, color="grey")
    for name, marker in estimators.items():
        result = segment(scores, beta=name, solver="graph_cut", random_state=0)
        error = 100 * np.mean(result.labels != truth)
        ax.plot(result.beta, error, marker, markersize=15 if name == "auto" else 8, label=name)
    ax.set(title=title, xlabel="beta")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_major_formatter("{x:g}")
axes[0].set_ylabel("error (%)")
axes[0].legend()
plt.show()
