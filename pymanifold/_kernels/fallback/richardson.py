"""A polynomial in a sparse matrix, in single precision."""

import numpy as np

from ..._types import Floats, Ints
from ..protocol import RICHARDSON_COLUMNS
from .jit import jit, run
from .shapes import require, require_shape
from .sparse import csr_of


@jit
def _multiply(
    begin: int, end: int, indptr: Ints, indices: Ints, values: Floats, x: Floats, out: Floats
) -> None:
    for i in range(begin, end):
        out[i] = 0
        for entry in range(indptr[i], indptr[i + 1]):
            for column in range(RICHARDSON_COLUMNS):
                out[i, column] += values[entry] * x[indices[entry], column]


def richardson(
    indptr: Ints,
    indices: Ints,
    values: Floats,
    outer_indptr: Ints | None,
    outer_indices: Ints | None,
    outer_values: Floats | None,
    steps: Floats,
    right: Floats,
    solution: Floats,
) -> None:
    n, matrices = len(right), [csr_of(indptr, indices, values, len(right))]
    if outer_indptr is not None and outer_indices is not None and outer_values is not None:
        matrices.append(csr_of(outer_indptr, outer_indices, outer_values, n))
    require(all(matrix.shape == (n, n) for matrix in matrices), "square matrices")
    require_shape(steps, "steps", len(steps), 2)
    for block in right, solution:
        require_shape(block, "a block", n, RICHARDSON_COLUMNS)
    x = previous = np.zeros_like(right)
    for a, b in steps.tolist():
        product = x
        for matrix in matrices:
            arrays = matrix.indptr, matrix.indices, matrix.data, product
            run(_multiply, n, 2**15, *arrays, product := np.empty_like(x))
        x, previous = x + a * (right - product) + b * (x - previous), x
    solution[:] = x
