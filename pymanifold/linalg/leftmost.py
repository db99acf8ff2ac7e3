"""The eigenvalues of least real part of a non-symmetric A = I - W.

This is subspace iteration with Chebyshev filters (Saad 1984). A block sees every copy of a multiple
eigenvalue, which a single Krylov vector does not. Where the polynomials would need a very high
degree, the same iteration continues on a resolvent.
"""

import math
from typing import Protocol

import numpy as np

from .._base.errors import ConvergenceError
from .._base.memory import fits, require_memory
from .._base.progress import report
from .._kernels.threads import chunks, interruptible, map_chunks, serial_blas
from .._types import Floats, Sparse
from .factor import SparseResolvent
from .filters import Filter, Step
from .ritz import Eigenpairs, Projection, eigenpairs_of, real_eigenbasis, residual_norms

_LANES = 8
_SOLVED_TOGETHER = 16
_ROWS_PER_TASK = 4096
_TOLERANCE = 1e-10  # and less where the eigenvalues are small
_MOST_PASSES = 40
_LEAST_PRODUCTS = 400  # before a polynomial is given up
_NEAR_ZERO = 0.08  # beyond it, a resolvent parts values little better than W does
_FIRST_PRODUCTS = 50  # enough to bring out eigenvalues left of zero, which a resolvent would miss
_MOST_DEGREE = 3000
_DENSE_RESCUE = 4000  # up to this size, a stalled iteration gives way to LAPACK
_DENSE_AT_ONCE = 400  # and up to this size, without first trying a wider block
# The log of how far one pass may lift the first eigenvalue over the last. Beyond it, rounding in
# the Gram matrix would cost the last ones their digits.
_MOST_SPREAD = 13.0


class Operator(Protocol):
    """The matrix W."""

    size: int
    block_width: int  # how many columns it multiplies fastest
    row_length: float

    def step(self, x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
        """out = weighted * W x + same * x + previous * out"""

    def matrix(self) -> Sparse:
        """I - W."""


def aligned(size: int) -> Floats:
    """NumPy aligns to 16 bytes, and then every wide vector straddles two cache lines."""
    storage = np.empty(size + _LANES)
    start = -storage.ctypes.data % 64 // 8
    return storage[start : start + size]


def _copy(source: Floats, target: Floats) -> None:
    map_chunks(lambda part: np.copyto(target[part], source[part]), len(source), 8 * _ROWS_PER_TASK)


def _far_values(operator: Operator) -> Floats:
    """Rough outer eigenvalues of A, from a few Arnoldi steps. Later passes find any it misses."""
    steps = 10
    basis, hessenberg = np.empty((steps + 1, operator.size)), np.zeros((steps + 1, steps))
    basis[0] = np.random.default_rng(0).random(operator.size) - 0.5
    basis[0] /= math.sqrt(basis[0].dot(basis[0]))
    for j in range(steps):
        vector, known = basis[j + 1], basis[: j + 1]
        operator.step(basis[j, :, None], vector[:, None], 1.0, 0.0, 0.0)
        hessenberg[: j + 1, j] = overlaps = known.dot(vector)
        vector -= overlaps.dot(known)
        hessenberg[j + 1, j] = length = math.sqrt(vector.dot(vector))
        if length < 1e-8:
            break
        vector /= length
    mu = np.linalg.eigvals(hessenberg[: j + 1, : j + 1])
    return np.asarray(1 - 1.15 * mu[mu.real < 0.3] + 0j)


def _weyl_values(operator: Operator, width: int, dim: int) -> Floats:
    """A guess by Weyl's law. In units of the share of points in a ball, it is nearly universal."""
    shares = np.arange(width) * (operator.row_length / operator.size)
    return np.asarray(-np.expm1(-0.45 * shares ** (2 / min(dim, 3))))


def _dense(operator: Operator, count: int) -> Eigenpairs:
    n = operator.size
    require_memory(64.0 * n * n, f"count = {count:,} eigenvectors", "ask for fewer")
    matrix = operator.matrix().toarray()
    values, basis, form = interruptible(lambda: real_eigenbasis(matrix, 1e-12), long=n > 500)
    squares = ((matrix @ basis - basis @ form) ** 2).sum(axis=0)
    residuals = residual_norms(squares, (basis**2).sum(axis=0), values)
    return eigenpairs_of(values, basis, residuals, count, 1e-12)


def _crawls(residuals: list[float]) -> bool:
    """Whether, after a fair start and far from the end, four passes gained under 1.5 digits."""
    return len(residuals) > 7 and residuals[-1] > max(min(residuals[:-4]) / 30, 1e-6)


class _Iteration:
    def __init__(self, operator: Operator, count: int, width: int, dim: int) -> None:
        self.operator, self.count, self.n = operator, count, operator.size
        self.basis, self.image = (aligned(self.n * width).reshape(-1, width) for _ in range(2))

        def randomize(part: slice) -> None:
            np.random.default_rng(part.start).random(out=self.basis[part])
            self.basis[part] -= 0.5

        map_chunks(randomize, self.n, _ROWS_PER_TASK)
        self.split_columns(operator.block_width)
        self.far = _far_values(operator)
        self.guess = _weyl_values(operator, width, dim)
        self.values, self.residuals = self.guess + 0j, np.ones(width)
        self.gap = max(float(self.guess[-1] - self.guess[count - 1]), 0.004)
        self.tolerance, self.products = _TOLERANCE, 0
        self.falling = True  # whether the wanted values are still far above their limits
        self.step: Step = operator.step
        self.shift: float | None = None
        self.wary_shift = 0.0  # what the first shift would have been without the guess
        self.solver: SparseResolvent | None = None

    def split_columns(self, most: int) -> None:
        """Filter this many columns at a time."""
        self.slices = chunks(self.basis.shape[1], most)
        self.scratch = [aligned(self.n * most) for _ in range(2 if len(self.slices) > 1 else 0)]

    @property
    def resolution(self) -> float:
        """Values closer than this are one multiple eigenvalue."""
        return max(self.tolerance / 10, 2e-14)

    def mu(self, values: Floats) -> Floats:
        return 1 - values if self.shift is None else -self.shift / (values - self.shift)

    def design(self) -> tuple[Filter, Floats]:
        """The next filter, and the products that each column still needs."""
        last = self.values[self.count - 1].real
        cut = last + self.gap
        # The complex eigenvalues of W lie about zero, closer to it in larger neighbourhoods. Where
        # this guess would reach the wanted ones, only those that passes have met are damped.
        radius = min(0.08 + 0.7 * self.operator.row_length**-0.5, 1.2 * (1 - cut) ** 2)
        far = np.append(self.far, 1 + radius * 1j)
        unwanted = self.mu(far[far.real > cut])
        # The resolvent's far values lie about zero, on every side.
        unwanted = np.append(
            unwanted, 0.0 if self.shift is None else -0.02 * self.mu(np.array(cut))
        )
        wanted = self.values[: self.count]
        if self.shift is not None:
            wanted = wanted[wanted.real > self.shift]
        wanted = np.append(wanted, last)
        chosen = Filter.design(self.mu(wanted), float(self.mu(np.array(cut))), unwanted)
        gains = chosen.gain(self.mu(np.minimum(self.values.real, last)))
        remaining = np.log(np.maximum(self.residuals / self.tolerance, 1e-3)) + 1.5
        remaining[self.count :] = 0
        needed = np.where(
            self.residuals > self.tolerance,
            remaining / np.maximum(gains, 1e-6) + (self.shift is None),
            0,
        )
        # The spare columns hold the unwanted neighbours of the last wanted ones.
        needed[self.count :] = needed.max()
        return chosen, needed

    def filter(self, chosen: Filter, needed: Floats) -> None:
        mu = self.mu(self.values)
        top = float((abs(mu) if self.shift else mu.real).max())
        # A column holds no more of the first eigenvector than about its residual.
        spread = _MOST_SPREAD - math.log(np.clip(self.residuals.max(), 0.02, 1))
        most = min(
            _MOST_DEGREE,
            3 if self.shift and self.falling else _FIRST_PRODUCTS + 2 * self.products,
            spread / max(float(chosen.gain(np.array(top))), 1e-6),
        )
        self.products += math.ceil(min(most, needed.max()))
        for columns in self.slices:
            if not (products := math.ceil(min(most, needed[columns].max()))):
                continue
            # The resolvent would lose the converged eigenvalues far to the left of its shift.
            settled = (self.values[columns].real < (self.shift or -math.inf)).nonzero()[0]
            block, other = self.take_columns(columns)
            kept = block[:, settled]
            filtered = chosen.apply(self.step, block, other, products, top)
            filtered[:, settled] = kept
            self.set_columns(columns, filtered, other if filtered is block else block)

    def take_columns(self, columns: slice) -> tuple[Floats, Floats]:
        """These columns of the basis as a block of their own, and room for another."""
        if not self.scratch:
            return self.basis, self.image
        block, spare = (a[: self.basis[:, columns].size].reshape(self.n, -1) for a in self.scratch)
        _copy(self.basis[:, columns], block)
        return block, spare

    def set_columns(self, columns: slice, block: Floats, spare: Floats) -> None:
        self.operator.step(block, spare, -1.0, 1.0, 0.0)
        if self.scratch:
            _copy(block, self.basis[:, columns])
            _copy(spare, self.image[:, columns])
        else:
            self.basis, self.image = block, spare

    def project(self) -> None:
        while (seen := Projection.of(self.basis, self.image)) is None:
            # An eigenvalue that the filter did not know of has swamped the block.
            self.basis[:] = np.linalg.qr(self.basis)[0]
            for columns in self.slices:
                self.set_columns(columns, *self.take_columns(columns))
        self.values, self.residuals = seen.rotate(self.basis, self.image, self.resolution)

    def learn(self) -> None:
        """Place the cut, and remember the far values that the last filter let in."""
        last = float(self.values[self.count - 1].real)
        start = min(self.count, len(self.values) // 2)
        typical = float(self.values[start].real)
        # The low spectrum thickens steadily, so a value far beyond it has come from elsewhere.
        limit = typical + 4 * max(typical - self.values[0].real, abs(typical), self.gap / 4)
        intruders = self.values.real > min(limit, max(0.7, 0.7 + 0.3 * last, last))
        beyond = self.values.real - last
        intruders |= (beyond > 0) & (abs(self.values.imag) > beyond + self.gap)
        intruders[: self.count] = False
        self.far = np.concatenate([self.far, 1 - 1.05 * (1 - self.values[intruders])])
        # Inside a large multiple eigenvalue the block shows no gap at all, so it closes gradually.
        seen, before = self.values[~intruders].real.max() - last, self.gap
        self.gap = max(seen, before / (50 if self.shift else 8), 1e-14)
        self.falling = bool(self.gap < before / 3 and self.residuals[self.count - 1] > seen / 10)
        unresolved = self.residuals[self.count - 1] > last > self.guess[self.count - 1]
        if unresolved and self.products <= _FIRST_PRODUCTS and self.guess[-1] < last + self.gap:
            # Values that are still this far from their limits say less than the guess does.
            self.wary_shift = self.best_shift()
            vague = (self.values.real > 0) | (self.residuals > 4 * abs(self.values))
            self.values[vague] = self.guess[vague]
            last = self.values[self.count - 1].real
            self.gap, self.falling = self.guess[-1] - last, False
        radius = np.max([1.0, *abs(self.values[: self.count]), *abs(self.far) / 2])
        relative = max(1e-8 * (abs(last) + self.gap), 5e-14)
        self.tolerance = min(float(radius * relative), _TOLERANCE / 2)

    def worth_inverting(self, needed: float) -> bool:
        """Whether some thirty solves cost less than the products that a polynomial still needs."""
        entries = self.n * self.operator.row_length
        early, far = self.products < _FIRST_PRODUCTS, self.values[self.count - 1].real > _NEAR_ZERO
        if early or far or needed < 90 + 2 * self.operator.row_length or not fits(100 * entries):
            return False
        self.solver = self.solver or SparseResolvent(self.operator.matrix())
        return fits(self.solver.bytes()) and self.solver.bytes() < 2 * needed * entries

    def best_shift(self) -> float:
        """Just left of every unconverged eigenvalue. It leads while the values still fall."""
        reach = abs(self.values[self.count - 1].real) + self.gap
        unsettled = self.values.real[self.residuals > self.tolerance]
        return float(
            -(0.04 if self.falling else 0.25) * reach + 1.5 * min(unsettled.min(initial=0), 0)
        )

    def invert(self, solver: SparseResolvent, shift: float) -> None:
        """Filter with the resolvent about `shift`."""
        # A long leap towards zero, on the guess alone, must not pass over eigenvalues.
        wary = solver.factorize(-self.wary_shift) if self.wary_shift < 8 * shift else None
        for _ in range(20):
            negative = solver.factorize(-shift)
            if wary not in (None, negative):
                shift, wary, self.falling = self.wary_shift, None, True
                continue
            # The determinant's sign tells of a real eigenvalue to the left that is not yet known.
            if (negative + (self.values.real < shift).sum()) % 2 == 0:
                break
            shift, wary = 4 * shift, None

        def step(x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
            solver.step(x, out, -shift * weighted, same, previous)

        self.shift, self.step, self.wary_shift = shift, step, 0.0
        self.split_columns(_SOLVED_TOGETHER)

    def run(self, most_products: float, patient: bool) -> bool:
        """Whether it converged. Unless `patient`, it gives up where a wider block is faster."""
        history = [math.inf]  # the worst residual after each pass
        while True:
            chosen, needed = self.design()
            if self.shift is None:
                stale = self.worth_inverting(needed.max())
            else:
                stale = needed.max() > 8 and not 0.2 < self.shift / self.best_shift() < 3
            if stale and self.solver:
                self.invert(self.solver, self.best_shift())
                chosen, needed = self.design()
            self.filter(chosen, needed)
            self.project()
            self.learn()
            history.append(worst := self.residuals[: self.count].max())
            report("eigenvectors", math.log(worst + 1e-300) / math.log(self.tolerance))
            if worst <= self.tolerance or history[-2] / 2 < worst < _TOLERANCE:  # at rounding
                return True
            # Passes are short where the last value lies far below the first, so more are allowed.
            tired = len(history) > _MOST_PASSES and (self.shift or self.products > _LEAST_PRODUCTS)
            if tired or self.products > most_products or (not patient and _crawls(history)):
                return bool(worst <= _TOLERANCE)


def _true_residuals(operator: Operator, values: Floats, rows: Floats) -> Floats:
    """From a fresh product. Those of the iteration have been through its rotations."""
    squares = np.zeros(len(values))
    for part in chunks(len(values), operator.block_width // (1 + np.iscomplexobj(rows))):
        vectors = np.ascontiguousarray(rows[part].T)
        x = vectors.view(float)
        x = np.pad(x, ((0, 0), (0, -x.shape[1] % _LANES))) if x.shape[1] % _LANES else x
        operator.step(x, image := np.empty(x.shape), -1.0, 1.0, 0.0)
        misses = image.view(vectors.dtype)[:, : vectors.shape[1]]
        misses -= vectors * values[part]
        squares[part] = np.einsum("nb,nb->b", misses.conj(), misses).real
    return np.sqrt(squares)


@serial_blas()
def leftmost_eigenpairs(operator: Operator, count: int, dim: int) -> Eigenpairs:
    """Eigenpairs of I - W with residuals below 1e-10, or a ConvergenceError.

    The dimension of the manifold only sets the first guess.
    """
    values, rows, _ = _solve(operator, count, dim)
    residuals = _true_residuals(operator, values, rows)
    if not residuals.max() <= _TOLERANCE:
        raise ConvergenceError(
            f"rounding leaves a residual of {residuals.max():.1e}, as the weights are too large: "
            "raise c, or use larger neighbourhoods"
        )
    return Eigenpairs(values, rows, residuals)


def _solve(operator: Operator, count: int, dim: int) -> Eigenpairs:
    n = operator.size
    width = -(-(count + max(6, count // 4)) // _LANES) * _LANES
    # Values that are close together, or far off the real axis, can crowd a block: then widen it.
    known = np.empty((n, 0))
    for attempt in range(3):
        if n <= max(120, 5 * width):
            return _dense(operator, count)
        require_memory(
            8.0 * n * (3 * width + 64), f"count = {count:,} eigenvectors", "ask for fewer"
        )
        iteration = _Iteration(operator, count, width, dim)
        iteration.basis[:, : known.shape[1]] = known
        if iteration.run(max(600, n * n / 1000) if n <= _DENSE_RESCUE else math.inf, attempt == 2):
            del iteration.image, iteration.scratch
            found = iteration.values, iteration.basis, iteration.residuals
            return eigenpairs_of(*found, count, iteration.resolution)
        if n <= _DENSE_AT_ONCE:
            break
        known, width = iteration.basis[:, :count], 2 * width
    if n <= _DENSE_RESCUE:
        return _dense(operator, count)
    raise ConvergenceError(
        f"the {count} eigenvalues did not converge (largest residual "
        f"{iteration.residuals[:count].max():.1e}): they are packed too densely to separate. Ask "
        "for fewer, raise c, or change the size of the neighbourhoods"
    )
