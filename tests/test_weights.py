import tracemalloc

import numpy as np
import pytest
from support import brute_balls, brute_knn, literal_weights, sheet

import pymanifold as pm
from pymanifold.neighbors import pattern

rng = np.random.default_rng(0)
BALLS = {
    "interval": (pm.Interval().grid(300), 0.05, 1),
    "interval with ties": (pm.Interval().grid(201), 0.05, 1),
    "uneven line with copies": (
        np.r_[rng.random(300) ** 2, np.full(5, 0.5), 1e3 + rng.random(90)][:, None],
        0.1,
        1,
    ),
    "disc": (pm.Disc().grid(30), 0.25, 2),
    "disc with ties": (pm.Disc().grid(21), 0.5, 2),
    "stretched annulus": (pm.Annulus(0.4).grid(30) * [1, 0.5] + 3, 0.2, 2),
    "grid with gaps": (pm.Disc().grid(30)[rng.random(648) < 0.7], 0.3, 2),
    "ball": (pm.Ball(3).grid(12), 0.45, 3),
    "4-ball": (pm.Ball(4).grid(8), 0.6, 4),
    "wider than the grid": (pm.Disc().grid(9), 3.0, 2),
    "scattered": (pm.Disc().sample(501, 0), 0.3, 2),
    "cap": (pm.SphericalCap(1.0).grid(25), 0.3, 2),
    "few neighbours in many dimensions": (
        pm.Disc().sample(300, 0) @ rng.random((2, 40)) / 4,
        0.4,
        2,
    ),
}


@pytest.mark.parametrize("name", BALLS)
def test_balls_match_the_literal_solve(name):
    X, eps, dim = BALLS[name]
    X = np.random.default_rng(1).permutation(X)
    expected = literal_weights(X, brute_balls(X, eps), len(X) * eps ** (dim + 3))
    W, A, operator = (
        make(X, eps, dim=dim) for make in (pm.lle_weights, pm.lle_matrix, pm.lle_operator)
    )
    np.testing.assert_allclose(W.toarray(), expected, atol=1e-12)
    expected = np.eye(len(X)) - expected
    np.testing.assert_allclose(A.toarray(), expected, atol=1e-12)
    assert all(
        (np.diff(row) > 0).all() for M in (W, A) for row in np.split(M.indices, M.indptr[1:-1])
    )
    for vectors in (np.cos(np.arange(len(X))), np.eye(len(X))[:, :43] * (1 + 2j)):
        np.testing.assert_allclose(operator @ vectors, expected @ vectors, atol=1e-11)
        np.testing.assert_allclose(operator.T @ vectors, expected.T @ vectors, atol=1e-11)
    np.testing.assert_allclose(operator.rmatvec(X[:, 0]), expected.T @ X[:, 0], atol=1e-8)


@pytest.mark.parametrize("k", [1, 2, 12, 150])
def test_nearest_neighbours_match_the_literal_solve(k):
    X = sheet(n=300)[0] / 10
    distances, neighbors = brute_knn(X, k)
    eps = np.median(distances[:, -1])
    for c, ridge in ("paper", 300 * eps**5), (None, k * eps**2 * (k / 300) ** 0.5):
        expected = literal_weights(X, neighbors, ridge)
        np.testing.assert_allclose(
            pm.lle_weights(X, n_neighbors=k, dim=2, c=c).toarray(), expected, atol=1e-11
        )
        np.testing.assert_allclose(
            pm.lle_operator(X, n_neighbors=k, dim=2, c=c) @ X, X - expected @ X, atol=1e-11
        )
    given = pm.lle_matrix(X, n_neighbors=k, c=0.1).toarray()
    np.testing.assert_allclose(given, np.eye(300) - literal_weights(X, neighbors, 0.1), atol=1e-11)


def traced_peak(work):
    work()
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("X", "eps"), [(pm.Interval().grid(20_000), 0.05), (pm.Disc().grid(161), 0.2)]
)
def test_operator_stores_no_matrix_on_a_shuffled_line_or_grid(X, eps):
    X = np.random.default_rng(0).permutation(X)
    # A stored row would take over 8,000 bytes.
    assert traced_peak(lambda: pm.lle_operator(X, eps))[1] < 1000 * len(X)


def test_assembly_needs_little_more_than_its_result():
    A, peak = traced_peak(lambda: pm.lle_matrix(pm.Disc().grid(100), 0.2))
    assert peak < 1.2 * (A.data.nbytes + A.indices.nbytes)


def test_indices_widen_when_there_are_too_many_entries(monkeypatch):
    assert (pattern.index_type(2**31 - 1), pattern.index_type(2**31)) == (np.int32, np.int64)
    X = pm.Disc().sample(300, 0)
    narrow = pm.lle_matrix(X, 0.4)
    monkeypatch.setattr(pattern, "index_type", lambda entries: np.int64)
    wide = pm.lle_matrix(X, 0.4)
    assert (narrow.indices.dtype, wide.indices.dtype, wide.indptr.dtype) == (
        np.int32,
        np.int64,
        np.int64,
    )
    assert (narrow != wide).nnz == 0


@pytest.mark.parametrize("make", [pm.lle_weights, pm.lle_matrix, pm.lle_operator])
@pytest.mark.parametrize(
    ("X", "arguments", "message"),
    [
        (
            np.r_[pm.Disc().sample(99, 0), [[5, 5]]],
            {"eps": 0.6},
            "no neighbour.*row 99.*larger eps",
        ),
        (pm.Disc().grid(10), {"eps": 0.01}, "no neighbour"),
        (pm.Interval().grid(10), {"eps": 0.01}, "no neighbour"),
        (pm.Disc().grid(10), {"eps": 0}, "eps must be positive"),
        (pm.Disc().grid(10), {}, "give eps"),
        (pm.Interval().grid(10), {"n_neighbors": 10}, "n_neighbors must be between 1 and 9"),
        (pm.Disc().grid(10), {"eps": 1, "dim": 3}, "dim must be between 1 and 2"),
        (pm.Disc().grid(10), {"eps": 1, "c": -1}, "c must be"),
        (np.zeros((9, 2)), {"n_neighbors": 2}, "duplicates"),
        (np.arange(9.0)[:, None] * [1, 2], {"eps": 9, "c": 0}, "degenerate.*raise"),
    ],
)
def test_bad_arguments_are_named(make, X, arguments, message):
    with pytest.raises(ValueError, match=message):
        make(X, **arguments)


@pytest.mark.parametrize(
    "X", [pm.Disc().sample(200, 0), pm.Disc().grid(15)], ids=["stored", "free"]
)
@pytest.mark.parametrize("stack", [(2,), (3, 5), (0,)])
def test_the_operator_takes_stacks_of_vectors_and_of_matrices(X, stack):
    operator, A = pm.lle_operator(X, 0.4), pm.lle_matrix(X, 0.4).toarray()
    vectors, matrices = rng.random((*stack, len(X))), rng.random((*stack, len(X), 3))
    np.testing.assert_allclose(operator.matvec(vectors), vectors @ A.T, atol=1e-12)
    np.testing.assert_allclose(operator.rmatvec(vectors), vectors @ A, atol=1e-12)
    np.testing.assert_allclose(operator @ matrices, A @ matrices, atol=1e-12)
    np.testing.assert_allclose(operator.H @ matrices, A.T @ matrices, atol=1e-12)
