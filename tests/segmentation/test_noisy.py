"""The defaults without labels, under noise that is not normal or not independent."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.stats import multivariate_normal, multivariate_t
from skimage import data

from sklearn_mrf import GaussianEmission, HistogramEmission, HMRFSegmenter
from sklearn_mrf.emissions import Mixture


def field(random, blur):
    values = gaussian_filter(random.normal(size=(160, 160)), blur)
    return values / values.std()


TRUTH = (field(np.random.default_rng(5), 8) > 0).astype(int)
NOISES = {
    "speckle": lambda random: random.exponential(1 + 2 * TRUTH),
    "shared speckle": lambda random: np.hypot(field(random, 1), field(random, 1)) * (1 + 2 * TRUTH),
    "few photons": lambda random: random.poisson(0.05 + 0.35 * TRUTH),
    "heavy tails": lambda random: TRUTH + 0.3 * random.standard_cauchy(TRUTH.shape),
    "impulses": lambda random: np.where(
        random.random(TRUTH.shape) < 0.1,
        random.choice([0, 255], TRUTH.shape),
        random.normal(100 + 40 * TRUTH, 15),
    ),
    "grain": lambda random: TRUTH + 0.6 * field(random, 1),
}


@pytest.mark.parametrize("name", NOISES)
def test_regions_are_found_under_any_noise(random, name):
    model = HMRFSegmenter(2, random_state=0).fit(NOISES[name](random))
    assert isinstance(model.emission_, HistogramEmission)
    assert np.mean(model.labels_ == TRUTH) > 0.93
    later = pickle.loads(pickle.dumps(model)).predict(NOISES[name](random))
    assert np.mean(later == TRUTH) > 0.93


def test_histograms_can_be_asked_for(random):
    for image in (NOISES["heavy tails"](random), random.normal(TRUTH, 0.5)):
        model = HMRFSegmenter(2, emission="histogram", random_state=0).fit(image)
        assert isinstance(model.emission_, HistogramEmission)
        assert np.mean(model.labels_ == TRUTH) > 0.97
    speckle = NOISES["speckle"](random)
    assert HMRFSegmenter(emission="histogram").fit(speckle, TRUTH).score(speckle, TRUTH) > 0.95


def test_classes_are_counted_under_speckle(random):
    truth = np.argmax([field(random, 9) for _ in range(3)], axis=0)
    model = HMRFSegmenter("auto", random_state=0).fit(random.exponential(5.0**truth))
    assert np.mean(model.labels_ == truth) > 0.93


def test_a_named_emission_and_a_textbook_beta_stay_gaussian(random):
    image = NOISES["speckle"](random)
    for options in ({"emission": "gaussian"}, {"beta": "mfa", "solver": "icm"}):
        model = HMRFSegmenter(2, random_state=0, tol=0.01, **options).fit(image)
        assert isinstance(model.emission_, GaussianEmission)


def test_stars_among_few_photons_are_no_tail(random):
    stars = random.random(TRUTH.shape) < 0.003
    labels = HMRFSegmenter(2, random_state=0).fit_predict(random.poisson(1 + 20 * stars))
    assert np.count_nonzero(labels != stars) < 0.1 * stars.sum()


@pytest.mark.parametrize("noise", ["speckle", "impulses"])
def test_print_survives_noise(random, noise):
    page = data.page()
    ink = HMRFSegmenter(2, random_state=0).fit_predict(page) == 0
    noisy = page * random.gamma(30, size=page.shape)
    if noise == "impulses":
        noisy = np.where(
            random.random(page.shape) < 0.05, random.choice([0, 255], page.shape), page
        )
    found = HMRFSegmenter(2, random_state=0).fit_predict(noisy) == 0
    assert np.sum(ink & found) / np.sum(ink | found) > 0.5


def test_one_class_is_not_found_in_silence(random):
    with pytest.warns(UserWarning, match="every pixel gets the same label"):
        assert not HMRFSegmenter("auto", random_state=0).fit_predict(field(random, 0)[:48]).any()


def test_histograms_give_each_count_its_frequency(random):
    y = np.arange(40_000) % 2
    X = random.poisson(0.2 + y)[:, None]
    scores = HistogramEmission().fit(X, y).log_likelihood([[0], [1], [2], [1e9]])
    frequencies = [[np.mean(X[y == k] == count) for k in (0, 1)] for count in range(3)]
    assert_allclose(np.exp(scores[:3]), frequencies, atol=1e-3)
    assert 0 < scores[3, 1] - scores[3, 0] < 6


def test_histograms_follow_the_order_of_values(random):
    y = np.arange(600) % 3
    X = random.normal(y[:, None], 1, (600, 2))
    plain, bent = (HistogramEmission().fit(x, y).log_likelihood(x) for x in (X, np.arcsinh(X)))
    assert_array_equal(plain, bent)


def test_histograms_take_a_constant_image():
    model = HMRFSegmenter(2, emission="histogram")
    with pytest.warns(UserWarning, match="empty"):
        assert not model.fit_predict(np.ones((9, 9))).any()


@pytest.mark.parametrize("n_values", [1, 3, 9])
def test_component_scores_are_scipys(random, n_values):
    roots = random.normal(size=(3, n_values, n_values + 2))
    mixture = Mixture(np.array([0.3, 0, 0.7]), random.normal(size=(3, n_values)), roots @ roots.mT)
    X = random.normal(size=(n_values, 700))
    normal = mixture.component_scores(X)
    student = mixture.component_scores(X, 4)
    assert (normal[1] == -np.inf).all()
    for m in (0, 2):
        weight, mean, covariance = (part[m] for part in mixture)
        expected = multivariate_normal(mean, covariance).logpdf(X.T) + np.log(weight)
        assert_allclose(normal[m], expected)
        assert np.ptp(student[m] - multivariate_t(mean, covariance, 4).logpdf(X.T)) < 1e-9


def test_a_photograph_keeps_its_detail():
    """Its colours vary far from normally, which is no reason to doubt them."""
    image = data.coffee()[::2, ::2]
    model = HMRFSegmenter(3, random_state=0).fit(image)
    unsmoothed = model.log_likelihood(image).argmax(axis=-1)
    assert model.beta_ < 3
    assert np.mean(model.labels_ == unsmoothed) > 0.93
