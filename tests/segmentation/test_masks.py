"""Images whose surroundings were set to one value, instead of NaN."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from sklearn_mrf import HMRFSegmenter

RANDOM = np.random.default_rng(0)
TRUTH = np.argmax(gaussian_filter(RANDOM.normal(size=(3, 260, 260)), (0, 5, 5)), axis=0)
INSIDE = np.hypot(*np.ogrid[-130:130, -130:130]) < 70
TISSUES = RANDOM.normal(gaussian_filter(70 + 30.0 * TRUTH, 1), 7)
SCENES = {
    "tissues": TISSUES,
    "shaded": TISSUES * np.linspace(0.4, 1.6, 260),
    "speckle": RANDOM.gamma(2, 20 * 3.0**TRUTH) + 30,
}


def segmenter(n_classes):
    return HMRFSegmenter(n_classes, random_state=0)


@pytest.mark.parametrize("name", SCENES)
def test_zeros_take_a_class_and_change_no_other(name):
    expected = segmenter(3).fit(np.where(INSIDE, SCENES[name], np.nan))
    image = SCENES[name] * INSIDE
    model = segmenter(4).fit(image)
    assert_array_equal(model.labels_ == 0, ~INSIDE)
    assert np.mean((model.labels_ - 1 == expected.labels_)[INSIDE]) > 0.97
    assert model.beta_ == pytest.approx(expected.beta_, rel=0.1)
    assert model.emission_.means_[0] == 0
    assert model.class_prior_[0] == pytest.approx(np.mean(~INSIDE), abs=0.01)
    assert_allclose(model.predict_proba(image)[..., 0], ~INSIDE, atol=1e-3)
    assert not model.predict(0 * image).any()
    assert np.mean(model.predict(da.from_array(image, 130)).compute() == model.labels_) > 0.99


def test_white_surroundings_come_last_and_are_counted():
    image = np.where(INSIDE, RANDOM.normal(70 + 40 * TRUTH, 8), 255)
    model = segmenter("auto").fit(np.dstack([image] * 3))
    assert np.mean(model.labels_ == np.where(INSIDE, TRUTH, 3)) > 0.99
    assert np.flatnonzero(model.separations_ >= 3).max() == 3


def test_a_clipped_background_is_no_mask():
    image = RANDOM.normal(gaussian_filter(60.0 * TRUTH, 1.5) - 8, 4).round().clip(0)
    model = segmenter(3).fit(image)
    assert model.prior_["mask"] is None
    assert np.mean(model.labels_ == TRUTH) > 0.88
