"""Texture classification, and the speed of the features."""

from itertools import product

import numpy as np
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
    KLTransform,
    TextureFeatures,
)
from sklearn_mrf.datasets import load_folder

from . import peers
from .common import crops, seconds

TRAINING_IMAGES = {"kth_tips_grey": 20, "usptex": 3, "eurosat": 150}
SETS = [*TRAINING_IMAGES, "outex_rotation"]
SIZES = [(64, 200), (200, 40), (1000, 2)]  # the side, and the images in a batch
CLASSIFIERS = [LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.05), SVC(C=30)]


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


def error(table, y, splits, classifiers=CLASSIFIERS, test_table=None):
    """Return the mean test error in percent of the best classifier."""
    test_table = table if test_table is None else test_table
    models = [make_pipeline(StandardScaler(), classifier) for classifier in classifiers]
    scores = [
        np.mean([model.fit(table[a], y[a]).score(test_table[b], y[b]) for a, b in splits])
        for model in models
    ]
    return 100 * (1 - max(scores))


def chain(n_jobs=None):
    steps = KLTransform, GaussianPyramid, CAR3DFeatures
    return make_pipeline(*(step(n_jobs=n_jobs) for step in steps))


def classification(data):
    yield "error %", *SETS
    sets = [load(data, name) for name in SETS]
    methods = {
        "LBP and Haralick": lambda images: np.array([peers.lbp_and_haralick(i) for i in images]),
        "rotation-invariant LBP": lambda images: np.array([peers.rotation_lbp(i) for i in images]),
        "KL, pyramid, 3D CAR": chain().fit_transform,
        "TextureFeatures": TextureFeatures().fit_transform,
        "illumination": TextureFeatures("illumination").fit_transform,
        "rotation": TextureFeatures("rotation").fit_transform,
        "both invariances": TextureFeatures(("illumination", "rotation")).fit_transform,
    }
    for name, describe in methods.items():
        yield name, *(error(describe(images), y, splits) for images, y, splits in sets)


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


def relighting(data):
    yield "error %", "invariance", "as they are", "test images' channels mixed"
    random = np.random.default_rng(0)
    for name in ("usptex", "eurosat"):
        images, y, splits = load(data, name)
        mixed = [i @ random.normal(size=(3, 3)) + random.normal(0, 50, 3) for i in images]
        for invariance in (None, "illumination"):
            model = TextureFeatures(invariance)
            table, relit = model.fit_transform(images), model.transform(mixed)
            yield (
                name,
                invariance,
                error(table, y, splits),
                error(table, y, splits, test_table=relit),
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
    contestants = [("KL, pyramid, 3D CAR", chain), ("TextureFeatures", TextureFeatures)]
    for (name, make), (side, size) in product(contestants, [(200, 400), (512, 100), (1000, 24)]):
        images = crops(side, size)
        one, two = (seconds(make(n_jobs=n).fit(images).transform, images) for n in (1, 2))
        yield f"{name}: one thread to two, {size} images of {side}", one / two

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


BENCHMARKS = [classification, ablation, relighting, feature_speed, model_speed]
