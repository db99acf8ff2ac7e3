"""Distances that are given: all of them, or a sparse graph of the nearest."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from .._base.arrays import is_sparse, magnitude, safe_scale
from .._base.cloud import Groups
from .._kernels.candidates import Pairs, first_k, pairs_within, without_self
from .._kernels.threads import map_chunks
from .._types import Floats, Ints, Rows, Sparse
from .balls import open_radii, require_pairs
from .completion import complete_gram
from .pattern import Pattern
from .space import Coordinates, Space, classical_scaling, gram_matrices

# Of the mean distance. A Gram matrix in float32 leaves a thousandth; similarities leave over 1.
_MOST_ROUND_OFF = 0.02


def checked_distances(distances: Rows, square: bool) -> Rows:
    """With the round-off cleared from its diagonal, and from any value just below zero."""
    if square and distances.shape[0] != distances.shape[1]:
        raise ValueError(
            "with metric='precomputed', X must be a square matrix of distances, "
            f"but has shape {distances.shape}"
        )
    values = distances.data if is_sparse(distances) else distances
    least, round_off = values.min(initial=0), _MOST_ROUND_OFF * values.sum() / max(values.size, 1)
    diagonal = abs(distances.diagonal()).max() if square else 0
    if -least > max(round_off, 0) / 100:  # no square root has magnified this one
        raise ValueError(
            "Negative values in data: with metric='precomputed', X must hold distances"
        )
    if diagonal > round_off:
        raise ValueError(
            "with metric='precomputed', X must hold distances, but its diagonal is not zero: "
            "convert similarities first"
        )
    cleared = abs(distances) if least < 0 or diagonal else distances
    if diagonal and not is_sparse(cleared):  # the space writes a sparse matrix's own diagonal
        np.fill_diagonal(cleared, 0)
    return cleared


class PrecomputedSpace(Space):
    """Row i holds the distances from point i."""

    def __init__(self, rows: Rows) -> None:
        self.rows = _with_both_directions(rows) if is_sparse(rows) else rows
        self._largest = magnitude(rows.data if is_sparse(rows) else rows)
        self.scale = safe_scale(self._largest)

    def subset(self, kept: Ints) -> Self:
        return type(self)(self.rows[np.ix_(kept, kept)])

    def with_neighbors(self, k: int) -> Self:
        return (
            self
            if self.most_neighbors() >= min(k, len(self) - 1)
            else type(self)(_refilled(self.rows, k + 1))
        )

    def distances(self, first: Ints, second: Ints) -> Floats:
        return np.nan_to_num(_look_up(self.rows, first, second), nan=self._largest)

    def most_neighbors(self, queries: Rows | None = None) -> int:
        asked = self.rows if queries is None else queries
        stored = int(np.diff(asked.indptr).min()) if is_sparse(asked) else len(self)
        return stored - (queries is None)

    def _in_blocks(
        self, queries: Rows | None, work: Callable[[Rows, Ints | None], Any]
    ) -> list[Any]:
        asked = self.rows if queries is None else queries

        def run(part: slice) -> Any:
            return work(asked[part], np.arange(part.start, part.stop) if queries is None else None)

        length = 4096 if is_sparse(asked) else 2**20 // len(self) + 8
        found = map_chunks(run, asked.shape[0], length)
        return [np.concatenate(arrays) for arrays in zip(*found, strict=True)]

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        if (most := self.most_neighbors(queries)) < max(k, 1):
            raise ValueError(
                f"a row of the sparse distances in X holds {most} neighbours that are not its "
                f"copies, and {max(k, 1)} are needed: store more, or drop the repeated rows"
            )

        def work(block: Rows, own: Ints | None) -> tuple[Floats, Ints]:
            wanted = k + (own is not None)
            found = first_k(*_candidates(block, wanted), wanted)
            return found if own is None else without_self(*found, own)

        distances, indices = self._in_blocks(queries, work)
        return distances, indices

    def within(self, eps: float, queries: Rows | None = None) -> Pattern:
        radius = float(open_radii(eps, np.zeros(())))
        total = (self.rows if queries is None else queries).shape[0]

        def work(block: Rows, own: Ints | None) -> tuple[Ints, Ints]:
            (rows, columns), distances = _candidates(block, radius)
            require_pairs(len(rows) * total / block.shape[0], eps)
            inside = (distances <= radius) & (True if own is None else columns != own[rows])
            return np.bincount(rows[inside], minlength=block.shape[0]), columns[inside]

        counts, indices = self._in_blocks(queries, work)
        return Pattern(np.append(0, counts.cumsum()), indices.astype(np.int32))

    def _between(self, members: Ints) -> Floats:
        i, j = np.triu_indices(members.shape[1], 1)
        return _look_up(self.rows, members[:, i], members[:, j])

    def coordinates(self, queries: Rows, rows: Ints | slice, members: Ints) -> Coordinates:
        centres = np.arange(queries.shape[0])[rows, None].repeat(members.shape[1], 1)
        from_centre = np.nan_to_num(_look_up(queries, centres, members), nan=self._largest)
        gram = gram_matrices(from_centre * self.scale, self._between(members) * self.scale)
        return classical_scaling(complete_gram(gram))

    def missing_share(self, pattern: Pattern) -> float:
        if not is_sparse(self.rows):
            return 0.0
        counts = np.zeros(2)
        for _, members in pattern.tables(2**22, power=2):
            between = self._between(members)
            counts += np.isnan(between).sum(), between.size
        return float(counts[0] / max(counts[1], 1))


def to_groups(distances: Rows, groups: Groups) -> Rows:
    """The distances to each group of copies, from those to every row."""
    if not is_sparse(distances):
        return distances[:, groups.kept]
    stored = distances.tocoo()
    order = np.lexsort((stored.col, stored.row))  # the kept row is the first of its group
    places = stored.row[order], groups.labels[stored.col[order]]
    return _first_entries(*places, stored.data[order], (stored.shape[0], len(groups.kept)))


def _candidates(queries: Rows, bound: int | float) -> tuple[Pairs, Floats]:
    """At least the pairs within `bound`, a rank or a radius, and their distances."""
    if is_sparse(queries):
        stored = queries.tocoo()
        return (stored.row, stored.col), stored.data
    pairs = pairs_within(queries, bound if isinstance(bound, int) else np.full(len(queries), bound))
    return pairs, queries[pairs]


def _look_up(distances: Rows, first: Ints, second: Ints) -> Floats:
    """NaN where a sparse matrix stores nothing."""
    if not is_sparse(distances):
        return np.asarray(distances[first, second])
    # Only the rows in question are numbered, since a stored zero must differ from a gap.
    rows, places = np.unique(first, return_inverse=True)
    block = distances[rows]
    numbered = Pattern.of_matrix(block).to_csr(np.arange(1, block.nnz + 1), block.shape[1])
    found = numbered[places.ravel(), second.ravel()] if first.size else np.empty(0, int)
    return np.asarray(np.append(np.nan, block.data)[found].reshape(first.shape))


def _refilled(distances: Sparse, least: int) -> Sparse:
    """Rows left with fewer than `least` entries also get their shortest paths of two links."""
    stored, counts = distances.tocoo(), np.diff(distances.indptr)
    short = np.flatnonzero(counts[stored.row] < least)
    onward = distances[stored.col[short]].tocoo()
    paths = stored.data[short][onward.row] + onward.data
    order = np.argsort(paths)
    rows = np.append(stored.row, stored.row[short][onward.row][order])
    columns, values = np.append(stored.col, onward.col[order]), np.append(stored.data, paths[order])
    return _first_entries(rows, columns, values, distances.shape)


def _first_entries(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Sparse:
    """A matrix with the first value given for each place. Explicit zeros stay."""
    keys, first = np.unique(rows.astype(np.int64) * shape[1] + columns, return_index=True)
    return csr_array((values[first], np.divmod(keys, shape[1])), shape=shape)


def _with_both_directions(distances: Sparse) -> Sparse:
    """Add a zero diagonal, and the mirror of each stored entry."""
    stored, own = distances.tocoo(), np.arange(distances.shape[0])
    rows, columns = np.r_[own, stored.row, stored.col], np.r_[own, stored.col, stored.row]
    return _first_entries(rows, columns, np.r_[0.0 * own, stored.data, stored.data], stored.shape)
