"""
The chequerboard of Lim, Yu and Pyun
====================================

Their Table 3.1 restores a board with 30% of its pixels flipped, by three solvers, with two fixed
values of alpha and two estimates. Alpha is the share of neighbours that agree, which
:func:`~sklearn_mrf.beta_from_agreement` converts. Their board's size is not given.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_mrf import beta_from_agreement, segment
from sklearn_mrf.datasets import make_chequerboard

published = {
    "icm": [0.2284, 0.0530, 0.0514, 0.0496],
    "annealing": [0.1054, 0.0421, 0.0482, 0.0482],
    "gibbs": [0.3084, 0.0840, 0.0502, 0.0500],
}
betas = {f"alpha = {alpha}": beta_from_agreement(alpha, 2) for alpha in (0.6, 0.75)}
betas |= {"Besag": "besag", "MFA": "mfa"}

image, truth = make_chequerboard(random_state=0)
scores = np.log(np.where(image[..., None] == [0, 1], 0.7, 0.3))

figure, axes = plt.subplots(3, 4, figsize=(9, 7.8), layout="constrained")
for row, solver in zip(axes, published):
    row[0].set_ylabel(solver)
    for ax, (name, beta), theirs in zip(row, betas.items(), published[solver]):
        labels = segment(scores, beta=beta, solver=solver, random_state=0).labels
        ax.imshow(labels, cmap="gray")
        ax.set_title(f"{name}\n{np.mean(labels != truth):.1%} (paper {theirs:.1%})", size=10)
        ax.set(xticks=[], yticks=[])
print(f"The defaults get {np.mean(segment(scores).labels != truth):.1%} wrong.")
plt.show()
