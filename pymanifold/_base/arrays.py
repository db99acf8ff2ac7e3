"""Small steps on arrays, for which NumPy's own way is slow at the shapes that come up here."""

import numpy as np

from .._kernels.threads import map_chunks
from .._types import Floats, Ints

_NUMBERS_PER_TASK = 2**16


def spread_places(total: int, count: int) -> Ints:
    """`count` numbers below `total`, chosen without regard to any period. A few may repeat."""
    turns = np.arange(count) * 0.6180339887498949
    return np.array((turns - np.floor(turns)) * total, np.int64)


def spread_sample(rows: Floats, count: int) -> Floats:
    return rows if len(rows) <= count else rows[spread_places(len(rows), count)]


def row_norms(points: Floats) -> Floats:
    (n, columns), norms = points.shape, np.empty(len(points))

    def fill(part: slice) -> None:
        rows, squares = points[part], norms[part]
        if 0 < columns <= 3:
            np.square(rows[:, 0], out=squares)
            for axis in range(1, columns):
                squares += np.square(rows[:, axis])
        else:
            np.einsum("nd,nd->n", rows, rows, out=squares)
        np.sqrt(squares, out=squares)

    if points.size <= 2 * _NUMBERS_PER_TASK:
        fill(slice(None))
    else:
        map_chunks(fill, n, _NUMBERS_PER_TASK // columns)
    return norms


def along_columns(operation: np.ufunc, points: Floats, numbers: Floats) -> None:
    """Combine each row with its number, in place."""

    def apply(part: slice) -> None:
        columns = points[part].T
        operation(columns, numbers[part], out=columns, order="C" if len(columns) <= 4 else "K")

    map_chunks(apply, len(points), 2 * _NUMBERS_PER_TASK // points.shape[1])


def median(values: Floats) -> float:
    """Of finite values. Sorting is vectorised, and beats the selection in `np.median`."""
    ordered = np.sort(values)
    return float(ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2)


def places_of(order: Ints) -> Ints:
    """The inverse of a permutation."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places
