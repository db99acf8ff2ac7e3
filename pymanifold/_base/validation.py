"""Validation of what users pass. Kernels trust whatever has been through here."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._kernels import kernels
from .._types import Bools, Floats, Sparse

MOST_POINTS = 2**31 - 2  # points are named by 32-bit integers
EPSILON = 2.0**-52
_FLOAT = np.dtype(float)
_NARROW_PRECISIONS = {"e": 2.0**-10, "f": 2.0**-23}  # by dtype.char


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def refuse_unreadable(value: Any, name: str) -> None:
    """Refuse masked entries, text and dates, which NumPy would quietly turn into numbers."""
    if hasattr(value, "mask") and np.ma.is_masked(value):
        raise ValueError(
            f"{name} is a masked array with {value.mask.sum()} masked entries: "
            "fill them, or drop their rows"
        )
    if hasattr(value, "columns") and hasattr(value, "iloc"):
        for position, (label, dtype) in enumerate(value.dtypes.items()):
            if dtype.kind not in "biufc":
                refuse_unreadable(value.iloc[:, position].to_numpy(), f"column {label!r} of {name}")
    elif not is_sparse(value):
        try:
            array = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"the rows of {name} must all have one length") from error
        kind = array.dtype.kind
        if kind in "SUT" or (kind == "O" and any(isinstance(v, str | bytes) for v in array.flat)):
            raise ValueError(f"{name} holds text: drop it, or encode it as numbers")
        if kind in "mMV":
            raise ValueError(
                f"{name} holds dates or records ({array.dtype}): convert it to numbers"
            )


def _converted(value: Any, name: str) -> Floats:
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**63):
        return np.array(value, float)
    refuse_unreadable(value, name)
    if is_sparse(value):
        raise ValueError(f"{name} is sparse, and this function needs a dense array: use .toarray()")
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise ValueError(
            f"{name} is complex: give its real and imaginary parts as separate columns"
        )
    try:
        return np.require(array, np.float64, ["C", "A", "E"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} holds missing values or other non-numbers: {error}") from error


def magnitude(values: Floats) -> float:
    return kernels().magnitude(values.ravel())


def finite_magnitude(values: Floats, name: str) -> float:
    if not math.isfinite(largest := magnitude(values)):
        where = np.argwhere(~np.isfinite(np.atleast_1d(values)))[0]
        what = "NaN" if np.isnan(np.atleast_1d(values)[tuple(where)]) else "infinity"
        raise ValueError(f"{name} contains {what}, first in row {where[0]}: drop or fill such rows")
    return largest


def as_floats(value: Any, name: str, *, scan: bool = True) -> Floats:
    """A finite, C-contiguous float64 array of any shape. It may share memory with `value`.

    A caller that will take its `finite_magnitude` saves a pass by turning `scan` off.
    """
    plain = type(value) is np.ndarray and value.dtype is _FLOAT and value.flags.carray
    array: Floats = value if plain else _converted(value, name)
    if scan:
        finite_magnitude(array, name)
    return array


def _check_shape(shape: tuple[int, ...], name: str, columns: int | None) -> None:
    if 0 in shape:
        raise ValueError(f"{name} is empty: it has shape {shape}")
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be 2-D, with one point in each row, but has shape {shape}: "
            "use reshape(-1, 1) for points on a line, or reshape(1, -1) for one point"
        )
    if columns is not None and shape[1] != columns:
        raise ValueError(f"{name} must have {columns} columns, but has {shape[1]}")
    if shape[0] > MOST_POINTS:
        raise ValueError(f"{name} has {shape[0]:,} rows, and the limit is {MOST_POINTS:,}")


def as_points(
    value: Any, name: str = "X", columns: int | None = None, *, scan: bool = True
) -> Floats:
    points = as_floats(value, name, scan=scan)
    if columns == 1 and points.ndim == 1:
        points = points[:, None]
    _check_shape(points.shape, name, columns)
    return points


def as_rows(
    value: Any, name: str = "X", columns: int | None = None, *, scan: bool = True
) -> Floats | Sparse:
    """Like `as_points`, but sparse input stays sparse, as a canonical copy."""
    if not is_sparse(value):
        return as_points(value, name, columns, scan=scan)
    from scipy.sparse import csr_array

    _check_shape(value.shape, name, columns)
    rows = csr_array(value, copy=True)
    rows.data = as_floats(rows.data, f"the stored entries of {name}")
    rows.sum_duplicates()
    return rows


def storage_precision(value: Any) -> float:
    """The relative rounding of the type that the coordinates came in."""
    if hasattr(value, "columns"):
        return max(map(_precision, value.dtypes))
    return _precision(getattr(value, "dtype", None))


def _precision(dtype: Any) -> float:
    return _NARROW_PRECISIONS.get(getattr(dtype, "char", ""), EPSILON)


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


def as_mask(value: Any, name: str, length: int) -> Bools:
    mask = np.asarray(value)
    if mask.dtype != bool or mask.shape != (length,):
        raise ValueError(
            f"{name} must be a boolean mask of shape ({length},), "
            f"but got {mask.dtype} of shape {mask.shape}"
        )
    return mask


def as_sample_weight(value: Any, length: int) -> Floats:
    if value is None:
        return np.ones(length)
    weights = as_floats(value, "sample_weight")
    if weights.shape not in ((), (length,)):
        raise ValueError(f"sample_weight must have shape ({length},), but has {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must be non-negative, and the weights must not all be zero")
    return np.broadcast_to(weights, length)


def safe_scale(largest: float) -> float:
    """A power of two, and so exact, that keeps squares and their sums far from over- and underflow.

    It is 1 for ordinary data. Huge data is left large, to make room for its small differences.
    """
    if largest == 0 or 2.0**-100 < largest < 2.0**200:
        return 1.0
    return math.ldexp(1.0, min(1000, (200 if largest > 1 else 0) - math.frexp(largest)[1]))
