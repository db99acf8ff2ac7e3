"""Solving with a sparse matrix, factored once."""

from collections.abc import Callable
from contextlib import AbstractContextManager

import numpy as np
lazy from scipy.linalg import lapack
lazy from scipy.sparse import diags_array

from .._base.memory import allocating
from .._kernels import kernels
from .._kernels.superlu import superlu
from .._kernels.threads import interruptible
from .._types import Floats, Sparse

type Solve = Callable[[Floats, bool], Floats]  # (right sides as rows, transpose) -> solutions

_CURE = "use fewer points or fewer neighbours"


def _factoring(matrix: Sparse, needed: float) -> AbstractContextManager[None]:
    return allocating(needed, f"factoring the matrix of {matrix.shape[0]:,} points", _CURE)


class SparseSolver:
    """Orders the matrix once. Its diagonal must be about 1, or up to a few hundred."""

    def __init__(self, matrix: Sparse, symmetric: bool = False) -> None:
        if matrix.nnz > 8e8:
            raise ValueError(f"a matrix to factor is limited to 800,000,000 entries: {_CURE}")
        self._pattern = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        self._matrix, self._shift = matrix, np.empty(0)
        with _factoring(matrix, 32.0 * matrix.nnz + 100 * matrix.shape[0]):
            self.factor = interruptible(
                lambda: kernels().Factor(*self._pattern, symmetric), long=matrix.nnz > 3e5
            )
        self.bytes, self.negative_pivots, self._held = self.factor.bytes(), 0, 0

    def shifted(self, shift: Floats) -> Solve:
        """Factor the matrix plus diag(shift), in place of any earlier factorisation."""
        with _factoring(self._matrix, self.bytes - self._held):
            self.negative_pivots = self.factor.factorize(*self._pattern, self._matrix.data, shift)
        self._held, self._shift = self.bytes, shift
        return self._solve

    def refined(self, shift: Floats) -> Solve:
        """As `shifted`, with a second solve that wins back the digits which small pivots lose."""
        solve = self._solve if np.array_equal(shift, self._shift) else self.shifted(shift)

        def solve_twice(right: Floats, transpose: bool) -> Floats:
            first, matrix = solve(right, transpose), self._matrix.T if transpose else self._matrix
            return first + solve(right - (matrix @ first.T).T - shift * first, transpose)

        return solve_twice

    def _solve(self, right: Floats, transpose: bool) -> Floats:
        solution = np.empty(right.shape)
        self.factor.solve(np.ascontiguousarray(right), transpose, solution)
        return solution


class SparseResolvent:
    """The inverse of a matrix plus a multiple of I, by L U with diagonal pivots."""

    def __init__(self, matrix: Sparse) -> None:
        self._solver, self._size = SparseSolver(matrix), matrix.shape[0]
        self.bytes, self.step = self._solver.factor.bytes, self._solver.factor.step

    def factorize(self, shift: float) -> int:
        self._solver.shifted(np.full(self._size, shift))
        return self._solver.negative_pivots


def pivoted_solver(matrix: Sparse, shift: Floats, dense: bool, symmetric: bool) -> Solve:
    """LAPACK or SuperLU with partial pivoting: slower, and stable for any matrix."""
    n = len(shift)
    shifted = (matrix + diags_array(shift + 1e-15)).tocsc()
    # SuperLU cannot say what it needs. 200 bytes an entry is the fill of a surface.
    with _factoring(matrix, 8.0 * n * n if dense else 200.0 * matrix.nnz):
        if dense and symmetric:
            root, failed = interruptible(
                lambda: lapack.dpotrf(shifted.toarray(), overwrite_a=True), long=n > 2000
            )
            if not failed:
                return lambda right, _: lapack.dpotrs(root, right.T)[0].T
        if dense:
            lu, pivots, _ = interruptible(
                lambda: lapack.dgetrf(shifted.toarray(), overwrite_a=True), long=n > 2000
            )
        else:
            factors = superlu(shifted, long=n > 2000)

    def solve(right: Floats, transpose: bool) -> Floats:
        if dense:
            return np.asarray(lapack.dgetrs(lu, pivots, right.T, trans=int(transpose))[0].T)
        return np.asarray(factors.solve(right.T, "T" if transpose else "N").T)

    # Lanczos needs an exactly symmetric map, and the rounding in L U is not.
    return (lambda right, _: (solve(right, False) + solve(right, True)) / 2) if symmetric else solve
