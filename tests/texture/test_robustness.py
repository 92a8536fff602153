"""Test images that differ from the training images in what is not their texture."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skimage import data
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks import changes
from sklearn_mrf import TextureFeatures
from sklearn_mrf.datasets import load_textures
from sklearn_mrf.images import check_image
from sklearn_mrf.texture.features._wiener import Design, fit_filter, middle_part


def score(model, change, images, y):
    random = np.random.default_rng(0)
    return model.score([change(image, random) for image in images], y)


@cache
def trained(invariance):
    images, y = load_textures(return_X_y=True)
    model = make_pipeline(TextureFeatures(invariance), StandardScaler(), SVC())
    return model.fit(images[::16], y[::16]), images[1::8], y[1::8]


@pytest.mark.parametrize("name", changes.FIVE)
def test_camera_bears_each_change(name):
    model, images, y = trained("camera")
    assert score(model, changes.FIVE[name], images, y) > 0.97


def test_without_camera_a_blur_costs_much():
    model, images, y = trained(None)
    assert score(model, changes.blurred, images, y) < 0.8


def test_illumination_bears_damage_to_faint_colour():
    sources = [data.coffee()[250:], data.chelsea()[:, 250:], data.immunohistochemistry()]
    corners = product((0, 50, 100), (0, 50, 100, 150))
    images = [each[i : i + 48, j : j + 48] for i, j in corners for each in sources]
    y = np.arange(len(images)) % 3
    features = TextureFeatures("illumination").fit(images[:18])
    model = make_pipeline(FrozenEstimator(features), StandardScaler(), SVC()).fit(images, y)
    for change in changes.LIGHT.values():
        assert score(model, change, images, y) > 0.85
    features.filter_ = None
    assert score(model.fit(images, y), changes.LIGHT["noise 2"], images, y) < 0.6


def test_the_filter_is_wieners(random):
    clean = random.normal(size=(12, 30)) * random.random(30)
    disturbances = random.normal(0.3, size=(20, 30))
    found = fit_filter(clean, disturbances, Design((), weight=3, shrinkage=0.2))
    noise = 3 * disturbances.T @ disturbances / 20
    signal = 0.8 * np.cov(clean.T, bias=True)
    signal += np.diag(0.2 * clean.var(axis=0) + noise.diagonal() / 12**2)
    expected = np.linalg.solve(signal + noise, signal)
    assert_allclose(np.eye(30) - found["detectors"].T @ found["directions"], expected, atol=1e-6)


def test_camera_is_repeatable_and_follows_the_units(colour):
    colour[:4, :9] = np.nan
    images = np.array([colour, colour[::-1] ** 1.2])
    table = TextureFeatures("camera").fit_transform(images)
    assert_array_equal(TextureFeatures("camera", n_jobs=2).fit_transform(images), table)
    scaled = TextureFeatures("camera").fit_transform(images / 256)
    assert_allclose(np.diff(scaled, axis=0)[:, 3:], np.diff(table, axis=0)[:, 3:], atol=1e-3)


def test_camera_keeps_the_other_invariances_exact(colour, random):
    model = TextureFeatures(("camera", "illumination", "rotation")).fit([colour, colour**2])
    changed = np.rot90(colour) @ random.normal(size=(3, 3))
    assert_allclose(*model.transform([colour, changed]), atol=1e-7)


def test_with_nodata_a_solid_middle_stands_for_the_image(random):
    image = random.random((300, 400))
    image[::9, ::9] = np.nan
    assert middle_part(check_image(image), 2).shape == (256, 256)
    image[30:270, 80:320] = np.nan
    assert middle_part(check_image(image), 2).shape == (300, 400)


@pytest.mark.parametrize("invariance", [None, "illumination"])
@pytest.mark.parametrize("place", [(20, 20), (0, 7), (39, 45), (5, 5, 1)])
@pytest.mark.parametrize("value", [4095, -1e9])
@pytest.mark.usefixtures("few_changes")
def test_a_spike_is_replaced_by_its_neighbours_mean(colour, invariance, place, value):
    row, column = place[:2]
    around = np.pad(colour, [(1, 1), (1, 1), (0, 0)], "reflect")[row : row + 3, column : column + 3]
    mended = colour.copy()
    mended[row, column] = (around.sum(axis=(0, 1)) - colour[row, column]) / 8
    colour[place] = value
    model = TextureFeatures(invariance).fit([mended])
    assert_allclose(*model.transform([colour, mended]), atol=1e-5)


@pytest.mark.parametrize("margins", [[(2, 2), (2, 2)], [(6, 6), (0, 0)], [(0, 0), (0, 1)]])
@pytest.mark.parametrize("value", [0, 255])
def test_a_frame_is_left_out(grey, margins, value):
    framed = np.pad(grey, margins, constant_values=value)
    framed[20, 20] = grey[20 - margins[0][0], 20 - margins[1][0]] = 4095
    assert_allclose(*TextureFeatures().fit_transform([framed, grey]), atol=1e-5)


def test_dots_lines_and_small_objects_are_texture(random):
    dots, line, square = random.normal(size=(3, 64, 64))
    dots[::8, ::8] = line[30, 10:20] = square[30:32, 30:32] = 200
    on_black = np.pad(np.ones((6, 6)), 29) + np.pad(np.eye(60), 2)
    images = [dots, line, square, on_black, *load_textures().images[::16]]
    images = [image.astype(float) for image in images]
    repaired, raw = (TextureFeatures(repair=r).fit_transform(images) for r in (True, False))
    assert_array_equal(repaired, raw)


def test_small_crops_keep_their_class():
    images, y = load_textures(200, return_X_y=True)
    model = make_pipeline(TextureFeatures(), StandardScaler(), SVC()).fit(images, y)
    assert model[0].n_levels_ == 4
    crops, classes = load_textures(64, return_X_y=True)
    assert model.score(crops[::3], classes[::3]) > 0.95
