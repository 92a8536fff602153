import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_flow
from scipy.special import softmax
from sklearn.exceptions import ConvergenceWarning

from sklearn_mrf import segment
from sklearn_mrf.segmentation._lattice import Geometry, make_field
from sklearn_mrf.segmentation._solvers import SOLVERS, Effort, gibbs_marginals


@st.composite
def problems(draw, n_classes):
    """Return scores on a tiny lattice, the options of `segment`, and the lattice's pairs."""
    shape = draw(st.sampled_from([(3, 3), (1, 7), (4, 2), (2, 2, 2), (1, 3, 3)]))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    scores = random.normal(size=(*shape, draw(n_classes)))
    if draw(st.booleans()):
        scores.reshape(-1, scores.shape[-1])[[2, 5], [0, 1]] = -np.inf
    if draw(st.booleans()):
        scores.reshape(-1, scores.shape[-1])[4, 0] = np.nan
    geometry = {
        "connectivity": draw(st.integers(1, len(shape))),
        "spacing": draw(st.sampled_from([None, (2, 0.5, 1)[: len(shape)]])),
    }
    edges = naive.pairs(~np.isnan(scores).any(axis=-1), **geometry)
    beta = draw(st.sampled_from([0.2, 0.6, 2.0]))
    return scores, {"beta": beta, "ndim": len(shape), "class_axis": -1, **geometry}, edges


@settings(max_examples=150)
@given(problems(st.just(2)))
def test_two_class_cut_is_the_global_minimum(problem):
    scores, options, edges = problem
    _, energies = naive.all_labellings(scores, options["beta"], edges)
    assert segment(scores, **options).energy == pytest.approx(energies.min(), abs=1e-5)


@given(problems(st.just(3)))
def test_no_expansion_improves_the_cut(problem):
    scores, options, edges = problem
    result = segment(scores, solver="graph_cut", **options)
    labellings, energies = naive.all_labellings(scores, options["beta"], edges)
    for label in range(3):
        is_move = (labellings == result.labels) | (labellings == label)
        assert energies[is_move.reshape(len(energies), -1).all(axis=1)].min() > result.energy - 1e-5


@pytest.mark.parametrize(("shape", "beta"), [((60, 70), 3), ((60, 70), 40), ((12, 13, 14), 4)])
def test_cut_equals_scipys_maximum_flow(random, shape, beta):
    gain = random.integers(-15, 16, shape)
    index = np.arange(gain.size).reshape(shape)
    source, sink = gain.size, gain.size + 1
    arcs = [(source, p, g) if g > 0 else (p, sink, -g) for p, g in enumerate(gain.flat)]
    for a, b, _ in naive.pairs(np.ones(shape, bool)):
        arcs += [(index[a], index[b], beta), (index[b], index[a], beta)]
    tails, heads, capacities = np.array(arcs, np.int32).T
    graph = csr_array((capacities, (tails, heads)), shape=(sink + 1, sink + 1))
    lowest = maximum_flow(graph, source, sink).flow_value - gain.clip(0).sum()
    assert segment(np.stack([0 * gain, gain], -1), beta=beta, ndim=len(shape)).energy == lowest


@given(problems(st.integers(2, 5)), st.sampled_from(list(SOLVERS)))
def test_reports_are_true(problem, solver):
    scores, options, edges = problem
    result = segment(scores, solver=solver, random_state=0, **options)
    labels = result.labels
    assert_array_equal(labels < 0, np.isnan(scores).any(axis=-1))
    expected = naive.energy(scores, labels, options["beta"], edges)
    assert np.isfinite(expected)
    assert result.energy == pytest.approx(expected, abs=1e-5)
    equal = [labels[a] == labels[b] for a, b, _ in edges]
    assert result.agreement == pytest.approx(np.average(equal, weights=[e[2] for e in edges]))


@pytest.mark.parametrize("solver", ["auto", "icm", "annealing"])
@pytest.mark.parametrize("shape", [(3, 1100), (7, 8, 9)])
def test_map_solvers_end_in_a_local_minimum(random, solver, shape):
    scores = random.normal(size=(*shape, 3))
    options = {"ndim": len(shape), "connectivity": 2, "random_state": 0}
    labels = segment(scores, beta=0.3, solver=solver, **options).labels
    edges = naive.pairs(np.ones(shape, bool), 2)
    fields = scores + 0.3 * naive.neighbour_counts(np.eye(3)[labels], edges)
    assert_array_equal(fields.argmax(axis=-1), labels)


@given(problems(st.integers(2, 4)))
def test_probabilities_solve_the_mean_field_equations(problem):
    scores, options, edges = problem
    proba = segment(scores, return_proba=True, tol=1e-7, max_iter=3000, **options).proba
    expected = softmax(scores + options["beta"] * naive.neighbour_counts(proba, edges), axis=-1)
    assert_allclose(proba, expected, atol=1e-5)


def test_gibbs_has_the_right_marginals(random):
    scores = random.normal(size=(2, 4, 3))
    scores[1, 1, 2] = -np.inf
    valid = np.ones((2, 4), bool)
    labellings, energies = naive.all_labellings(scores, 0.6, naive.pairs(valid, 2))
    expected = np.tensordot(softmax(-energies), np.eye(3)[labellings], 1)
    lattice = Geometry.check(2, 2, None).lattice(valid)
    field = make_field(lattice, 3, scores.reshape(-1, 3))
    found = lattice.unframed(gibbs_marginals(field, 0.6, Effort(20000, 0, 0)))
    assert_allclose(np.moveaxis(found, 0, -1), expected, atol=0.02)


@pytest.mark.parametrize("solver", SOLVERS)
def test_extreme_betas(random, solver):
    scores = random.normal(size=(20, 20, 3))
    plain = segment(scores, beta=0, solver=solver, return_proba=True)
    assert_array_equal(plain.labels, scores.argmax(axis=-1))
    assert_allclose(plain.proba, softmax(scores, axis=-1), atol=1e-6)
    for beta in (1e6, 1e300):
        stiff = segment(scores, beta=beta, solver=solver, return_proba=True, random_state=0)
        assert np.isfinite(stiff.energy)
        assert np.isfinite(stiff.proba).all()


@pytest.mark.parametrize("solver", ["icm", "mean_field", "graph_cut"])
def test_running_out_of_iterations_warns(random, solver):
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        result = segment(random.normal(size=(40, 40, 3)), beta=1, solver=solver, max_iter=1)
    assert not result.converged


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        (np.full((9, 9, 2), 0.5), {}, "np.log"),
        (np.zeros((2, 9, 9)), {}, "class_axis"),
        (np.zeros((5, 9, 9, 2)), {}, "ndim"),
        (np.full((9, 9, 2), -np.inf), {}, "every class"),
        (np.full((9, 9, 2), np.inf), {}, "inf"),
        (np.zeros((9, 9, 2)), {"spacing": (1, 0)}, r"greater than 0; got \(1, 0\)"),
        (np.zeros((9, 9, 2)), {"connectivity": 3}, "ndim=2, connectivity"),
        (np.zeros((9, 9, 2)), {"beta": -1}, "beta"),
        (np.zeros((9, 9, 2)), {"solver": "best"}, "graph_cut"),
        (np.zeros((2, 2, 5000)), {"class_axis": -1}, "limits"),
    ],
)
def test_refusals(scores, options, message):
    with pytest.raises(ValueError, match=message):
        segment(scores, **options)


def test_classes_first(random):
    scores = random.normal(size=(3, 9, 11))
    expected = segment(np.moveaxis(scores, 0, -1)).labels
    assert_array_equal(segment(scores, class_axis=0).labels, expected)


def test_tied_labellings_do_not_keep_the_cut_going(random):
    seen = np.where(random.random((120, 120)) < 0.4, random.integers(3, size=(120, 120)), 0)
    scores = np.log(np.where(np.eye(3)[seen], 0.85, 0.075))
    for beta in np.linspace(0.3, 2.2, 30):
        assert segment(scores, beta=beta, tol=0).n_iter < 10
