"""Forms in which people pass images and labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_mrf import GaussianEmission, HMRFSegmenter, read_labels, write_labels
from sklearn_mrf.metrics import mean_iou, pixel_accuracy
from sklearn_mrf.plot import SegmentationDisplay

COLOURS = np.array([[0, 0, 255], [255, 0, 0], [0, 255, 0], [0, 0, 0]], np.uint8)


def segmenter(n_classes=None, **options):
    return HMRFSegmenter(n_classes, emission="gaussian", random_state=0, **options)


@pytest.fixture
def film(truth, random):
    """Bright objects on a background that is nearly black."""
    return np.where(
        truth == 2, random.poisson(200, truth.shape), random.integers(5, size=truth.shape)
    )


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize("unit", [1, 0.37])
def test_an_empty_tile_is_in_the_same_units(film, truth, has_labels, unit):
    model = segmenter(2).fit(film * unit, (truth == 2) * 1 if has_labels else None)
    assert not model.predict(film[:, :20] * unit).any()


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize(("trained", "given"), [(1, 1 / 255), (1, 257), (257, 1), (1 / 255, 1)])
def test_other_units_are_refused(film, truth, has_labels, trained, given):
    model = segmenter(2).fit((film + 1) * trained, (truth == 2) * 1 if has_labels else None)
    with pytest.raises(ValueError, match="Bring it to their units"):
        model.predict((film + 1) * given)


def test_generators_are_lists(image, truth):
    model = segmenter(3).fit(each for each in [image, image])
    assert len(model.labels_) == 2
    assert_array_equal(model.predict(iter([image]), known=[truth]), [truth])
    assert model.score(iter([image]), [truth]) > 0.95


def test_the_fitted_number_of_bands_settles_the_last_axis(image, random):
    bands = image[..., None] + random.normal(size=(*image.shape, 6))
    model = segmenter(3, channel_axis=-1).fit(bands).set_params(channel_axis="auto")
    assert_array_equal(model.predict(bands), model.labels_)


def test_painted_arrays_are_colours_everywhere(image, truth, tmp_path):
    painted = COLOURS[truth]
    assert pixel_accuracy(painted, COLOURS[(truth + 1) % 3]) == 0
    assert mean_iou(painted, segmenter().fit(image, painted).predict(image)) > 0.9
    write_labels(tmp_path / "labels.tif", painted)
    assert pixel_accuracy(read_labels(tmp_path / "labels.tif"), painted) == 1


def test_three_slices_of_classes_are_a_volume(truth):
    volume = np.dstack([truth] * 3).astype(np.uint8)
    other = volume.copy()
    other[..., 0] = 255
    assert pixel_accuracy(volume, other) == pytest.approx(2 / 3)


def test_a_class_name_is_no_file_for_the_metrics(truth):
    with pytest.raises(ValueError, match="pass its index"):
        mean_iou(["brick"], [truth])


def test_numbered_objects_get_a_warning(random):
    objects = np.kron(np.arange(1, 21).reshape(4, 5), np.pad(np.ones((5, 5), int), 2))
    with pytest.warns(UserWarning, match="numbers single objects"):
        segmenter(beta=1).fit(random.normal(objects > 0, 0.1), objects)


def test_a_column_of_classes_is_no_weight():
    emission = GaussianEmission().fit([[0.0], [2], [9], [11]], [[0], [0], [1], [1]])
    assert_allclose(emission.means_, [[1], [10]])


def test_the_display_follows_the_segmenters_settings(image, truth):
    import matplotlib.pyplot as plt

    bands = np.stack([image] * 6)
    strokes = COLOURS[np.where(np.indices(truth.shape)[0] % 3, -1, truth)]
    model = segmenter(unlabeled="black", channel_axis=0).fit(bands, strokes)
    display = SegmentationDisplay.from_estimator(model, bands)
    assert display.im_.get_array().shape == (*truth.shape, 3)
    plt.close(display.figure_)


def test_threads_change_no_result_on_one_large_image(truth, random):
    large = np.kron(truth, np.ones((10, 9), int))
    image = random.normal(50 + 40 * large, 16)
    image[:200, :300] = np.nan
    one, two = (segmenter(3, n_jobs=n_jobs).fit(image) for n_jobs in (1, 2))
    assert_array_equal(one.labels_, two.labels_)
    assert_array_equal(one.predict_proba(image), two.predict_proba(image))
