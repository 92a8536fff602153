"""scikit-learn's contract, for every estimator."""

import copy
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn import clone, config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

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
from sklearn_mrf.datasets import load_textures
from sklearn_mrf.texture import CARModel, GMRFModel

TABLES = [CAR3DFeatures(), CAR2DFeatures(), GMRFFeatures(), TextureFeatures()]
TRANSFORMERS = [
    *TABLES,
    KLTransform(),
    KLTransform(per_image=True),
    GaussianPyramid(2),
    FeatureMap(GMRFFeatures(1), window=8, stride=3),
]
SEGMENTERS = [
    HMRFSegmenter(2, random_state=0),
    HMRFSegmenter(2, emission="categorical", beta=1.0, solver="gibbs", random_state=0),
    HMRFSegmenter(2, emission="texture", random_state=0),
]
every_estimator = pytest.mark.parametrize("estimator", TRANSFORMERS + SEGMENTERS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore:The classes")


class Tiled:
    """Turns each row of a table into a small image, so that scikit-learn's checks can run."""

    def _images(self, X, reset):
        X = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
        return [np.resize(np.nan_to_num(row), (13, 11)) for row in X]

    def fit(self, X, y=None):
        return super().fit(self._images(X, True))

    def transform(self, X):
        self._check_fitted()
        return super().transform(self._images(X, False))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


class TiledCAR3D(Tiled, CAR3DFeatures): ...


class TiledCAR2D(Tiled, CAR2DFeatures): ...


class TiledGMRF(Tiled, GMRFFeatures): ...


class TiledTexture(Tiled, TextureFeatures): ...


@parametrize_with_checks([TiledCAR3D(), TiledCAR2D(), TiledGMRF(), TiledTexture()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.fixture
def images(colour):
    return [colour, colour[::-1, :33].copy(), colour[4:].swapaxes(0, 1).copy()]


def apply(estimator, images):
    """Return one flat array for each image."""
    results = getattr(estimator, "predict", None) or estimator.transform
    return [np.concatenate(r if isinstance(r, tuple) else [r], axis=None) for r in results(images)]


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        assert_array_equal(a, b)


@every_estimator
def test_nothing_but_the_fitted_state_changes(estimator, images):
    estimator = clone(estimator)
    with pytest.raises(NotFittedError):
        apply(estimator, images)
    images[0][3, 4, 0] = np.nan
    originals, parameters = copy.deepcopy(images), joblib.hash(clone(estimator))
    state = joblib.hash(estimator.fit(images))
    apply(estimator, images)
    assert_same(images, originals)
    assert (joblib.hash(estimator), joblib.hash(clone(estimator))) == (state, parameters)


@every_estimator
def test_order_subsets_threads_and_refits_do_not_matter(estimator, images, capsys):
    fitted = clone(estimator).fit(images)
    expected = apply(fitted, images)
    assert_same(apply(fitted, images[:0:-1]), expected[:0:-1])
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(apply, [fitted] * 3, [images] * 3):
            assert_same(result, expected)
    fitted.fit([images[0][..., 0]]).set_params(n_jobs=2, verbose=True)
    assert_same(apply(fitted.fit(images), images), expected)
    assert "3/3" in capsys.readouterr().err


@every_estimator
def test_types_and_layouts_do_not_matter(estimator, images, tmp_path):
    expected = apply(clone(estimator).fit(images), images)

    def mapped(image):
        np.save(tmp_path / f"{id(image)}.npy", image)
        return np.load(tmp_path / f"{id(image)}.npy", mmap_mode="r")

    for convert in (
        np.uint8,
        np.float16,
        np.asfortranarray,
        np.ma.array,
        mapped,
        lambda x: x.astype(">u2"),
    ):
        converted = [convert(image) for image in images]
        assert_same(apply(clone(estimator).fit(converted), converted), expected)


@every_estimator
def test_another_number_of_channels_is_refused(estimator, images):
    with pytest.raises(ValueError, match=r"1 channel.*has 3"):
        apply(clone(estimator).fit(images), [images[0][..., 0]])


def stored_copies(estimator, folder):
    joblib.dump(estimator, folder / "model.joblib")
    content = skops.io.dumps(estimator)
    unknown = skops.io.get_untrusted_types(data=content)
    assert all(name.startswith("sklearn_mrf.") for name in unknown)
    yield pickle.loads(pickle.dumps(estimator))
    yield joblib.load(folder / "model.joblib", mmap_mode="r")
    yield skops.io.loads(content, trusted=unknown)


@every_estimator
def test_storage(estimator, images, tmp_path):
    fitted = clone(estimator).fit(images)
    for stored in stored_copies(fitted, tmp_path):
        assert_same(apply(stored, images), apply(fitted, images))


@pytest.mark.parametrize("model", [CARModel(1), GMRFModel(1)])
def test_storage_of_models(model, colour, tmp_path):
    fitted = clone(model).fit(colour)
    for stored in stored_copies(fitted, tmp_path):
        assert_array_equal(stored.residuals(colour), fitted.residuals(colour))


def fit_and_apply(estimator, images):
    return apply(clone(estimator).set_params(n_jobs=2).fit(images), images)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children(images):
    tasks = [(estimator, images) for estimator in TRANSFORMERS + SEGMENTERS]
    expected = [fit_and_apply(*task) for task in tasks]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for found, wanted in zip(pool.starmap_async(fit_and_apply, tasks).get(120), expected):
            assert_same(found, wanted)


def test_data_frames_through_a_union(images):
    union = make_union(*(make_pipeline(KLTransform(), clone(step)) for step in TABLES))
    with config_context(transform_output="pandas"):
        table = make_pipeline(KLTransform(), GaussianPyramid(2), GMRFFeatures()).fit_transform(
            images
        )
    assert table.shape == (3, 42)
    table = union.set_output(transform="pandas").fit_transform(images)
    assert_array_equal(table.columns, union.get_feature_names_out())


def test_grid_search_in_processes_over_ragged_images():
    images, y = load_textures(return_X_y=True)
    ragged = [image[: 50 + index % 9] for index, image in enumerate(images[::4])]
    steps = KLTransform(per_image=True), GaussianPyramid(2), GMRFFeatures(), StandardScaler(), SVC()
    search = GridSearchCV(make_pipeline(*steps), {"gmrffeatures__order": [1, 2]}, n_jobs=2, cv=2)
    assert search.fit(ragged, y[::4]).best_score_ > 0.9


def test_an_index_survives_steps_that_return_images(images):
    X = pd.Series(images, index=[12, 10, 11])
    union = make_union(
        CAR2DFeatures(1), make_pipeline(KLTransform(), GaussianPyramid(2), GMRFFeatures(1))
    )
    expected = union.fit_transform(X)
    table = clone(union.set_output(transform="pandas")).fit_transform(X)
    assert_array_equal(table, expected)
