"""One image is cut into parts, which change nothing, and which threads share."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage.data import coffee
from sklearn.pipeline import make_pipeline

from sklearn_mrf import (
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    KLTransform,
    TextureFeatures,
)
from sklearn_mrf.images import _image, _pyramid, blur, check_image
from sklearn_mrf.texture.features import _artefacts, _descriptor, _levels

MAKERS = {
    "TextureFeatures": lambda n: TextureFeatures(n_jobs=n),
    "chain": lambda n: make_pipeline(
        KLTransform(n_jobs=n), GaussianPyramid(n_jobs=n), CAR3DFeatures(n_jobs=n)
    ),
    "sliding": lambda n: FeatureMap(GMRFFeatures(1), 8, 8, n_jobs=n),
    "crops": lambda n: FeatureMap(GMRFFeatures(1, features="moments"), 8, 100, n_jobs=n),
}


@pytest.fixture(scope="module")
def image():
    return coffee()[:, :450]


@pytest.mark.parametrize("name", MAKERS)
def test_threads_give_the_same_features(image, name):
    assert_array_equal(*(MAKERS[name](n_jobs).fit_transform([image]) for n_jobs in (1, 2)))


def test_the_size_of_the_parts_does_not_matter(colour, monkeypatch):
    colour[30, 7] = 4095
    model = TextureFeatures(n_levels=2).fit([colour])
    whole = model.transform([colour])
    monkeypatch.setattr(_descriptor, "_PART", 300)
    monkeypatch.setattr(_artefacts, "bands", partial(_artefacts.bands, n_pixels=100))
    monkeypatch.setattr(_levels, "_BAND_PIXELS", 50)
    assert_allclose(model.transform([colour]), whole, atol=1e-4)


@pytest.mark.parametrize("factor", [1, 2, 3])
def test_a_blur_in_parts_equals_the_whole(random, monkeypatch, factor):
    volume = random.normal(size=(2, 5, 7, 6))
    whole = blur(volume, factor=factor)
    monkeypatch.setattr(_pyramid, "_PART", 20)
    assert_array_equal(blur(volume, factor=factor), whole)


@pytest.mark.parametrize("arrange", [np.array, np.asfortranarray, lambda x: x[::-1, :, ::-2]])
def test_a_volume_in_any_order_is_converted_in_blocks(random, monkeypatch, arrange):
    monkeypatch.setattr(_image, "_PART", 500)
    monkeypatch.setattr(_image, "_BLOCK", 50)
    volume = arrange(random.normal(size=(13, 14, 27, 2)).astype(np.float32))
    volume[12, 13, 5] = np.nan
    checked = check_image(volume, ndim=3)
    assert_array_equal(checked.like(checked.planes), volume)
    assert_allclose(checked.mean, np.nanmean(volume, axis=(0, 1, 2), dtype=float))
    assert checked.n_valid == volume[..., 0].size - 1
