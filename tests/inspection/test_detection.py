"""What is a defect, and what is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.metrics import jaccard_score, roc_auc_score

from sklearn_mrf.inspection import TextureAnomalyDetector

ROWS, COLUMNS = np.indices((64, 64))
QUARTER = np.hypot(ROWS - 26, COLUMNS - 36) < 18
SPOT = np.hypot(ROWS - 41, COLUMNS - 22) < 1.5
NOISE = np.random.default_rng(0).normal(size=(64, 64))
DEFECTS = {
    "spot": (SPOT, lambda image: image - 100),
    "spot at the edge": ((ROWS < 3) & (abs(COLUMNS - 30) < 2), lambda image: image - 100),
    "faint scratch": (abs(ROWS - COLUMNS) < 2, lambda image: image + 35),
    "rough": (QUARTER, lambda image: image + 12 * NOISE),
    "smooth": (QUARTER, lambda image: gaussian_filter(image, 1.5)),
    "flat": (QUARTER, lambda image: 128),
    "shade": (QUARTER, lambda image: image + 30),
    "turned": (QUARTER, np.transpose),
}


def damage(image, name):
    truth, change = DEFECTS[name]
    return np.where(truth, change(image), image), truth


@pytest.mark.parametrize("name", DEFECTS)
def test_each_kind_of_defect_is_found(detector, part, name):
    image, truth = damage(part(0), name)
    [anomaly_map] = detector.anomaly_maps([image])
    assert detector.predict([part(0), image]).tolist() == [1, -1]
    assert roc_auc_score(truth.ravel(), anomaly_map.ravel()) > 0.95


@pytest.mark.parametrize("name", ["rough", "smooth", "shade", "turned"])
def test_masks_outline_large_defects(detector, part, name):
    image, truth = damage(part(0), name)
    [mask] = detector.predict_masks([image])
    assert jaccard_score(truth.ravel(), mask.ravel()) > 0.45


def test_a_mask_is_empty_exactly_where_the_image_passes(detector, part):
    images = [part(0) - depth * SPOT for depth in range(0, 200, 10)]
    labels = detector.predict(images)
    assert set(labels) == {-1, 1}
    assert_array_equal([mask.any() for mask in detector.predict_masks(images)], labels == -1)


def test_a_strong_defect_does_not_hide_a_weak_one(detector, part):
    image = part(0, (128, 128))
    image[20:30, 20:30] += 400
    image[100:106, 90:96] -= 80
    [mask] = detector.predict_masks([image])
    assert mask[25, 25]
    assert mask[103, 93]
    assert mask.mean() < 0.05


@pytest.mark.parametrize("whole", [np.transpose, np.zeros_like, lambda x: gaussian_filter(x, 1)])
def test_a_part_that_is_wrong_all_over_is_rejected(detector, part, whole):
    assert detector.predict([whole(part(0))]) == -1


@pytest.mark.parametrize(("gain", "offset"), [(0.25, 0), (3, 0), (1, -128), (0.7, 40)])
def test_exposure_does_not_matter(detector, part, gain, offset):
    maps = detector.anomaly_maps([part(0), gain * part(0) + offset])
    assert_allclose(*maps, atol=1e-3)


def test_the_false_alarm_rate_is_met(detector, part):
    lenient = np.mean(detector.predict([part(seed) for seed in range(80)]) == -1)
    strict = TextureAnomalyDetector(0.4, n_components=1)
    strict.fit([part(seed, (32, 32)) for seed in range(40)])
    labels = strict.predict([part(seed, (32, 32)) for seed in range(100, 180)])
    assert lenient <= 0.1
    assert 0.2 <= np.mean(labels == -1) <= 0.55


@pytest.mark.parametrize("shape", [(33, 47), (190, 161)])
def test_good_parts_of_other_sizes_pass(detector, part, shape):
    images = [part(seed, shape) for seed in range(20)]
    assert np.mean(detector.predict(images) == 1) >= 0.9
    assert detector.anomaly_maps(images[:1])[0].shape == shape


def test_the_border_of_a_region_is_no_defect(detector, part):
    inside = (np.hypot(ROWS - 32, COLUMNS - 32) < 30) & ~SPOT
    images = [np.where(inside, part(seed), np.nan) for seed in range(20)]
    assert np.mean(detector.predict(images) == 1) >= 0.9

    damaged = np.where(inside, damage(part(0), "shade")[0], np.nan)
    assert_array_equal(np.isnan(detector.anomaly_maps([damaged])[0]), ~inside)
    [mask] = detector.predict_masks([damaged])
    assert mask[26, 36]
    assert not mask[~inside].any()


def test_a_frame_of_nodata_gives_the_crops_result(detector, part):
    framed = np.pad(part(0), [(3, 8), (5, 0)], constant_values=np.nan)
    plain, found = detector.anomaly_maps([part(0), framed])
    assert_array_equal(found[3:-8, 5:], plain)


def test_scattered_nodata(detector, part):
    holes = np.where(NOISE > 1.3, np.nan, 0)
    assert np.mean(detector.predict([part(seed) + holes for seed in range(20)]) == 1) >= 0.9
    assert detector.predict([damage(part(0), "shade")[0] + holes]) == -1


def test_a_surface_that_varies_across_the_part(part):
    def two_zones(seed):
        fine = 100 + (part(seed + 500).T - 128) / 2
        return np.where(20 + seed % 24 > COLUMNS, fine, part(seed))

    fitted = TextureAnomalyDetector().fit([two_zones(seed) for seed in range(100, 124, 2)])
    assert np.mean(fitted.predict([two_zones(seed) for seed in range(20)]) == 1) >= 0.85
    image, truth = damage(two_zones(12), "smooth")
    assert fitted.predict([image]) == -1
    assert roc_auc_score(truth.ravel(), fitted.anomaly_maps([image])[0].ravel()) > 0.97


@pytest.mark.parametrize("n_channels", [3, 5])
def test_a_change_of_hue_alone_is_found(part, n_channels):
    images = [part(seed, (64, 64, n_channels)) for seed in range(9)]
    tint = np.zeros(n_channels)
    tint[:2] = 30, -30
    fitted = TextureAnomalyDetector(n_components=1).fit(images[1:])
    parts = [images[0] / 2, images[0] + QUARTER[..., None] * tint, images[0] + 2 * tint]
    assert fitted.predict(parts).tolist() == [1, -1, -1]


def test_grey_saved_as_rgb_still_shows_a_coloured_stain(part):
    images = [part(seed)[..., None].repeat(3, axis=2) for seed in range(5)]
    fitted = TextureAnomalyDetector(n_components=1).fit(images[1:])
    grey = TextureAnomalyDetector(n_components=1).fit([image[..., 0] for image in images[1:]])
    assert_allclose(fitted.score_samples(images[:1]), grey.score_samples([part(0)]), rtol=0.1)
    assert fitted.predict([images[0] + QUARTER[..., None] * [5, 0, -5]]) == -1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("image", [np.full((64, 64), 90), 90 + 20 * (COLUMNS // 2 % 2)])
def test_a_surface_without_any_noise(image):
    fitted = TextureAnomalyDetector().fit([image] * 3)
    assert fitted.predict([image, image + 30 * SPOT]).tolist() == [1, -1]
    assert fitted.predict_masks([image + 30 * SPOT])[0][41, 22]
