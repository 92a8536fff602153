import numpy as np
import pytest
from field_twins import (
    KINDS,
    THOROUGH,
    loopy_marginals,
    make_problem,
    random_problem,
    tiny_problems,
)
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import log_softmax, softmax

from sklearn_mrf.field import (
    BeliefPropagation,
    SparseGraph,
    Stopping,
    gibbs_marginals,
    mean_field_sweep,
    pseudolikelihood_slope,
    site_probabilities,
)


def propagate(energy, n_iter):
    graph = energy.graph
    passing = BeliefPropagation(graph, energy.n_classes)
    return passing.update(graph.gather(energy.scores), energy.finite_beta, n_iter).T


@given(tiny_problems(st.integers(2, 4)))
def test_mean_field_solves_its_equations(problem):
    state = site_probabilities(problem.energy)
    for _ in range(THOROUGH.max_iter):
        if mean_field_sweep(problem.energy, state) <= THOROUGH.tol:
            break
    proba = problem.sites(state)
    fields = problem.scores + problem.energy.beta * problem.weights @ proba
    assert_allclose(proba, softmax(fields, axis=1), atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_gibbs_has_the_right_marginals(random, kind):
    problem = random_problem(kind, (2, 4), 3, 0.5, random, connectivity=2)
    found = gibbs_marginals(problem.energy, Stopping(10000, 0, 0))
    assert_allclose(problem.sites(found), problem.marginals(), atol=0.025)


def test_belief_propagation_is_exact_on_a_chain(random):
    problem = random_problem("weighted", (1, 8), 3, 1.5, random)
    assert_allclose(propagate(problem.energy, 1), problem.marginals(), atol=1e-6)


@pytest.mark.parametrize(("kind", "n_classes"), [("lattice", 3), ("weighted", 3), ("sparse", 8)])
def test_belief_propagation_finds_the_loopy_fixed_point(random, kind, n_classes):
    problem = random_problem(kind, (5, 6), n_classes, 0.5, random)
    expected = loopy_marginals(problem.scores, problem.weights, 0.5)
    assert_allclose(propagate(problem.energy, 200), expected, atol=1e-5)


@pytest.mark.parametrize("beta", [1, 1e300])
def test_belief_propagation_survives_a_hub(random, beta):
    star = sparse.lil_array((3000, 3000))
    star[0, 1:] = 1
    graph = SparseGraph.from_adjacency((star + star.T).tocsr())
    scores = random.normal(size=(3000, 8))
    scores[:, 5] += 1
    scores[0, 2] = -np.inf
    problem = make_problem(graph, None, scores, beta)
    proba = propagate(problem.energy, 10)
    assert_allclose(proba[0], np.eye(8)[5], atol=1e-6)
    assert_allclose(proba[1:], softmax(scores[1:] + min(beta, 50) * proba[0], axis=1), atol=1e-4)


@pytest.mark.parametrize("kind", ["lattice", "sparse"])
def test_pseudolikelihood_slope_is_its_derivative(random, kind):
    problem = random_problem(kind, (8, 9), 3, 0.7, random)
    labels = problem.sites(problem.energy.best)
    counts = problem.weights @ np.eye(3)[labels]
    low, middle, high = (
        log_softmax(beta * counts, axis=1)[np.arange(len(labels)), labels].sum()
        for beta in (0.699, 0.7, 0.701)
    )
    expected = (high - low) / 2e-3, (2 * middle - high - low) / 1e-6
    assert_allclose(pseudolikelihood_slope(problem.energy, problem.energy.best), expected, 1e-4)
