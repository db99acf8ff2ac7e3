"""One interface to data held as coordinates, as sparse rows, or as distances alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs import is_sparse, magnitude, safe_scale
from .._kernels.candidates import Pairs, first_k, pairs_within, product_candidates, without_self
from .._runtime.memory import require_memory
from .._runtime.threads import chunks, map_chunks
from .._types import Floats, Ints, Sparse
from .index import NeighborIndex, open_radii, row_norms
from .pattern import Pattern

Rows = Any  # dense or CSR, one point in each row


class Space(ABC):
    """Queries come in the same form as `rows`. With none, the points are their own queries."""

    rows: Rows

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

    @property
    @abstractmethod
    def scale(self) -> float: ...

    @abstractmethod
    def separations(self, first: Ints, second: Ints) -> Floats:
        """The distances between pairs of the points. Where one is unknown, it is the largest."""

    @abstractmethod
    def subset(self, kept: Ints) -> "Space": ...

    def widest_search(self) -> int:
        """The most neighbours that every point is known to have."""
        return len(self) - 1

    def nearest_of(self, k: int, own: Ints) -> tuple[Floats, Ints]:
        """Some rows of `nearest(k)`."""
        return without_self(*self.nearest(k + 1, self.rows[own]), own)


class DenseSpace(Space):
    def __init__(self, rows: Floats, precision: float = float(np.finfo(float).eps)) -> None:
        self.rows, self.index = rows, NeighborIndex(rows, precision)

    @property
    def scale(self) -> float:
        return self.index.scale

    def nearest(self, k: int, queries: Rows | None = None) -> tuple[Floats, Ints]:
        return self.index.nearest(k, _dense(queries))

    def within(self, eps: float, queries: Rows | None = None) -> tuple[Pattern, Floats]:
        pattern, distances = self.index.within(eps, _dense(queries), measure=True)
        assert distances is not None
        return pattern, distances

    def patches(
        self, queries: Rows, rows: Ints | slice, members: Ints
    ) -> tuple[Floats, Floats, Ints]:
        return self.index.scaled, self.index.in_scale(_dense(queries[rows])), members

    def separations(self, first: Ints, second: Ints) -> Floats:
        return row_norms(self.index.scaled[first] - self.index.scaled[second]) / self.scale

    def subset(self, kept: Ints) -> Space:
        return DenseSpace(self.rows[kept], self.index.precision)


def _dense(rows: Rows) -> Any:
    if not is_sparse(rows):
        return rows
    require_memory(8.0 * rows.shape[0] * rows.shape[1], "these sparse rows", "pass fewer at a time")
    return rows.toarray()


class _MeasuredSpace(Space):
    """A space that is searched block by block, and can only measure distances."""

    @abstractmethod
    def _candidates(self, queries: Rows, bound: int | float) -> tuple[Pairs, Floats]:
        """At least the pairs within `bound`, a rank or a radius, and their distances."""

    @abstractmethod
    def _measure(self, queries: Rows, pairs: Pairs) -> Floats: ...

    def separations(self, first: Ints, second: Ints) -> Floats:
        return self._measure(self.rows, (first, second))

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
            needed = 24 * len(rows) * total / block.shape[0]
            require_memory(needed, f"the neighbours within eps = {eps:g}", "choose a smaller eps")
            inside = (distances <= radius) & (True if own is None else columns != own[rows])
            counts = np.bincount(rows[inside], minlength=block.shape[0])
            return counts, columns[inside].astype(np.int32), distances[inside]

        counts, indices, distances = self._blocks(queries, work)
        return Pattern(np.concatenate([[0], counts.cumsum()]), indices), distances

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


class SparseSpace(_MeasuredSpace):
    def __init__(self, rows: Sparse) -> None:
        self.rows = rows
        self._scale = safe_scale(magnitude(rows.data))
        self._columns = (rows * self._scale).T.tocsr()
        self._norms = self._columns.power(2).sum(axis=0)

    @property
    def scale(self) -> float:
        return self._scale

    def subset(self, kept: Ints) -> Space:
        return SparseSpace(self.rows[kept])

    def _candidates(self, queries: Rows, bound: int | float) -> tuple[Pairs, Floats]:
        from scipy.sparse import csr_array

        scaled = csr_array(queries) * self.scale
        norms = scaled.power(2).sum(axis=1)
        limit = bound if isinstance(bound, int) else np.full(len(norms), (bound * self.scale) ** 2)
        products = (scaled @ self._columns).toarray()
        pairs = product_candidates(products, norms, self._norms, self.rows.shape[1], limit)
        return pairs, self._measure(queries, pairs)

    def _measure(self, queries: Rows, pairs: Pairs) -> Floats:
        from scipy.sparse import csr_array

        asked, distances = csr_array(queries), np.empty(len(pairs[0]))
        for part in chunks(len(distances), 2**20 * len(self) // (self.rows.nnz + len(self))):
            offsets = (asked[pairs[0][part]] - self.rows[pairs[1][part]]) * self.scale
            distances[part] = np.sqrt(offsets.power(2).sum(axis=1)) / self.scale
        return distances


class PrecomputedSpace(_MeasuredSpace):
    """Row i holds the distances from point i. A sparse matrix must store each pair that is used."""

    def __init__(self, rows: Rows) -> None:
        if is_sparse(rows):
            rows = _with_both_directions(rows)
        self.rows = rows
        self._scale = safe_scale(magnitude(rows.data if is_sparse(rows) else rows))

    @property
    def scale(self) -> float:
        return self._scale

    def subset(self, kept: Ints) -> Space:
        return PrecomputedSpace(self.rows[np.ix_(kept, kept)])

    def separations(self, first: Ints, second: Ints) -> Floats:
        stored = np.asarray(self.rows[first, second])
        return np.where(stored > 0, stored, self.rows.max()) if is_sparse(self.rows) else stored

    def widest_search(self) -> int:
        return int(np.diff(self.rows.indptr).min()) - 1 if is_sparse(self.rows) else len(self) - 1

    def _candidates(self, queries: Rows, bound: int | float) -> tuple[Pairs, Floats]:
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
    from scipy.sparse import csr_array

    stored, n = distances.tocoo(), distances.shape[0]
    row, column = stored.row.astype(np.int64), stored.col.astype(np.int64)
    keys = np.concatenate([np.arange(n) * (n + 1), row * n + column, column * n + row])
    keys, first = np.unique(keys, return_index=True)
    values = np.concatenate([np.zeros(n), stored.data, stored.data])[first]
    return csr_array((values, np.divmod(keys, n)), shape=(n, n))


def coordinate_space(rows: Rows, precision: float = float(np.finfo(float).eps)) -> Space:
    """Sparse rows are searched as dense ones unless that is slower, or far larger."""
    if is_sparse(rows) and (
        rows.shape[1] <= 512 or rows.nnz > 0.02 * rows.shape[0] * rows.shape[1]
    ):
        rows = _dense(rows)
    return SparseSpace(rows) if is_sparse(rows) else DenseSpace(rows, precision)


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
