"""Spaces that can only measure distances: sparse rows, and distances that are given."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from .._base.arrays import spread_sample
from .._base.validation import EPSILON, is_sparse, magnitude, safe_scale
from .._kernels import kernels
from .._kernels.candidates import Pairs, first_k, pairs_within, without_self
from .._kernels.protocol import CsrArrays
from .._kernels.threads import map_chunks
from .._types import Floats, Ints, Sparse
from .index import neighbor_table, refuse_overflow, require_pairs
from .pattern import Pattern
from .spaces import Rows, Space
from .ties import SAMPLED_BALLS, are_blurred, open_radii


class _MeasuredSpace(Space):
    @abstractmethod
    def _measure(self, queries: Rows, pairs: Pairs) -> Floats: ...

    def separations(self, first: Ints, second: Ints) -> Floats:
        return self._measure(self.rows, (first, second))

    def patches(
        self, queries: Rows, rows: Ints | slice, members: Ints
    ) -> tuple[Floats, Floats, Ints]:
        """Classical scaling of each patch about its query."""
        count, k = members.shape
        spokes = self._measure(
            queries, (np.arange(queries.shape[0])[rows].repeat(k), members.ravel())
        )
        squares = (spokes.reshape(count, k) * self.scale) ** 2
        i, j = np.triu_indices(k, 1)
        rim = self._measure(self.rows, (members[:, i].ravel(), members[:, j].ravel()))
        gram = (squares[:, :, None] + squares[:, None]) / 2
        gram[:, j, i] -= (rim.reshape(count, -1) * self.scale) ** 2 / 2
        places = np.arange(count * k).reshape(count, k)
        return _square_roots(gram).reshape(-1, k), np.zeros((count, k)), places


def _square_roots(gram: Floats) -> Floats:
    """Rows with these inner products, of which the lower triangles are given."""
    rounding = 1e-14 * np.einsum("pii->p", gram)[:, None]
    np.einsum("pii->pi", gram)[:] += rounding
    try:
        return np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        # Distances that are not Euclidean give negative values: take the nearest patch that is.
        values, vectors = np.linalg.eigh(gram)
        return np.asarray(vectors * np.sqrt(np.where(values > 2 * rounding, values, 0))[:, None])


def _norms(rows: CsrArrays) -> Floats:
    pattern = Pattern(*rows[:2])
    return np.sqrt(np.bincount(pattern.rows, rows[2] ** 2, len(pattern.counts)))


class SparseSpace(_MeasuredSpace):
    def __init__(self, rows: Sparse, precision: float) -> None:
        self._precision = precision
        self.rows, self.scale = rows, safe_scale(magnitude(rows.data))
        self._own = self._in_scale(rows)
        self._screen = kernels().SparseBruteForce(self._own, self._in_scale(rows.T.tocsr()))

    def _in_scale(self, rows: Rows) -> CsrArrays:
        rows = csr_array(rows)
        refuse_overflow(rows.data, self.scale)
        return *Pattern.of_matrix(rows), rows.data if self.scale == 1 else rows.data * self.scale

    def _asked(self, queries: Rows | None) -> CsrArrays:
        return self._own if queries is None or queries is self.rows else self._in_scale(queries)

    def subset(self, kept: Ints) -> Space:
        return SparseSpace(self.rows[kept], self._precision)

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        asked = self._asked(queries)
        distances, indices = neighbor_table(len(asked[0]) - 1, k)
        self._screen.nearest(asked, queries is None, distances, indices)
        distances /= self.scale
        return distances, indices

    def _count(self, centres: CsrArrays, own: bool, radii: Floats) -> Ints:
        counts = np.zeros(len(radii) + 1, np.int64)
        self._screen.balls(centres, own, radii, counts, None, None)
        return counts

    def _has_blurred_ties(self, reach: float) -> bool:
        if self._precision <= EPSILON:
            return False
        sample = self._in_scale(self.rows[spread_sample(np.arange(len(self)), SAMPLED_BALLS)])
        count = partial(self._count, sample, False)
        return are_blurred(reach, _norms(sample), self._precision, count)

    def within(self, eps: float, queries: Rows | None = None) -> tuple[Pattern, Floats]:
        asked, reach = self._asked(queries), min(eps * self.scale, 2.0**500)
        precision = self._precision if self._has_blurred_ties(reach) else EPSILON
        radii = open_radii(reach, _norms(asked), precision)
        counts = self._count(asked, queries is None, radii)
        require_pairs(counts.sum(), eps)
        pattern, distances = Pattern.of_counts(counts), np.empty(counts.sum())
        self._screen.balls(asked, queries is None, radii, *pattern, distances)
        distances /= self.scale
        return pattern, distances

    def _measure(self, queries: Rows, pairs: Pairs) -> Floats:
        first, second = (np.ascontiguousarray(side, np.int64) for side in pairs)
        self._screen.measure(self._asked(queries), first, second, found := np.empty(len(first)))
        return found / self.scale


class PrecomputedSpace(_MeasuredSpace):
    """Row i holds the distances from point i. A sparse matrix must store each pair that is used."""

    def __init__(self, rows: Rows) -> None:
        self.rows = _with_both_directions(rows) if is_sparse(rows) else rows
        self.scale = safe_scale(magnitude(rows.data if is_sparse(rows) else rows))

    def subset(self, kept: Ints) -> Space:
        return PrecomputedSpace(self.rows[np.ix_(kept, kept)])

    def separations(self, first: Ints, second: Ints) -> Floats:
        stored = np.asarray(self.rows[first, second])
        return np.where(stored > 0, stored, self.rows.max()) if is_sparse(self.rows) else stored

    def widest_search(self) -> int:
        return int(np.diff(self.rows.indptr).min()) - 1 if is_sparse(self.rows) else len(self) - 1

    def _candidates(self, queries: Rows, bound: int | float) -> tuple[Pairs, Floats]:
        """At least the pairs within `bound`, a rank or a radius, and their distances."""
        if is_sparse(queries):
            if isinstance(bound, int) and np.diff(queries.indptr).min() < bound:
                raise ValueError(
                    f"each row of the precomputed distances must store {bound} or more entries"
                )
            stored = queries.tocoo()
            return (stored.row, stored.col), stored.data
        pairs = pairs_within(
            queries, bound if isinstance(bound, int) else np.full(len(queries), bound)
        )
        return pairs, queries[pairs]

    def _blocks(self, queries: Rows | None, work: Callable[[Rows, Ints | None], Any]) -> list[Any]:
        asked = self.rows if queries is None else queries

        def run(part: slice) -> Any:
            return work(asked[part], np.arange(part.start, part.stop) if queries is None else None)

        found = map_chunks(run, asked.shape[0], 2**20 // len(self) + 8)
        return [np.concatenate(arrays) for arrays in zip(*found, strict=True)]

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        def work(block: Rows, own: Ints | None) -> tuple[Floats, Ints]:
            wanted = k + (own is not None)
            found = first_k(*self._candidates(block, wanted), wanted)
            return found if own is None else without_self(*found, own)

        distances, indices = self._blocks(queries, work)
        return distances, indices

    def within(self, eps: float, queries: Rows | None = None) -> tuple[Pattern, Floats]:
        radius = float(open_radii(eps, np.zeros(())))
        total = (self.rows if queries is None else queries).shape[0]

        def work(block: Rows, own: Ints | None) -> tuple[Ints, Ints, Floats]:
            (rows, columns), distances = self._candidates(block, radius)
            # Twice: the blocks, then their join.
            require_pairs(2 * len(rows) * total / block.shape[0], eps)
            inside = (distances <= radius) & (True if own is None else columns != own[rows])
            counts = np.bincount(rows[inside], minlength=block.shape[0])
            return counts, columns[inside].astype(np.int32), distances[inside]

        counts, indices, distances = self._blocks(queries, work)
        return Pattern(np.concatenate([[0], counts.cumsum()]), indices), distances

    def _measure(self, queries: Rows, pairs: Pairs) -> Floats:
        if not is_sparse(queries):
            return np.asarray(queries[pairs])
        numbered = Pattern.of_matrix(queries).to_csr(np.arange(1, queries.nnz + 1), len(self))
        places = numbered[pairs] if len(pairs[0]) else np.empty(0, np.int64)
        if not places.all():
            raise ValueError(
                "the sparse precomputed distances leave out pairs of points that share a "
                "neighbourhood. Store about five times n_neighbors in each row, or pass the "
                "coordinates as X and this matrix as `neighbors`"
            )
        return np.asarray(queries.data[places - 1])


def _with_both_directions(distances: Sparse) -> Sparse:
    """Add the mirror of each stored entry, and the diagonal, keeping explicit zeros."""
    stored, n = distances.tocoo(), distances.shape[0]
    row, column = stored.row.astype(np.int64), stored.col.astype(np.int64)
    keys = np.concatenate([np.arange(n) * (n + 1), row * n + column, column * n + row])
    keys, first = np.unique(keys, return_index=True)
    values = np.concatenate([np.zeros(n), stored.data, stored.data])[first]
    return csr_array((values, np.divmod(keys, n)), shape=(n, n))
