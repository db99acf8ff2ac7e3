import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import brute_knn, sheet

import pymanifold as pm


@st.composite
def clouds(draw, dimensions=(1, 2, 3, 4, 9, 24), tied=True):
    n, dimension = draw(st.integers(3, 150) | st.just(520)), draw(st.sampled_from(dimensions))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    levels = draw(st.sampled_from([0, 2, 7])) * tied
    X = (
        rng.integers(0, levels, (n, dimension)).astype(float)
        if levels
        else rng.standard_normal((n, dimension))
    )
    return X, draw(st.integers(1, n - 1)), rng


@given(clouds(), st.sampled_from([1.0, 2.0**-500, 2.0**500]))
def test_search_is_brute_force_at_any_scale(cloud, unit):
    X, k, _ = cloud
    (distances, indices), expected = pm.knn(X * unit, k), brute_knn(X, k)
    np.testing.assert_array_equal(indices, expected[1])
    np.testing.assert_allclose(distances / unit, expected[0], rtol=1e-14)
    eps = expected[0][0, -1] + 0.01
    counts = np.diff(pm.radius_neighbors(X * unit, eps * unit).indptr)
    np.testing.assert_array_equal(counts, (brute_knn(X, len(X) - 1)[0] < eps).sum(axis=1))


@given(clouds())
def test_rows_of_w_sum_to_one(cloud):
    X, k, _ = cloud
    np.testing.assert_allclose(
        pm.lle_weights(X, eps=0.3, n_neighbors=k, dim=1).sum(axis=1), 1, atol=1e-10
    )
    np.testing.assert_allclose(pm.lle_operator(X, eps=20.0, c=0.1) @ np.ones(len(X)), 0, atol=1e-10)


@given(clouds(tied=False))
def test_w_ignores_rigid_motion_and_row_order(cloud):
    X, k, rng = cloud
    order, turn = rng.permutation(len(X)), np.linalg.qr(rng.standard_normal((X.shape[1],) * 2))[0]
    moved = pm.lle_weights((X @ turn + 10)[order], n_neighbors=k, c=0.01).toarray()
    np.testing.assert_allclose(
        moved, pm.lle_weights(X, n_neighbors=k, c=0.01).toarray()[np.ix_(order, order)], atol=1e-9
    )


@pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])
def test_the_embedding_ignores_rigid_motion_and_row_order(method):
    X, rng = sheet(n=800)[0], np.random.default_rng(0)
    order, model = rng.permutation(800), pm.LocallyLinearEmbedding(n_neighbors=10, method=method)
    moved = model.fit_transform((X @ np.linalg.qr(rng.random((3, 3)))[0] + 5)[order])
    np.testing.assert_allclose(moved, model.fit_transform(X)[order], atol=1e-7)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_extreme_scales_are_right_or_refused(unit):
    X = pm.SphericalCap(1.0).sample(400, 0)
    y = np.sin(3 * X[:, 0])
    np.testing.assert_allclose(
        pm.lle_weights(X * unit, 0.4 * unit, c=0.01 * unit**2).data,
        pm.lle_weights(X, 0.4, c=0.01).data,
        atol=1e-12,
    )
    with pytest.raises(ValueError, match="rescale X"):
        pm.lle_weights(X * unit, 0.4 * unit)
    with pytest.raises(ValueError, match="rescale X"):
        pm.lle_spectrum(X * unit, 3, 0.4 * unit, c=0.01 * unit**2)
    plain, scaled = pm.ManifoldRegressor().fit(X, y), pm.ManifoldRegressor().fit(X * unit, y * unit)
    np.testing.assert_allclose(scaled.predict(X * unit) / unit, plain.predict(X), atol=1e-9)
    np.testing.assert_allclose(scaled.gradient(X * unit), plain.gradient(X), atol=1e-7)
    np.testing.assert_allclose(
        scaled.diagnose(X * unit).curvature * unit, plain.diagnose(X).curvature, rtol=1e-7
    )
    np.testing.assert_allclose(
        pm.affine_fit(X * unit, y).coef * unit, pm.affine_fit(X, y).coef, atol=1e-12
    )
    np.testing.assert_allclose(
        pm.boundary_depth(X * unit, 0.4 * unit) / unit, pm.boundary_depth(X, 0.4), atol=1e-9
    )
    np.testing.assert_allclose(
        pm.local_geometry(X * unit).principal_curvatures * unit,
        pm.local_geometry(X).principal_curvatures,
        rtol=1e-7,
    )
