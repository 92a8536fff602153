import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_mrf.images import (
    _indexing,
    boxes,
    count_cells,
    draw_tiles,
    find_cells,
    look_up,
    tile_indices,
    unravel,
)
from sklearn_mrf.images._tiles import summarise_tiles


@pytest.mark.parametrize("shape", [(13, 22), (7, 9, 10)])
def test_tile_indices_name_each_tiles_sites(shape):
    flat = np.arange(np.prod(shape)).reshape(shape)
    corners = (
        4 * np.array([[0, 1, 1], [1, 2, 2], [3 - 2 * (len(shape) == 3), 0, 1]])[:, : len(shape)]
    )
    indices = tile_indices(corners, 4, shape)
    assert (indices[..., -1] == -1).all()
    for tile, box in zip(np.moveaxis(indices, -2, 0), boxes(corners, 4)):
        assert_array_equal(tile[tile >= 0], flat[box].ravel())


def test_a_weighted_sample_has_the_images_mean_and_its_rarest_value(random):
    image = np.linspace(0, 1, 400)[:, None] ** 3 + random.normal(0, 0.01, (400, 400))
    image[123, 234] = -5
    corners, weights = draw_tiles(image[None], np.ones(image.shape, bool), 8, 5000)
    tiles = np.array([image[box] for box in boxes(corners, 8)])
    assert tiles.size < 6000
    assert tiles.min() == -5
    assert weights.sum() == pytest.approx(2500)
    assert np.average(tiles.mean(axis=(1, 2)), weights=weights) == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize("order", [(0, 1), (1, 0), (0, 1, 2), (2, 0, 1)])
def test_tiles_are_summarised_as_one_by_one(random, monkeypatch, order):
    monkeypatch.setattr(_indexing, "_SLAB_PIXELS", 100)
    plane = random.normal(size=(13, 22, 9)[: len(order)]).transpose(order)[::-1]
    valid = random.random(plane.shape) < 0.5
    summary = summarise_tiles(np.where(valid, plane, np.nan), valid, 4)
    for tile in np.ndindex(summary.shape[1:]):
        [box] = boxes(4 * np.array([tile]), 4)
        values = plane[box][valid[box]]
        extremes = values.max(initial=-np.inf), values.min(initial=np.inf)
        assert summary[:, *tile] == pytest.approx([len(values), values.sum(), *extremes])


@pytest.mark.parametrize("shape", [(13, 22), (7, 9, 10)])
def test_indexing_agrees_with_numpys(random, monkeypatch, shape):
    monkeypatch.setattr(_indexing, "_SLAB_PIXELS", 100)
    flat = np.arange(np.prod(shape))
    places = unravel(flat, shape)
    assert_array_equal(places, np.unravel_index(flat, shape))
    cells = np.ravel_multi_index(np.array(places) // 4, count_cells(shape, 4))
    assert_array_equal(find_cells(places, shape, 4), cells)
    table = np.array([5, 7, 9])
    indices = random.integers(-1, 2, shape)
    assert_array_equal(look_up(table, indices), table[indices])
