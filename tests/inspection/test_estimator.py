"""scikit-learn's contract, and bad input."""

import pickle
import tracemalloc
from copy import copy

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline

from sklearn_mrf import KLTransform
from sklearn_mrf.inspection import TextureAnomalyDetector, _training


@pytest.fixture(scope="module")
def images(part):
    return [part(seed, (32 + seed, 40)).round() for seed in range(6)]


@pytest.fixture(scope="module")
def plain(images):
    return TextureAnomalyDetector().fit(images)


def scratched(image):
    image = image.copy()
    image[15:17] += 90
    return image


def test_scores_margins_and_labels_agree(detector, part):
    parts = [part(0), scratched(part(0))]
    scores = detector.score_samples(parts)
    assert_allclose(scores, [-each.max() for each in detector.anomaly_maps(parts)])
    assert_allclose(detector.decision_function(parts), scores - detector.offset_)
    assert_array_equal(detector.predict(np.array(parts)), [1, -1])


def test_files_threads_and_iterators_give_the_same(images, plain, tmp_path, capsys):
    paths = [tmp_path / f"{index}.png" for index in range(len(images))]
    for image, path in zip(images, paths):
        Image.fromarray(image.astype(np.uint8)).save(path)
    other = TextureAnomalyDetector(n_jobs=2, verbose=True)
    assert_array_equal(other.fit_predict(iter(paths)), plain.predict(images))
    assert_array_equal(other.decision_function(paths), plain.decision_function(images))
    assert "6/6" in capsys.readouterr().err


def test_one_image_on_two_threads_gives_the_same(detector, part):
    image = [part(0, (200, 260))]
    assert_array_equal(*(copy(detector).set_params(n_jobs=n).anomaly_maps(image) for n in (1, 2)))


def test_neither_the_images_nor_the_detector_change(detector, images):
    images = [image.copy() for image in images[:3]]
    images[0][3, 4] = np.nan
    before = joblib.hash((detector, images))
    clone(detector).fit(images)
    detector.predict_masks(images)
    assert joblib.hash((detector, images)) == before


def test_storage(detector, images, tmp_path):
    joblib.dump(detector, tmp_path / "detector")
    for stored in (
        pickle.loads(pickle.dumps(detector)),
        joblib.load(tmp_path / "detector", mmap_mode="r"),
        skops.io.loads(skops.io.dumps(detector), trusted=[TextureAnomalyDetector]),
    ):
        assert_array_equal(stored.decision_function(images), detector.decision_function(images))


@pytest.mark.parametrize("label", [-1, 0])
def test_labelled_defects_are_left_out(images, plain, label):
    labelled = TextureAnomalyDetector().fit([scratched(images[0]), *images], [label] + [1] * 6)
    assert labelled.offset_ == plain.offset_


def test_labels_that_may_be_the_other_way_round_warn(images):
    with pytest.warns(UserWarning, match="If 1 marks a defect"):
        TextureAnomalyDetector().fit([*images, images[0]], [1, 1, 1, 0, 0, 0, 0])


def test_grid_search_over_a_pipeline(part):
    good = [part(seed, (32, 32)) for seed in range(12)]
    X = good[:8] + [scratched(image) for image in good[8:]]
    search = GridSearchCV(
        make_pipeline(KLTransform(), TextureAnomalyDetector()),
        {"textureanomalydetector__n_components": [1, 2]},
        scoring="roc_auc",
        cv=StratifiedKFold(2),
        error_score="raise",
        refit=False,
    )
    assert search.fit(X, [1] * 8 + [-1] * 4).best_score_ == 1


def test_memory_does_not_grow_with_the_images(part, monkeypatch):
    monkeypatch.setattr(_training, "_N_SITES", 300)  # few images fill so small a sample
    images = [part(seed) for seed in range(9)]
    detector = TextureAnomalyDetector(n_levels=3, n_components=1).fit(images[:3])  # may compile
    peaks = []
    for n_images in 3, 9:
        tracemalloc.start()
        detector.fit(images[:n_images])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.08 * peaks[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda image: image[:20], "image 1 is too small.* 20 x 64.* 32 x 32"),
        (lambda image: image[:1, :1], "too small"),
        (lambda image: image * np.nan, "0 valid pixels"),
        (lambda image: np.dstack([image] * 3), "3 channel.* has 1"),
        (
            lambda image: image / 255,
            r"image 1 holds floats from 0 to 1, in the range .* in the range",
        ),
        (lambda image: (257 * image).astype(np.uint16), "holds uint16"),
    ],
)
def test_unsuitable_images_are_refused(detector, part, change, message):
    with pytest.raises(ValueError, match=message):
        detector.predict([part(0), change(part(0))])


@pytest.mark.parametrize(
    ("parameters", "y", "message"),
    [
        ({"false_alarm_rate": 5}, None, "false_alarm_rate must be"),
        ({"false_alarm_rate": 0}, None, "false_alarm_rate must be"),
        ({"n_levels": 2}, None, "n_levels must be"),
        ({"n_levels": 6}, None, "too small for 6 levels"),
        ({"n_components": 0}, None, "n_components must be"),
        ({}, [1, 1], "2 labels for 6 images"),
        ({}, ["ok", "bad"] * 3, "y must be 1 for a good image"),
        ({}, [1, 1, -1, -1, -1, -1], "at least 3 good images"),
    ],
)
def test_bad_arguments_of_fit(images, parameters, y, message):
    with pytest.raises(ValueError, match=message):
        TextureAnomalyDetector(**parameters).fit(images, y)


def test_one_image_or_no_fit(detector, part):
    with pytest.raises(ValueError, match=r"Pass \[image\]"):
        detector.predict(part(0))
    with pytest.raises(NotFittedError):
        TextureAnomalyDetector().anomaly_maps([part(0)])
