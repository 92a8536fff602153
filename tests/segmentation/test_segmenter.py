import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import camera
from sklearn.metrics import make_scorer
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from sklearn_mrf import GaussianEmission, HMRFSegmenter, KLTransform
from sklearn_mrf.datasets import make_chequerboard
from sklearn_mrf.metrics import mean_iou


def segmenter(n_classes=3, **options):
    return HMRFSegmenter(n_classes, **{"random_state": 0, **options})


def scribbles(truth):
    labels = np.full(truth.shape, -1)
    labels[30, ::2] = truth[30, ::2]
    return labels


def test_classes_are_found_in_the_order_of_their_intensity(image, truth):
    for seed in range(3):
        model = segmenter(random_state=seed).fit(image)
        assert np.mean(model.labels_ == truth) > 0.99
        assert_array_equal(model.predict(image), model.labels_)
    assert_allclose(model.emission_.means_.ravel(), [70, 120, 170], atol=2)
    assert model.score(image, (truth + 1) % 3) == np.mean(model.labels_ == truth)


def test_faint_regions_and_regions_that_differ_in_variance(random):
    truth = make_chequerboard((96, 96), 24)[1]
    noise = random.normal(size=truth.shape)
    for image in (truth + noise, noise * (1 + 3 * truth)):
        assert segmenter(2).fit(image).score(image, truth) > 0.93


def test_beta_zero_is_the_plain_mixture(random):
    members = (random.random((80, 80)) < 0.2).astype(int)
    image = random.normal(4 * members, 1 + 0.5 * members)
    model, X = segmenter(2, beta=0).fit(image), image.reshape(-1, 1)
    scores = model.emission_.log_likelihood(X) + np.log(model.class_prior_)
    assert_array_equal(model.labels_.ravel(), scores.argmax(axis=1))
    plain = GaussianMixture(2, means_init=[[0], [4]], tol=1e-6).fit(X)
    assert np.mean(model.labels_.ravel() == plain.predict(X)) > 0.99
    assert_allclose(model.predict_proba(image).reshape(-1, 2), plain.predict_proba(X), atol=0.03)


def test_the_form_of_the_values_does_not_matter(image, tmp_path):
    expected, grey = segmenter().fit_predict(image), image.astype(np.uint8)
    np.save(tmp_path / "image.npy", image)
    Image.fromarray(grey).save(tmp_path / "image.png")
    for variant in (
        grey,
        grey.astype(np.uint16) * 257,
        grey.astype(">i4"),
        np.float32(image / 255),
        image / 255,
        image + 10_000,
        image - 120,
        image * 1e-150,
        image * 1e150,
        image[..., None],
        np.asfortranarray(image),
        np.repeat(image, 2, axis=1)[:, ::2],
        np.load(tmp_path / "image.npy", mmap_mode="r"),
        tmp_path / "image.png",
        np.dstack([grey] * 3),
        np.dstack([image, np.full(image.shape, 0.1)]),
        np.dstack([image, 1e-6 * image + 5]),
    ):
        assert_array_equal(segmenter().fit_predict(variant), expected)
    assert_array_equal(segmenter(channel_axis=0).fit_predict(image[None]), expected)


def test_a_channel_in_tiny_units_still_counts(image, truth, random):
    both = np.dstack([1e-9 * image, 1e9 * random.normal(size=image.shape)])
    assert segmenter().fit(both).score(both, truth) > 0.99


def test_a_small_valid_part_gives_the_crops_labels(random):
    crop = make_chequerboard((12, 14, 16), 6)[1] + random.normal(0, 0.3, (12, 14, 16))
    volume = np.pad(crop, [(20, 18), (3, 33), (30, 4)], constant_values=np.nan)
    expected = np.pad(
        segmenter(2, ndim=3).fit_predict(crop), [(20, 18), (3, 33), (30, 4)], constant_values=-1
    )
    model = segmenter(2, ndim=3).fit(np.ma.masked_invalid(volume))
    assert_array_equal(model.labels_, expected)
    assert_array_equal(np.isnan(model.predict_proba(volume)[..., 0]), expected < 0)


@pytest.mark.parametrize("n_hot", [1, 40])
@pytest.mark.parametrize("has_labels", [False, True])
def test_hot_pixels_take_no_class(image, truth, random, n_hot, has_labels):
    image.flat[random.choice(image.size, n_hot)] = 65535
    model = segmenter().fit(image, truth if has_labels else None)
    assert model.emission_.means_.max() < 200
    assert np.mean(model.predict(image) == truth) > 0.98


def test_a_spike_of_zeros_is_one_class(image, truth):
    image = np.where(truth == 2, 0, image - 50 * truth)
    labels = segmenter().fit_predict(image)
    assert_array_equal(labels == 0, truth == 2)


def test_a_small_object_in_a_large_image_is_found(random):
    image = random.normal(size=(700, 700))
    image[333:363, 500:530] += 8
    assert_array_equal(np.ptp(np.argwhere(segmenter(2).fit_predict(image)), axis=0), [29, 29])


@pytest.mark.parametrize("n_values", [1, 2])
def test_too_few_values_warn_and_keep_every_column(truth, n_values):
    image = truth.clip(0, n_values - 1)
    with pytest.warns(UserWarning, match="fewer distinct values"):
        model = segmenter().fit(image)
    assert_array_equal(model.labels_, image)
    assert_allclose(model.predict_proba(image), np.eye(3)[image], atol=1e-3)


def test_a_class_of_one_pixel_warns(image, truth):
    labels = np.where(truth == 2, -1, truth)
    labels[30, 45] = 2
    with pytest.warns(UserWarning, match="one member"):
        assert np.mean(segmenter().fit_predict(image, labels) == truth) > 0.95


def test_many_channels_and_few_training_pixels(truth, random):
    cube = random.normal(size=(3, 200))[truth] + 3 * random.normal(size=(*truth.shape, 200))
    labels = np.full(truth.shape, -1)
    for k in range(3):
        labels.flat[random.choice(np.flatnonzero(truth == k), 15)] = k
    assert np.mean(segmenter(channel_axis=-1).fit_predict(cube, labels) == truth) > 0.98


def test_one_set_of_classes_over_images_of_different_sizes(image, truth):
    parts = np.s_[:, :25], np.s_[10:50, 20:], np.s_[30:31]
    model = segmenter(n_jobs=2).fit([image[part] for part in parts])
    for part, labels in zip(parts, model.labels_):
        assert np.mean(labels == truth[part]) > 0.9
        assert_array_equal(model.predict(image[part]), labels)
    assert model.beta_.shape == (3,)


@pytest.mark.parametrize("options", [{}, {"block_size": 3}, {"beta": "besag", "solver": "icm"}])
def test_scribbles_train_and_are_kept(image, truth, options):
    labels = scribbles(truth)
    labels[5, 5] = 0  # against the evidence
    found = segmenter(None, **options).fit_predict(image, labels)
    assert_array_equal(found[labels >= 0], labels[labels >= 0])
    assert np.mean(found == truth) > 0.8


@pytest.mark.parametrize(
    "values", [np.uint8([10, 20, 255]), np.array([-5.0, 0, 7e9]), [False, True, True]]
)
def test_answers_are_in_the_users_values(image, truth, values):
    labels = np.array(values)[truth]
    image[0, 0] = np.nan
    model = segmenter(None).fit(image, labels)
    assert_array_equal(model.classes_, np.unique(values))
    assert_array_equal(model.labels_.ravel()[1:], labels.ravel()[1:])
    assert model.labels_[0, 0] == model.predict(image)[0, 0] == -1
    assert model.score(image, labels) > 0.99


def test_no_labelled_pixel_is_no_labels(image):
    expected = segmenter().fit_predict(image)
    for labels in (np.full(image.shape, -1), np.full(image.shape, np.nan)):
        assert_array_equal(segmenter().fit_predict(image, labels), expected)
    assert_array_equal(segmenter(unlabeled=0).fit_predict(image), expected + 1)


def test_255_is_a_class_with_a_warning(image, truth):
    labels = np.uint8([0, 1, 255])[truth]
    with pytest.warns(UserWarning, match="unlabeled=255"):
        assert segmenter(None).fit(image, labels).classes_.tolist() == [0, 1, 255]
    model = segmenter(None, unlabeled=255).fit(image, labels)
    assert (model.classes_.tolist(), model.labels_.dtype) == ([0, 1], np.uint8)


def test_one_named_class_for_each_image(image, truth):
    examples = [image[:, :18], image[:10, 20:], image[22:38, 37:53]]
    model = segmenter(None).fit(examples, ["stripe", "ground", "top"])
    assert model.classes_.tolist() == ["ground", "stripe", "top"]
    assert np.mean(model.predict(image) == truth) > 0.99
    assert model.score(examples[::2], ["stripe", "top"]) > 0.95
    assert_array_equal(model.labels_[0], 1)


def test_label_maps_as_files_beside_an_unlabelled_image(image, truth, tmp_path):
    Image.fromarray(truth.astype(np.uint8)).save(tmp_path / "truth.png")
    first, second = segmenter().fit_predict(
        [image, image[::-1]], [str(tmp_path / "truth.png"), None]
    )
    assert_array_equal(first, truth)
    assert np.mean(second == truth[::-1]) > 0.99


def test_blocks_cover_every_pixel_and_restore_nodata(image, truth):
    image[7, 9] = image[40:, :9] = np.nan
    model = segmenter(block_size=4, beta="mfa", solver="annealing").fit(image, truth)
    result = model.segment(image)
    assert_array_equal(result.labels < 0, np.isnan(image))
    assert_array_equal(np.isnan(result.proba).any(axis=-1), np.isnan(image))
    assert not np.ptp(result.labels[12:16, 40:44])
    assert model.score(image, truth) > 0.9


def test_a_pipeline_in_a_grid_search(image, truth):
    X, y = [np.dstack([image[::s], 255 - image[::s]]) for s in (1, -1)], [truth, truth[::-1]]
    model = make_pipeline(KLTransform(1), segmenter(None, emission=GaussianEmission()))
    grid = {"hmrfsegmenter__beta": [0, "auto"], "hmrfsegmenter__emission__n_components": [1, 2]}
    for scoring in (None, make_scorer(mean_iou)):
        search = GridSearchCV(model, grid, cv=2, scoring=scoring, error_score="raise").fit(X, y)
        assert search.best_params_["hmrfsegmenter__beta"] == "auto"
        assert search.best_score_ > 0.97


def peak_memory(function, *arguments):
    function(*arguments)
    tracemalloc.start()
    function(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_the_iterations(image):
    few, many = (segmenter(solver="gibbs", max_iter=n).fit for n in (30, 300))
    assert peak_memory(many, image) < 1.1 * peak_memory(few, image)


@pytest.mark.parametrize(("n_channels", "deviation"), [(1, 10), (3, 10), (1, 18)])
def test_four_classes_take_at_most_64_bytes_a_pixel(random, n_channels, deviation):
    truth = (np.indices((1000, 1000)) // 50).sum(axis=0) % 4
    image = random.normal(50 + 50 * truth[..., None], deviation, (1000, 1000, n_channels))
    image = image.clip(0, 255).astype("u1")
    assert peak_memory(segmenter(4).fit, image) <= 64 * truth.size


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, np.eye(9), np.zeros((9, 8)), r"\(9, 8\).*\(9, 9\)"),
        ({}, np.eye(9), np.zeros((9, 9, 3)), r"\(9, 9, 3\).*\(9, 9\).*colour"),
        ({"n_classes": 3}, np.eye(9), np.eye(9), "n_classes=3.*2 classes"),
        ({}, np.eye(9), None, "n_classes is needed"),
        ({}, np.eye(9), np.eye(9) / 2, "whole numbers"),
        ({}, [np.eye(9)], np.eye(9), r"\[y\]"),
        ({}, [np.eye(9)], [0, 1], "1 image.*2 entries"),
        ({}, np.eye(40), np.arange(1600).reshape(40, 40), "limit"),
        ({"n_classes": 2}, np.zeros((9, 9, 9)), None, r"channel_axis=.*ndim=3.*list\(X\)"),
        ({"n_classes": 2}, [np.eye(9), np.zeros((9, 9, 3))], None, "image 1 has 3 channel"),
        ({"n_classes": 2}, np.eye(9) * np.nan, None, "nodata"),
        ({"n_classes": 2, "spacing": (1, 0)}, np.eye(9), None, "spacing"),
        ({"n_classes": 2, "block_size": 50}, np.eye(9), None, "Lower block_size"),
        ({"n_classes": 2, "emission": "car"}, np.eye(9), None, "texture"),
        ({"n_classes": 10**6}, np.eye(9), None, "between 1 and"),
    ],
)
def test_refusals(options, X, y, message):
    with pytest.raises(ValueError, match=message):
        HMRFSegmenter(**options).fit(X, y)


def test_dead_pixels_spare_a_small_class_and_hot_pairs_take_none(random, image, truth):
    small = np.pad(np.ones((10, 10), int), 70)
    scene = random.normal(100 + 100 * small, 5)
    scene[5::16, 5::16] = 0
    for y in (None, small):
        assert_array_equal(segmenter(2).fit(scene, y).predict(scene), small)
    image[3, 30:32] = 65535
    assert segmenter().fit(image).score(image, truth) > 0.99


def test_a_labelled_class_of_single_points(random):
    stars = random.random((100, 100)) < 0.01
    scene = random.normal(100 + 100 * stars, 5)
    assert_array_equal(segmenter(None).fit(scene, stars).predict(scene), stars)


def test_forms_of_y_for_a_list(image, truth):
    X, scorer = [image, image], make_scorer(mean_iou)
    for y in (np.array([truth, truth]), np.array([truth, truth])[..., None]):
        assert scorer(segmenter().fit(X, y), X, y) > 0.97
    parts = [image[:, :18], image[:10, 20:]]
    assert scorer(segmenter(2).fit(parts, np.c_[[1, 0]]), parts, [1, 0]) > 0.9
    with pytest.raises(FileNotFoundError):
        segmenter(None).fit(X, ["a.npy", "b.nii.gz"])
    with pytest.warns(UserWarning, match="unlabelled"):
        segmenter(None).fit([image, *parts], [-1, 1, 0])


def test_a_photographs_thin_parts_are_kept():
    image, tripod = camera(), np.s_[330:480, 230:420]
    labels = segmenter().fit_predict(image)
    assert np.mean(labels[tripod][image[tripod] > 210] == 2) > 0.8
