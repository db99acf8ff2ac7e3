"""One interface to data held as coordinates, as sparse rows, or as distances alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from .._base.arrays import is_sparse, magnitude
from .._base.memory import require_memory
from .._kernels.candidates import without_self
from .._kernels.threads import map_chunks
from .._types import Floats, Ints, Rows
from .pattern import Pattern

_TASK_ENTRIES = 2**18  # of the patches' Gram matrices


class Coordinates(NamedTuple):
    """Neighbourhoods of one size as the kernels read them, times the space's `scale`."""

    points: Floats
    centres: Floats  # one for each neighbourhood
    members: Ints  # rows of `points`


type Table = tuple[Ints, Ints]  # some rows of the queries, and k members for each
type Fill = Callable[[Coordinates, Floats], None]  # writes a result for each neighbourhood


def room_for(members: Ints, axes: int) -> Floats:
    """For each neighbourhood a number, a vector or a matrix, by the `axes` of length k."""
    return np.empty(members.shape[:1] + members.shape[1:] * axes)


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

    def fill_patches(
        self, fill: Fill, axes: int, queries: Rows, tables: Iterable[Table]
    ) -> Iterator[tuple[Table, Floats]]:
        """Each table, with what `fill` wrote for it. `fill` runs where the rows are."""

        def run(rows: Ints, members: Ints, out: Floats, part: slice) -> None:
            fill(self.coordinates(queries, rows[part], members[part]), out[part])

        for rows, members in tables:
            out, length = room_for(members, axes), _TASK_ENTRIES // members.shape[1] ** 2
            map_chunks(partial(run, rows, members, out), len(rows), length)
            yield (rows, members), out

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


def _rounding(gram: Floats) -> Floats:
    return np.asarray(1e-14 * np.einsum("pii->p", gram)[:, None])


def _about_origin(points: Floats) -> Coordinates:
    count, k, width = points.shape
    places = np.arange(count * k).reshape(count, k)
    return Coordinates(points.reshape(-1, width), np.zeros((count, width)), places)


def classical_scaling(gram: Floats) -> Coordinates:
    """Points with these inner products (Torgerson 1952)."""
    np.einsum("pii->pi", gram)[:] += _rounding(gram)
    try:
        return _about_origin(np.linalg.cholesky(gram))
    except np.linalg.LinAlgError:
        # Distances that are not Euclidean give negative values: take the nearest set that is.
        return principal_scaling(gram, gram.shape[1])


def principal_scaling(gram: Floats, width: int) -> Coordinates:
    """The same on at most `width` principal axes, of which none is mere rounding."""
    values, vectors = np.linalg.eigh(gram)
    lengths = np.sqrt(np.where(values > 2 * _rounding(gram), values, 0))
    return _about_origin(vectors[..., -width:] * lengths[:, None, -width:])
