from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import logm
from scipy.ndimage import gaussian_filter, map_coordinates, rotate
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sklearn_mrf import TextureFeatures
from sklearn_mrf.datasets import load_textures
from sklearn_mrf.texture.features._rings import STRIDE, Rings, ring

BOTH = ("illumination", "rotation")
VARIANTS = [None, *BOTH, BOTH]

pytestmark = pytest.mark.usefixtures("few_changes")


def assert_same_features(invariance, first, second, atol):
    assert_allclose(*fitted(invariance, first.shape[2]).transform([first, second]), atol=atol)


@cache
def fitted(invariance, n_channels):
    image = gaussian_filter(np.random.default_rng(0).gamma(2, size=(24, 24, n_channels)), 0.6)
    return TextureFeatures(invariance, 2).fit([image, image**2])


@st.composite
def textures(draw):
    shape = draw(st.tuples(st.integers(24, 40), st.integers(24, 40), st.integers(1, 5)))
    random = np.random.default_rng(draw(st.integers(0, 100)))
    image = gaussian_filter(random.gamma(2, size=shape), (0.8, 0.5, 0))
    if draw(st.booleans()):
        image[:5, :7] = image[20, 11] = np.nan
    return image, random


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("is_round", [False, True])
def test_ring_fields_equal_their_definitions(random, width, is_round):
    planes = random.normal(size=(width, 40, 41))
    angles = np.arange(12) * np.pi / 6
    points = 1.5 * np.c_[np.sin(angles), np.cos(angles)] if is_round else ring(False)[0][:, 0]
    places = np.mgrid[2:38, 2:39].reshape(2, -1)
    centre = planes[:, *places]
    errors = centre - [
        [map_coordinates(p, places + s[:, None], order=1) for p in planes] for s in points
    ]
    contrast = np.sqrt((errors**2).sum(axis=1).mean(axis=0))
    length, typical = np.linalg.norm(centre, axis=0), contrast.mean()
    scaled = errors / (contrast + typical / 2)
    ahead, behind = np.split(scaled, 2)
    expected = [
        *np.linalg.norm(ahead - behind, axis=1),
        *np.linalg.norm(ahead + behind, axis=1),
        np.linalg.norm(scaled.mean(axis=0), axis=0),
        contrast / (contrast + typical),
        contrast / typical,
        *scaled.mean(axis=0),
        *(scaled * (scaled**2).sum(axis=1, keepdims=True)).mean(axis=0),
        *centre / (length + length.mean()),
        *errors.mean(axis=0),
        *centre,
    ]
    keep = np.pad(np.ones((36, 37)), 2)
    rings = Rings(planes[None], keep, is_round)
    first, stop = 84, keep.size - 84
    out = np.empty((len(expected), STRIDE))
    rings.fill(first, stop, rings.mean_sizes(first, stop, keep.sum()), out.reshape(-1))
    fields, is_kept = out[:, : stop - first], keep.ravel()[first:stop] > 0
    assert_allclose(fields[:, is_kept], expected, atol=1e-9)
    assert not fields[:, ~is_kept].any()


def test_the_spatial_model_is_a_log_covariance(random):
    image = gaussian_filter(random.normal(size=(90, 70)), (1, 0.5))
    table = TextureFeatures(order=1).set_output(transform="pandas").fit_transform([image])
    window = [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]
    stack = [np.roll(image, s, (0, 1))[2:-2, 2:-2].ravel() for s in window]
    expected = logm(np.cov(stack, bias=True) + 1e-5 * image.var() * np.eye(5))
    assert table["level0_spatial_dy0_dx0_dy0_dx0"][0] == pytest.approx(expected[0, 0], abs=1e-4)
    assert table["level0_spatial_dy0_dx0_dy1_dx0"][0] == pytest.approx(
        expected[0, 3:].mean(), abs=1e-4
    )
    assert table["colour_logspread0"][0] == pytest.approx(np.log(image.std()), abs=1e-3)


@settings(max_examples=20)
@given(textures(), st.sampled_from(["illumination", BOTH]))
def test_no_change_of_light_matters(texture, invariance):
    image, random = texture
    n = image.shape[2]
    relit = image @ random.normal(size=(n, n)) * 10.0 ** random.integers(-3, 4, n) + random.normal(
        size=n
    )
    assert_same_features(invariance, image, relit, 1e-7)


@settings(max_examples=20)
@given(textures(), st.sampled_from(["rotation", BOTH]), st.integers(1, 3), st.sampled_from([1, -1]))
def test_no_quarter_turn_or_mirror_matters(texture, invariance, turns, mirror):
    assert_same_features(invariance, texture[0], np.rot90(texture[0], turns)[::mirror], 1e-8)


def test_other_angles_matter_little():
    images, y = load_textures(128, return_X_y=True)
    turned = [rotate(image, 35, reshape=False)[24:-24, 24:-24] for image in images]
    model = make_pipeline(TextureFeatures("rotation"), StandardScaler(), SVC())
    assert model.fit(images[::2, 24:-24, 24:-24], y[::2]).score(turned[1::2], y[1::2]) > 0.95


def test_classifiers_do_well_with_few_examples():
    images, y = load_textures(return_X_y=True)
    table = TextureFeatures().fit_transform(images)
    for classifier in SVC(), KNeighborsClassifier(1), LinearDiscriminantAnalysis("eigen", 0.05):
        model = make_pipeline(StandardScaler(), classifier)
        assert model.fit(table[::9], y[::9]).score(table, y) > 0.97, classifier


@pytest.mark.parametrize("invariance", VARIANTS)
def test_a_framed_rectangle_gives_the_crop(colour, invariance):
    framed = np.pad(colour, [(3, 8), (5, 1), (0, 0)], constant_values=np.nan)
    assert_same_features(invariance, colour, framed, 1e-9)


def test_scattered_dead_pixels_change_little(random):
    images, y = load_textures(128, return_X_y=True)
    damaged = np.where(random.random(images.shape) < 0.03, np.nan, images)
    model = make_pipeline(TextureFeatures(), StandardScaler(), SVC()).fit(images[::2], y[::2])
    assert model.score(damaged[1::2], y[1::2]) == 1


@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (1, -1e9), (1e-200, 0), (1e200, 0)])
def test_units_only_shift_features(colour, gain, offset):
    images = np.array([colour, colour[::-1, ::-1] ** 1.5])
    clean, changed = (
        TextureFeatures().fit_transform(X)[:, 3:] for X in (images, images * gain + offset)
    )
    assert_allclose(np.diff(changed, axis=0), np.diff(clean, axis=0), atol=1e-3)


@pytest.mark.parametrize("invariance", VARIANTS)
def test_degenerate_images_have_stable_features(colour, random, invariance):
    for image in (
        np.full(colour.shape, 0.7),
        colour[..., [0, 0, 0]],
        colour[[0] * 40],
        colour * [1, 0, 1] + 3,
    ):
        jittered = image * (1 + 2e-16 * random.integers(-1, 2, image.shape))
        assert np.isfinite(TextureFeatures(invariance).fit_transform([image])).all()
        assert_same_features(invariance, image, jittered, 1e-3)


@pytest.mark.parametrize("invariance", VARIANTS)
@pytest.mark.parametrize("shape", [(8, 8), (50, 50, 2), (24, 24, 40)])
def test_small_tiles_and_many_bands(random, invariance, shape):
    table = (
        TextureFeatures(invariance)
        .set_output(transform="pandas")
        .fit_transform([random.random(shape)])
    )
    assert table.columns.is_unique
    assert table.shape[1] < 1000
    assert np.isfinite(table.to_numpy()).all()


def test_refusals(grey):
    with pytest.raises(ValueError, match=r"image 1 .* level 1.*n_levels"):
        TextureFeatures(n_levels=2).fit_transform([grey, grey[:10, :10]])
    with pytest.raises(ValueError, match="illumination"):
        TextureFeatures("scale").fit([grey])


@pytest.mark.parametrize(("period", "width"), [(8, 1), (32, 16)])
def test_automatic_levels_suit_a_region_with_gaps(random, period, width):
    image = random.random((256, 256))
    image[np.arange(256) % period < width] = np.nan
    assert np.isfinite(TextureFeatures().fit_transform([image])).all()


def test_per_band_adds_each_band_as_a_grey_image(random):
    image = gaussian_filter(random.random((50, 50, 6)), (1, 1, 0)) * 10.0 ** np.arange(6)
    model = TextureFeatures(per_band=True).fit([image])
    [row] = model.transform([image])
    names = model.get_feature_names_out(list("abcdef"))
    [joint] = TextureFeatures().fit_transform([image])
    assert len(set(names)) == len(row)
    assert_allclose(row[: len(joint)], joint)
    [alone] = TextureFeatures().fit_transform([image[..., 1]])
    assert_allclose(row[[name.startswith("b_") for name in names]], alone)


def test_per_band_sees_a_texture_that_smooth_combinations_miss(random):
    """Two bands of twelve hold it with opposite signs, as a narrow absorption line does."""
    images = random.normal(size=(24, 32, 32, 12))
    y = np.arange(24) % 2
    smooth = gaussian_filter(images[y == 1, ..., 0], (0, 0.6, 0.6))
    images[y == 1, ..., 0] = smooth / smooth.std()
    images[..., 1] = -images[..., 0]
    scores = []
    for per_band in (False, True):
        classifier = SVC(kernel="linear")
        model = make_pipeline(TextureFeatures(per_band=per_band), StandardScaler(), classifier)
        scores.append(model.fit(images[:12], y[:12]).score(images[12:], y[12:]))
    assert scores[0] < 0.9 < scores[1]
