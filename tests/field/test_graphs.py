import numpy as np
import pytest
from field_twins import KINDS, make_graph
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from sklearn_mrf.field import (
    Geometry,
    SparseGraph,
    diffuse,
    find_patches,
    geodesic_distances,
    make_energy,
)


@pytest.fixture(params=KINDS)
def case(request, random):
    return make_graph(request.param, (4, 5, 6), random, connectivity=2, spacing=(2, 1, 1))


def dense(graph):
    tails, heads, weights = graph.edges()
    half = sparse.coo_array((weights, (tails, heads)), shape=(graph.n_sites,) * 2).toarray()
    return half + half.T


def test_edges_list_each_pair_once_and_in_order(case):
    graph, weights = case
    assert_allclose(dense(graph), weights, rtol=1e-6)
    tails, heads, _ = graph.edges()
    assert (tails < heads).all()


def test_sums_over_pairs(case, random):
    graph, weights = case
    values = random.normal(size=(3, graph.n_sites))
    spread = graph.scatter(values, np.nan)
    assert_array_equal(graph.gather(spread), values)
    assert_allclose(graph.neighbor_sum(spread), graph.scatter(values @ weights, 0), atol=1e-5)

    labels = values.argmax(axis=0).astype(np.int16)
    between = np.eye(3)[labels].T @ weights @ np.eye(3)[labels]
    borders = between - np.diag(between.diagonal())
    spread = graph.scatter(labels, -1)
    assert_allclose(graph.borders(spread, 3), borders, rtol=1e-6)
    assert_allclose(graph.count_pairs(spread), [weights.sum() / 2, borders.sum() / 2], rtol=1e-6)


def test_subgraph_keeps_the_weights(case, random):
    graph, weights = case
    keep = random.random(graph.n_sites) < 0.6
    assert_allclose(dense(graph.subgraph(keep)), weights[keep][:, keep], rtol=1e-6)


@pytest.mark.parametrize("kind", ["lattice", "sparse"])
def test_patches_are_the_components_of_equal_labels(kind, random):
    graph, weights = make_graph(kind, (9, 9), random)
    labels = random.integers(2, size=graph.n_sites)
    _, expected = connected_components((weights > 0) & (labels[:, None] == labels))
    found = graph.gather(find_patches(graph, graph.scatter(labels, -1)))
    assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_no_run_of_a_sparse_graph_holds_two_neighbours(random):
    half = sparse.csr_array((np.ones(40000), random.integers(20000, size=(2, 40000))))
    half.resize((20000, 20000))
    graph = SparseGraph.from_adjacency((sparse.triu(half, 1) + sparse.triu(half, 1).T).tocsr())
    runs = np.repeat(np.arange(len(graph.runs)), np.diff(graph.runs).ravel())
    assert len(runs) == 20000
    for here, there, _ in graph.pairs():
        assert (runs[here] != runs[there]).all()


def test_critical_beta_follows_the_scale_of_the_weights():
    lattice = Geometry.check(2, 1, None).lattice(np.ones((12, 12), bool))
    graph = SparseGraph.from_adjacency(sparse.csr_array(dense(lattice) / 100))
    assert graph.critical_beta(3) == pytest.approx(100 * lattice.critical_beta(3))


def test_scores_of_the_wrong_shape_are_refused(case):
    with pytest.raises(ValueError, match="a row for each site"):
        make_energy(case[0], 2, lambda rows: np.zeros((3, 2)))


@pytest.mark.parametrize("kind", ["lattice", "sparse"])
def test_cells_are_small_and_close(kind):
    graph = Geometry.check(2, 1, None).lattice(np.ones((30, 31), bool))
    if kind == "sparse":
        graph = SparseGraph.from_adjacency(sparse.csr_array(dense(graph)))
    cells = graph.cells(4)
    assert np.bincount(cells).max() == 16
    assert graph.agreement(graph.scatter(cells, -1)) > 0.6


def test_geodesic_distances_are_dijkstras(random):
    graph, _ = make_graph("lattice", (12, 13), random, connectivity=2)
    tails, heads, _ = graph.edges()
    lengths = random.gamma(1, size=len(tails)).astype(np.float32)
    matrix = sparse.csr_array((lengths, (tails, heads)), shape=(graph.n_sites,) * 2)
    expected = dijkstra(matrix.toarray(), directed=False, indices=[5, 90], min_only=True)
    is_source = np.isin(np.arange(graph.n_sites), [5, 90])
    assert_allclose(geodesic_distances(is_source, tails, heads, lengths, 10), expected, 1e-5)


def test_diffusion_averages_each_site_with_its_neighbours(case, random):
    graph, weights = case
    values = random.normal(size=(2, graph.n_sites))
    step = (np.eye(graph.n_sites) + weights) / (1 + weights.sum(axis=0))
    assert_allclose(diffuse(values, graph, 2), values @ step @ step, atol=1e-6)
