import numpy as np
import pytest
from numpy.testing import assert_array_equal
from skimage import data

from sklearn_mrf.datasets import load_textures, make_chequerboard, make_mosaic, make_potts


def test_tiles_come_from_their_photograph():
    textures = load_textures(100)
    assert textures.images.shape == (75, 100, 100)
    assert textures.target_names[textures.target[32]] == "grass"
    assert_array_equal(textures.images[32], data.grass()[100:200, 200:300])


def test_chequerboard():
    image, truth = make_chequerboard((100, 120), 10, flip=0.2, random_state=0)
    assert_array_equal(truth[9:11, 9:11], [[0, 1], [1, 0]])
    assert np.mean(image != truth) == pytest.approx(0.2, abs=0.02)


def test_mosaic_shows_each_texture_where_the_truth_says():
    image, truth = make_mosaic((100, 150), ["gravel", "brick"], random_state=0)
    assert 0.2 < truth.mean() < 0.8
    assert_array_equal(image, np.where(truth, data.brick()[:100, :150], data.gravel()[:100, :150]))


def test_potts_volume_is_seeded():
    first, second = (make_potts((5, 6, 7), 3, 0.2, n_iter=3, random_state=1) for _ in range(2))
    assert_array_equal(first, second)
    assert_array_equal(np.unique(first), [0, 1, 2])
