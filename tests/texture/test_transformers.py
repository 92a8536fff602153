import naive_texture as naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import logm
from scipy.stats import skew
from sklearn.pipeline import make_pipeline

from sklearn_mrf import CAR2DFeatures, CAR3DFeatures, GaussianPyramid, GMRFFeatures, KLTransform

MODELS = [CAR3DFeatures, CAR2DFeatures, GMRFFeatures]
GROUPS = ["parameters", "invariants", "residuals", "moments"]
ORDER_2 = [(0, 1), (1, 0), (1, -1), (1, 1)]


def features(transformer, image):
    return transformer.fit_transform([image])[0]


def named(transformer, image):
    return dict(zip(transformer.fit([image]).get_feature_names_out(), features(transformer, image)))


def car_row(*arguments):
    coef, noise = naive.car(*arguments)
    root = np.sign(noise) * np.sqrt(np.abs(noise))
    return np.r_[coef.ravel(), root[np.triu_indices(len(root))]]


@settings(max_examples=30)
@given(
    shape=st.tuples(st.integers(14, 30), st.integers(14, 30), st.integers(1, 4)),
    order=st.integers(1, 3),
    directions=st.integers(1, 4),
    prior=st.sampled_from([0, 1.0, "auto"]),
    edge=st.sampled_from(["valid", "toroidal", "holes"]),
    joint=st.booleans(),
)
def test_car_equals_the_fit_on_a_design_matrix(shape, order, directions, prior, edge, joint):
    image = np.random.default_rng(order).normal(size=shape).cumsum(axis=1) + 50
    if edge == "holes":
        image[0, :3] = image[5, 6] = image[9, 2] = np.nan
    boundary = "toroidal" if edge == "toroidal" else "valid"
    model = (CAR3DFeatures if joint else CAR2DFeatures)(
        order, directions=directions, prior=prior, boundary=boundary
    )
    found = features(model, image)
    a, b = model.offsets_.T
    expected = [
        car_row(part, list(zip(*turned)), prior, edge == "toroidal")
        for turned in [(a, b), (b, a), (-a, b), (b, -a)][:directions]
        for part in ([image] if joint else np.moveaxis(image, 2, 0))
    ]
    assert_allclose(found, np.concatenate(expected), atol=1e-7)


@pytest.mark.parametrize("boundary", ["valid", "toroidal"])
@pytest.mark.parametrize("offsets", [ORDER_2, [(0, 3), (2, -1)]])
def test_gmrf_equals_least_squares(colour, boundary, offsets):
    found = features(GMRFFeatures(neighborhood=offsets, boundary=boundary), colour).reshape(3, -1)
    for channel in range(3):
        coef, variance = naive.gmrf(colour[..., channel], offsets, boundary == "toroidal")
        assert_allclose(found[channel], [*coef, variance**0.5], atol=1e-9)


@pytest.mark.parametrize("share", [0.01, 0.2])
def test_scattered_nodata_leaves_the_complete_neighbourhoods(colour, random, share):
    colour[random.random(colour.shape[:2]) < share, 1] = np.nan
    assert_allclose(features(CAR3DFeatures(2), colour), car_row(colour, ORDER_2, "auto"), atol=1e-8)


def test_sums_span_blocks(random):
    image = random.normal(size=(70, 75, 2))
    assert_allclose(features(CAR3DFeatures(2, prior=0), image), car_row(image, ORDER_2), atol=1e-9)


def test_known_coefficients_are_recovered():
    truth = {(0, 1): [[0.5, 0.1], [-0.2, 0.3]], (1, 0): [[0.2, 0.0], [0.1, 0.4]]}
    found = features(CAR3DFeatures(order=1), naive.simulate_car((150, 150), truth, 0))
    assert_allclose(found[:8], np.ravel(list(truth.values())), atol=0.02)
    field = naive.simulate_gmrf(160, {(0, 1): 0.3, (1, 0): -0.1}, 0)
    assert_allclose(features(GMRFFeatures(order=1), field), [0.3, -0.1, 1], atol=0.02)


def test_neighbourhood_sizes(grey):
    sizes = [len(CAR2DFeatures(order).fit([grey]).offsets_) for order in range(1, 7)]
    assert sizes == [2, 4, 6, 10, 12, 14]
    assert CAR2DFeatures(2, "causal").fit([grey]).offsets_.tolist() == [[0, 1], [1, 0], [1, 1]]
    mirrored = GMRFFeatures(neighborhood=[(0, -1), (0, 1), (-1, 1)]).fit([grey])
    assert mirrored.offsets_.tolist() == [[0, 1], [1, -1]]


def test_names_say_what_the_values_are(colour):
    table = named(CAR3DFeatures(2, directions=2, prior=0), colour)
    coef, noise = naive.car(colour, [(b, a) for a, b in ORDER_2])
    assert table["level0_dir1_coef_dy-1_dx1_ch0_ch2"] == pytest.approx(coef[2, 0, 2])
    assert table["level0_dir1_sigma_ch1_ch1"] == pytest.approx(noise[1, 1] ** 0.5)


@pytest.mark.parametrize("model", MODELS)
def test_every_feature_has_its_own_name(colour, model):
    chain = make_pipeline(KLTransform(), GaussianPyramid(2), model(2, features=GROUPS))
    table = chain.set_output(transform="pandas").fit_transform([colour, colour[::-1]])
    assert table.columns.is_unique
    assert table.columns[-1].startswith("level1_")
    assert table.columns[-1].endswith("_ch2")
    assert_array_equal(table.columns, chain.get_feature_names_out())


def test_moments_are_the_matrix_logarithm(colour):
    matrix, count = naive.car_moments(colour, ORDER_2, "auto")
    expected = logm(matrix / count)[np.triu_indices(len(matrix))]
    assert_allclose(features(CAR3DFeatures(2, features="moments"), colour), expected, atol=1e-8)


def test_invariants_follow_their_definitions(colour):
    coef, noise = naive.car(colour, ORDER_2)
    matrix, count = naive.car_moments(colour, ORDER_2)
    residual = noise * (count + 2)
    polynomials = [np.poly(block)[1:] * [-1, 1, -1] for block in coef]
    volume = np.linalg.slogdet(matrix[:-3, :-3])[1] - 4 * np.linalg.slogdet(residual)[1]
    gains = np.sort(np.linalg.eigvals(np.linalg.solve(residual, matrix[-3:, -3:])))[::-1]
    found = features(CAR3DFeatures(2, prior=0, features="invariants"), colour)
    assert_allclose(found, [*np.ravel(polynomials), volume, *np.log(gains)], atol=1e-8)


def test_invariants_ignore_the_light(colour, random):
    model = CAR3DFeatures(features="invariants", directions=2)
    relit = colour @ random.normal(size=(3, 3)) + [5, -300, 20]
    assert_allclose(features(model, relit), features(model, colour), atol=1e-6)


def test_residual_statistics_follow_their_definitions(grey):
    y, z, _ = naive.design(grey, ORDER_2)
    coef, noise = naive.car(grey, ORDER_2)
    errors = (y[:, 0] - z[..., 0] @ coef.ravel()).reshape(39, 44)
    size = np.abs(errors) / np.sqrt(np.mean(errors**2))
    centred = size - size.mean()
    expected = {
        "mean": grey.mean(),
        "logsigma": np.log(noise.item()) / 2,
        "magnitudemean": size.mean(),
        "magnitudelogkurtosis": np.log(np.mean(size**4)),
        "magnitudecorr_dy0_dx3": np.mean(centred[:, 3:] * centred[:, :-3]) / size.var(),
        "magnitudecorr_dy1_dx0": np.mean(centred[1:] * centred[:-1]) / size.var(),
    }
    table = named(CAR2DFeatures(2, prior=0, features="residuals"), grey)
    for name, value in expected.items():
        assert table[f"level0_dir0_{name}_ch0"] == pytest.approx(value), name
    assert table["level0_dir0_residualskew_ch0"] == pytest.approx(skew(errors, None), abs=0.02)
    assert table["level0_dir0_pixelskew_ch0"] == pytest.approx(skew(grey, None), abs=0.05)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (1, -1e9), (1e-200, 0), (1e200, 0)])
def test_coefficients_ignore_units(colour, model, gain, offset):
    clean, changed = named(model(), colour), named(model(), colour * gain + offset)
    for name, value in clean.items():
        assert changed[name] / (gain if "sigma" in name else 1) == pytest.approx(value, abs=1e-7)


def test_channels_in_different_units(colour):
    units = np.array([1e-9, 1, 1e9])
    clean = features(CAR3DFeatures(), colour)[:54].reshape(6, 3, 3)
    changed = features(CAR3DFeatures(), colour * units)[:54].reshape(6, 3, 3)
    assert_allclose(changed * units / units[:, None], clean, atol=1e-8)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_ulp_of_noise_is_flat(random, model, dtype):
    flat = np.full((32, 32, 2), 0.7, dtype)
    noisy = np.where(random.random(flat.shape) < 0.5, flat, np.nextafter(flat, dtype(1)))
    chain = make_pipeline(KLTransform(per_image=True), GaussianPyramid(2), model(features=GROUPS))
    for transformer in (model(features=GROUPS), chain):
        assert_allclose(features(transformer, noisy), features(transformer, flat), atol=1e-6)


@pytest.mark.parametrize("model", [CAR3DFeatures(prior=0), CAR3DFeatures(), GMRFFeatures()])
@pytest.mark.parametrize("kind", ["grey as RGB", "stripes", "flat channel"])
def test_degenerate_images_have_stable_features(colour, random, model, kind):
    image = {
        "grey as RGB": colour[..., [0, 0, 0]],
        "stripes": np.broadcast_to(colour[:1], colour.shape),
        "flat channel": colour * [1, 0, 1] + 3,
    }[kind]
    jittered = image * (1 + 2e-16 * random.integers(-1, 2, image.shape))
    model.set_params(features=GROUPS)
    for chain in (model, make_pipeline(KLTransform(per_image=True), model)):
        assert np.isfinite(features(chain, image)).all()
        assert_allclose(features(chain, jittered), features(chain, image), atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_a_framed_rectangle_gives_the_crop(colour, model):
    framed = np.pad(colour, [(3, 8), (5, 1), (0, 0)], constant_values=np.nan)
    chain = make_pipeline(KLTransform(), GaussianPyramid(2), model(features=GROUPS))
    assert_allclose(features(chain, framed), features(chain, colour), atol=1e-8)


def test_nothing_outside_a_region_matters(colour, random):
    outside = np.hypot(*np.ogrid[-20:20, -23:23])[..., None] > np.full(3, 19)
    chain = make_pipeline(GaussianPyramid(2), CAR3DFeatures(features=GROUPS))
    first, second = (np.ma.array(np.where(outside, v, colour), mask=outside) for v in (0, 1e6))
    assert_array_equal(features(chain, first), features(chain, second))


def test_one_row_is_enough_for_a_model_along_it(random):
    row = random.normal(size=(1, 500))
    offsets = [(0, 1), (0, 2)]
    assert_allclose(features(CAR2DFeatures(1, offsets), row), car_row(row, offsets, "auto"))


def test_too_small_names_the_image_the_size_and_the_remedy(colour):
    chain = make_pipeline(GaussianPyramid(2), CAR3DFeatures())
    with pytest.raises(ValueError, match=r"image 1 .*level 1.*about 8 x 8.*n_levels or order"):
        chain.fit_transform([colour, colour[:12, :12]])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"order": 0}, "order must be between"),
        ({"order": 1000}, "order must be between"),
        ({"directions": 5}, "directions"),
        ({"prior": -1}, "prior"),
        ({"boundary": "wrap"}, "boundary"),
        ({"features": []}, "features"),
        ({"neighborhood": "symmetric"}, "unilateral"),
        ({"neighborhood": [(0, 0)]}, r"\(0, 0\)"),
        ({"neighborhood": [(0, -1)]}, "precede"),
        ({"neighborhood": [(0.5, 1)]}, "integer"),
        ({"neighborhood": [(0, 1000)]}, "GaussianPyramid"),
    ],
)
def test_bad_parameters(grey, parameters, message):
    with pytest.raises(ValueError, match=message):
        CAR3DFeatures(**parameters).fit([grey])


def test_other_refusals(grey):
    with pytest.raises(ValueError, match="KLTransform"):
        CAR3DFeatures().fit([np.zeros((30, 30, 200))])
    with pytest.raises(ValueError, match="pyramid level"):
        CAR3DFeatures().fit([grey]).transform(GaussianPyramid(2).fit_transform([grey]))
    grey[5, 5] = np.nan
    with pytest.raises(ValueError, match="boundary='valid'"):
        CAR3DFeatures(boundary="toroidal").fit_transform([grey])
