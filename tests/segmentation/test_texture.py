import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate
from scipy.stats import multivariate_t
from skimage import data
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import HMRFSegmenter
from sklearn_mrf.datasets import make_mosaic
from sklearn_mrf.emissions import Mixture
from sklearn_mrf.emissions.texture import TextureEmission, _blocks, _pixels
from sklearn_mrf.field import _cuts
from sklearn_mrf.metrics import pixel_accuracy

NAMES = np.array(["brick", "grass", "gravel"])
PHOTOGRAPHS = [getattr(data, name)().astype(float) for name in NAMES]
EXAMPLES = [photograph[300:, 300:] for photograph in PHOTOGRAPHS]
MOSAIC, TRUTH = make_mosaic(random_state=0)
MOSAIC = MOSAIC.astype(float)
ROWS, COLUMNS = np.indices(TRUTH.shape)
HALVES = (COLUMNS[:128, :128] > 60).astype(int)


def segmenter(n_classes=None, **options):
    return HMRFSegmenter(n_classes, emission="texture", random_state=0, **options)


def trained(examples=EXAMPLES, **options):
    return segmenter(**options).fit(examples, range(len(examples)))


def error(labels, truth=TRUTH):
    return (labels != truth)[labels >= 0].mean()


def error_without_labels(image, truth=TRUTH, **options):
    labels = segmenter(truth.max() + 1, **options).fit_predict(image)
    return 1 - pixel_accuracy(np.where(labels < 0, -1, truth), labels, match=True)


@pytest.fixture(scope="module")
def mixtures():
    return trained()


def literal_blocks(planes, block):
    """Filter the whole padded image, then visit each block."""
    padded = np.pad(planes, [(0, 0), (7, 7 + block), (7, 7 + block)], mode="reflect")

    def filtered(plane, taps, dilation):
        kernel = np.zeros((2 * dilation + 1,) * 2)
        kernel[::dilation, ::dilation] = np.reshape(taps, (3, 3))
        return correlate(plane, kernel)

    scales, level = [], padded
    for d in (1, 2, 4):
        blurred = np.array([filtered(p, np.outer([1, 2, 1], [1, 2, 1]) / 16, d) for p in level])
        responses = np.array([filtered(level[0], taps, d) for taps in _blocks._FILTERS])
        scales.append((2 if d > 1 and block % 2 == 0 else 1, responses, level - blurred))
        level = blurred

    def describe(top, left):
        def inside(values, step=1):
            square = values[:, top + 7 : top + 7 + block, left + 7 : left + 7 + block]
            return square[:, step // 2 :: step, step // 2 :: step].reshape(len(values), -1)

        values = list(inside(padded).mean(axis=1))
        for step, responses, detail in scales:
            lead, *contrasts = detail = inside(detail, step)
            size, root = abs(detail).mean(axis=1) + 0.00125, np.mean(lead**2) ** 0.5 + 0.00125
            values += [*np.log(abs(inside(responses, step)).mean(axis=1) + 0.005), *np.log(size)]
            values += [np.log(root / size[0]), np.mean(lead / (abs(lead) + 0.00125))]
            values += [np.mean(lead * abs(lead)) / root**2]
            values += [np.mean(lead * c) / (root * s) for c, s in zip(contrasts, size[1:])]
        return values

    tops, lefts = (range(0, size, block) for size in planes.shape[1:])
    return np.moveaxis([[describe(top, left) for left in lefts] for top in tops], -1, 0)


@pytest.mark.parametrize(("n_planes", "block"), [(1, 8), (3, 8), (2, 5)])
def test_blocks_match_their_literal_twin(random, monkeypatch, n_planes, block):
    monkeypatch.setattr(_blocks, "_STRIP_PIXELS", 1)
    planes = random.normal(size=(n_planes, 43, 21)).astype(np.float32)
    expected = literal_blocks(planes.astype(float), block)
    assert_allclose(_blocks.describe_blocks(planes, block), expected, atol=1e-4)


def test_gain_direction_is_how_blocks_follow_contrast(random):
    planes = random.normal(0, 100, (3, 16, 16)).astype(np.float32)
    change = _blocks.describe_blocks(np.e * planes, 8) - _blocks.describe_blocks(planes, 8)
    assert_allclose(change[3:, 0, 0], _blocks.gain_direction(3)[3:], atol=0.01)


@pytest.mark.parametrize("n_channels", [1, 3])
def test_predictive_density_matches_its_literal_twin(random, n_channels):
    planes, offsets = random.normal(size=(n_channels, 6, 7)), ((0, -1), (-1, 0), (-2, 1))
    padded = np.pad(planes, [(0, 0), (2, 2), (2, 2)], mode="reflect")
    windows = np.array(
        [
            np.concatenate([padded[:, i + 2 - a, j + 2 - b] for a, b in (*offsets, (0, 0))])
            for i, j in np.ndindex(6, 7)
        ]
    )
    size = windows.shape[1]
    roots = random.normal(size=(2, size, 2 * size))
    mixture = Mixture(
        np.array([0.3, 0.7]), random.normal(size=(2, size)), roots @ roots.transpose(0, 2, 1)
    )

    def density(n):
        return sum(
            weight * multivariate_t(mean[:n], scale[:n, :n], _pixels._FREEDOM).pdf(windows[:, :n])
            for weight, mean, scale in zip(*mixture)
        )

    X = _pixels.Windows(planes, offsets).at(np.arange(42))
    found = _pixels._predictive_density(mixture, X, n_channels)
    assert np.ptp(found - np.log(density(size) / density(size - n_channels))) < 1e-9


def test_a_mosaic_is_segmented(mixtures):
    assert error(mixtures.predict(MOSAIC)) < 0.015
    assert error_without_labels(MOSAIC) < 0.015


@pytest.mark.parametrize("side", [256, 96, 48])
@pytest.mark.parametrize("k", range(3))
def test_a_scene_of_one_class_keeps_its_name(mixtures, k, side):
    assert error(mixtures.predict(PHOTOGRAPHS[k][:side, :side]), k) < 0.02


@pytest.mark.parametrize(("side", "limit"), [(128, 0.03), (64, 0.05), (40, 0.12)])
@pytest.mark.parametrize("shown", [[0, 1], [0, 2], [1, 2], [0, 1, 2]])
def test_small_scenes_of_some_classes(mixtures, shown, side, limit):
    names = NAMES[shown].tolist()
    image, truth = make_mosaic((side, side), names, n_regions=len(shown), random_state=1)
    assert error(mixtures.predict(image), np.take(shown, truth)) < limit


@pytest.mark.filterwarnings("ignore:The classes")
@pytest.mark.parametrize("shape", [(1, 1), (1, 200), (200, 1), (2, 2), (3, 40), (17, 8)])
def test_tiny_images_get_valid_labels(mixtures, shape):
    image = MOSAIC[: shape[0], : shape[1]]
    for model in (mixtures, segmenter(2).fit(image), trained([image, image + 9])):
        result = model.segment(image)
        assert result.labels.shape == shape
        assert np.isin(result.labels, model.classes_).all()
        assert_allclose(result.proba.sum(axis=-1), 1)


def test_images_without_noise():
    image = HALVES.astype(float)
    assert error(segmenter().fit(image, HALVES).predict(image.T), HALVES.T) < 0.01
    assert error(trained([0 * image, 0 * image + 1]).predict(image), HALVES) < 0.01
    assert error_without_labels(image, HALVES) < 0.03
    with pytest.warns(UserWarning, match="empty"):
        assert not segmenter(2).fit_predict(0 * image).any()


def test_a_flat_region_among_textures():
    image = np.where(TRUTH == 1, 120, MOSAIC)
    model = trained([EXAMPLES[0], np.full((64, 64), 120), EXAMPLES[2]])
    assert error(model.predict(image)) < 0.02
    assert error_without_labels(image) < 0.02


@pytest.mark.parametrize(
    "change",
    [lambda x: np.dstack([x] * 3), lambda x: x * 1e-200, lambda x: x * 1e200, lambda x: x + 1e12],
    ids=["grey as RGB", "small", "large", "offset"],
)
def test_the_storage_does_not_matter(mixtures, change):
    labels = trained([change(example) for example in EXAMPLES]).predict(change(MOSAIC))
    assert error(labels, mixtures.predict(MOSAIC)) < 0.002
    assert error_without_labels(change(MOSAIC)) < 0.015


def test_one_wild_pixel_does_no_harm():
    assert error_without_labels(np.where((ROWS == 99) & (COLUMNS == 99), -3e38, MOSAIC)) < 0.015


@pytest.mark.parametrize(
    "missing",
    [
        (ROWS < 21) | (COLUMNS > 230),
        np.hypot(ROWS - 120, COLUMNS - 130) < 60,
        np.random.default_rng(0).random(TRUTH.shape) < 0.15,
        ROWS % 8 == 0,
    ],
    ids=["frame", "disc", "scattered", "rows"],
)
def test_nodata(mixtures, missing):
    image = np.where(missing, np.nan, MOSAIC)
    labels = mixtures.predict(image)
    assert_array_equal(labels < 0, missing)
    assert error(labels) < 0.03
    assert error_without_labels(image) < 0.04


def test_nothing_but_nodata(mixtures):
    assert (mixtures.predict(np.full((20, 30), np.nan)) == -1).all()


@pytest.mark.parametrize("block", [1, 2, 3, 5, 13])
def test_block_sizes(block):
    assert error(trained(block_size=block).predict(MOSAIC)) < 0.05
    assert error_without_labels(MOSAIC, block_size=block) < 0.05


@pytest.mark.parametrize("width", [2, 12])
@pytest.mark.parametrize("colour", [0, 255])
def test_a_thin_plain_edge_does_no_harm(width, colour):
    framed = np.pad(
        MOSAIC[width:-width, width:], [(width, width), (width, 0)], constant_values=colour
    )
    assert error_without_labels(framed) < 0.015


def test_a_small_patch_in_a_large_scene_is_found():
    image = np.pad(PHOTOGRAPHS[1][256:], [(0, 512), (0, 256)], "symmetric")
    image[100:196, 100:196] = PHOTOGRAPHS[2][:96, :96]
    truth = np.zeros(image.shape, int)
    truth[100:196, 100:196] = 1
    assert error_without_labels(image, truth) < 0.25 * truth.mean()


@pytest.mark.parametrize(
    ("image", "n_classes"),
    [
        *((photograph[:256, :256], 1) for photograph in PHOTOGRAPHS),
        (PHOTOGRAPHS[1][:256, :256] * (0.5 + COLUMNS / 256), 1),
        (np.zeros((64, 64)), 1),
        (MOSAIC[:3, :40], 1),
        (make_mosaic(textures=["brick", "gravel"], random_state=2)[0], 2),
        (MOSAIC, 3),
    ],
    ids=[*NAMES, "shaded", "flat", "tiny", "two", "three"],
)
@pytest.mark.filterwarnings("ignore:.*every pixel gets the same label")
def test_the_textures_are_counted(image, n_classes):
    model = segmenter("auto").fit(image)
    assert len(model.classes_) == n_classes
    assert model.separations_[0] == np.inf
    assert np.flatnonzero(model.separations_ >= 3)[-1] + 1 == n_classes


def test_only_the_chosen_solver_runs(monkeypatch):
    monkeypatch.setattr(_cuts, "Expansion", None)
    assert error_without_labels(MOSAIC, beta=0, solver="icm") < 0.3
    with pytest.raises(TypeError, match="not callable"):
        segmenter(3).fit(MOSAIC)


def test_further_starts_find_a_likelier_fit():
    image = PHOTOGRAPHS[1][:128, :128]  # has no four classes, so that each start ends elsewhere
    gains = []
    for seed in range(3):
        model = segmenter(4).set_params(random_state=seed)
        one = model.set_params(n_init=1).fit(image).objective_
        gains.append(model.set_params(n_init=4).fit(image).objective_ - one)
    assert min(gains) >= 0
    assert max(gains) > 0


def test_max_iter_bounds_the_em():
    free = segmenter(3, beta=0).fit(MOSAIC)
    assert free.converged_
    assert free.n_iter_ > 2
    with pytest.warns(ConvergenceWarning):
        bounded = segmenter(3, beta=0, max_iter=2).fit(MOSAIC)
    assert bounded.n_iter_ == 2
    assert not bounded.converged_


def test_an_atlas_names_the_textures():
    names = (TRUTH + 1) % 3
    atlas = 0.2 + 0.4 * np.eye(3)[np.roll(names, 8, axis=1)]
    assert error(segmenter(3).fit_predict(MOSAIC, atlas=atlas), names) < 0.02


def test_scribbles():
    model = segmenter().fit(MOSAIC, np.where(ROWS % 80 == 40, TRUTH, -1))
    assert error(model.labels_) < 0.015


def test_several_images_without_labels():
    other, truth = make_mosaic((200, 240), random_state=5)
    assert segmenter(3).fit([MOSAIC, other]).score([MOSAIC, other], [TRUTH, truth]) > 0.98
    assert segmenter(3).fit(EXAMPLES).score(MOSAIC, TRUTH) > 0.98


@pytest.mark.parametrize("k", range(3))
def test_a_class_may_be_brighter_than_its_example(mixtures, k):
    for brighter in (MOSAIC + 50, MOSAIC * 1.4):
        assert error(mixtures.predict(np.where(k == TRUTH, brighter, MOSAIC))) < 0.015


@pytest.mark.parametrize("step", [[10], [8, 0, -8]], ids=["brightness", "colour"])
def test_classes_of_one_texture(random, step):
    first, second, scene = random.normal(100, 10, (3, *HALVES.shape, len(step)))
    scene += HALVES[..., None] * step
    assert error(trained([first, second + step]).predict(scene), HALVES) < 0.015
    assert error_without_labels(scene, HALVES) < 0.015


def test_beta_is_respected(mixtures, monkeypatch):
    monkeypatch.setattr(mixtures, "beta", 1e5)
    assert np.ptp(mixtures.predict(MOSAIC)) == 0


def test_chunks_agree_with_the_whole(mixtures):
    dask_array = pytest.importorskip("dask.array")
    image = np.hstack([MOSAIC, MOSAIC[:, ::-1], MOSAIC])[:128]
    chunked = mixtures.predict(dask_array.from_array(image, (128, 250)))
    assert error(chunked.compute(scheduler="synchronous"), mixtures.predict(image)) < 0.01


@pytest.mark.parametrize("option", [{"order": 0}, {"n_components": 0}])
def test_bad_parameters_are_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        HMRFSegmenter(2, emission=TextureEmission(**option)).fit(MOSAIC)
