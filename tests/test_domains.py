import math

import numpy as np
import pytest
from scipy.stats import kstest

import pymanifold as pm

CONE = pm.RadialDomain(2, lambda r: 0.6 * r, outer=2.0, inner=1.0)
VOLUMES = [
    (pm.Interval(), 1),
    (pm.Disc(), math.pi),
    (pm.Ball(3), 4 * math.pi / 3),
    (pm.Annulus(0.5), 0.75 * math.pi),
    (pm.SphericalCap(2.0), 2 * math.pi * (1 - math.cos(2))),
    (CONE, 1.8 * math.pi),
]


@pytest.mark.parametrize(("domain", "volume"), VOLUMES, ids=repr)
def test_grids_and_samples_are_even(domain, volume):
    assert domain.volume == pytest.approx(volume, rel=1e-12)
    sample, grid = domain.sample(4000, 0), domain.grid(4000 if domain.dim == 1 else 90)
    assert min(domain.depth(sample).min(), domain.depth(grid).min()) > -1e-9
    assert kstest(domain.depth(sample), domain.depth(grid)).statistic < 0.03
    assert np.mean(pm.knn(sample, 1, grid[domain.depth(grid) > 0.1])[0]) < 0.7 * (
        volume / 4000
    ) ** (1 / domain.dim)


@pytest.mark.parametrize("m", [2, 3, 11, 26])
@pytest.mark.parametrize("domain", [pm.Ball(1), pm.Disc(), pm.Ball(4), pm.Annulus(0.6)], ids=repr)
def test_a_flat_grid_keeps_the_points_on_its_boundary(domain, m):
    steps = 2 * np.indices((m,) * domain.dim).reshape(domain.dim, -1).T - (m - 1)
    squares = 25 * (steps**2).sum(axis=1)
    kept = (round(5 * domain.inner * (m - 1)) ** 2 <= squares) & (squares <= (5 * (m - 1)) ** 2)
    np.testing.assert_allclose(domain.grid(m), steps[kept] / (m - 1), atol=1e-15)


def test_the_papers_grids():
    np.testing.assert_array_equal(pm.Interval().grid(7), np.linspace(0, 1, 7)[:, None])
    assert [len(pm.Disc().grid(m)) for m in (200, 283, 400)] == [31_064, 62_433, 124_980]


def test_depths():
    np.testing.assert_allclose(pm.Interval().depth([[0.1], [0.8]]), [0.1, 0.2])
    np.testing.assert_allclose(
        pm.Annulus(0.5).depth([[0.6, 0], [0, -0.95], [0, 0]]), [0.1, 0.05, -0.5]
    )
    np.testing.assert_allclose(
        pm.SphericalCap(2.0).depth([[0, 0, 1], [1, 0, 0]]), [2, 2 - math.pi / 2]
    )


def test_a_metric_alone_gives_the_cap():
    own, cap = pm.RadialDomain(2, np.sin, 1.0), pm.SphericalCap(1.0)
    np.testing.assert_allclose(own.grid(20), cap.grid(20) * [1, 1, -1] + [0, 0, 1], atol=1e-8)
    np.testing.assert_allclose(own.depth(own.grid(20)), cap.depth(cap.grid(20)), atol=1e-8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pm.Ball(0), "between 1 and 20"),
        (lambda: pm.Annulus(1.0), "below 1"),
        (lambda: pm.SphericalCap(4), "below 3.14"),
        (lambda: pm.Disc().grid(1), "at least 2"),
        (lambda: pm.Disc().depth([[0, 0, 0]]), "2 columns"),
        (lambda: pm.RadialDomain(2, lambda r: r / 2, 1), "cone"),
        (lambda: pm.RadialDomain(2, np.cos, 2), "positive"),
        (lambda: pm.RadialDomain(2, lambda r: 1 + abs(r - 0.5), 1), "smooth"),
        (lambda: pm.RadialDomain(2, np.sinh, 1).sample(5), "surface of revolution"),
    ],
)
def test_bad_parameters_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("domain", [pm.Interval(), pm.Disc(), CONE], ids=repr)
def test_polar_coordinates_go_back_as_lists(domain):
    points = domain.sample(5, 0)
    radii, directions = (part.tolist() for part in domain.polar(points))
    np.testing.assert_allclose(domain.embed(radii, directions), points, atol=1e-9)
    np.testing.assert_array_equal(domain.depth_at(radii), domain.depth(points))
