"""From what the user passed to a space of distinct points."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import median, spread_sample
from .._base.validation import is_sparse
from .._types import Floats, Ints
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import Rows, Space

_BLUR = 2e-5  # relative; float32 and large offsets move a distance by less
_HUDDLE = 20.0
_SPECK = 1e-6  # of a typical neighbourhood's radius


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


def nearest_up_to_rounding(space: Space, k: int, own: Ints | None = None) -> tuple[Floats, Ints]:
    """The k nearest of all points, or of `own`, with ties that survive a change of unit or type.

    Grids and rounded measurements are full of ties, which rounding would break differently in
    each form of the data. Other data has none, and keeps its exact order.
    """

    def search(count: int) -> tuple[Floats, Ints]:
        return space.nearest(count) if own is None else space.nearest_of(count, own)

    distances, neighbors = search(k)
    sample = spread_sample(distances, 1000)
    gaps, blur = np.diff(sample), _BLUR * sample[:, 1:]
    tied, close = ((gaps < share * blur).sum() for share in (1, 3))
    if tied < 4 + 3 * (close - tied) or k == space.widest_search():
        return distances, neighbors
    for factor in (2, 6):
        distances, neighbors = search(min(factor * k + 2, space.widest_search()))
        levels = (np.diff(distances, prepend=0) > _BLUR * distances).cumsum(axis=1)
        if (levels[:, k - 1] < levels[:, -1]).mean() > 0.999:
            break
    order = np.argsort(levels * len(space) + neighbors, axis=1)[:, :k]
    return distances[:, :k], np.take_along_axis(neighbors, order, 1)


def _first_copies(distances: Floats, neighbors: Ints, near: bool) -> Ints:
    """For each row, the first of the rows that equal it or, if `near`, that huddle with it."""
    first = np.arange(len(neighbors))
    speck = near * _SPECK * median(spread_sample(distances[:, -1], 999))
    rows = np.flatnonzero(distances[:, 0] <= np.maximum(distances[:, -1] / _HUDDLE, speck))
    found, same = distances[rows], distances[rows] <= speck
    if near:
        # Three points that are far closer than the next are chance, unless that is common.
        # Equal rows do not count towards that, or they would have every chance pair merged.
        jumps = (found[:, 2:] > _HUDDLE * found[:, 1:-1]) & ~same[:, 1:-1]
        if jumps.any(axis=1).sum() > len(first) / 10:
            same[:, 1:-1] |= np.logical_or.accumulate(jumps[:, ::-1], axis=1)[:, ::-1]
            same[:, 0] |= jumps.any(axis=1)
    first[rows] = np.minimum(np.where(same, neighbors[rows], len(first)).min(axis=1), rows)
    while len(rows) and (first[first] != first).any():
        first = first[first]
    return first


class Distinct(NamedTuple):
    """Copies of a row are embedded once. Left in, they would crowd out its real neighbours."""

    space: Space
    kept: Ints  # the first row of each set of copies
    labels: Ints  # each row's place among those
    distances: Floats
    neighbors: Ints

    @classmethod
    def of(cls, space: Space, k: int) -> Distinct:
        """With the k nearest of each distinct point, or all if there are fewer."""
        distances, neighbors = nearest_up_to_rounding(space, k)
        everyone, first = np.arange(len(space)), _first_copies(distances, neighbors, near=True)
        if (first == everyone).sum() <= 3 * k:  # then the huddles are the data
            first = _first_copies(distances, neighbors, near=False)
        if (first == everyone).all():
            return cls(space, everyone, everyone, distances, neighbors)
        kept, labels = np.unique(first, return_inverse=True)
        if len(kept) == 1:
            raise ValueError("all rows of X are equal, so there is nothing to embed")
        fewer = cls.of(space.subset(kept), min(k, len(kept) - 1))
        return fewer._replace(kept=kept[fewer.kept], labels=fewer.labels[labels])

    def near_copies(self, whole: Space) -> Ints:
        """The rows of the whole that were merged with one that they do not quite equal."""
        firsts = self.kept[self.labels]
        copies = np.flatnonzero(firsts != np.arange(len(whole)))
        return copies[whole.separations(copies, firsts[copies]) > 0] if len(copies) else copies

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
