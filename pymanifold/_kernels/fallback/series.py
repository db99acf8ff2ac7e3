"""The twin of cpp/kernels/limit/series."""

import numpy as np

from ..._types import Floats, Ints
from .jit import jit, run
from .shapes import require, require_shape


@jit
def _chain(
    begin: int,
    end: int,
    tables: Floats,
    problems: Floats,
    tolerance: float,
    ends: Floats,
    coefficients: Floats,
    unconverged: Ints,
) -> None:
    terms = tables.shape[2]
    for p in range(begin, end):
        value, separation, exponent, u_start, v_start = problems[p]
        log_scale, unconverged[p] = 0.0, 0
        for segment in range(len(tables)):
            slope, drift = tables[segment, 0], tables[segment, 3]
            coupling = value * tables[segment, 1] + separation * tables[segment, 2]
            u, v = np.zeros(terms), np.zeros(terms)
            u[0], v[0] = u_start, v_start
            largest, small = abs(u_start) + abs(v_start), 0
            for j in range(1, terms):
                first = second = 0.0
                for i in range(1, j + 1):
                    first += slope[i] * v[j - i]
                    second += coupling[i] * u[j - i] + drift[i] * v[j - i]
                order = exponent + j
                determinant = order * (order - drift[0]) - slope[0] * coupling[0]
                if abs(determinant) > 1e-9:
                    u[j] = ((order - drift[0]) * first + slope[0] * second) / determinant
                    v[j] = (coupling[0] * first + order * second) / determinant
                size = abs(u[j]) + abs(v[j])
                largest = max(largest, size)
                small = small + 1 if size <= tolerance * largest else 0
                if small == 3:
                    break
            unconverged[p] |= small < 3
            size = abs(u.sum()) + abs(v.sum())
            u_start, v_start, exponent = u.sum() / size, v.sum() / size, 0.0
            log_scale += np.log(size)
            ends[p, segment] = u_start, v_start, log_scale
            if len(coefficients):
                coefficients[p, segment, 0], coefficients[p, segment, 1] = u, v


def frobenius_chain(
    tables: Floats,
    problems: Floats,
    tolerance: float,
    ends: Floats,
    coefficients: Floats | None,
    unconverged: Ints,
) -> None:
    count, segments, terms = len(problems), len(tables), tables.shape[-1]
    require(terms > 0, "at least one term")
    require_shape(tables, "tables", segments, 4, terms)
    require_shape(problems, "problems", count, 5)
    require_shape(ends, "ends", count, segments, 3)
    require_shape(unconverged, "flags", count)
    if coefficients is not None:
        require_shape(coefficients, "coefficients", count, segments, 2, terms)
    stored = np.empty((0, 0, 0, 0)) if coefficients is None else coefficients
    run(_chain, len(problems), 256, tables, problems, float(tolerance), ends, stored, unconverged)
