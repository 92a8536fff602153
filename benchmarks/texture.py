"""Texture classification, and the speed of the features."""

from functools import cache, partial
from itertools import product
from unittest.mock import patch

import numpy as np
from joblib import Memory
from scipy.spatial.distance import pdist, squareform
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    KLTransform,
    TextureAnomalyDetector,
    TextureFeatures,
)
from sklearn_mrf.datasets import load_folder
from sklearn_mrf.texture import select_neighborhood
from sklearn_mrf.texture.features import _wiener

from . import changes, peers
from .common import crops, seconds

TRAINING_IMAGES = {"kth_tips_grey": 20, "usptex": 3, "eurosat": 150}
SETS = [*TRAINING_IMAGES, "outex_rotation"]
SIZES = [(71, 200), (213, 40), (999, 2)]  # the side, and the images in a batch
CLASSIFIERS = [LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.05), SVC(C=30)]


@cache
def load(data, name):
    """Return the images, their classes, and the protocol's splits."""
    folder = data / "texture" / name
    if name in TRAINING_IMAGES:
        images, y = load_folder(folder, read=True, return_X_y=True)
        size = TRAINING_IMAGES[name] * (y.max() + 1)
        return (
            images,
            y,
            list(StratifiedShuffleSplit(5, train_size=size, random_state=0).split(y, y)),
        )
    train, test = (load_folder(folder / part, read=True) for part in ("train", "test"))
    y = np.r_[train.target, test.target]
    return train.images + test.images, y, [np.split(np.arange(len(y)), [len(train.target)])]


def error(table, y, splits, classifiers=CLASSIFIERS):
    """Return the mean test error in percent of the best classifier."""
    models = [make_pipeline(StandardScaler(), classifier) for classifier in classifiers]
    scores = [
        np.mean([model.fit(table[a], y[a]).score(table[b], y[b]) for a, b in splits])
        for model in models
    ]
    return 100 * (1 - max(scores))


def errors_under(transformer, changed, images, y, splits):
    """Return the errors (classifiers, 1 + changes) on the first split's first 300 test images.

    The first column is for the images as they are.
    """
    train, test = splits[0][0], splits[0][1][:300]
    table = transformer.fit_transform([images[i] for i in train])
    models = [make_pipeline(StandardScaler(), clone(c)).fit(table, y[train]) for c in CLASSIFIERS]
    errors = []
    for change in [lambda image, _: image, *changed.values()]:
        random = np.random.default_rng(0)
        rows = transformer.transform([change(images[i], random) for i in test])
        errors.append([100 * (1 - model.score(rows, y[test])) for model in models])
    return np.transpose(errors)


def peer_table(peer, data, name):
    return np.array([peer(image) for image in load(data, name)[0]])


def chain(n_jobs=None, model=CAR3DFeatures):
    return make_pipeline(*(step(n_jobs=n_jobs) for step in (KLTransform, GaussianPyramid, model)))


MODELS = {
    "KL, pyramid, 3D CAR": chain(),
    "KL, pyramid, 2D CAR": chain(model=CAR2DFeatures),
    "KL, pyramid, GMRF": chain(model=GMRFFeatures),
    "TextureFeatures": TextureFeatures(),
}


@cache
def features(model, data, name):
    """Return a set's table. These models see no label, so one fit serves all splits."""
    return model.fit_transform(load(data, name)[0])


def classification(data):
    """`camera` and `relighting` have the invariances that learn from the training images."""
    yield "error %", *SETS
    rivals = {
        "LBP and Haralick": peers.lbp_and_haralick,
        "rotation-invariant LBP": peers.rotation_lbp,
    }
    stored = Memory("build/benchmarks", verbose=0).cache(peer_table)  # the peers take minutes
    for row, peer in rivals.items():
        yield row, *(error(stored(peer, data, name), *load(data, name)[1:]) for name in SETS)
    for row, model in (MODELS | {"rotation": TextureFeatures("rotation")}).items():
        yield row, *(error(features(model, data, name), *load(data, name)[1:]) for name in SETS)


def nearest_neighbour(data):
    """Classify by the nearest of one image a class, as the thesis does. Then retrieve."""
    yield "error %", "distance", *(f"{name}: one a class, all others" for name in TRAINING_IMAGES)
    for row, model in MODELS.items():
        for scaled, metric in [(False, "euclidean"), (True, "euclidean"), (True, "cityblock")]:
            cells = []
            for name in TRAINING_IMAGES:
                rows = StandardScaler(with_std=scaled).fit_transform(features(model, data, name))
                errors = neighbour_errors(rows, load(data, name)[1], metric)
                cells.append("{:.1f}, {:.1f}".format(*errors))
            yield row, "scaled " * scaled + metric, *cells


def neighbour_errors(rows, y, metric):
    distances = squareform(pdist(rows, metric))
    np.fill_diagonal(distances, np.inf)
    splits = StratifiedShuffleSplit(20, train_size=y.max() + 1, random_state=0).split(y, y)
    from_one = [np.mean(y[a][distances[np.ix_(b, a)].argmin(axis=1)] != y[b]) for a, b in splits]
    return 100 * np.mean(from_one), 100 * np.mean(y[distances.argmin(axis=1)] != y)


def ablation(data):
    yield "error %", *SETS
    fitted = []
    for name in SETS:
        images, y, splits = load(data, name)
        model = TextureFeatures(None if name in TRAINING_IMAGES else "rotation")
        fitted.append((model.set_output(transform="pandas").fit_transform(images), y, splits))
    for group in ("colour", "residual", "spectral", "spatial"):
        without = f"^(?!(.*_)?{group}_)"
        yield f"without {group}", *(error(t.filter(regex=without).values, *r) for t, *r in fitted)
    for classifier in (*CLASSIFIERS, KNeighborsClassifier(1)):
        errors = (error(table.values, *rest, [classifier]) for table, *rest in fitted)
        yield f"all, {type(classifier).__name__}", *errors


def camera(data, names=SETS):
    """The classifier of each row is the one with the lower mean under the five changes."""
    yield "error %", "features", "clean", "mean of five", *changes.FIVE, *changes.OTHERS
    for name in names:
        loaded = load(data, name)
        turns = [] if name in TRAINING_IMAGES else ["rotation"]
        for invariance in turns, [*turns, "camera"]:
            model = TextureFeatures(invariance)
            errors = errors_under(model, changes.FIVE | changes.OTHERS, *loaded)
            best = min(errors, key=lambda row: row[1:6].mean())
            yield name, " and ".join(invariance) or "default", best[0], best[1:6].mean(), *best[1:]


def wiener_settings(data):
    yield "error %", "weight", "shrinkage", "clean", "mean of five"
    for name in ("kth_tips_grey", "usptex"):
        loaded = load(data, name)
        for weight, shrinkage in product((0.5, 1.5, 5), (0.2, 0.5, 1)):
            design = _wiener._CAMERA._replace(weight=weight, shrinkage=shrinkage)
            with patch.object(_wiener, "_CAMERA", design):
                errors = errors_under(TextureFeatures("camera"), changes.FIVE, *loaded)
            yield name, weight, shrinkage, errors[:, 0].min(), errors[:, 1:].mean(axis=1).min()


def relighting(data, names=("usptex", "eurosat")):
    yield "error %", "invariance", "clean", *changes.LIGHT
    for name in names:
        loaded = load(data, name)
        for invariance in (None, "illumination", ("illumination", "camera")):
            errors = errors_under(TextureFeatures(invariance), changes.LIGHT, *loaded)
            yield name, invariance, *min(errors, key=np.mean)


def artefacts(data):
    yield "error %", "repair", "clean", *changes.ARTEFACTS
    for name in ("kth_tips_grey", "usptex"):
        images, y, splits = load(data, name)
        for repair in (False, True):
            model = TextureFeatures(repair=repair)
            yield (
                name,
                repair,
                *min(errors_under(model, changes.ARTEFACTS, images, y, splits), key=np.mean),
            )


def feature_speed(data):
    yield "features", "peer", "image", "ms an image", "peer's ms", "times as fast"
    contests = [
        ("KL, pyramid, 3D CAR", chain(), "one LBP", peers.single_lbp, [True]),
        (
            "TextureFeatures",
            TextureFeatures(),
            "LBP, Haralick",
            peers.lbp_and_haralick,
            [True, False],
        ),
        ("with camera", TextureFeatures("camera"), "LBP, Haralick", peers.lbp_and_haralick, [True]),
        (
            "with rotation",
            TextureFeatures("rotation"),
            "invariant LBP",
            peers.rotation_lbp,
            [True, False],
        ),
    ]
    for name, model, peer_name, peer, colours in contests:
        for colour, (side, n) in [(colour, size) for colour in colours for size in SIZES]:
            images = crops(side, n, colour)
            ours = 1000 * seconds(model.fit(images).transform, images) / n
            theirs = 1000 * seconds(peer, images[0], repeats=3)
            yield (
                name,
                peer_name,
                f"{side} {'RGB' if colour else 'grey'}",
                ours,
                theirs,
                theirs / ours,
            )


def model_speed(data):
    yield "ratio of times", "value"
    images = crops(512, 1)
    small, large = CAR3DFeatures().fit(images), CAR3DFeatures(6, directions=4).fit(images)
    times = [seconds(model.transform, images, repeats=20) for model in (small, large)]
    yield "order 6 in four directions to order 3 in one", times[1] / times[0]

    images = crops(1000, 1, colour=False)
    maps = {w: seconds(FeatureMap(CAR2DFeatures(), w).fit_transform, images) for w in (16, 32, 64)}
    windows = crops(32, 1000, colour=False)
    each = seconds(CAR2DFeatures().fit(windows).transform, windows) / len(windows)
    yield "a million windows of 32, from a batch of 1000, to a dense map", 1e6 * each / maps[32]
    yield "a map with window 64 to one with 16", maps[64] / maps[16]


def selection_speed(data):
    yield "select_neighborhood on 12 bands", "ms"
    for side in (128, 256, 512):
        [colour] = crops(side, 1)
        random = np.random.default_rng(0)
        bands = colour @ random.random((3, 12)) + random.normal(size=(side, side, 12))
        yield f"{side} x {side}", 1000 * seconds(select_neighborhood, [bands])


def texture_threads(data):
    yield "RGB images", "job", "ms on one thread", "times as fast on two"
    training = crops(256, 3)

    def transformer(make):
        return lambda n_jobs: make(n_jobs=n_jobs).fit(training).transform

    jobs = {
        "TextureFeatures": transformer(TextureFeatures),
        "KL, pyramid, 3D CAR": transformer(chain),
        "FeatureMap, stride 4": transformer(partial(FeatureMap, CAR2DFeatures(), stride=4)),
        "anomaly_maps": lambda n: TextureAnomalyDetector(n_jobs=n).fit(training).anomaly_maps,
    }
    for (side, n), (name, make) in product([(2000, 1), (256, 60)], jobs.items()):
        images = crops(side, n)
        one, two = (seconds(make(n_jobs), images, repeats=3) for n_jobs in (1, 2))
        yield f"{n} of {side} x {side}", name, 1000 * one, one / two


BENCHMARKS = [
    classification,
    nearest_neighbour,
    ablation,
    camera,
    wiener_settings,
    relighting,
    artefacts,
    feature_speed,
    model_speed,
    selection_speed,
    texture_threads,
]
