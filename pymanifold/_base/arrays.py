"""Small steps on arrays."""

import math

import numpy as np

from .._kernels import kernels
from .._types import Bools, Floats, Ints

EPSILON = 2.0**-52


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def magnitude(values: Floats) -> float:
    """The largest absolute value. It is not finite if any value is not."""
    return kernels().magnitude(values.ravel())


def safe_scale(largest: float) -> float:
    """A power of two, and so exact, that keeps squares and their sums far from over- and underflow.

    It is 1 for ordinary data. Huge data is left large, to make room for its small differences.
    """
    if largest == 0 or 2.0**-100 < largest < 2.0**200:
        return 1.0
    return math.ldexp(1.0, min(1000, (200 if largest > 1 else 0) - math.frexp(largest)[1]))


def constant_columns(points: Floats) -> Bools:
    constant = (spread_sample(points, 16) == points[0]).all(axis=0)
    if constant.any():
        constant[constant] = (points[:, constant] == points[0, constant]).all(axis=0)
    return np.asarray(constant)


def spread_places(total: int, count: int) -> Ints:
    """`count` numbers below `total`, chosen without regard to any period. A few may repeat."""
    turns = np.arange(count) * 0.6180339887498949
    return np.array((turns - np.floor(turns)) * total, np.int64)


def spread_sample(rows: Floats, count: int) -> Floats:
    return rows if len(rows) <= count else rows[spread_places(len(rows), count)]


def row_norms(points: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("nd,nd->n", points, points)))


def median(values: Floats) -> float:
    """Of finite values. Sorting is vectorised, and beats the selection in `np.median`."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)


def places_of(order: Ints) -> Ints:
    """The inverse of a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places
