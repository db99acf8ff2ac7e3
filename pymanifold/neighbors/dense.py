"""Dense coordinates."""

from typing import Self

import numpy as np

from .._base.arrays import EPSILON, constant_columns, magnitude, row_norms, safe_scale
from .._types import Floats, Ints, Rows
from .balls import BallKernel, CoordinateSpace
from .exact import ExactSearch
from .space import Coordinates, dense_rows


class DenseSpace(CoordinateSpace):
    """The kernels see `scaled`: the rows less `origin`, times `scale`. Both steps are exact."""

    rows: Floats

    def __init__(self, rows: Floats, precision: float = EPSILON) -> None:
        self.rows, self.precision = rows, precision
        self.varying = ~constant_columns(rows)
        self.varying_columns = int(self.varying.sum())
        # A constant column adds nothing to a distance, and must add nothing to its rounding.
        self.origin = rows[0] * ~self.varying
        moved = self._moved(rows)
        largest = magnitude(moved)
        self.scale = safe_scale(largest)
        self.scaled = moved if self.scale == 1 else moved * self.scale
        self._search = ExactSearch(self.scaled, largest * self.scale)

    def _moved(self, rows: Floats) -> Floats:
        return rows - self.origin if self.origin.any() else rows

    def to_scaled(self, queries: Rows) -> Floats:
        return self._scaled(self._moved(dense_rows(queries)))

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        asked = None if queries is None else self.to_scaled(queries)
        distances, indices = self._search.nearest(k, asked)
        if self.scale != 1:
            distances /= self.scale
        return distances, indices

    def is_pruned(self, k: int) -> bool:
        """Whether a tree finds every point's k nearest in a small part of brute force's time."""
        return self._search.tree_cost(k, None) < 0.1

    def _ball_kernel(
        self, radius: float, queries: Rows | None, keep_self: bool
    ) -> tuple[BallKernel, Floats]:
        asked = None if queries is None else self.to_scaled(queries)
        searcher = self._search.for_balls(radius, asked)

        def kernel(radii: Floats, indptr: Ints, indices: Ints | None, found: Floats | None) -> None:
            searcher.balls(asked, radii, keep_self, indptr, indices, found)

        return kernel, row_norms(self.scaled if asked is None else asked)

    def coordinates(self, queries: Rows, rows: Ints | slice, members: Ints) -> Coordinates:
        return Coordinates(self.scaled, self.to_scaled(queries[rows]), members)

    def distances(self, first: Ints, second: Ints) -> Floats:
        return row_norms(self.scaled[first] - self.scaled[second]) / self.scale

    def subset(self, kept: Ints) -> Self:
        return type(self)(np.take(self.rows, kept, 0), self.precision)
