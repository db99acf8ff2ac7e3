"""Checks of single arguments. Each error names the argument and what it held."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_array

from .._kernels.threads import map_chunks
from .._types import Bools, Floats, Sparse
from .arrays import is_sparse, magnitude
from .frames import as_frame

MOST_POINTS = 2**31 - 2  # points are named by 32-bit integers
_LARGE = 2**21


class _NotNumbersError(ValueError, TypeError):
    """scikit-learn expects a TypeError where the rest of this library raises a ValueError."""


def _numbers(value: Any, name: str) -> Floats:
    """Refuses masked entries, text and dates, which NumPy would quietly turn into numbers."""
    if is_sparse(value):
        raise ValueError(f"{name} is sparse, and a dense array is needed here: use .toarray()")
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(
            f"{name} is a masked array with {value.mask.sum()} masked entries: "
            "fill them, or drop their rows"
        )
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"the rows of {name} must all have one length") from error
    kind = array.dtype.kind
    if kind in "SUT" or (kind == "O" and any(isinstance(v, str | bytes) for v in array.flat)):
        raise ValueError(f"{name} holds text: drop it, or encode it as numbers")
    if kind in "mMV":
        raise ValueError(f"{name} holds dates or records ({array.dtype}): convert it to numbers")
    if kind == "c":
        raise ValueError(
            f"Complex data not supported: give the real and imaginary parts of {name} as columns"
        )
    try:
        if (
            array.size > _LARGE
            and kind != "O"
            and not (array.dtype == float and array.flags.carray)
        ):
            return _converted_in_parallel(array)
        return np.require(array, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise _NotNumbersError(
            f"{name} holds missing values, dates or other non-numbers: {error}"
        ) from error


def _converted_in_parallel(array: Floats) -> Floats:
    """Most of the time goes to the first writes to fresh memory, which threads share out."""
    result = np.empty(array.shape)
    map_chunks(
        lambda p: np.copyto(result[p], array[p], "unsafe"),
        len(array),
        _LARGE * len(array) // array.size,
    )
    return result


def _frame_numbers(frame: Any, name: str) -> Floats:
    array = np.empty(frame.shape, order="F")
    for place, column in enumerate(frame.iter_columns()):
        values = _numbers(column.to_numpy(), f"column {column.name!r} of {name}")
        if values.ndim > 1:
            raise ValueError(f"column {column.name!r} of {name} holds lists: give each a column")
        array[:, place] = values
    return np.ascontiguousarray(array)


def as_floats(value: object, name: str) -> Floats:
    """A finite, C-contiguous float64 array of any shape. It may share memory with `value`."""
    frame = as_frame(value, name)
    array = _numbers(value, name) if frame is None else _frame_numbers(frame, name)
    if not math.isfinite(magnitude(array)):
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        what = "NaN" if np.isnan(np.atleast_1d(array)[tuple(where)]) else "infinity"
        raise ValueError(f"{name} contains {what}, first in row {where[0]}: drop or fill such rows")
    return array


def _check_shape(shape: tuple[int, ...], name: str, columns: int | None) -> None:
    # scikit-learn's estimator checks look for parts of these messages.
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise ValueError(
            f"{name} is empty: it has 0 {what} (shape={shape}) while a minimum of 1 is required."
        )
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, with one point in each row, but has shape {shape}. Reshape your "
            "data: use reshape(-1, 1) for points on a line, or reshape(1, -1) for one point"
        )
    if columns is not None and shape[1] != columns:
        raise ValueError(f"{name} must have {columns} columns, but has {shape[1]}")
    if shape[0] > MOST_POINTS:
        raise ValueError(f"{name} has {shape[0]:,} rows, and the limit is {MOST_POINTS:,}")


def as_points(value: ArrayLike, name: str = "X", columns: int | None = None) -> Floats:
    points = as_floats(value, name)
    if columns == 1 and points.ndim == 1:
        points = points[:, None]
    _check_shape(points.shape, name, columns)
    return points


def as_sparse_rows(value: Sparse, name: str = "X", columns: int | None = None) -> Sparse:
    """A finite float64 copy in canonical CSR form."""
    _check_shape(value.shape, name, columns)
    rows = csr_array(value, copy=True)
    rows.check_format()  # the kernels trust the indices
    rows.data = _numbers(rows.data, name)
    rows.sum_duplicates()
    if not math.isfinite(magnitude(rows.data)):
        row = np.searchsorted(rows.indptr, np.isfinite(rows.data).argmin(), "right") - 1
        raise ValueError(f"{name} contains NaN or infinity, first in row {row}: drop such rows")
    return rows


def as_targets(y: ArrayLike, n: int) -> Floats:
    targets = as_floats(y, "y")
    if targets.ndim not in (1, 2) or len(targets) != n or not targets.size:
        raise ValueError(
            f"X has {n} rows, so y must have shape ({n},) or ({n}, targets), "
            f"but has {targets.shape}"
        )
    return targets


def as_count(value: Any, name: str, low: int = 1, high: int | None = None, why: str = "") -> int:
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise ValueError(f"{name} must be an integer, but got {value!r}")
    count = int(value)
    if count < low or (high is not None and count > high):
        allowed = f"at least {low}" if high is None else f"between {low} and {high}"
        raise ValueError(f"{name} must be {allowed}{why and f' ({why})'}, but got {count}")
    return count


def as_positive(value: Any, name: str, below: float = math.inf, *, or_zero: bool = False) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < number < below or (or_zero and number == 0)):
        allowed = "non-negative" if or_zero else "positive"
        limit = "finite" if below == math.inf else f"below {below:.6g}"
        raise ValueError(f"{name} must be {allowed} and {limit}, but got {value!r}")
    return number


def as_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(
            f"{name} must be one of {', '.join(map(repr, choices))}, but got {value!r}"
        )
    return value


def as_neighbor_count(k: Any, name: str, n: int, own: bool = True) -> int:
    why = f"there are {n} points" + (", and none is its own neighbour" if own else "")
    return as_count(k, name, 1, n - own, why)


def is_auto(value: Any, name: str) -> bool:
    """Whether an argument that takes a number or "auto" is the latter."""
    return isinstance(value, str) and bool(as_choice(value, name, ("auto",)))


def as_mask(value: ArrayLike | None, name: str, length: int) -> Bools:
    mask = np.asarray(value)
    if mask.dtype != bool or mask.shape != (length,):
        raise ValueError(
            f"{name} must be a boolean mask of shape ({length},), "
            f"but got {mask.dtype} of shape {mask.shape}"
        )
    return mask


def as_sample_weight(value: ArrayLike | None, length: int) -> Floats:
    if value is None:
        return np.ones(length)
    weights = as_floats(value, "sample_weight")
    if weights.shape not in ((), (length,)):
        raise ValueError(f"sample_weight must have shape ({length},), but has {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must be non-negative, and the weights must not all be zero")
    return np.broadcast_to(weights, length)
