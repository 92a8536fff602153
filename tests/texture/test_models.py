import naive_texture as naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter
from scipy.stats import multivariate_t
from skimage import data

from sklearn_mrf import CAR2DFeatures, CAR3DFeatures, GMRFFeatures
from sklearn_mrf.texture import CARModel, GMRFModel, select_neighborhood

ORDER_1 = [(0, 1), (1, 0)]
SPARSE = {(0, 1): 0.35, (1, -2): -0.25, (3, 1): 0.2}


@pytest.mark.parametrize("prior", [0, 2.0, "auto"])
@pytest.mark.parametrize("boundary", ["valid", "toroidal"])
def test_car_batch_and_recursion_equal_the_literal_fit(colour, prior, boundary):
    coef, noise = naive.car(colour, ORDER_1, prior, boundary == "toroidal")
    for method in ("fit", "partial_fit"):
        model = getattr(CARModel(1, prior=prior, boundary=boundary), method)(colour)
        assert_allclose(model.coef_, coef, atol=1e-10)
        assert_allclose(model.noise_covariance_, noise, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "transformer"),
    [(CARModel(joint=False), CAR2DFeatures()), (GMRFModel(), GMRFFeatures())],
)
def test_per_channel_models_equal_their_transformers(colour, model, transformer):
    table = transformer.fit_transform([colour]).reshape(3, -1)
    model.fit(colour)
    assert_allclose(model.coef_, table.T[:-1, None] * np.eye(3), atol=1e-10)
    assert_allclose(model.noise_covariance_, np.diag(table[:, -1] ** 2), atol=1e-8)


def test_recursion_stays_exact_on_a_million_nearly_collinear_pixels(random):
    field = lfilter([1], [1, -0.9], random.normal(size=(1050, 1050, 1)), axis=1)
    image = 100 + field + 1e-4 * random.normal(size=(1050, 1050, 2))
    batch, recursive = CARModel(1).fit(image), CARModel(1).partial_fit(image)
    assert_allclose(recursive.coef_, batch.coef_, atol=1e-8)
    assert_allclose(recursive.noise_covariance_, batch.noise_covariance_, rtol=1e-8)


def test_partial_fit_pools_images(colour):
    other = colour[::-1]  # with the same mean
    model = CARModel(1, prior=0).fit(colour).partial_fit(other)
    matrix = naive.car_moments(colour, ORDER_1)[0] + naive.car_moments(other, ORDER_1)[0]
    expected = np.linalg.solve(matrix[:-3, :-3], matrix[:-3, -3:]).T
    assert_allclose(np.hstack(model.coef_), expected, atol=1e-10)
    assert model.n_pixels_ == 2 * 39 * 45


def test_recursion_survives_an_exact_fit(grey):
    stripes = np.broadcast_to(grey[:1], grey.shape)
    batch, recursive = CARModel(prior=0).fit(stripes), CARModel(prior=0).partial_fit(stripes)
    assert_allclose(recursive.coef_, batch.coef_, atol=1e-8)


def test_density_is_students_t(colour):
    colour = colour[:12, :12]
    found = CARModel(1).fit(colour).score_samples(colour)
    matrix, count = naive.car_moments(colour, ORDER_1, "auto")
    coef, noise = naive.car(colour, ORDER_1, "auto")
    freedom = count + 4
    for y, z, place in zip(*naive.design(colour, ORDER_1)):
        leverage = 1 + z.ravel() @ np.linalg.solve(matrix[:-3, :-3], z.ravel())
        scale = noise * (count + 2) * leverage / freedom
        density = multivariate_t(np.hstack(coef) @ z.ravel(), scale, freedom)
        assert found[place] == pytest.approx(density.logpdf(y))
    assert np.isnan(found).sum() == 23


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("options", [{}, {"prior": 1.0}, {"boundary": "toroidal"}])
def test_sequential_densities_sum_to_the_evidence(colour, joint, options):
    model = CARModel(2, joint=joint, **options).fit(colour)
    total = np.nansum(model.score_samples(colour, sequential=True))
    assert total == pytest.approx(model.log_evidence(), rel=1e-10)


def test_residuals(colour):
    colour[7, 7] = np.nan
    model = CARModel(1).fit(colour)
    y, z, places = naive.design(colour, ORDER_1)
    expected = np.full(colour.shape, np.nan)
    expected[*np.transpose(places)] = y - np.einsum("sij,nsj->ni", model.coef_, z)
    assert_allclose(model.residuals(colour), expected, atol=1e-9)
    field = GMRFModel(boundary="toroidal").fit(colour[10:, :, 0])
    assert np.mean(field.residuals(colour[10:, :, 0]) ** 2) == pytest.approx(
        field.noise_covariance_.item()
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("joint", [True, False])
def test_fitting_a_sample_gives_back_the_model(joint):
    blocks = {(0, 1): [[0.5, 0.1], [-0.2, 0.3]], (1, -1): [[0.2, 0], [0.1, 0.4]]}
    image = naive.simulate_car((60, 60), blocks, 0) @ [[2, 1], [0, 1]] + 9
    model = CARModel(2, joint=joint)
    coef, noise = model.fit(image).coef_, model.noise_covariance_
    model.fit(model.sample((400, 400), random_state=0))
    assert_allclose(model.coef_, coef, atol=0.02)
    assert_allclose(model.noise_covariance_, noise, atol=0.06)
    assert_allclose(model.mean_, image.mean(axis=(0, 1)), atol=0.05)


@pytest.mark.parametrize(
    ("model", "coef"),
    [
        (CARModel(1), [0.7, 0.7]),
        (CARModel(1), [1.5, 0.0]),
        (CARModel(1), [0.0, -1.5]),
        (CARModel(1), [0.5, 0.5]),
    ],
)
def test_an_explosive_model_is_repaired(grey, model, coef):
    model.fit(grey).coef_ = np.reshape(coef, (2, 1, 1))
    with pytest.warns(UserWarning, match="multiplied by"):
        sample = model.sample((50, 50), random_state=0)
    assert sample.std() < 4 * grey.std()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("photograph", [data.coffee, data.chelsea, data.immunohistochemistry])
def test_a_gmrf_sample_keeps_contrast_colours_and_grain(photograph):
    image = photograph()[:200, :200].astype(float)
    sample = GMRFModel().fit(image).sample((200, 200), random_state=0)
    covariances = [np.cov(each.reshape(-1, 3).T) for each in (sample, image)]
    assert_allclose(*covariances, rtol=1e-3)
    for axis in (0, 1):
        grain = np.diff(sample, axis=axis).std() / np.diff(image, axis=axis).std()
        assert 0.7 < grain < 1.4


def test_the_sampled_gmrf_is_the_field_that_made_the_image():
    true = {(0, 1): 0.3, (1, 0): -0.15}
    image = naive.simulate_gmrf(128, true, 0)
    image[40:50, 40:50] = np.nan
    sample = GMRFModel(1).fit(image).sample((300, 300), random_state=0)
    assert_allclose(GMRFModel(1).fit(sample).coef_.ravel(), list(true.values()), atol=0.02)


def test_channels_keep_their_own_textures_in_a_gmrf_sample():
    image = np.dstack([naive.simulate_gmrf(64, {s: 0.4}, s[0]) for s in [(0, 1), (1, 0)]])
    model = GMRFModel(1).fit(image)
    assert_allclose(GMRFModel(1).fit(model.sample((200, 200), 0)).coef_, model.coef_, atol=0.03)


@pytest.mark.parametrize("boundary", ["valid", "toroidal"])
def test_a_gmrf_of_pure_stripes_samples_stripes(boundary):
    stripes = np.tile(np.sin(np.arange(64) * np.pi / 4), (64, 1))
    sample = GMRFModel(boundary=boundary).fit(stripes).sample((64, 64), random_state=0)
    assert np.diff(sample, axis=0).std() < np.diff(sample, axis=1).std() / 4


def test_grey_saved_as_rgb_samples_grey(grey):
    model = CARModel().fit(np.dstack([grey] * 3))
    assert_allclose(np.ptp(model.sample((20, 20), 0), axis=2), 0, atol=1e-9)
    assert model.log_evidence() == pytest.approx(CARModel().fit(grey).log_evidence())


@pytest.mark.parametrize("seed", range(3))
def test_selection_finds_a_sparse_neighbourhood(seed):
    image = naive.simulate_car((128, 128), SPARSE, seed)
    chosen = select_neighborhood([image])
    assert chosen == list(SPARSE)
    assert_allclose(
        CAR3DFeatures(neighborhood=chosen).fit_transform([image])[0, :3],
        list(SPARSE.values()),
        atol=0.03,
    )
    field = naive.simulate_gmrf(128, {s: a * 0.55 for s, a in SPARSE.items()}, seed)
    assert select_neighborhood(field, model="gmrf") == list(SPARSE)


def test_selection_keeps_to_its_limits(colour):
    chosen = select_neighborhood([colour, colour[::-1]], radius=2, max_size=3)
    assert len(chosen) == 3
    assert np.hypot(*np.transpose(chosen)).max() <= 2


def test_refusals(grey):
    with pytest.raises(ValueError, match="prior='auto'"):
        CARModel(prior=0).fit(grey).log_evidence()
    with pytest.raises(ValueError, match="flat"):
        GMRFModel().fit(np.ones((20, 20)))
    with pytest.raises(ValueError, match="shape"):
        CARModel().fit(grey).sample(5)
    with pytest.raises(ValueError, match="Lower radius"):
        select_neighborhood([grey[:12, :12]])


def test_changed_parameters_need_a_new_fit(grey):
    with pytest.raises(ValueError, match="fit again"):
        CARModel(1).fit(grey).set_params(order=6).score_samples(grey)


def test_selection_takes_a_stack(grey):
    images = [grey, grey[::-1]]
    assert select_neighborhood(np.array(images), radius=2) == select_neighborhood(images, radius=2)
