"""What people use today. Each peer is imported when it is needed."""

from functools import partial

import numpy as np
from skimage.feature import local_binary_pattern, multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

multiscale = partial(multiscale_basic_features, sigma_min=1, sigma_max=16, workers=1)


def _channels(image):
    return np.moveaxis(np.atleast_3d(image), -1, 0)


def lbp(image, rings=((8, 1), (8, 2), (8, 3)), method="nri_uniform"):
    histograms = []
    for channel in _channels(image):
        for n, radius in rings:
            n_codes = {"default": 2**n, "nri_uniform": n * (n - 1) + 3, "uniform": n + 2}[method]
            codes = local_binary_pattern(channel, n, radius, method).astype(int).ravel()
            histograms.append(np.bincount(codes, minlength=n_codes) / len(codes))
    return np.sqrt(np.concatenate(histograms))


single_lbp = partial(lbp, rings=[(8, 1)], method="default")
rotation_lbp = partial(lbp, rings=[(8, 1), (16, 2), (24, 3)], method="uniform")


def lbp_and_haralick(image):
    from mahotas.features import haralick

    return np.concatenate([lbp(image), *(haralick(c).ravel() for c in _channels(image))])


def pymaxflow(scores, beta):
    import maxflow

    if scores.shape[-1] > 2:
        return maxflow.fastmin.aexpansion_grid(-scores, beta * (1 - np.eye(scores.shape[-1])))
    graph = maxflow.Graph[float](scores[..., 0].size, scores.size)
    nodes = graph.add_grid_nodes(scores.shape[:-1])
    graph.add_grid_edges(nodes, beta, np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
    graph.add_grid_tedges(nodes, -scores[..., 1], -scores[..., 0])
    graph.maxflow()
    return graph.get_grid_segments(nodes).astype(int)


def gco_wrapper(scores, beta):
    import gco

    costs = np.rint(1000 * (scores.max(axis=-1, keepdims=True) - scores)).astype(np.int32)
    pairwise = np.rint(1000 * beta * (1 - np.eye(scores.shape[-1]))).astype(np.int32)
    return gco.cut_grid_graph_simple(costs, pairwise, n_iter=-1).reshape(scores.shape[:-1])


def nipy_brain(volume):
    from nipy.algorithms.segmentation import BrainT1Segmentation

    mask = ~np.isnan(volume)
    options = {"model": "3k", "niters": 25, "beta": 0.5, "ngb_size": 6}
    return BrainT1Segmentation(np.nan_to_num(volume), mask=mask, **options).label.astype(int) - 1


def forest(images, maps, tests):
    """scikit-image's trainable segmentation, trained on every 97th pixel."""
    X = np.concatenate([multiscale(image).reshape(image.size, -1)[::97] for image in images])
    y = np.concatenate([labels.ravel()[::97] for labels in maps])
    model = RandomForestClassifier(50, max_depth=12, random_state=0).fit(X[y != 255], y[y != 255])
    return [model.predict(multiscale(t).reshape(t.size, -1)).reshape(t.shape) for t in tests]
