import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import brick, gravel
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_mrf import (
    CAR2DFeatures,
    CAR3DFeatures,
    FeatureMap,
    GaussianPyramid,
    GMRFFeatures,
    HMRFSegmenter,
    KLTransform,
)
from sklearn_mrf.texture.features import _sliding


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


@pytest.fixture
def holed(colour):
    image = colour[:25, :31].copy()
    image[6, 6, 1] = image[15:, 22:] = np.nan
    return image


@pytest.mark.parametrize(
    "transformer",
    [
        CAR3DFeatures(order=1, directions=4),
        CAR2DFeatures(prior=1.0),
        CAR2DFeatures(neighborhood=[(0, 2), (1, 3)], prior=0),
        GMRFFeatures(order=2),
    ],
)
@pytest.mark.parametrize(("window", "stride"), [(12, 4), (13, 5), (10, 11), (64, 12)])
def test_a_sliding_window_equals_its_crop(holed, monkeypatch, transformer, window, stride):
    monkeypatch.setattr(_sliding, "_BAND", 1)
    assert_windows_equal_crops(transformer, holed, window, stride)


@pytest.mark.parametrize(
    "transformer",
    [
        GMRFFeatures(order=1, features="residuals"),
        make_pipeline(KLTransform(), GaussianPyramid(2), CAR2DFeatures(order=1)),
    ],
)
@pytest.mark.parametrize(("window", "stride"), [(13, 6), (64, 12)])
def test_any_other_window_equals_its_crop(holed, transformer, window, stride):
    assert_windows_equal_crops(transformer, holed, window, stride)


def test_flat_areas_and_outliers_leave_no_trace(grey):
    grey[12:, :12] = 255
    grey[0, 21] = 1e9
    assert_windows_equal_crops(CAR2DFeatures(order=1), grey[:24, :22], 8, 1, rtol=1e-5)


def test_refusals(grey):
    with pytest.raises(ValueError, match="raise window"):
        FeatureMap(CAR2DFeatures(), window=4).fit([grey])
    with pytest.raises(TypeError, match="table"):
        FeatureMap(KLTransform()).fit([grey])
    with pytest.raises(TypeError, match="feature transformer"):
        FeatureMap("car").fit([grey])


def test_later_steps_learn_from_real_windows():
    steps = make_pipeline(GMRFFeatures(1), StandardScaler())
    [found] = FeatureMap(steps, 16, 16).fit_transform([gravel()[:160, :160]])
    assert_allclose(found[1:, 1:].mean(axis=(0, 1)), 0, atol=0.5)


SLIDING_AND_NOT = [GMRFFeatures(1), GMRFFeatures(1, features="moments")]


@pytest.mark.parametrize("transformer", SLIDING_AND_NOT)
def test_clipped_windows_can_be_left_out(grey, transformer):
    clip, nan, nearest = (
        FeatureMap(transformer, 13, 4, border=border).fit_transform([grey])[0]
        for border in ("clip", "nan", "nearest")
    )
    whole = clip[2:9, 2:10]  # centres from 8 to 32 of 40 rows, and to 36 of 46 columns
    margins = [(2, 1), (2, 2), (0, 0)]
    assert_allclose(nan, np.pad(whole, margins, constant_values=np.nan))
    assert_allclose(nearest, np.pad(whole, margins, mode="edge"))
    with pytest.raises(ValueError, match="No whole window"):
        FeatureMap(transformer, 64, border="nearest").fit_transform([grey])


@pytest.mark.parametrize("transformer", SLIDING_AND_NOT)
def test_a_full_size_map_holds_the_nearest_window(grey, transformer):
    grey[20, 20] = np.nan  # the centre of a window, which its valid neighbours still need
    [dense] = FeatureMap(transformer, 12, 5).fit_transform([grey])
    [full] = FeatureMap(transformer, 12, 5, full_size=True).fit_transform([grey])
    assert_allclose(full[::5, ::5], dense)
    assert_allclose(full[8:13, 13:18], np.broadcast_to(dense[2, 3], (5, 5, dense.shape[2])))
    assert (np.isnan(full).any(axis=2) == np.isnan(grey)).all()


@pytest.mark.parametrize("border", ["clip", "nan", "nearest"])
@pytest.mark.parametrize("full_size", [False, True])
def test_a_lazy_map_equals_the_whole_and_ignores_later_changes(border, full_size):
    image = gravel()[:63, :45]
    mapper = FeatureMap(GMRFFeatures(1), 11, 3, border=border, full_size=full_size).fit([image])
    [expected] = mapper.transform([image])
    lazy = mapper.transform(da.from_array(image, 20))
    mapper.set_params(window=24)
    assert_allclose(lazy.compute(), expected, atol=1e-8)


def test_a_strided_map_feeds_the_segmenter():
    truth = np.tile(np.arange(125) >= 60, (94, 1)).astype(int)
    images = [
        np.where(truth, brick()[s : s + 94, :125], gravel()[s : s + 94, :125]) for s in (0, 200)
    ]
    mapper = FeatureMap(GMRFFeatures(1), 16, 4, border="nearest", full_size=True)
    model = make_pipeline(mapper, HMRFSegmenter(emission="gaussian", channel_axis=-1))
    [labels] = model.fit(images[:1], [truth]).predict(images[1:])
    assert np.mean(labels == truth) > 0.9


def test_the_steps_of_a_pipeline_get_arrays(colour):
    to_green = FunctionTransformer(lambda crops: [crop[..., 1] for crop in crops])
    [found] = FeatureMap(make_pipeline(to_green, GMRFFeatures(1)), 16, 8).fit_transform([colour])
    [expected] = FeatureMap(GMRFFeatures(1), 16, 8).fit_transform([colour[..., 1]])
    assert_allclose(found, expected, atol=1e-8)


def test_a_frozen_transformer(grey):
    frozen = FrozenEstimator(GMRFFeatures(1).fit([grey]))
    [found] = FeatureMap(frozen, 16, 8).fit_transform([grey])
    assert_allclose(found, FeatureMap(GMRFFeatures(1), 16, 8).fit_transform([grey])[0], atol=1e-8)
