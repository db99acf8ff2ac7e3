"""Exact answers from inexact searches: list the candidate pairs, and rank them."""

from collections.abc import Callable

import numpy as np

from .._types import Floats, Ints

type Pairs = tuple[Ints, Ints]  # query rows in ascending order, and point indices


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


def pairs_within(
    values: Floats, bound: int | Floats, widen: Callable[[Floats], Floats] = np.asarray
) -> Pairs:
    """The entries up to `bound`, a rank or a limit for each row, and perhaps a few more."""
    if isinstance(bound, int):
        # The k-th least of some groups' minima is no less than the k-th least, and far cheaper.
        depth = max(1, min(16, values.shape[1] // (8 * bound)))
        width = values.shape[1] // depth
        minima = values[:, : depth * width].reshape(len(values), depth, width).min(axis=1)
        bound = widen(np.partition(minima, bound - 1, axis=1)[:, bound - 1])
    rows, columns = np.divmod(np.flatnonzero(values <= bound[:, None]), values.shape[1])
    return rows, columns
