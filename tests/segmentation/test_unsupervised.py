"""The defaults without labels, on the kinds of image that defeat a plain mixture or a threshold."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import binary_dilation, gaussian_filter, label
from skimage import data
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import HMRFSegmenter
from sklearn_mrf.metrics import pixel_accuracy


def segmenter(n_classes=None, **options):
    return HMRFSegmenter(n_classes, **{"random_state": 0, **options})


def regions(n_classes, shape=(128, 128), scale=7):
    random = np.random.default_rng(n_classes)
    return np.argmax(
        [gaussian_filter(random.normal(size=shape), scale) for _ in range(n_classes)], 0
    )


def noise(shape, blur=0):
    values = gaussian_filter(np.random.default_rng(1).normal(size=shape), blur)
    return values / values.std()


def light(shape):
    """A gain from 0.6 to 1.4."""
    axes = np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    field = sum(slope * axis - axis**2 / 2 for slope, axis in zip((1, -0.4, 0.7), axes))
    return 0.6 + 0.8 * (field - field.min()) / np.ptp(field)


def error(image, truth, **options):
    return 1 - segmenter(truth.max() + 1, **options).fit(image).score(image, truth)


def iou(labels, truth):
    return np.sum((labels == 1) & truth) / np.sum((labels == 1) | truth)


ROWS, COLUMNS = np.indices((192, 192))
DISCS = np.hypot(ROWS % 32 - 16, COLUMNS % 32 - 16) <= 8
THREE = regions(3)
PLAIN = 60 + 40 * THREE + 9 * noise(THREE.shape)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_blurred_rim_belongs_half_to_each_side(random, sign):
    image = sign * random.poisson(10 + 200 * gaussian_filter(DISCS * 1.0, 1.5))
    objects = segmenter(2).fit_predict(image) == (sign > 0)
    assert objects.sum() == pytest.approx(DISCS.sum(), rel=0.05)
    assert label(objects)[1] == 36


def test_dim_and_bright_objects_keep_their_size():
    levels = np.where(COLUMNS < 96, 0.55, 1.0)
    image = gaussian_filter(DISCS * levels * (1 + ROWS / 300), 1.5) + 0.01 * noise(DISCS.shape)
    labels = segmenter(2, shading=False).fit_predict(image)
    for half in np.hsplit(labels, 2):
        assert half.sum() == pytest.approx(DISCS.sum() / 2, rel=0.07)


@pytest.mark.parametrize(
    ("radius", "contrast", "blur"), [(0, 10, 0), (0, 50, 2), (1, 50, 0), (4, 5, 0), (4, 10, 1)]
)
def test_a_class_of_a_thousandth_is_found(random, radius, contrast, blur):
    truth = random.random((500, 500)) < 0.001 / (1 + 2 * radius * (radius + 1))
    truth = binary_dilation(truth, iterations=radius) if radius else truth
    labels = segmenter(2).fit_predict(100 + contrast * truth + noise(truth.shape, blur))
    assert iou(labels, truth) > 0.9


@pytest.mark.parametrize("image", [PLAIN, data.camera()[::3, ::3] * 1.0], ids=["regions", "photo"])
@pytest.mark.parametrize(("part", "value"), [(np.s_[20:26, 20:26], 9000), (np.s_[:30], 2**31 - 1)])
def test_an_artefact_takes_no_class(image, part, value):
    spoilt = image.copy()
    spoilt[part] = np.nan
    expected = segmenter(3).fit_predict(spoilt)
    spoilt[part] = value
    assert pixel_accuracy(expected, segmenter(3).fit_predict(spoilt)) > 0.97


def test_classes_of_very_unequal_spread(random):
    image = random.normal(np.array([10, 100, 1000])[THREE], np.array([3, 20, 200])[THREE])
    assert error(image, THREE) < 0.005


def test_classes_of_very_unequal_size():
    field = noise((200, 200), 7)
    truth = field > np.quantile(field, 0.97)
    image = 2 * truth + np.random.default_rng(2).normal(size=truth.shape)
    assert iou(segmenter(2).fit_predict(image), truth) > 0.85


def test_photon_counts_under_one(random):
    truth = regions(2, (192, 192), 8)
    assert error(random.poisson(np.array([0.1, 1])[truth]), truth) < 0.08


def test_tens_of_colours_and_codes(random):
    truth = np.kron(np.arange(144).reshape(12, 12) % 36, np.ones((12, 12), int))
    colours = 60 * random.permutation(np.argwhere(np.ones((4, 4, 4))))
    assert error(random.normal(colours[truth], 5), truth) == 0
    codes = np.where(random.random(truth.shape) < 0.1, random.integers(36, size=truth.shape), truth)
    assert error(codes, truth, emission="categorical") < 0.02


@pytest.mark.parametrize(("deviation", "blur"), [(0.6, 0), (0.25, 1.5)])
@pytest.mark.parametrize("n_classes", [1, 2, 5])
@pytest.mark.filterwarnings("ignore:.*every pixel gets the same label")
def test_the_number_of_classes_is_found(n_classes, deviation, blur):
    truth = regions(n_classes, (160, 160), 8)
    model = segmenter("auto").fit(truth + deviation * noise(truth.shape, blur))
    assert len(model.classes_) == n_classes
    assert np.flatnonzero(model.separations_ >= 3).max() == n_classes - 1
    assert np.mean(model.labels_ == truth) > 0.93


@pytest.mark.filterwarnings("ignore:.*every pixel gets the same label")
def test_skewed_or_rounded_noise_is_one_class(random):
    for image in (random.exponential(size=(90, 90)), random.poisson(0.5, (90, 90))):
        assert not segmenter("auto").fit_predict(image).any()


@pytest.mark.parametrize("shape", [(128, 128), (30, 36, 40)])
def test_shading_is_estimated_with_the_classes(shape):
    truth, gain = regions(3, shape, 4), light(shape)
    even = 60 + 40 * truth + 8 * noise(shape)
    model = segmenter(3, ndim=len(shape))
    assert model.fit(even).segment(even).shading is None
    assert not model.shading_
    # Whether or not the training image had any.
    for result in (model.segment(even * gain), model.fit(even * gain).segment(even * gain)):
        assert np.mean(result.labels == truth) > 0.98
        assert np.std(np.log(result.shading / gain)) < 0.02
    assert model.shading_
    assert model.set_params(shading=False).fit(even * gain).score(even * gain, truth) < 0.9


def test_two_halves_are_no_shading():
    halves = (COLUMNS > 96).astype(int)
    assert error(100 + halves + noise(halves.shape), halves) < 0.01


def test_images_at_different_exposures_share_their_classes():
    for labels in segmenter(3).fit_predict([gain * PLAIN for gain in (1, 0.5, 2.5)]):
        assert np.mean(labels == THREE) > 0.99


def test_an_image_of_one_class_is_not_taken_for_another_exposure():
    model = segmenter(3).fit(PLAIN)
    for k in range(3):
        assert np.mean(model.predict(60 + 40 * k + 9 * noise((64, 64))) == k) > 0.99


@pytest.mark.parametrize("options", [{"shading": True}, {"emission": "gaussian"}])
def test_shading_with_labels(options):
    gain = light(THREE.shape)
    model = segmenter(**options).fit(PLAIN * gain, THREE)
    assert model.shading_
    assert model.score(PLAIN * gain[::-1], THREE) > 0.98


def test_chunks_share_the_shading():
    image = PLAIN * light(THREE.shape)
    model = segmenter(3).fit(image)
    chunked = model.predict(da.from_array(image, 64))
    assert chunked.numblocks == (2, 2)
    assert np.mean(chunked.compute(scheduler="synchronous") == model.labels_) > 0.999


def test_every_coin_is_apart_from_the_table():
    sizes = np.bincount(label(segmenter(2).fit_predict(data.coins()))[0].ravel())[1:]
    assert np.count_nonzero(sizes > 900) == 24
    assert sizes.max() < 3500


def test_a_page_is_ink_on_paper_from_its_dark_side_to_its_bright():
    is_ink = segmenter(2).fit_predict(data.page())[45:120] == 0
    assert all(0.1 < part.mean() < 0.35 for part in np.hsplit(is_ink, 4))
    assert label(is_ink, np.ones((3, 3)))[1] > 100  # letters stay apart


def test_a_flip_or_a_crop_keeps_the_classes():
    image = data.coins()
    labels = segmenter(2).fit_predict(image)
    for change in (np.flipud, np.transpose, lambda x: x[8:, 8:]):
        assert np.mean(segmenter(2).fit_predict(change(image)) != change(labels)) < 0.02


def rough_atlas(truth):
    return gaussian_filter(np.eye(truth.max() + 1)[np.roll(truth, 2, 0)], 3, axes=(0, 1))


def test_an_atlas_names_the_classes_and_parts_those_that_look_alike():
    image = np.array([90, 40, 90])[THREE] + 9 * noise(THREE.shape)
    atlas = rough_atlas(THREE)
    atlas[60:64] = 0
    image[:5] = np.nan
    model = segmenter().fit(image, atlas=atlas)
    assert model.score(image, THREE, atlas=atlas) > 0.95
    assert_array_equal(model.predict(image, atlas=(255 * atlas).astype(np.float32)), model.labels_)
    chunked = model.predict(da.from_array(image, 64), atlas=da.from_array(atlas, 50))
    assert np.mean(chunked.compute(scheduler="synchronous") == model.labels_) > 0.999
    with pytest.raises(ValueError, match="atlas= here too"):
        model.predict(image)
    for y, options in [(None, {"block_size": 2}), (THREE, {"emission": "gaussian"})]:
        other = segmenter(**options).fit([image], None if y is None else [y], atlas=[atlas])
        assert other.score(image, THREE, atlas=atlas) > 0.92


@pytest.mark.parametrize(
    ("options", "atlas", "message"),
    [
        ({}, np.ones((3, 128, 128)), r"\(3, 128, 128\).*\(128, 128, n_classes\)"),
        ({"n_classes": 2}, np.ones((128, 128, 3)), r"needs \(128, 128, 2\)"),
        ({}, -np.ones((128, 128, 3)), "not logs"),
        ({}, np.zeros((128, 128, 3)), "at every valid pixel"),
        ({"n_classes": 3, "class_prior": [1, 1]}, None, "each of the 3 classes"),
        ({"n_classes": "auto", "class_prior": [1, 1]}, None, "set n_classes"),
        ({"n_classes": 3, "shading": True, "emission": "texture"}, None, "shading=True"),
    ],
)
def test_refusals(options, atlas, message):
    with pytest.raises(ValueError, match=message):
        segmenter(**options).fit(PLAIN, atlas=atlas)


def test_given_shares_count_at_every_site():
    model = segmenter(3, beta=0, class_prior=[8, 1, 1]).fit(PLAIN)
    assert_allclose(model.class_prior_, [0.8, 0.1, 0.1])
    scores = model.log_likelihood(PLAIN) + np.log([8, 1, 1])
    assert_array_equal(model.labels_, scores.argmax(axis=-1))


def test_the_fit_honours_beta():
    image = THREE + 0.6 * noise(THREE.shape)
    weak, strong = (segmenter(3, beta=b, tol=0.01).fit(image) for b in (1e-9, 1.2))
    assert strong.objective_ > weak.objective_ + 0.1
    assert np.abs(weak.emission_.means_ - strong.emission_.means_).max() > 0.01
    assert_allclose(strong.emission_.means_.ravel(), [0, 1, 2], atol=0.08)


def test_further_starts_never_end_worse():
    image = data.camera()[::8, ::8]
    objectives = [segmenter(6, beta=1, n_init=n).fit(image).objective_ for n in (1, 2, 6)]
    assert objectives[0] <= objectives[1] <= objectives[2]
    assert objectives[0] < objectives[2]


def test_an_em_that_runs_out_has_not_converged():
    image = THREE + 0.5 * noise(THREE.shape)
    assert segmenter(3, beta=0).fit(image).converged_
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = segmenter(3, beta=0, max_iter=2).fit(image)
    assert (model.converged_, model.n_iter_) == (False, 2)
    assert model.segment(image).converged  # the solver alone has


@pytest.mark.parametrize("class_prior", ["auto", [0.85, 0.15]])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_scattered_class_keeps_its_share_and_is_not_smoothed_away(seed, class_prior):
    random = np.random.default_rng(seed)
    truth = random.random((96, 96)) < 0.15
    labels = segmenter(2, class_prior=class_prior).fit_predict(random.normal(5 + 2.5 * truth))
    assert np.mean(labels == truth) > 0.92


def test_a_hot_pixel_does_not_bend_the_gain():
    image = PLAIN * light(THREE.shape)
    image[5, 5] = 65535
    assert error(image, THREE) < 0.01


def test_a_blank_frame_among_others_takes_no_class():
    labels, _ = segmenter(3).fit_predict([PLAIN, 0 * PLAIN])
    assert np.mean(labels == THREE) > 0.99
