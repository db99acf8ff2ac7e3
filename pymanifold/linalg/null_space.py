"""The smoothest functions on a graph: the least eigenvectors, beyond the constant, of a cost M.

For standard LLE, M = A'A with A = I - W. It is never formed, as it has far more fill than A and
the square of its condition number. A is factored instead, grounded at one point.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.errors import ConvergenceError
from .._base.memory import require_memory
from .._base.progress import report
from .._kernels.threads import interruptible, serial_blas
from .._types import Floats, Sparse
from .canonical import clusters, fix_basis
from .factor import Solve, SparseSolver, pivoted_solver
from .lanczos import Map, largest_basis, largest_eigenpairs

type Factorize = Callable[[Floats], Solve]  # of the matrix plus a diagonal

_SHIFT = 2e-14  # of the diagonal: just above the rounding of M


class SolverSettings(NamedTuple):
    dense: bool
    tolerance: float
    restarts: int


class Cost(ABC):
    symmetric: bool
    shift = 0.0  # the inverse is of M + shift
    noise: float  # eigenvalues closer than this are equal

    def __init__(self, matrix: Sparse) -> None:
        self.matrix, self.n = matrix, matrix.shape[0]

    @abstractmethod
    def apply(self, vector: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, factorize: Factorize) -> Map:
        """On rows that are orthogonal to the constant, and up to adding one."""

    @abstractmethod
    def dense_eigenpairs(self, frame: Floats) -> tuple[Floats, Floats]:
        """All of them within the columns of `frame`, ascending, as rows in that frame."""


class ResidualCost(Cost):
    """M = A'A. Every point must lead to `ground` along the rows of A."""

    symmetric, noise = False, 1e-26

    def __init__(self, matrix: Sparse, ground: int) -> None:
        super().__init__(matrix)
        self._ground = ground

    def apply(self, vector: Floats) -> Floats:
        return np.asarray(self.matrix.T @ (self.matrix @ vector))

    def inverse(self, factorize: Factorize) -> Map:
        for _ in range(3):
            pin = np.zeros(self.n)
            pin[self._ground] = 1
            solve = factorize(pin)
            left_null = solve(pin[None], True)[0]
            # A point with little weight in the others' rows is a weak ground, and costs digits.
            if abs(left_null).max() < 1e5:
                break
            self._ground = int(abs(left_null).argmax())
        left_null /= np.linalg.norm(left_null)

        def inverse(rows: Floats) -> Floats:
            halfway = solve(rows, True)
            for row in halfway:
                for _ in range(2):  # a weak ground magnifies what the first pass leaves
                    row -= (row @ left_null) * left_null
            return solve(halfway, False)

        return inverse

    def dense_eigenpairs(self, frame: Floats) -> tuple[Floats, Floats]:
        _, values, rows = np.linalg.svd(self.matrix @ frame, full_matrices=False)
        return values[::-1] ** 2, rows[::-1]


class AlignmentCost(Cost):
    """M itself, which is semidefinite."""

    symmetric = True

    def __init__(self, matrix: Sparse) -> None:
        super().__init__(matrix)
        # On flat data M has more null vectors than the constant, so one ground would not do.
        self.shift = _SHIFT * float(matrix.diagonal().mean())
        self.noise = self.shift

    def apply(self, vector: Floats) -> Floats:
        return np.asarray(self.matrix @ vector)

    def inverse(self, factorize: Factorize) -> Map:
        solve = factorize(np.full(self.n, self.shift))
        return lambda rows: solve(rows, False)

    def dense_eigenpairs(self, frame: Floats) -> tuple[Floats, Floats]:
        values, vectors = np.linalg.eigh(frame.T @ (self.matrix @ frame))
        return values, vectors.T


def _iterate(
    cost: Cost, factorize: Factorize, count: int, settings: SolverSettings
) -> tuple[Floats, Floats]:
    constant = np.full((1, cost.n), cost.n**-0.5)
    inverse = cost.inverse(factorize)
    report("eigenvectors", 0.75)
    # Well past the user's tolerance, so that no two solvers differ by as much.
    tolerance = max(settings.tolerance / 100, 1e-13)
    inverses, rows = largest_eigenpairs(inverse, constant, count, tolerance, settings.restarts)
    values, size = 1 / inverses - cost.shift, max(1.0, cost.shift / _SHIFT / 10)
    for value, row in zip(values, rows, strict=True):
        rounding = size * (1e-10 + 1e-13 * min(1e6, inverses[0] * (value + cost.shift)))
        residual = np.linalg.norm(cost.apply(row) - value * row)
        if not residual <= rounding + 10 * tolerance * abs(value):
            raise ConvergenceError(
                "the matrix is too ill-conditioned to embed: raise reg or n_neighbors"
            )
    return values, rows


def _by_inverse(cost: Cost, count: int, settings: SolverSettings) -> tuple[Floats, Floats]:
    """Diagonal pivots can be unstable. Where the residuals say so, a slower solver takes over."""
    if not settings.dense:
        solver = SparseSolver(cost.matrix, cost.symmetric)
        with suppress(ConvergenceError):
            return _iterate(cost, solver.shifted, count, settings)
        if not cost.symmetric:
            with suppress(ConvergenceError):
                return _iterate(cost, solver.refined, count, settings)
        del solver
    pivoted = partial(pivoted_solver, cost.matrix, dense=settings.dense, symmetric=cost.symmetric)
    return _iterate(cost, pivoted, count, settings)


@serial_blas()
def smoothest(cost: Cost, count: int, settings: SolverSettings) -> tuple[Floats, Floats]:
    """Eigenvalues, and orthonormal rows that are orthogonal to the constant. `count` < n."""
    n = cost.n
    direct = n <= 2 * largest_basis(count)
    if direct or settings.dense:
        what = f"a dense eigensolver on {n:,} points"
        require_memory(
            (48.0 if direct else 16.0) * n * n, what, "use eigen_solver='auto', and few components"
        )

    report("factoring", 0.3)
    if direct:
        frame = np.linalg.qr(np.ones((n, 1)), mode="complete")[0][:, 1:]
        values, rows = interruptible(lambda: cost.dense_eigenpairs(frame), long=n > 800)
        rows = rows[:count] @ frame.T
    else:
        values, rows = _by_inverse(cost, count, settings)
    values = np.maximum(values[:count], 0)
    fix_basis(rows, clusters(values, cost.noise + 1e-7 * values[1:]))
    return values, rows
