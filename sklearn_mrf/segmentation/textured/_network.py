"""A small network over cells, for classes that are no one texture, such as "built up"."""

from typing import NamedTuple

import numpy as np

from ..._compile import Array
from .._sites import block_labels
from ._cells import CELL, describe_cells

_HIDDEN = (64, 32)
_TRAINING_CELLS, _FEWEST_CELLS = 2**17, 2**9  # in all, and of a rare class
_ROUNDS, _ROUND_SIZE = 32, (2**11, 2**14)
# Wide averages have few independent samples, so without noise they give away places, not classes.
_NOISE = (0.05, 0.1, 0.3, 0.6)
_UNSEEN = -1e4  # the score of a class without any cell


class Network(NamedTuple):
    """The weights of each layer, with its intercepts as the last row."""

    first: Array
    second: Array
    last: Array

    def scores(self, cells: Array) -> Array:
        """Return the log posteriors (classes, rows, columns), up to a constant for each cell."""
        values = cells.reshape(len(self.first) - 1, -1)
        for layer in self:
            values = layer[:-1].T @ (values if layer is self.first else values.clip(0))
            values += layer[-1][:, None]
        return values.reshape(-1, *cells.shape[2:])


def sample_cells(
    planes: Array, labels: Array, n_images: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Draw one image's share of the training cells, with its classes in their proportions."""
    y = block_labels(labels, CELL).ravel()
    counts = np.bincount(y[y >= 0])
    quotas = np.maximum(_TRAINING_CELLS * counts // counts.sum(), _FEWEST_CELLS) // n_images + 1
    chosen = np.concatenate(
        [random.permutation(np.flatnonzero(y == k))[:quota] for k, quota in enumerate(quotas)]
    )
    cells = describe_cells(planes)
    return cells.reshape(*cells.shape[:2], -1).transpose(2, 0, 1)[chosen], y[chosen]


def fit_network(X: Array, y: Array, n_classes: int, random: np.random.Generator) -> Network:
    """Fit to (cells, contexts, values) of at least two classes."""
    from sklearn.neural_network import MLPClassifier

    size, classes = int(np.clip(len(X), *_ROUND_SIZE)), np.unique(y)
    noise = random.standard_normal((size, *X.shape[1:]), np.float32)
    noise *= np.array(_NOISE)[:, None]
    X, noise = X.reshape(len(X), -1), noise.reshape(size, -1)
    mean, deviation = X.mean(axis=0, dtype=float).astype(X.dtype), X.std(axis=0) + 0.01
    model = MLPClassifier(
        _HIDDEN,
        alpha=0.05,
        batch_size=256,
        learning_rate_init=0.004,
        shuffle=False,
        random_state=random.integers(2**31),
    )
    history = []
    for rows in random.integers(len(X), size=(_ROUNDS, size)):
        model.partial_fit((X[rows] - mean) / deviation + noise, y[rows], classes=classes)
        history.append([np.vstack(layer) for layer in zip(model.coefs_, model.intercepts_)])
    # Averaging the later weights takes out the jitter of the steps.
    first, second, output = (np.mean(layer, axis=0) for layer in zip(*history[_ROUNDS // 2 :]))
    first[:-1] /= deviation[:, None]
    first[-1] -= mean @ first[:-1]
    last = np.zeros((len(output), n_classes), np.float32)
    last[-1, np.setdiff1d(np.arange(n_classes), classes)] = _UNSEEN
    last[:, classes[-output.shape[1] :]] = output  # of two classes, only the second has an output
    return Network(first, second, last)
