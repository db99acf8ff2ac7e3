"""Wide, sparse rows."""

from functools import partial
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from .._base.arrays import magnitude, safe_scale
from .._kernels import kernels
from .._kernels.protocol import CsrArrays
from .._types import Floats, Ints, Rows, Sparse
from .balls import BallKernel, CoordinateSpace
from .pattern import Pattern
from .space import Coordinates, classical_scaling, gram_matrices, neighbor_table


class SparseSpace(CoordinateSpace):
    """The kernels see only the columns that are in use, so hashed features cost nothing."""

    def __init__(self, rows: Sparse, precision: float) -> None:
        self.rows, self.precision, self.scale = rows, precision, safe_scale(magnitude(rows.data))
        self._used = np.unique(rows.indices)
        own = self._compact(rows)
        self._own = _arrays(own)
        self._search = kernels().SparseBruteForce(self._own, _arrays(own.T.tocsr()))

    def _compact(self, rows: Rows) -> Sparse:
        """One last column holds the length of a query in all the columns that no point uses."""
        entries, width = csr_array(rows).tocoo(), len(self._used)
        values, places = self._scaled(entries.data), np.searchsorted(self._used, entries.col)
        known = np.append(self._used, [-1])[places] == entries.col
        rest = np.sqrt(np.bincount(entries.row[~known], values[~known] ** 2))
        others = np.flatnonzero(rest)
        coordinates = (
            np.append(entries.row[known], others),
            np.append(places[known], np.full(len(others), width)),
        )
        values = np.append(values[known], rest[others])
        return csr_array((values, coordinates), shape=(rows.shape[0], width + 1))

    def _asked(self, queries: Rows | None) -> CsrArrays:
        own = queries is None or queries is self.rows
        return self._own if own else _arrays(self._compact(queries))

    def subset(self, kept: Ints) -> Self:
        return type(self)(self.rows[kept], self.precision)

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        asked = self._asked(queries)
        distances, indices = neighbor_table(len(asked[0]) - 1, k)
        self._search.nearest(asked, queries is None, distances, indices)
        distances /= self.scale
        return distances, indices

    def _ball_kernel(
        self, radius: float, queries: Rows | None, keep_self: bool
    ) -> tuple[BallKernel, Floats]:
        asked = self._asked(queries)
        pattern = Pattern(*asked[:2])
        norms = np.sqrt(np.bincount(pattern.rows, asked[2] ** 2, len(pattern.counts)))
        return partial(self._search.balls, asked, queries is None and not keep_self), norms

    def _measure(self, queries: CsrArrays, first: Ints, second: Ints) -> Floats:
        rows, columns = (np.ascontiguousarray(side, np.int64).ravel() for side in (first, second))
        self._search.measure(queries, rows, columns, found := np.empty(first.size))
        return found.reshape(first.shape)

    def distances(self, first: Ints, second: Ints) -> Floats:
        return self._measure(self._own, first, second) / self.scale

    def coordinates(self, queries: Rows, rows: Ints | slice, members: Ints) -> Coordinates:
        i, j = np.triu_indices(members.shape[1], 1)
        from_centre = self._measure(
            self._asked(queries[rows]), np.indices(members.shape)[0], members
        )
        between = self._measure(self._own, members[:, i], members[:, j])
        return classical_scaling(gram_matrices(from_centre, between))


def _arrays(rows: Sparse) -> CsrArrays:
    return *Pattern.of_matrix(rows), rows.data
