"""The twin of cpp/kernels/lle/weights."""

import numpy as np

from ..._types import Floats, Ints
from .jit import jit, run
from .shapes import require, require_below, require_indptr, require_shape

_LEAST_PIVOT = 1e-14
_LEAST_SUM = 1e-11


@jit
def _solve_ridged(matrix: Floats, vector: Floats, c: float, reg: float) -> bool:
    """Solve in place by Cholesky, from the lower triangle. False if the matrix is singular."""
    trace = np.trace(matrix)
    ridge = c + reg * trace if trace > 0 else 1.0
    for i in range(len(vector)):
        for j in range(i + 1):
            value = matrix[i, j] + (ridge if i == j else 0.0)
            for e in range(j):
                value -= matrix[i, e] * matrix[j, e]
            if j < i:
                matrix[i, j] = value / matrix[j, j]
                vector[i] -= matrix[i, j] * vector[j]
            elif value > _LEAST_PIVOT * (matrix[i, i] + ridge):
                matrix[i, i] = np.sqrt(value)
            else:
                return False
        vector[i] /= matrix[i, i]
    for i in range(len(vector) - 1, -1, -1):
        for j in range(i + 1, len(vector)):
            vector[i] -= matrix[j, i] * vector[j]
        vector[i] /= matrix[i, i]
    return True


@jit
def _row_products(rows: Floats) -> Floats:
    products = np.zeros((len(rows), len(rows)))
    for i in range(len(rows)):
        for j in range(i + 1):
            total = 0.0
            for at in range(rows.shape[1]):
                total += rows[i, at] * rows[j, at]
            products[i, j] = total
    return products


@jit
def _weights(
    begin: int,
    end: int,
    points: Floats,
    centres: Floats,
    indptr: Ints,
    indices: Ints,
    c: float,
    reg: float,
    subtract: bool,
    weights: Floats,
    failed: Ints,
) -> None:
    dimension = points.shape[1]
    for i in range(begin, end):
        row, out = indices[indptr[i] : indptr[i + 1]], weights[indptr[i] : indptr[i + 1]]
        k = len(row) - subtract
        own = np.searchsorted(row, i) if subtract else k
        if subtract and own >= len(row):
            raise ValueError("the kernel expected rows that hold their own index")
        offsets, raw = np.empty((dimension, k)), np.ones(k)
        for a in range(dimension):
            for j in range(k):
                offsets[a, j] = points[row[j + (j >= own)], a] - centres[i, a]
        if k > dimension:
            tilt = np.array([offsets[a].sum() for a in range(dimension)])
            solved = _solve_ridged(_row_products(offsets), tilt, c, reg)
            for a in range(dimension):
                for j in range(k):
                    raw[j] -= tilt[a] * offsets[a, j]
        else:
            solved = _solve_ridged(_row_products(offsets.T.copy()), raw, c, reg)
        total = raw.sum()
        failed[i] = not (solved and total > (_LEAST_SUM * k if k > dimension else 0.0))
        scale = (-1.0 if subtract else 1.0) / total
        for j in range(k):
            out[j + (j >= own)] = raw[j] * scale
        if subtract:
            out[own] = 1.0


def lle_weights(
    points: Floats,
    centres: Floats,
    indptr: Ints,
    indices: Ints,
    c: float,
    reg: float,
    subtract: bool,
    weights: Floats,
    failed: Ints,
) -> None:
    require_shape(centres, "centres", len(centres), points.shape[1])
    require_indptr(indptr, len(centres), len(indices))
    require_below(indices, len(points))
    require_shape(weights, "weights", len(indices))
    require_shape(failed, "flags", len(centres))
    length = 2**21 * len(centres) // (1 + len(indices) * points.shape[1]) + 1
    arguments = points, centres, indptr, indices, float(c), float(reg), subtract, weights, failed
    run(_weights, len(centres), length, *arguments)


@jit
def _assemble(begin: int, end: int, neighbors: Ints, pattern: Ints) -> None:
    for i in range(begin, end):
        pattern[i, -1] = i
        pattern[i, : neighbors.shape[1]] = neighbors[i]
        pattern[i].sort()


def assemble_pattern(neighbors: Ints, pattern: Ints) -> None:
    k = neighbors.shape[-1]
    require(pattern.shape in ((len(neighbors), k), (len(neighbors), k + 1)), "a pattern that fits")
    run(_assemble, len(pattern), 2**18 // pattern.shape[1], neighbors, pattern)
