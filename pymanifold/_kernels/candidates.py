"""Exact answers from inexact searches: measure a list of candidate pairs, and rank it."""

import numpy as np

from .._runtime.threads import chunks
from .._types import Floats, Ints

Pairs = tuple[Ints, Ints]  # query rows in ascending order, and point indices


def pair_squares(queries: Floats, points: Floats, pairs: Pairs) -> Floats:
    """Squared distances, summed axis by axis up to 16 axes as the compiled searches do."""
    squares = np.zeros(len(pairs[0]))
    for part in chunks(len(squares), 2**20 // points.shape[1]):
        offsets = queries[pairs[0][part]] - points[pairs[1][part]]
        if points.shape[1] > 16:
            squares[part] = np.einsum("pd,pd->p", offsets, offsets)
        else:
            for column in offsets.T:
                squares[part] += column * column
    return squares


def first_k(pairs: Pairs, distances: Floats, k: int) -> tuple[Floats, Ints]:
    """The k nearest of each query, which must have at least k candidates."""
    rows, columns = pairs
    order = np.lexsort((columns, distances, rows))
    chosen = order[np.flatnonzero(np.diff(rows, prepend=-1))[:, None] + np.arange(k)]
    return distances[chosen], columns[chosen].astype(np.int64)


def without_self(distances: Floats, indices: Ints, own: Ints) -> tuple[Floats, Ints]:
    """Drop each row's `own` index or, where duplicates have crowded it out, its last entry."""
    keep = indices != own[:, None]
    keep[keep.all(axis=1), -1] = False
    return distances[keep].reshape(len(own), -1), indices[keep].reshape(len(own), -1)


def product_candidates(
    products: Floats, query_norms: Floats, norms: Floats, depth: int, bound: int | Floats
) -> Pairs:
    """The pairs that can be within `bound`, a rank or squared radii, judged by inner products."""
    margin = (depth + 16) * np.finfo(float).eps
    lower = (1 - margin) * (query_norms[:, None] + norms) - 2 * products
    if isinstance(bound, int):
        upper = lower + 2 * margin * norms
        upper.partition(bound - 1, axis=1)
        bound = upper[:, bound - 1] + 2 * margin * query_norms
    rows, columns = np.nonzero(lower <= bound[:, None])
    return rows, columns
