"""The ways to the moment matrix, and the search over it, against plain versions."""

import naive_texture as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_mrf.images import check_image
from sklearn_mrf.texture.models._stepwise import Regression, Steps
from sklearn_mrf.texture.moments import (
    TILE_SIZE,
    Tiles,
    _lagged,
    _plans,
    add_products,
    lagged_moments,
    offsets_within,
)
from sklearn_mrf.texture.moments._wide import wide_moments


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
def test_tiles_hold_every_product_and_sum(random, n_rows):
    rows = random.normal(size=(n_rows, 2100))
    plan = Tiles.symmetric(n_rows)
    tiles = plan.starts(2100 * np.arange(n_rows)[None])
    out = np.zeros((len(tiles), TILE_SIZE))
    add_products(rows.ravel(), tiles, 2100, out)
    assert_allclose(out.take(plan.products), rows @ rows.T)
    assert_allclose(out.take(plan.totals()), rows.sum(axis=1))


@pytest.mark.parametrize("share", [0, 0.02, 0.4])
def test_moments_add_up_over_strips(random, monkeypatch, share):
    monkeypatch.setattr(_plans, "_STRIP_VALUES", 1)
    monkeypatch.setattr(_plans, "_GATHERED_VALUES", 1)
    image = random.normal(size=(301, 3, 2))
    image[random.random(image.shape[:2]) < share] = np.nan
    offsets = (0, 1), (2, -1)
    moments = lagged_moments(check_image(image), ((*offsets, (0, 0)),), joint=True)
    expected, count = naive.car_moments(image, offsets)
    scale = np.tile(moments.scale, 3)
    assert_allclose(moments.matrix[0, 0] * np.outer(scale, scale), expected, atol=1e-9)
    assert moments.n_pixels == [count]


@pytest.mark.parametrize("offsets", [offsets_within(2.3), [(0, 3)], [(2, 0)], [(-1, 2), (1, 1)]])
@pytest.mark.parametrize("shape", [(3, 5, 2), (11, 14, 3)])
def test_fourier_sums_equal_the_literal_ones(random, offsets, shape):
    image = random.normal(size=shape)
    planes = np.moveaxis(image - image.mean(axis=(0, 1)), -1, 0)
    expected, _ = naive.car_moments(image, offsets)
    assert_allclose(wide_moments(planes, (*offsets, (0, 0))), expected, atol=1e-10)


def test_a_wide_window_has_the_same_moments_either_way(random, monkeypatch):
    image = check_image(random.normal(5, 3, (26, 31, 10)), channel_axis=-1)
    windows = ((*offsets_within(4), (0, 0)),)
    assert _lagged._is_wide(image, windows)
    by_fourier = lagged_moments(image, windows, joint=True)
    monkeypatch.setattr(_lagged, "_WIDE_WINDOW", 1000)
    for found, expected in zip(by_fourier, lagged_moments(image, windows, joint=True)):
        assert_allclose(found, expected, atol=1e-9, strict=True)


@pytest.mark.parametrize("width", [1, 3])
def test_each_step_of_the_search_equals_a_new_regression(random, width):
    rows = random.normal(size=(6 * width, 50))
    matrix = rows @ rows.T

    def log_det(blocks):
        terms = np.arange(len(matrix)).reshape(-1, width)[blocks].ravel()
        return np.linalg.slogdet(matrix[np.ix_(terms, terms)]).logabsdet

    def assert_equals(found, sets):
        expected = [(log_det(each), log_det([*each, -1]) - log_det(each)) for each in sets]
        assert_allclose(np.transpose(found), expected)

    regression = Regression(matrix, 50, width)
    assert_equals(Steps(regression, [], [1, 4]).adding(), [[1], [4]])
    steps = Steps(regression, [0, 2, 3], [1, 4])
    assert_equals(steps.adding(), [[0, 2, 3, 1], [0, 2, 3, 4]])
    assert_equals(steps.dropping(), [[2, 3], [0, 3], [0, 2]])
    assert_equals(steps.adding(dropped=1), [[0, 3, 1], [0, 3, 4]])
