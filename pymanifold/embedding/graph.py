"""A neighbour graph that can be embedded.

A closed group, whose points lean only on each other, gives I - W a null vector. Unless it is the
bulk of its piece of the data, it collapses the embedding, so its neighbourhoods grow to open it.
"""

from typing import NamedTuple

import numpy as np

from .._types import Bools, Floats, Ints, Sparse
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import Space
from .preparation import nearest_up_to_rounding

# A gap of up to this many neighbourhood radii is chance in the sampling, not a break in the data.
_BRIDGE = 3.0
_WIDER = 4  # how many times as many neighbours are searched for a way out


class Graph(NamedTuple):
    pattern: Pattern  # sorted rows, with the diagonal
    pieces: Ints  # numbered by falling size
    closed: Bools  # the one closed group of each piece
    grown: int  # how many neighbourhoods had to grow
    lone: Bools | None = None  # points far from the rest, which do not lean on them


def _by_size(labels: Ints) -> Ints:
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels])


def _groups(links: Sparse) -> tuple[Ints, Bools]:
    """Each point's strong component, numbered by falling size, and whether that is closed."""
    from scipy.sparse.csgraph import connected_components

    count, labels = connected_components(links, connection="strong")
    groups = _by_size(labels)
    leaving = np.flatnonzero(labels[links.indices] != labels.repeat(np.diff(links.indptr)))
    closed = np.ones(count, bool)
    closed[groups[np.searchsorted(links.indptr, leaving, "right") - 1]] = False
    return groups, closed[groups]


def lone_points(neighbors: Ints, radii: Floats) -> Bools:
    lone = radii > _BRIDGE * radii[neighbors[:, -1]]
    while lone.any() and lone[leaned_on := neighbors[~lone]].any():
        lone[leaned_on] = False
    return np.asarray(lone)


def _with_links(links: Sparse, rows: Ints, columns: Ints) -> Sparse:
    from scipy.sparse import csr_array

    return links + csr_array((np.ones(len(rows)), (rows, columns)), shape=links.shape)


def _ways_out(space: Space, own: Ints, groups: Ints, k: int, radii: Floats) -> tuple[Ints, Ints]:
    """New links for those of the points `own` that have an outsider close by."""
    distances, found = nearest_up_to_rounding(space, min(_WIDER * k, space.widest_search()), own)
    reach = _BRIDGE * np.maximum(radii[own, None], radii[found])
    outside = (groups[found] != groups[own, None]) & (distances <= reach)
    # One link would be a hinge. A few hold the two sides in line.
    rows, places = np.nonzero(outside & (outside.cumsum(axis=1) <= max(2, k // 3)))
    return own[rows], found[rows, places]


def sound_graph(pattern: Pattern, space: Space | None = None, radii: Floats | None = None) -> Graph:
    """With a `space` and each point's radius, neighbourhoods may also grow across small gaps."""
    from scipy.sparse.csgraph import connected_components

    links = pattern.to_csr(np.ones(len(pattern.indices)))
    groups, closed = _groups(links)
    if not groups[closed].any():
        return Graph(pattern, np.zeros(len(groups), np.int64), closed, 0)
    before = pattern.counts
    while space is not None and radii is not None and groups[closed].any():
        own = np.flatnonzero(closed & (groups > 0))
        wider = _with_links(links, *_ways_out(space, own, groups, int(before[0]) - 1, radii))
        if wider.nnz == links.nnz:
            break
        links, (groups, closed) = wider, _groups(wider)
    pieces = _by_size(connected_components(links, connection="weak")[1])
    while True:
        bulk = np.full(pieces.max() + 1, len(groups))
        np.minimum.at(bulk, pieces, groups)
        stranded = closed & (groups > bulk[pieces])
        if not stranded.any():
            break
        # What is still closed leans back on the points that lean on it.
        entries = links.tocoo()
        entering = stranded[entries.col] & (groups[entries.row] != groups[entries.col])
        links = _with_links(links, entries.col[entering], entries.row[entering])
        groups, closed = _groups(links)
    links.sort_indices()
    pattern = Pattern.of_matrix(links)
    return Graph(pattern, pieces, closed, int((pattern.counts > before).sum()))
