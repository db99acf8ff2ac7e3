"""The dimension of a manifold, from how many directions its patches spread in."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import spread_sample
from .._base.validation import as_points
from .._types import Floats, Ints
from ..neighbors.index import NeighborIndex
from ..neighbors.search import as_neighbor_count
from .pca import kernel_weights, patch_variances

WIDE = 0.5  # a direction counts if its median spread is this share of the first
_UNDECIDED = 0.35
THIN = 0.15  # and nothing is hidden behind noise if the next one is below this


def patch_sizes(most: int) -> Iterator[int]:
    """8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450, then on by half, ending with `most`."""
    k = 0
    for k in (8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450):
        if k < most:
            yield k
    while (k := k * 3 // 2) < most:
        yield k
    yield most


def quadratic_terms(dim: int) -> int:
    """The coefficients of a quadratic in `dim` variables."""
    return (dim + 1) * (dim + 2) // 2


def least_patch(dim: int) -> float:
    """The fewest points that pin down a quadratic in `dim` variables with some to spare."""
    return 1.5 * quadratic_terms(dim)


def patch_dimension(points: Floats, distances: Floats, members: Ints) -> tuple[int, float]:
    """The dimension that these patches show, and the spread of the next direction, if any.

    The last column of the neighbours only sets the width.
    """
    variances = patch_variances(points, members[:, :-1], weights=kernel_weights(distances))
    variances = variances[variances[:, 0] > 0]
    if not len(variances):
        return 0, math.nan
    spreads = np.sqrt(np.sort(variances / variances[:, :1], axis=0)[len(variances) // 2])
    dim = int((spreads >= WIDE).sum())
    return dim, float(spreads[dim]) if dim < len(spreads) else math.nan


class Estimate(NamedTuple):
    dim: int
    k: int  # the least patch size that shows it


def estimate_dimension(index: NeighborIndex, most: int) -> Estimate:
    """The least dimension over patch sizes up to `most`: noise and curvature both only add."""
    sample = spread_sample(index.points, 100)
    found: list[Estimate] = []
    dim, following, distances, members = 0, math.inf, np.empty((0, 0)), np.empty((0, 0), np.int64)
    for k in patch_sizes(most):
        sample = sample[: max(20, 3000 // k)]  # large patches vary less
        if k >= members.shape[1]:
            distances, members = index.nearest(min(most, 4 * k) + 1, sample)
        near = distances[: len(sample), : k + 1] * index.scale, members[: len(sample), : k + 1]
        before, (dim, following) = (dim, following), patch_dimension(index.scaled, *near)
        # A small patch undercounts, which shows as a next direction that is almost wide.
        if dim and k >= least_patch(dim) and not following > _UNDECIDED:
            found.append(Estimate(dim, k))
            # Noise fades as patches grow. What grows with them is curvature.
            if following < THIN or dim == 1 or (dim == before[0] and following > before[1]):
                break
    return min(found, default=Estimate(dim, most))


def intrinsic_dimension(X: Any, n_neighbors: int | None = None) -> int:
    """The dimension of the manifold that the points lie on or near.

    It counts the directions in which a typical patch is at least half as wide as in its widest.
    Features need comparable scales.

    Args:
        X: Points, of shape (n, D).
        n_neighbors: The largest patch to look at. The default, up to 450, sees through noise.
            A sheet narrower than such a patch reads as a curve, and needs a smaller one.
    """
    index = NeighborIndex(as_points(X))
    if len(index) > 1 and not index.nearest(2, spread_sample(index.points, 100))[0][:, 1].all():
        index = NeighborIndex(np.unique(index.points, axis=0))  # copies would fill the patches
    if (n := len(index)) < 4:
        return min(n - 1, index.points.shape[1])
    if n_neighbors is None:
        return estimate_dimension(index, min(450, max(n // 6, min(n - 1, 40)))).dim
    return estimate_dimension(index, as_neighbor_count(n_neighbors, "n_neighbors", n)).dim
