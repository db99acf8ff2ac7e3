"""The neighbour graphs that are worth embedding: nearest neighbours, balls, or the caller's own."""

import math
from collections.abc import Iterator

import numpy as np
lazy from scipy.sparse import csr_array

from .._base.arrays import is_sparse
from .._base.cloud import Groups
from .._base.validation import as_count
from .._types import Ints, MatrixLike
from ..neighbors.duplicates import Distinct
from ..neighbors.pattern import Pattern
from ..neighbors.space import Space
from .graph import Graph, given_graph, nearest_graph
from .settings import Settings


def _candidate_sizes(space: Space, settings: Settings) -> list[int]:
    """Larger neighbourhoods embed better until they join separate folds, so they come first."""
    if settings.k:
        return [settings.k]
    largest = min(20, max(10, 0.36 * math.sqrt(len(space))))
    least = max(6, 2 * settings.dim + 2, settings.least_neighbors + 3)
    sizes = {max(least, round(share * largest)) for share in (1, 0.7, 0.5)}
    return sorted({min(size, space.most_neighbors()) for size in sizes}, reverse=True)


def search_size(space: Space, settings: Settings) -> int:
    # A sparse graph with k entries in a row may have spent one of them on the point itself.
    most, why = space.most_neighbors() + 1, "a row of the sparse distances in X holds no more"
    return as_count(_candidate_sizes(space, settings)[0], "n_neighbors", 0, most, why)


def candidate_graphs(
    distinct: Distinct[Space], settings: Settings, neighbors: MatrixLike | None
) -> Iterator[Graph]:
    """Each is built when it is asked for."""
    space, n = distinct.space, len(distinct.space)
    if n == 1:
        raise ValueError("all rows of X are equal, so there is nothing to embed")
    as_count(settings.components, "n_components", 1, n - 1, f"X has {n} distinct rows")
    if neighbors is not None:
        pattern = _read_graph(neighbors, distinct.groups)
        yield given_graph(_checked(pattern, "neighbors", distinct.groups, settings), None)
    elif settings.radius and not settings.k:
        pattern, source = space.within(settings.radius), f"eps = {settings.eps:g}"
        yield given_graph(_checked(pattern, source, distinct.groups, settings), settings.radius)
    else:
        found = distinct.neighbors.shape[1]
        sizes = [min(k, found) for k in _candidate_sizes(space, settings)]
        why = f"method={settings.method!r} with dim = {settings.dim}, on {n} distinct rows"
        as_count(sizes[-1], "n_neighbors", settings.least_neighbors, None, why)
        for k in sizes:
            yield nearest_graph(space, distinct.neighbors[:, :k], distinct.distances[:, k - 1])


def _checked(pattern: Pattern, source: str, groups: Groups, settings: Settings) -> Pattern:
    if (few := pattern.counts < settings.least_neighbors).any():
        raise ValueError(
            f"{source} leaves {few.sum():,} points with fewer than the {settings.least_neighbors} "
            f"distinct neighbours that method={settings.method!r} needs, the first being row "
            f"{groups.kept[few.argmax()]}: use larger neighbourhoods"
        )
    return pattern


def _links(graph: MatrixLike, n: int) -> tuple[Ints, Ints]:
    if is_sparse(graph) and (entries := graph.tocoo()).shape == (n, n):  # type: ignore[union-attr]
        return entries.row, entries.col
    table = np.empty(0) if is_sparse(graph) else np.asarray(graph)
    if not (table.dtype.kind in "iu" and table.ndim == 2 and len(table) == n and table.size):
        raise ValueError(
            f"neighbors must be a sparse matrix of shape ({n}, {n}), "
            f"or integer indices of shape ({n}, k)"
        )
    if table.max() == 256**table.itemsize - 1 > n:  # -1, in an unsigned type
        table = table.astype(f"i{table.itemsize}")
    if table.min() < -1 or table.max() >= n:
        raise ValueError(
            f"the indices in neighbors must be between 0 and {n - 1}, or -1 to pad a short row"
        )
    rows, places = np.nonzero(table >= 0)
    return rows, table[rows, places]


def _read_graph(graph: MatrixLike, groups: Groups) -> Pattern:
    """Among the distinct points, without links of a point to itself."""
    rows, columns = (groups.labels[ends] for ends in _links(graph, len(groups.labels)))
    other, size = rows != columns, len(groups.kept)
    links = csr_array((np.ones(other.sum()), (rows[other], columns[other])), shape=(size, size))
    return Pattern.of_matrix(links)
