"""Large lattices are solved band by band. Here the bands are made tiny."""

from dataclasses import replace

import numpy as np
import pytest
from field_twins import THOROUGH, random_problem
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_mrf._parallel import threads_for_parts
from sklearn_mrf.field import SOLVERS, Geometry, Stopping, _lattice, _maxflow, make_energy


def in_bands(energy):
    graph = replace(energy.graph)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_lattice, "_BAND_SLOTS", 1)
        patch.setattr(_lattice, "_BAND_LAYERS", 4)
        assert len(graph.bands) > 1
    return energy._replace(graph=graph)


@st.composite
def energies(draw, n_classes):
    # The rows of the first are longer than a run, so that bands also part within a row.
    shape = draw(st.sampled_from([(19, 700), (90, 31), (41, 9, 8)]))
    random = np.random.default_rng(draw(st.integers(0, 1000)))
    geometry = Geometry.check(len(shape), draw(st.integers(1, 2)), None)
    graph = geometry.lattice(random.random(shape) < draw(st.sampled_from([0.8, 1])))
    scores = random.normal(size=(graph.n_sites, n_classes))
    return make_energy(graph, n_classes, scores.__getitem__, draw(st.sampled_from([0.2, 0.5, 3])))


@settings(max_examples=25)
@given(energies(2), st.sampled_from([30, 10**7]))
def test_the_cut_is_as_exact_in_bands(energy, work_per_call):
    lowest = energy.value(SOLVERS["graph_cut"](energy, THOROUGH).labels)
    banded = in_bands(energy)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_maxflow, "_WORK_PER_CALL", work_per_call)
        labels = SOLVERS["graph_cut"](banded, THOROUGH).labels
    assert energy.value(labels) == pytest.approx(lowest, abs=1e-3)
    assert banded.value(labels) == pytest.approx(lowest, abs=1e-3)


@settings(max_examples=16)
@given(energies(3), st.sampled_from(["auto", "icm", "gibbs", "mean_field"]))
def test_threads_change_no_label(energy, solver):
    energy = in_bands(energy)
    stopping = Stopping(max_iter=4, tol=1e-3, seed=0)
    alone = SOLVERS[solver](energy, stopping).labels
    with threads_for_parts(3):
        assert_array_equal(SOLVERS[solver](energy, stopping).labels, alone)


@pytest.mark.parametrize("kind", ["lattice", "weighted"])
def test_an_icm_sweep_updates_the_even_sites_of_a_run_and_then_the_odd(random, kind):
    problem = random_problem(kind, (9, 14), 4, 0.6, random, connectivity=2)
    graph = problem.energy.graph
    site_of = graph.scatter(np.arange(graph.n_sites), -1)
    expected = problem.scores.argmax(axis=1)
    for first, stop in graph.runs:
        for site in site_of[np.r_[first:stop:2, first + 1 : stop : 2]]:
            if site >= 0:
                fields = problem.scores[site] + 0.6 * problem.weights[site] @ np.eye(4)[expected]
                expected[site] = fields.argmax()
    labels = SOLVERS["icm"](problem.energy, Stopping(1, 0, 0)).labels
    assert_array_equal(problem.sites(labels), expected)
