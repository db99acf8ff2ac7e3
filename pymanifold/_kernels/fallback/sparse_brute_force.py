"""Search among sparse rows through SciPy's sparse product."""

import numpy as np

from ..._types import Floats, Ints, Sparse
from ..candidates import Pairs
from ..protocol import CsrArrays
from ..threads import chunks
from .search import ProductSearcher, product_candidates
from .sparse import csr_of


class _Products(ProductSearcher):
    def __init__(self, rows: Sparse, columns: Sparse) -> None:
        super().__init__(rows, 2**20 // rows.shape[0] + 8)
        self._columns, self._norms = columns, rows.power(2).sum(axis=1)

    def _candidates(self, queries: Sparse, bound: int | Floats) -> Pairs:
        products, norms = (queries @ self._columns).toarray(), queries.power(2).sum(axis=1)
        return product_candidates(products, norms, self._norms, queries.shape[1], bound)

    def squares(self, queries: Sparse, pairs: Pairs) -> Floats:
        rows, squares = self._points, np.empty(len(pairs[0]))
        for part in chunks(len(squares), 2**20 * rows.shape[0] // (rows.nnz + rows.shape[0])):
            squares[part] = (queries[pairs[0][part]] - rows[pairs[1][part]]).power(2).sum(axis=1)
        return squares


class SparseBruteForce:
    def __init__(self, rows: CsrArrays, columns: CsrArrays) -> None:
        self._width = len(columns[0]) - 1
        self._search = _Products(csr_of(*rows, self._width), csr_of(*columns, len(rows[0]) - 1))

    def nearest(self, queries: CsrArrays, own: bool, distances: Floats, indices: Ints) -> None:
        self._search.nearest(None if own else csr_of(*queries, self._width), distances, indices)

    def balls(
        self,
        queries: CsrArrays,
        own: bool,
        radii: Floats,
        indptr: Ints,
        indices: Ints | None,
        distances: Floats | None,
    ) -> None:
        asked = csr_of(*queries, self._width)
        self._search.balls(None if own else asked, radii, False, indptr, indices, distances)

    def measure(self, queries: CsrArrays, first: Ints, second: Ints, distances: Floats) -> None:
        np.sqrt(self._search.squares(csr_of(*queries, self._width), (first, second)), out=distances)
