"""Every public estimator and option on several kinds of input, to find the slow ones."""

import warnings

import numpy as np
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from sklearn_mrf import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    HMRFSegmenter,
    KLTransform,
    TextureFeatures,
)
from sklearn_mrf.texture import CARModel, GMRFModel, select_neighborhood

from .common import blobs, crops, seconds


def inputs():
    random = np.random.default_rng(0)
    truth = blobs((512, 512), 3, 12, random)
    image = crops(512, 1)[0] // 2 + 50 * np.eye(3, dtype="u1")[truth]
    outside = np.hypot(*np.ogrid[-256:256, -256:256])[..., None] > 256
    bands = image[:256, :256] @ random.random((3, 12)) + random.normal(0, 3, (256, 256, 12))
    return {
        "64 RGB": image[:64, :64],
        "512 RGB": image,
        "512 grey float32": image[..., 0].astype("f4"),
        "512 disc": np.where(outside, np.nan, image),
        "512, 1% NaN": np.where(random.random((512, 512, 1)) < 0.01, np.nan, image),
        "256, 12 bands": bands,
    }, truth


def calls(truth):
    def transform(step):
        return " ".join(repr(step).split()), lambda image: clone(step).fit_transform([image])

    def segment(n_classes=3, **options):
        model = HMRFSegmenter(n_classes, channel_axis=-1, random_state=0, **options)
        name = "HMRFSegmenter: " + (", ".join(f"{k}={v}" for k, v in options.items()) or "defaults")
        if n_classes:
            return name, model.fit
        return f"{name}, with labels", lambda x: model.fit(x, truth[: len(x), : len(x)]).predict(x)

    yield from map(transform, [
        KLTransform(), KLTransform(per_image=True), GaussianPyramid(),
        CAR3DFeatures(), CAR2DFeatures(), GMRFFeatures(), CAR3DFeatures(6, directions=4),
        *(CAR3DFeatures(features=group) for group in ("invariants", "moments", "residuals")),
        *map(TextureFeatures, (None, "illumination", "rotation")),
        FeatureMap(CAR2DFeatures()), FeatureMap(TextureFeatures(), stride=32),
    ])  # fmt: skip
    yield "CARModel.fit", CARModel().fit
    yield "CARModel.partial_fit", lambda x: CARModel().partial_fit(x)
    yield "CARModel.fit, score_samples", lambda x: CARModel().fit(x).score_samples(x)
    yield "CARModel.fit, sample", lambda x: CARModel().fit(x).sample(x.shape[:2])
    yield "GMRFModel.fit, sample", lambda x: GMRFModel().fit(x).sample(x.shape[:2])
    yield "select_neighborhood", select_neighborhood
    yield segment()
    yield segment(None)
    yield segment(None, emission=LinearDiscriminantAnalysis())
    yield segment(emission="texture")
    yield segment(block_size=4)
    yield segment(connectivity=2)
    yield from (segment(beta=name, solver="icm") for name in ("besag", "mfa"))
    yield from (segment(beta=name) for name in ("pseudolikelihood", "ml"))


def every_interface(data):
    images, truth = inputs()
    yield "ms", *images
    with warnings.catch_warnings(action="ignore"):
        for name, call in calls(truth):
            yield name, *(1000 * seconds(call, image, repeats=1) for image in images.values())


BENCHMARKS = [every_interface]
