"""One interface to data held as coordinates, as sparse rows, or as distances alone."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._base.arrays import row_norms
from .._base.memory import require_memory
from .._base.validation import EPSILON, is_sparse
from .._kernels.candidates import without_self
from .._types import Floats, Ints
from .index import NeighborIndex
from .pattern import Pattern

Rows = Any  # dense or CSR, one point in each row


class Space(ABC):
    """Queries come in the same form as `rows`. With none, the points are their own queries."""

    rows: Rows
    scale: float  # of the coordinates that the kernels get

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @abstractmethod
    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]: ...

    @abstractmethod
    def within(self, eps: float, queries: Rows | None = None) -> tuple[Pattern, Floats]: ...

    @abstractmethod
    def patches(
        self, queries: Rows, rows: Ints | slice, members: Ints
    ) -> tuple[Floats, Floats, Ints]:
        """Coordinates for the kernels, times `scale`: points, a centre for each of the `rows`
        of the queries, and the rows of the points that stand for `members`."""

    @abstractmethod
    def separations(self, first: Ints, second: Ints) -> Floats:
        """The distances between pairs of the points. Where one is unknown, it is the largest."""

    @abstractmethod
    def subset(self, kept: Ints) -> Space: ...

    def widest_search(self) -> int:
        """The most neighbours that every point is known to have."""
        return len(self) - 1

    def nearest_of(self, k: int, own: Ints) -> tuple[Floats, Ints]:
        """Some rows of `nearest(k)`."""
        return without_self(*self.nearest(k + 1, self.rows[own]), own)


class DenseSpace(Space):
    def __init__(self, rows: Floats, precision: float = EPSILON) -> None:
        self.rows, self.index = rows, NeighborIndex(rows, precision)
        self.scale = self.index.scale

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        return self.index.nearest(k, dense_rows(queries))

    def within(self, eps: float, queries: Rows | None = None) -> tuple[Pattern, Floats]:
        pattern, distances = self.index.within(eps, dense_rows(queries), measure=True)
        assert distances is not None
        return pattern, distances

    def patches(
        self, queries: Rows, rows: Ints | slice, members: Ints
    ) -> tuple[Floats, Floats, Ints]:
        return self.index.scaled, self.index.in_scale(dense_rows(queries[rows])), members

    def separations(self, first: Ints, second: Ints) -> Floats:
        return row_norms(self.index.scaled[first] - self.index.scaled[second]) / self.scale

    def subset(self, kept: Ints) -> Space:
        return DenseSpace(self.rows[kept], self.index.precision)


def dense_rows(rows: Rows) -> Any:
    if not is_sparse(rows):
        return rows
    require_memory(8.0 * rows.shape[0] * rows.shape[1], "these sparse rows", "pass fewer at a time")
    return rows.toarray()


def unit_rows(rows: Rows) -> Rows:
    """Rows of length 1, among which Euclidean distance ranks as the cosine distance does."""
    largest = abs(rows).max(axis=1)
    largest = largest.toarray().ravel() if is_sparse(largest) else largest
    if not largest.all():
        raise ValueError(
            f"metric='cosine' is undefined for a row of zeros, such as row {largest.argmin()}"
        )
    rows = rows / largest[:, None]
    rows = rows / np.sqrt((rows * rows).sum(axis=1))[:, None]
    return rows.tocsr() if is_sparse(rows) else rows
