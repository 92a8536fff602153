import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter

from sklearn_mrf import segment
from sklearn_mrf.datasets import make_chequerboard
from sklearn_mrf.segmentation import _auto
from sklearn_mrf.segmentation._lattice import Geometry
from sklearn_mrf.segmentation._pilot import Pilot
from sklearn_mrf.segmentation._tally import correlation_length, tally_labels


def blobs(random, shape=(128, 128), scale=8, n_classes=3):
    return np.argmax(
        [gaussian_filter(random.normal(size=shape), scale) for _ in range(n_classes)], 0
    )


def evidence(random, truth, deviation, blur=0):
    noise = gaussian_filter(random.normal(size=truth.shape), blur)
    image = truth + deviation * noise / noise.std()
    return -0.5 * ((image[..., None] - np.arange(truth.max() + 1)) / deviation) ** 2


def literal_pilot(scores, valid, spacing, betas):
    """Yield the labels after each beta, with a message for both directions of every pair."""
    edges = naive.pairs(valid, 1, spacing)
    weights = {(a, b): w for a, b, w in edges} | {(b, a): w for a, b, w in edges}
    messages = {pair: np.zeros(scores.shape[-1]) for pair in weights}
    sites, labels = list(map(tuple, np.argwhere(valid))), np.full(valid.shape, -1)
    share = 1 / sum(min(spacing) / size for size in spacing)
    for beta in betas:
        for order in (sites, sites[::-1]):
            for index, site in enumerate(order):
                belief = scores[site] + sum(m for (_, to), m in messages.items() if to == site)
                labels[site] = belief.argmax()
                for later in order[index + 1 :]:
                    if (site, later) in weights:
                        value = share * belief - messages[later, site]
                        bond = beta * weights[site, later]
                        messages[site, later] = np.maximum(value - value.max(), -bond)
        yield labels[valid]


@pytest.mark.parametrize("n_classes", [3, 8])
@pytest.mark.parametrize(("shape", "spacing"), [((7, 9), (1, 1)), ((4, 5, 4), (2, 1, 1))])
def test_pilot_passes_tree_reweighted_messages(random, shape, spacing, n_classes):
    valid, scores = random.random(shape) < 0.9, random.normal(size=(*shape, n_classes))
    pilot = Pilot(Geometry.check(len(shape), 1, spacing).lattice(valid), n_classes)
    sites, betas = np.ascontiguousarray(scores[valid].T, np.float32), [0.4, 1.2, 0.7]
    for beta, expected in zip(betas, literal_pilot(scores, valid, spacing, betas)):
        assert_array_equal(pilot.update(sites, beta), expected)


def test_tally_adds_up_what_the_labels_overrule(random):
    scores = random.normal(size=(4, 200)).astype(np.float32)
    scores -= scores.max(axis=0)
    labels = random.integers(3, size=200, dtype=np.int16)  # the last class is empty
    patches = random.integers(70, size=200, dtype=np.int32)
    tally, loss = tally_labels(scores, labels, patches), -scores[labels, np.arange(200)]
    assert_array_equal(tally.sizes, np.bincount(labels, minlength=4))
    assert_allclose(tally.sums, [scores[:, labels == k].sum(axis=1) for k in range(4)], rtol=1e-5)
    assert_array_equal(tally.loss, loss)
    assert_allclose(tally.residual, loss - [loss[labels == k].mean() for k in labels], atol=1e-5)
    n_islands = sum(loss[patches == patch].all() for patch in patches)
    assert tally.island_share == pytest.approx((n_islands + 1) / (np.count_nonzero(loss) + 1))


def test_correlation_length_stays_within_regions(random):
    valid = random.random((30, 40)) < 0.95
    labels = np.where(valid, blobs(random, valid.shape, 3), -1).astype(np.int16)
    residual = gaussian_filter(random.normal(size=valid.shape), 1).astype(np.float32)
    covariance = [
        np.mean(
            [
                values[i] * values[i + lag]
                for line, values in [*zip(labels, residual), *zip(labels.T, residual.T)]
                for i in range(len(line) - lag)
                if line[i] >= 0 and len(set(line[i : i + lag + 1])) == 1
            ]
        )
        for lag in range(7)
    ]
    lattice = Geometry.check(2, 1, None).lattice(valid)
    framed = lattice.framed(residual, 0), lattice.framed(labels, -1)
    found = correlation_length(*framed, lattice.steps[2:])
    assert found == pytest.approx(1 + 2 * sum(covariance[1:]) / covariance[0], rel=1e-4)


@pytest.mark.parametrize("factor", [1e-4, 0.3, 1e4])
def test_scaling_and_offsets_change_only_the_unit_of_beta(random, factor):
    scores = evidence(random, blobs(random), 0.6, blur=1)
    offsets = random.normal(0, 10, (128, 128, 1))
    plain, moved = (segment(s, return_proba=True) for s in (scores, factor * (scores + offsets)))
    assert moved.beta == pytest.approx(factor * plain.beta, rel=1e-3)
    assert_array_equal(moved.labels, plain.labels)
    assert_allclose(moved.proba, plain.proba, atol=1e-2)


def test_board_is_restored():
    image, truth = make_chequerboard(random_state=1)
    labels = segment(np.log(np.where(image[..., None] == [0, 1], 0.7, 0.3))).labels
    assert np.mean(labels != truth) < 0.03


def test_thin_lines_survive(random):
    truth = np.zeros((128, 128), int)
    truth[8::16] = truth[:, 8::32] = 1
    scores = evidence(random, truth, 0.3)
    labels = segment(scores).labels
    assert labels[truth == 1].mean() > 0.8
    assert np.mean(labels != truth) < np.mean(scores.argmax(axis=-1) != truth) / 2


def test_rare_class_survives(random):
    truth = blobs(random, scale=12, n_classes=2)
    truth[(np.indices(truth.shape) % 50 // 5 == 2).all(axis=0)] = 2
    labels = segment(evidence(random, truth, 0.5)).labels
    assert np.mean(labels[truth == 2] == 2) > 0.85
    assert np.mean(labels != truth) < 0.02


def test_shared_noise_gets_a_larger_beta(random):
    truth = blobs(random, scale=12)
    white, shared = (segment(evidence(random, truth, 0.6, blur)).beta for blur in (0, 1.5))
    assert shared > 1.5 * white


def test_clean_evidence_is_left_alone(random):
    truth = blobs(random, scale=2)
    assert_array_equal(segment(evidence(random, truth, 0.05)).labels, truth)


@pytest.mark.parametrize("options", [{}, {"connectivity": 2}, {"spacing": (1, 8)}])
def test_default_is_near_the_best_fixed_beta(random, options):
    truth = blobs(random, scale=5)
    scores = evidence(random, truth, 0.7)
    ours, *fixed = (
        np.mean(segment(scores, beta=beta, **options).labels != truth)
        for beta in ("auto", 0.5, 0.7, 1, 1.4, 2, 3, 4)
    )
    assert ours < 1.25 * min(fixed)


@pytest.mark.parametrize("blur", [0, 1])
def test_probabilities_are_calibrated(random, blur):
    truth = blobs(random, scale=6)
    proba = segment(evidence(random, truth, 0.6, blur), return_proba=True).proba
    confidence, is_right = proba.max(axis=-1).ravel(), (proba.argmax(axis=-1) == truth).ravel()
    gaps = np.bincount((10 * confidence).astype(int), confidence - is_right)
    assert np.abs(gaps).sum() / truth.size < 0.05


def test_sample_gets_about_the_beta_of_the_whole(random, monkeypatch):
    scores = evidence(random, blobs(random, (512, 512)), 0.6, blur=1)
    whole = segment(scores, solver="icm").beta
    monkeypatch.setattr(_auto, "_SAMPLE", (2**15, 2**15))
    sampled = segment(scores, solver="icm").beta
    assert sampled != whole
    assert sampled == pytest.approx(whole, rel=0.15)
