"""The solvers and estimates against other implementations, and the segmenter on real images."""

from itertools import product

import numpy as np
from sklearn.cluster import KMeans
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import HMRFSegmenter, beta_from_agreement, segment
from sklearn_mrf.datasets import make_chequerboard, make_potts

from . import peers
from .common import blobs, brainweb, error, indian_pines, seconds


def count_unequal(labels):
    return sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in range(labels.ndim))


def noisy_scores(shape, n_classes, scale=8):
    """Return the log-likelihoods of blobs under noise that spoils about a third of the sites."""
    random = np.random.default_rng(0)
    truth = blobs(shape, n_classes, scale, random)
    return (
        -(((truth + 0.6 * random.normal(size=shape))[..., None] - np.arange(n_classes)) ** 2) / 0.72
    )


def references(data):
    yield "quantity", "ours", "reference"
    stored = np.load(data / "segmentation/potts_reference.npz")
    known = np.where(stored["field"][..., None] == np.arange(3), 0, -np.inf)
    yield (
        "pseudo-likelihood peak, mrf2d's field",
        f"{segment(known, beta='pseudolikelihood').beta:.4f}",
        "0.9906",
    )
    yield "unequal pairs in that field", int(segment(known, beta=1).energy), 5901 + 5794
    counts = [
        np.mean(
            [
                19800 - count_unequal(make_potts((100, 100), 6, beta, random_state=s))
                for s in range(30)
            ]
        )
        for beta in stored["sw_beta"]
    ]
    gaps = np.abs((counts - stored["sw_mean"]) / stored["sw_sd"])
    where = f"{stored['sw_beta'][gaps.argmax()]:.3f}"
    yield f"largest gap to bayesImageS's curve in its deviations, at {where}", gaps.max(), 0
    model = HMRFSegmenter(6, beta="ml", random_state=0).fit(stored["menteith"])
    yield "maximum-likelihood beta, Menteith", f"{model.beta_:.3f}", "1.271"
    random = np.random.default_rng(0)
    for n_classes, beta in [(2, 0.6), (2, 1.1), (6, 1.0), (6, 1.5)]:
        image = make_potts((200, 200), n_classes, beta, random_state=0) + random.normal(
            0, 0.5, (200, 200)
        )
        scores = -2 * (image[..., None] - np.arange(n_classes)) ** 2
        yield (
            f"the same, simulated, {n_classes} classes",
            segment(scores, beta="ml", random_state=0).beta,
            beta,
        )


def chequerboard(data):
    betas = {f"alpha {q}": beta_from_agreement(q, 2) for q in (0.6, 0.75)}
    betas |= {name: name for name in ("besag", "mfa", "auto")}
    yield "error %", *betas
    boards = [make_chequerboard(random_state=seed) for seed in range(5)]
    scores = [np.log(np.where(image[..., None] == [0, 1], 0.7, 0.3)) for image, _ in boards]
    for solver in ("icm", "annealing", "gibbs", "auto"):
        labels = [
            [segment(s, beta=b, solver=solver, random_state=0).labels for s in scores]
            for b in betas.values()
        ]
        yield solver, *(error([truth for _, truth in boards], each) for each in labels)


def cut_speed(data):
    yield "sites", "classes", "beta", "ms", "PyMaxflow", "gco", "times as fast", "energy gap %"
    for (side, n_classes), beta in product([(1000, 2), (500, 6)], [1.0, 4.0]):
        scores = noisy_scores((side, side), n_classes)
        ours = seconds(segment, scores, beta=beta, solver="graph_cut")
        theirs = [
            seconds(peer, scores, beta, repeats=2) for peer in (peers.pymaxflow, peers.gco_wrapper)
        ]
        lowest = min(
            beta * count_unequal(z) - np.take_along_axis(scores, z[..., None].astype(int), -1).sum()
            for z in (peers.pymaxflow(scores, beta), peers.gco_wrapper(scores, beta))
        )
        gap = 100 * (segment(scores, beta=beta, solver="graph_cut").energy / lowest - 1)
        times = 1000 * np.array([ours, *theirs])
        yield f"{side} x {side}", n_classes, beta, *times, min(theirs) / ours, f"{gap:.3f}"


def solver_speed(data):
    cases = list(product([(512, 512), (64, 64, 64)], [2, 16]))
    yield "million sites a second", *(f"{len(shape)}D, {k} classes" for shape, k in cases)
    inputs = [noisy_scores(shape, k) for shape, k in cases]
    for solver in ("icm", "mean_field", "graph_cut", "annealing", "gibbs"):
        times = [
            seconds(segment, s, beta=2 / (s.ndim - 1), solver=solver, ndim=s.ndim - 1, repeats=2)
            for s in inputs
        ]
        yield solver, *(512**2 / 1e6 / time for time in times)


def brain(data):
    yield "BrainWeb", "error %", "nipy's", "ms", "nipy's ms", "times as fast"
    for name, noise in [("clean", 0), ("noisy", 12)]:
        volume, truth = brainweb(data, noise)
        methods = HMRFSegmenter(3, ndim=3, random_state=0).fit_predict, peers.nipy_brain
        ours, theirs = (1000 * seconds(method, volume, repeats=3) for method in methods)
        yield (
            name,
            *(error(truth, method(volume)) for method in methods),
            ours,
            theirs,
            theirs / ours,
        )


def brain_slices(data):
    yield "BrainWeb, 15 slices segmented apart", "error %", "with beta=0", "with beta=1"
    for name, noise in [("clean", 0), ("noisy", 12)]:
        volume, truth = brainweb(data, noise)
        cuts = [(slice(None),) * axis + (at,) for axis in range(3) for at in range(25, 70, 9)]
        models = [HMRFSegmenter(3, beta=beta, random_state=0) for beta in ("auto", 0, 1)]
        yield (
            name,
            *(np.mean([error(truth[c], m.fit_predict(volume[c])) for c in cuts]) for m in models),
        )


def hyperspectral(data):
    yield "Indian Pines, 5 draws", "error %", "without the field"
    errors = []
    for seed in range(5):
        cube, train, test = indian_pines(data, seed)
        pixels, truth = cube.reshape(-1, cube.shape[2]), np.maximum(train, test)
        svm = make_pipeline(StandardScaler(), SVC(C=100)).fit(cube[train >= 0], train[train >= 0])
        options = {"channel_axis": -1, "random_state": seed}
        clusters = KMeans(16, random_state=seed).fit_predict(pixels).reshape(truth.shape)
        errors.append(
            [
                error(test, HMRFSegmenter(emission=svm, **options).fit_predict(cube, train)),
                error(test, svm.predict(pixels).reshape(truth.shape)),
                error(truth, HMRFSegmenter(16, **options).fit_predict(cube), match=True),
                error(truth, clusters, match=True),
            ]
        )
    yield "SVM", *np.mean(errors, axis=0)[:2]
    yield "no labels, beside k-means", *np.mean(errors, axis=0)[2:]


BENCHMARKS = [references, chequerboard, cut_speed, solver_speed, brain, brain_slices, hyperspectral]
