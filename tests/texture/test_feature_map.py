import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import gravel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_mrf import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    KLTransform,
)


def assert_windows_equal_crops(transformer, image, window, stride, **tolerance):
    mapper = FeatureMap(transformer, window, stride)
    [found] = mapper.fit_transform([image])
    assert found.shape[:2] == image[::stride, ::stride].shape[:2]
    expected = np.full(found.shape, np.nan)
    for i, j in np.ndindex(found.shape[:2]):
        top, left = i * stride - window // 2, j * stride - window // 2
        crop = image[max(top, 0) : top + window, max(left, 0) : left + window]
        if not np.isnan(image[i * stride, j * stride]).any():
            try:
                expected[i, j] = mapper.transformer_.transform([crop])[0]
            except ValueError:
                continue
    assert np.isfinite(expected).mean() > 0.5
    assert_allclose(found, expected, **{"atol": 1e-6, **tolerance})


@pytest.mark.parametrize(
    "transformer",
    [
        CAR3DFeatures(order=1, directions=4),
        CAR2DFeatures(prior=1.0),
        CAR2DFeatures(neighborhood=[(0, 2), (1, 3)], prior=0),
        GMRFFeatures(order=2),
        GMRFFeatures(order=1, features="residuals"),
        make_pipeline(KLTransform(), GaussianPyramid(2), CAR2DFeatures(order=1)),
    ],
)
@pytest.mark.parametrize(("window", "stride"), [(12, 2), (13, 3), (10, 11), (64, 5)])
def test_a_window_equals_its_crop(colour, transformer, window, stride):
    image = colour[:25, :31].copy()
    image[6, 6, 1] = image[15:, 22:] = np.nan
    assert_windows_equal_crops(transformer, image, window, stride)


def test_flat_areas_and_outliers_leave_no_trace(grey):
    grey[20:, :20] = 255
    grey[0, 45] = 1e9
    assert_windows_equal_crops(CAR2DFeatures(order=1), grey, 8, 1, rtol=1e-5)


def test_refusals(grey):
    with pytest.raises(ValueError, match="raise window"):
        FeatureMap(CAR2DFeatures(), window=4).fit([grey])
    with pytest.raises(TypeError, match="table"):
        FeatureMap(KLTransform()).fit([grey])
    with pytest.raises(TypeError, match="feature transformer"):
        FeatureMap("car").fit([grey])


def test_later_steps_learn_from_real_windows():
    steps = make_pipeline(GMRFFeatures(1), StandardScaler())
    [found] = FeatureMap(steps, 16, 16).fit_transform([gravel()[:256, :256]])
    assert_allclose(found[1:, 1:].mean(axis=(0, 1)), 0, atol=0.5)
