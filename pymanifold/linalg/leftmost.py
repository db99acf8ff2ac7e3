"""The eigenvalues of least real part of a non-symmetric A = I - W.

This is subspace iteration with polynomial filters. A block sees every copy of a multiple
eigenvalue, which a single Krylov vector does not. Where the polynomials would need a very high
degree, the same iteration continues on a resolvent.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from .._runtime.memory import fits, require_memory
from .._runtime.progress import report
from .._runtime.threads import chunks, interruptible, map_chunks, serial_blas
from .._types import ConvergenceError, Floats, Ints, Sparse
from .canonical import clusters, fix_basis
from .factor import SparseSolver
from .filters import Filter, Step

_LANES = 8
_ROWS_PER_TASK = 4096
_TOLERANCE = 1e-10  # and less where the eigenvalues are small
_MOST_PASSES = 40
_MOST_DEGREE = 3000
_DENSE_RESCUE = 4000  # up to this size, a stalled iteration gives way to LAPACK
# The log of how far one pass may lift the first eigenvalue over the last. Beyond it, rounding in
# the Gram matrix would cost the last ones their digits.
_MOST_SPREAD = 13.0


class Averaging(Protocol):
    """The matrix W."""

    size: int
    panel: int  # how many columns it multiplies fastest
    row_length: float

    def step(self, x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
        """out = weighted * W x + same * x + previous * out"""

    def matrix(self) -> Sparse:
        """I - W."""


class Eigenpairs(NamedTuple):
    values: Floats
    rows: Floats  # unit eigenvectors
    residuals: Floats


def aligned(size: int) -> Floats:
    """NumPy aligns to 16 bytes, and then every wide vector straddles two cache lines."""
    storage = np.empty(size + _LANES)
    start = -storage.ctypes.data % 64 // 8
    return storage[start : start + size]


def _copy(source: Floats, target: Floats) -> None:
    map_chunks(lambda part: np.copyto(target[part], source[part]), len(source), 8 * _ROWS_PER_TASK)


def _far_values(averaging: Averaging) -> Floats:
    """Rough outer eigenvalues of A, from a few Arnoldi steps. Later passes find any it misses."""
    steps = 10
    basis, hessenberg = np.empty((steps + 1, averaging.size)), np.zeros((steps + 1, steps))
    basis[0] = np.random.default_rng(0).random(averaging.size) - 0.5
    basis[0] /= np.linalg.norm(basis[0])
    for j in range(steps):
        vector = basis[j + 1]
        averaging.step(basis[j, :, None], vector[:, None], 1.0, 0.0, 0.0)
        hessenberg[: j + 1, j] = basis[: j + 1] @ vector
        vector -= hessenberg[: j + 1, j] @ basis[: j + 1]
        hessenberg[j + 1, j] = np.linalg.norm(vector)
        if hessenberg[j + 1, j] < 1e-8:
            break
        vector /= hessenberg[j + 1, j]
    mu = np.linalg.eigvals(hessenberg[: j + 1, : j + 1])
    return np.asarray(1 - 1.15 * mu[mu.real < 0.3] + 0j)


def _real_eigenbasis(matrix: Floats, tolerance: float) -> tuple[Floats, Floats, Floats]:
    """Eigenvalues by real part, a real basis V, and the real form R with matrix V = V R.

    A complex pair takes two columns. Values equal within `tolerance` get an orthonormal basis.
    """
    values, vectors = np.linalg.eig(matrix)
    order = np.lexsort((-values.imag, abs(values.imag), values.real))
    values, vectors = values[order] + 0j, vectors[:, order]
    basis = np.where(values.imag >= 0, vectors.real, -vectors.imag)
    values.imag[abs(values.imag) <= tolerance] = 0
    for group in clusters(values, tolerance):
        if len(group) > 1 and not values[group].imag.any():
            basis[:, group] = np.linalg.qr(basis[:, group])[0]
    form = np.diag(values.real)
    for i, partner in zip(*_pairs(values), strict=True):
        form[i, partner], form[partner, i] = values[i].imag, -values[i].imag
    return values, basis, form


def _pairs(values: Floats) -> tuple[Ints, Ints]:
    return np.flatnonzero(values.imag > 0), np.flatnonzero(values.imag < 0)


def _finish(
    values: Floats, basis: Floats, residuals: Floats, count: int, tolerance: float
) -> Eigenpairs:
    """Eigenvectors from the columns of a real basis."""
    upper, lower = (side[_pairs(values)[0] < count] for side in _pairs(values))
    rows = np.empty((count, len(basis)), complex if len(upper) else float)

    def transpose(part: slice) -> None:
        rows[:, part] = basis[part, :count].T

    map_chunks(transpose, len(basis), 2**17 // count)
    for i, partner in zip(upper, lower, strict=True):
        rows[i] += 1j * basis[:, partner]
        if partner < count:
            rows[partner] = rows[i].conj()
    for row in rows:
        row /= np.linalg.norm(row)
    values = values[:count] if len(upper) else values[:count].real.copy()
    fix_basis(rows, [g for g in clusters(values, tolerance) if not values[g].imag.any()])
    return Eigenpairs(values, rows, residuals[:count])


def _residual_norms(squares: Floats, lengths: Floats, values: Floats) -> Floats:
    upper, lower = _pairs(values)
    for sums in (squares, lengths):
        sums[upper] = sums[lower] = sums[upper] + sums[lower]
    return np.asarray(np.sqrt(squares / lengths))


def _dense(averaging: Averaging, count: int) -> Eigenpairs:
    n = averaging.size
    require_memory(64.0 * n * n, f"count = {count:,} eigenvectors", "ask for fewer")
    matrix = averaging.matrix().toarray()
    values, basis, form = interruptible(lambda: _real_eigenbasis(matrix, 1e-12), long=n > 500)
    squares = ((matrix @ basis - basis @ form) ** 2).sum(axis=0)
    residuals = _residual_norms(squares, (basis**2).sum(axis=0), values)
    return _finish(values, basis, residuals, count, 1e-12)


class _Iteration:
    def __init__(self, averaging: Averaging, count: int, width: int) -> None:
        self.averaging, self.count, self.n = averaging, count, averaging.size
        self.basis, self.image = np.empty((self.n, width)), np.empty((self.n, width))

        def randomize(part: slice) -> None:
            np.random.default_rng(part.start).random(out=self.basis[part])
            self.basis[part] -= 0.5

        map_chunks(randomize, self.n, _ROWS_PER_TASK)
        self.task_rows = max(512, 2**16 // width)
        self.panels = chunks(width, averaging.panel)
        self.scratch = [aligned(self.n * self.panels[0].stop) for _ in range(2)]
        # The complex eigenvalues of W lie about zero, closer to it in larger neighbourhoods.
        self.far = np.append(
            _far_values(averaging), 1 + (0.08 + 0.7 * averaging.row_length**-0.5) * 1j
        )
        self.values = np.linspace(0, 0.25, width) + 0j  # a first guess, for the first filter
        self.residuals = np.ones(width)
        self.gap, self.tolerance, self.products = 0.2, _TOLERANCE, 0
        self.falling = True  # whether the wanted values are still far above their limits
        self.step: Step = averaging.step
        self.shift: float | None = None
        self.solver: SparseSolver | None = None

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
        unwanted = self.mu(self.far[self.far.real > cut])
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
        needed = np.where(self.residuals > self.tolerance, remaining / np.maximum(gains, 1e-6), 0)
        # The spare columns hold the unwanted neighbours of the last wanted ones.
        needed[self.count :] = needed.max()
        return chosen, needed

    def filter(self, chosen: Filter, needed: Floats) -> None:
        top = float(
            abs(self.mu(self.values)).max() if self.shift else self.mu(self.values).real.max()
        )
        most = min(
            _MOST_DEGREE,
            3 if self.shift and self.falling else 40 + 2 * self.products,
            _MOST_SPREAD / max(float(chosen.gain(np.array(top))), 1e-6),
        )
        self.products += math.ceil(min(most, needed.max()))
        for panel in self.panels:
            products = math.ceil(min(most, needed[panel].max()))
            shape = self.n, panel.stop - panel.start
            block, other = (a[: shape[0] * shape[1]].reshape(shape) for a in self.scratch)
            if products == 0:
                continue
            _copy(self.basis[:, panel], block)
            filtered = chosen.apply(self.step, block, other, products, top)
            if self.shift is not None:
                # The resolvent would lose the converged eigenvalues far to the left of its shift.
                settled = self.values[panel].real < self.shift
                filtered[:, settled] = self.basis[:, panel][:, settled]
            self.set_panel(panel, filtered, other if filtered is block else block)

    def set_panel(self, panel: slice, block: Floats, spare: Floats) -> None:
        self.averaging.step(block, spare, -1.0, 1.0, 0.0)
        _copy(block, self.basis[:, panel])
        _copy(spare, self.image[:, panel])

    def whitening(self) -> tuple[Floats, Floats]:
        """T with basis T orthonormal, and basis' A basis."""

        def products(part: slice) -> Floats:
            rows = self.basis[part]
            return np.array([rows.T @ rows, rows.T @ self.image[part]])

        for _ in range(2):
            gram, projected = np.sum(map_chunks(products, self.n, self.task_rows), axis=0)
            if not np.isfinite(gram).all():
                raise ConvergenceError("the eigenvalue iteration overflowed: try a larger c")
            scale = 1 / np.sqrt(np.maximum(gram.diagonal(), 1e-300))
            sizes, directions = np.linalg.eigh(gram * scale * scale[:, None])
            if sizes[0] > 1e-14 * sizes[-1]:
                break
            # An eigenvalue that the filter did not know of has swamped the block.
            orthonormal = np.linalg.qr(self.basis * scale)[0]
            for panel in self.panels:
                block = orthonormal[:, panel].copy()
                self.set_panel(panel, block, np.empty_like(block))
        return scale[:, None] * directions / np.sqrt(sizes), projected

    def project(self) -> None:
        """Rayleigh-Ritz: turn the columns into the best eigenvectors that they span."""
        whiten, projected = self.whitening()
        self.values, small, form = _real_eigenbasis(whiten.T @ projected @ whiten, self.resolution)
        rotation = whiten @ small

        def rotate(part: slice) -> Floats:
            vectors, images = self.basis[part] @ rotation, self.image[part] @ rotation
            self.basis[part], self.image[part] = vectors, images
            images -= vectors @ form
            return np.asarray(np.einsum("nb,nb->b", images, images))

        squares = np.sum(map_chunks(rotate, self.n, self.task_rows), axis=0)
        self.residuals = _residual_norms(squares, (small**2).sum(axis=0), self.values)

    def learn(self) -> None:
        """Place the cut, and remember the far values that the last filter let in."""
        last = self.values[self.count - 1].real
        start = min(self.count, len(self.values) // 2)
        typical = self.values[start].real
        # The low spectrum thickens steadily, so a value far beyond it has come from elsewhere.
        limit = typical + 4 * max(typical - self.values[0].real, abs(typical), self.gap / 4)
        intruders = self.values.real > min(limit, max(0.7, last))
        intruders |= (self.values.real > last) & (
            abs(self.values.imag) > self.values.real - last + self.gap
        )
        intruders[: self.count] = False
        self.far = np.concatenate([self.far, 1 - 1.05 * (1 - self.values[intruders])])
        # Inside a large multiple eigenvalue the block shows no gap at all, so it closes gradually.
        seen, before = self.values[~intruders].real.max() - last, self.gap
        self.gap = max(seen, before / (50 if self.shift else 8), 1e-14)
        self.falling = bool(self.gap < before / 3 and self.residuals[self.count - 1] > seen / 10)
        radius = max(1.0, abs(self.values[: self.count]).max(), abs(self.far).max() / 2)
        self.tolerance = radius * float(np.clip(1e-8 * (abs(last) + self.gap), 5e-14, _TOLERANCE))

    def worth_inverting(self, needed: float) -> bool:
        """Whether some thirty solves cost less than the products that a polynomial still needs."""
        entries = self.n * self.averaging.row_length
        if (
            self.products < 50
            or needed < 90 + 2 * self.averaging.row_length
            or not fits(100 * entries)
        ):
            return False
        self.solver = self.solver or SparseSolver(self.averaging.matrix())
        return fits(self.solver.bytes) and 30 * self.solver.bytes < 60 * needed * entries

    def best_shift(self) -> float:
        """Just left of every unconverged eigenvalue. It leads while the values still fall."""
        reach = abs(self.values[self.count - 1].real) + self.gap
        unsettled = self.values.real[self.residuals > self.tolerance]
        return float(
            -(0.04 if self.falling else 0.25) * reach + 1.5 * min(unsettled.min(initial=0), 0)
        )

    def invert(self, solver: SparseSolver, shift: float) -> None:
        """Filter with the resolvent about `shift`."""
        for _ in range(20):
            solver.shifted(np.full(self.n, -shift))
            # The determinant's sign tells of a real eigenvalue to the left that is not yet known.
            if (solver.negative_pivots + (self.values.real < shift).sum()) % 2 == 0:
                break
            shift *= 4
        solved = np.empty(self.scratch[0].size)

        def step(x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
            solver.solve_columns(x, image := solved[: x.size].reshape(x.shape))

            def combine(part: slice) -> None:
                image[part] *= -shift * weighted
                image[part] += same * x[part]
                out[part] = image[part] + previous * out[part] if previous else image[part]

            map_chunks(combine, self.n, 2 * _ROWS_PER_TASK)

        self.shift, self.step = shift, step

    def run(self, most_products: float) -> bool:
        worst = math.inf
        for _ in range(_MOST_PASSES):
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
            before, worst = worst, self.residuals[: self.count].max()
            report("eigenvectors", math.log(worst + 1e-300) / math.log(self.tolerance))
            at_rounding = before / 2 < worst < _TOLERANCE
            if worst <= self.tolerance or at_rounding or self.products > most_products:
                break
        return bool(worst <= max(self.tolerance, _TOLERANCE))


@serial_blas()
def leftmost_eigenpairs(averaging: Averaging, count: int) -> Eigenpairs:
    """Eigenpairs of I - W with residuals below 1e-10, or a ConvergenceError."""
    n = averaging.size
    width = -(-(count + max(6, count // 4)) // _LANES) * _LANES
    # Values that are close together, or far off the real axis, can crowd a block: then widen it.
    for _ in range(3):
        if n <= max(120, 5 * width):
            return _dense(averaging, count)
        require_memory(
            8.0 * n * (3 * width + 64), f"count = {count:,} eigenvectors", "ask for fewer"
        )
        iteration = _Iteration(averaging, count, width)
        if iteration.run(max(600, n * n / 1000) if n <= _DENSE_RESCUE else math.inf):
            del iteration.image, iteration.scratch
            found = iteration.values, iteration.basis, iteration.residuals
            return _finish(*found, count, iteration.resolution)
        if n <= _DENSE_RESCUE:
            return _dense(averaging, count)
        width *= 2
    raise ConvergenceError(
        f"the {count} eigenvalues did not converge (largest residual "
        f"{iteration.residuals[:count].max():.1e}): they are packed too densely to separate. Ask "
        "for fewer, raise c, or change the size of the neighbourhoods"
    )
