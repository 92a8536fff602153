"""The detector's steps, against plain versions of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates
from scipy.stats import gumbel_r

from sklearn_mrf.images import check_image
from sklearn_mrf.inspection import _levels
from sklearn_mrf.inspection._evidence import Finding, expand
from sklearn_mrf.inspection._lines import line_responses
from sklearn_mrf.inspection._masks import defect_mask
from sklearn_mrf.inspection._mixture import distances, fit_mixture
from sklearn_mrf.inspection._threshold import alarm_threshold


@pytest.mark.parametrize("height", [33, 34, 40])
def test_strips_do_not_change_the_fields(colour, monkeypatch, height):
    colour[7, 9] = np.nan
    level = _levels.build_levels(check_image(colour[:height]), 3)[0][0]
    whole, _ = _levels.sum_ring_fields(level)
    monkeypatch.setattr(_levels, "_STRIP_PIXELS", 1)
    assert_allclose(_levels.sum_ring_fields(level)[0], whole, atol=1e-5)


@pytest.mark.parametrize(("where", "direction"), [(np.s_[20], 0), (np.s_[:, 20], 8)])
def test_a_line_excites_its_own_direction_and_place(grey, where, direction):
    grey[where] += 500
    responses = line_responses(_levels.build_levels(check_image(grey), 3)[0][0])
    assert responses[:, 20, 20].argmax() == direction
    assert responses[direction][where].min() > 2 * np.quantile(responses[direction], 0.9)


def test_one_gaussian_gives_the_mahalanobis_distance(random):
    sites = random.normal(size=(500, 3)) @ random.normal(size=(3, 3)) * 10 + 7
    centred = sites - sites.mean(axis=0)
    squares = np.sum(centred @ np.linalg.inv(np.cov(sites.T)) * centred, axis=1)
    found = distances(fit_mixture(sites, 1, 0), sites.T[:, None])[0]
    assert_allclose(found**2, squares, rtol=0.06, atol=0.2)


def test_a_tight_component_does_not_shift_the_scale(random):
    sites = random.normal(size=(2000, 10))
    sites[:100] = 4
    one, several = (distances(fit_mixture(sites, n, 0), sites.T[:, None]) for n in (1, 4))
    assert np.median(several) == pytest.approx(np.median(one), rel=0.1)


def test_the_gap_between_two_kinds_of_surface_is_far_from_both(random):
    sites = random.normal(size=(600, 2))
    sites[:200, 0] += 30
    places = np.array([[[0, 15, 30]], [[0, 0, 0]]])
    [[first, gap, second]] = distances(fit_mixture(sites, 2, 0), places)
    assert gap > 3 * max(first, second)


@pytest.mark.parametrize("shape", [(9, 8), (10, 7)])
def test_expanding_is_linear_interpolation(random, shape):
    coarse = random.normal(size=(5, 4))
    expected = map_coordinates(coarse, np.indices(shape) / 2, order=1, mode="nearest")
    assert_allclose(expand(coarse, shape), expected)


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.5])
def test_thresholds_from_thirty_peaks_meet_their_rate_on_average(random, rate):
    thresholds = [alarm_threshold(peaks, rate) for peaks in random.gumbel(size=(100, 30))]
    assert gumbel_r.sf(thresholds).mean() == pytest.approx(rate, rel=0.3)


def test_one_blemished_training_image_hardly_moves_the_threshold(random):
    peaks = random.gumbel(0.5, 0.05, size=30)
    assert alarm_threshold(np.r_[peaks, 3], 0.05) < 1.4 * alarm_threshold(peaks, 0.05)


def test_the_field_closes_a_gap_and_weak_patches_are_dropped():
    anomaly_map = np.zeros((30, 60))
    anomaly_map[5:20, 5:20] = 2
    expected = anomaly_map > 0
    anomaly_map[10, 8:16] = 0
    anomaly_map[5:20, 40:55] = 0.9
    assert_array_equal(defect_mask(Finding(anomaly_map, 0), 1.0, 4), expected)
