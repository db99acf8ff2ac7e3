"""From what the user passed to a space of distinct points."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs import is_sparse
from .._types import Floats, Ints
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import Rows, Space


def check_distances(distances: Rows, square: bool) -> None:
    values = distances.data if is_sparse(distances) else distances
    if values.size and values.min() < 0:
        raise ValueError(
            "Negative values in data: with metric='precomputed', X must hold distances"
        )
    if not square:
        return
    if distances.shape[0] != distances.shape[1]:
        raise ValueError(
            f"with metric='precomputed', X must be square, but has shape {distances.shape}"
        )
    if distances.diagonal().any():
        raise ValueError(
            "with metric='precomputed', X must hold distances, but its diagonal is not zero: "
            "convert similarities first, or clear rounding with numpy.fill_diagonal(X, 0)"
        )


class Distinct(NamedTuple):
    """Equal rows are embedded once. Left in, they would crowd out each other's real neighbours."""

    space: Space
    kept: Ints  # the first row of each set of equal rows
    labels: Ints  # each row's place among those
    distances: Floats
    neighbors: Ints

    @classmethod
    def of(cls, space: Space, k: int) -> "Distinct":
        """With the k nearest of each distinct point, or all if there are fewer."""
        distances, neighbors = space.nearest(k)
        first = np.arange(len(space))
        if distances[:, 0].all():
            return cls(space, first, first, distances, neighbors)
        # Ties go to the lower index, so every copy names the first.
        first = np.where(distances[:, 0] == 0, np.minimum(first, neighbors[:, 0]), first)
        kept, labels = np.unique(first, return_inverse=True)
        if len(kept) == 1:
            raise ValueError("all rows of X are equal, so there is nothing to embed")
        fewer = cls.of(space.subset(kept), min(k, len(kept) - 1))
        return fewer._replace(kept=kept[fewer.kept], labels=fewer.labels[labels])

    def pattern_of(self, graph: Any) -> Pattern:
        """A user's graph among the distinct points, without links of a point to itself."""
        from scipy.sparse import csr_array

        n = len(self.labels)
        if is_sparse(graph) and graph.shape == (n, n):
            entries = graph.tocoo()
            rows, columns = entries.row, entries.col
        else:
            table = np.empty(0) if is_sparse(graph) else np.asarray(graph)
            if not (
                table.dtype.kind in "iu" and table.ndim == 2 and len(table) == n and table.size
            ):
                raise ValueError(
                    f"neighbors must be a sparse matrix of shape ({n}, {n}), "
                    f"or integer indices of shape ({n}, k)"
                )
            if table.min() < 0 or table.max() >= n:
                raise ValueError(f"the indices in neighbors must be between 0 and {n - 1}")
            rows, columns = np.arange(n).repeat(table.shape[1]), table.ravel()
        rows, columns, size = self.labels[rows], self.labels[columns], len(self.kept)
        other = rows != columns
        links = csr_array((np.ones(other.sum()), (rows[other], columns[other])), shape=(size, size))
        return Pattern.of_matrix(links)
