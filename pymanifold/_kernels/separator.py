"""A quick estimate of a sparse factor's fill, where the symbolic analysis is missing or slow."""

import numpy as np
lazy from scipy.sparse.csgraph import breadth_first_order

from .._types import Sparse


def largest_front(matrix: Sparse) -> int:
    """Each level of a breadth-first search cuts the graph in two (George and Liu 1981). About half
    as many points as the widest holds end up in one dense block."""
    order, parents = breadth_first_order(matrix, 0, directed=True)
    places = np.empty(matrix.shape[0], np.int64)
    places[order] = np.arange(len(order))
    # Parents come in the order of their children, so each level ends where the next one's begin.
    parents, end, widest = places[parents[order[1:]]], 1, 1
    while end < len(order):
        start, end = end, 1 + int(np.searchsorted(parents, end))
        widest = max(widest, end - start)
    return widest // 2
