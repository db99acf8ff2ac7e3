"""Who is whose neighbour, in the layout that the kernels read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import connected_components

from .._kernels import kernels
from .._kernels.threads import chunks
from .._types import Bools, Floats, Ints, Sparse


class Pattern(NamedTuple):
    """The structure of a CSR matrix: int64 row pointers and int32 columns."""

    indptr: Ints
    indices: Ints

    @classmethod
    def of_table(cls, table: Ints) -> Pattern:
        """Rows of equal length, in the order given."""
        indptr = np.arange(len(table) + 1, dtype=np.int64) * table.shape[1]
        return cls(indptr, np.ascontiguousarray(table, np.int32).ravel())

    @classmethod
    def of_neighbors(cls, neighbors: Ints, diagonal: bool) -> Pattern:
        """The sorted rows of a square matrix."""
        table = np.empty((len(neighbors), neighbors.shape[1] + diagonal), np.int32)
        kernels().assemble_pattern(np.ascontiguousarray(neighbors), table)
        return cls.of_table(table)

    @classmethod
    def of_counts(cls, counts: Ints) -> Pattern:
        """Room for a kernel to fill, from a zero and then the length of each row."""
        indptr = counts.cumsum()
        return cls(indptr, np.empty(indptr[-1], np.int32))

    @classmethod
    def of_matrix(cls, matrix: Sparse) -> Pattern:
        return cls(
            np.ascontiguousarray(matrix.indptr, np.int64),
            np.ascontiguousarray(matrix.indices, np.int32),
        )

    @property
    def counts(self) -> Ints:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.arange(len(self.indptr) - 1).repeat(self.counts)

    def where(self, kept: Bools) -> Pattern:
        return Pattern(np.append(0, kept.cumsum())[self.indptr], self.indices[kept])

    def to_links(self) -> Sparse:
        """The square matrix with a 1 for each entry."""
        return self.to_csr(np.ones(len(self.indices)))

    def to_csr(self, values: Floats, columns: int | None = None) -> Sparse:
        """Wrap without a copy, unless there are too many entries for 32-bit indices."""
        rows, kind = len(self.indptr) - 1, index_type(len(self.indices))
        arrays: tuple[Floats, Ints, Ints] = (
            values,
            self.indices.astype(kind, copy=False),
            self.indptr.astype(kind, copy=False),
        )
        return csr_array(arrays, shape=(rows, rows if columns is None else columns))

    def tables(self, most_entries: int, power: int = 1) -> Iterator[tuple[Ints, Ints]]:
        """Batches of (rows, their members), all of one length k, with about
        `most_entries` / k**`power` rows in a batch. Empty rows are left out."""
        counts = self.counts
        order = np.argsort(counts, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(counts[order])) + 1):
            k = int(counts[rows[0]])
            for part in chunks(len(rows) * (k > 0), most_entries // (k + 1) ** power):
                places = self.indptr[rows[part], None] + np.arange(k)
                yield rows[part], self.indices[places].astype(np.int64)


def refuse_isolated(isolated: Bools, eps: float, names: Ints | None = None) -> None:
    """`names` are the user's rows, if the points have been reordered."""
    if isolated.any():
        first = isolated.argmax() if names is None else names[isolated].min()
        raise ValueError(
            f"{isolated.sum():,} of {len(isolated):,} points have no neighbour within eps = "
            f"{eps:g}, the first being row {first}: choose a larger eps, "
            "or drop those points"
        )


def index_type(entries: int) -> type:
    return np.int32 if entries < 2**31 else np.int64


def by_size(labels: Ints) -> Ints:
    """The same partition, numbered by falling size."""
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def closed_classes(links: Sparse) -> tuple[Ints, Bools]:
    """Each point's strong component, numbered by falling size, and whether no link leaves it."""
    count, labels = connected_components(links, connection="strong")
    classes = by_size(labels)
    leaving = np.flatnonzero(labels[links.indices] != labels.repeat(np.diff(links.indptr)))
    closed = np.ones(count, bool)
    closed[classes[np.searchsorted(links.indptr, leaving, "right") - 1]] = False
    return classes, closed[classes]
