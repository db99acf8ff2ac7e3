"""A k-d tree on the leading principal components, for wide points near a small subspace."""

from typing import Self

import numpy as np

from .._base.arrays import EPSILON, row_norms, spread_sample
from .._kernels import kernels
from .._kernels.threads import map_chunks, serial_blas
from .._types import Floats, Ints

MOST_TREE_AXES = 16  # kMostColumns of the compiled tree
_LEAST_EXPLAINED = 0.7  # a projection that keeps less of the variance prunes nothing
_LEAST_VARIANCE = 2e-3  # of the first axis: a thinner one is not worth a column


class ProjectedTree:
    """A projection only shortens distances, so what it prunes is truly farther."""

    def __init__(self, points: Floats, centre: Floats, basis: Floats) -> None:
        self._points, self._centre, self._basis = points, centre, basis
        projected, self._radius = self._project(points)
        self._tree = kernels().Tree(projected, True)

    @classmethod
    @serial_blas()
    def of(cls, points: Floats) -> Self | None:
        sample = spread_sample(points, 96)
        centre = sample.mean(axis=0)
        sample = sample - centre
        variances, vectors = np.linalg.eigh(sample @ sample.T)
        leading = variances[::-1][:MOST_TREE_AXES]
        if not leading.sum() > _LEAST_EXPLAINED * variances.sum():
            return None
        count = int((leading > _LEAST_VARIANCE * leading[0]).sum())
        basis = np.linalg.qr(sample.T @ vectors[:, -count:])[0]
        return cls(points, centre, basis * (1 - 1e-12))  # so that rounding never lengthens

    @serial_blas()
    def _project(self, rows: Floats) -> tuple[Floats, float]:
        projected = np.empty((len(rows), self._basis.shape[1]))

        def fill(part: slice) -> float:
            centred = rows[part] - self._centre
            np.matmul(centred, self._basis, out=projected[part])
            return float(row_norms(centred).max())

        return projected, max(map_chunks(fill, len(rows), 2**17 // rows.shape[1]))

    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints) -> int:
        projected, radius = (None, 0.0) if queries is None else self._project(queries)
        slack = 8 * EPSILON * self._points.shape[1] * max(radius, self._radius)
        return self._tree.nearest_in_full(
            projected, self._points, queries, slack, distances, indices
        )
