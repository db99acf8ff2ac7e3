"""Checking an input through NumPy."""

from ..._types import Floats


def magnitude(values: Floats) -> float:
    return float(max(values.max(initial=0), -values.min(initial=0)))
