"""Data frames of any make, through Narwhals."""

from collections.abc import Hashable
from typing import Any

import numpy as np
lazy import narwhals as nw

from .._types import Floats

type Columns = tuple[Hashable, ...]


def as_frame(value: Any, name: str) -> Any:
    """A Narwhals frame, or None if `value` is no frame."""
    if not hasattr(type(value), "columns"):
        return None
    if nw.dependencies.is_pandas_dataframe(value) and not value.columns.is_unique:
        value = value.set_axis(range(value.shape[1]), axis=1)  # repeated names identify nothing
    frame = nw.from_native(value, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise ValueError(f"{name} is a lazy frame: collect or compute it first")
    if not isinstance(frame, nw.DataFrame) and hasattr(
        value, "__arrow_c_stream__"
    ):  # such as a record batch
        frame = nw.from_arrow(value, backend="pyarrow")
    return frame if isinstance(frame, nw.DataFrame) else None


def column_types(frame: Any) -> list[np.dtype[Any]]:
    """Each column's floating type, which is float64 for those that convert exactly."""
    narrow = {nw.Float16: np.float16, nw.Float32: np.float32}
    return [np.dtype(narrow.get(kind.base_type(), np.float64)) for kind in frame.schema.values()]


def align(rows: Floats, given: Columns | None, expected: Columns | None, name: str) -> Floats:
    """Put the columns in the expected order. With no names in common, their positions count."""
    if given is None or expected is None or given == expected:
        return rows
    places = {label: place for place, label in enumerate(given)}
    if places.keys() == set(expected):
        return rows.take([places[label] for label in expected], 1)
    if any(places.get(label, place) != place for place, label in enumerate(expected)):
        raise ValueError(
            f"{name} has the columns {list(given)}, which do not match the data's {list(expected)}"
        )
    return rows
