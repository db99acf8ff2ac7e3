"""One interface to data held as coordinates, as sparse rows, or as distances alone."""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from .._base.arrays import is_sparse, magnitude
from .._base.memory import require_memory
from .._kernels.candidates import without_self
from .._types import Floats, Ints, Rows
from .pattern import Pattern


class Coordinates(NamedTuple):
    """Neighbourhoods of one size as the kernels read them, times the space's `scale`."""

    points: Floats
    centres: Floats  # one for each neighbourhood
    members: Ints  # rows of `points`


class Space(ABC):
    """Queries come in the same form as `rows`. With none, the points are their own queries."""

    rows: Rows
    scale: float  # a power of two that keeps the kernels' squares in range

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @abstractmethod
    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        """Distances and indices, by ascending distance and then index."""

    @abstractmethod
    def within(self, eps: float, queries: Rows | None = None) -> Pattern:
        """The open balls of radius eps."""

    @abstractmethod
    def coordinates(self, queries: Rows, rows: Ints | slice, members: Ints) -> Coordinates:
        """Of the neighbourhoods `members` about these `rows` of the queries."""

    @abstractmethod
    def distances(self, first: Ints, second: Ints) -> Floats:
        """Between pairs of the points. Where one is unknown, it is the largest."""

    @abstractmethod
    def subset(self, kept: Ints) -> Self: ...

    def most_neighbors(self, queries: Rows | None = None) -> int:
        """How many neighbours every query is known to have."""
        return len(self) - (queries is None)

    def with_neighbors(self, k: int) -> Self:
        """With estimates where merging copies has left a point fewer than k known neighbours."""
        return self

    def missing_share(self, pattern: Pattern) -> float:
        """Of the distances between the members of each neighbourhood, those that are unknown."""
        return 0.0

    def nearest_of(self, k: int, own: Ints) -> tuple[Floats, Ints]:
        """Some rows of `nearest(k)`."""
        return without_self(*self.nearest(k + 1, self.rows[own]), own)

    def _scaled(self, values: Floats) -> Floats:
        if magnitude(values) > 2.0**480 / self.scale:
            raise ValueError(
                "the queries are too large beside the points: distances would overflow"
            )
        return values if self.scale == 1 else values * self.scale


def neighbor_table(rows: int, k: int, working_bytes: int = 16) -> tuple[Floats, Ints]:
    """Room for distances and indices, if the search can have `working_bytes` for each."""
    require_memory(
        working_bytes * rows * k, f"{k:,} neighbours of {rows:,} points", "ask for fewer"
    )
    return np.empty((rows, k)), np.empty((rows, k), np.int64)


def dense_rows(rows: Rows) -> Floats:
    if not is_sparse(rows):
        return np.asarray(rows)
    require_memory(8.0 * rows.shape[0] * rows.shape[1], "these sparse rows", "pass fewer at a time")
    return np.asarray(rows.toarray())


def gram_matrices(from_centre: Floats, between: Floats) -> Floats:
    """About each centre, from its distances and those of the members' upper triangle."""
    i, j = np.triu_indices(from_centre.shape[1], 1)
    gram = (from_centre[:, :, None] ** 2 + from_centre[:, None] ** 2) / 2
    gram[:, i, j] = gram[:, j, i] = gram[:, i, j] - between**2 / 2
    return np.asarray(gram)


def classical_scaling(gram: Floats) -> Coordinates:
    """Points with these inner products (Torgerson 1952)."""
    count, k = gram.shape[:2]
    rounding = 1e-14 * np.einsum("pii->p", gram)[:, None]
    np.einsum("pii->pi", gram)[:] += rounding
    try:
        points = np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        # Distances that are not Euclidean give negative values: take the nearest set that is.
        values, vectors = np.linalg.eigh(gram)
        points = vectors * np.sqrt(np.where(values > 2 * rounding, values, 0))[:, None]
    places = np.arange(count * k).reshape(count, k)
    return Coordinates(points.reshape(-1, k), np.zeros((count, k)), places)
