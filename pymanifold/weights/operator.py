"""W as a map, stored only if the points are neither on a line nor on a lattice."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from .._base.arrays import places_of, spread_sample
from .._base.memory import require_memory
from .._kernels import kernels
from .._kernels.protocol import BLOCK_ROWS
from .._types import Bools, Floats, Ints, Sparse
from ..linalg.factor import SparseResolvent
from ..neighbors.index import NeighborIndex
from ..neighbors.pattern import Pattern, refuse_isolated
from .barycentric import Neighborhoods, refuse_singular
from .windows import Windows, find_windows


class Averaging(ABC):
    """W among the rows `order` of X, in that order."""

    order: Ints
    size: int
    panel: int
    row_length: float

    @abstractmethod
    def step(self, x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
        """out = weighted * W x + same * x + previous * out"""

    @abstractmethod
    def transposed(self, x: Floats) -> Floats:
        """W' x"""

    @abstractmethod
    def matrix(self) -> Sparse:
        """I - W"""

    def resolvent(self) -> SparseResolvent:
        return SparseResolvent(self.matrix())


@cache
def _spread_bits(bits: int, axes: int) -> Ints:
    """Each number of this many bits, with room between them for the other axes."""
    places = np.arange(bits)
    return np.asarray((np.arange(2**bits)[:, None] >> places & 1) @ 2 ** (axes * places))


def _spatial_order(points: Floats) -> Ints:
    """Rows in Z-order on the widest axes, so that a product finds its neighbours in cache."""
    sample = spread_sample(points, 1024).T.copy()
    lows = sample.min(axis=1)
    spans = sample.max(axis=1) - lows
    # A key holds its row in its low bits, since sorting is far faster than `argsort`.
    keys, row_bits, axes = np.arange(len(points)), len(points).bit_length(), np.argsort(-spans)[:5]
    spread = _spread_bits(min(10, (63 - row_bits) // len(axes)), len(axes))
    width = max(spans.max(), 1e-100) / len(spread)
    for place, axis in enumerate(axes, row_bits):
        cells = np.minimum(abs(points[:, axis] - lows[axis]) / width, len(spread) - 1)
        keys |= spread[cells.astype(np.int64)] << place
    keys.sort()
    keys &= 2**row_bits - 1
    return keys


class _Blocks(NamedTuple):
    """A square matrix in the layout of the product kernel."""

    starts: Ints
    columns: Ints
    values: Floats

    @classmethod
    def of(cls, matrix: Sparse) -> _Blocks:
        rows = *Pattern.of_matrix(matrix), matrix.data, BLOCK_ROWS
        counts = np.zeros(1 + -(-matrix.shape[0] // BLOCK_ROWS), np.int64)
        kernels().stack_rows(*rows, counts, None, None)
        pattern = Pattern.of_counts(counts)
        require_memory(
            8.0 * BLOCK_ROWS * len(pattern.indices),
            "the stored matrix",
            "choose smaller neighbourhoods",
        )
        blocks = cls(*pattern, np.empty((len(pattern.indices), BLOCK_ROWS)))
        kernels().stack_rows(*rows, *blocks)
        return blocks

    def to_csr(self, size: int) -> Sparse:
        from scipy.sparse import bsr_array

        arrays = self.values[..., None], self.columns, self.starts
        matrix = bsr_array(arrays, shape=(size + -size % BLOCK_ROWS, size)).tocsr()
        matrix.eliminate_zeros()
        return matrix[:size]


class Stored(Averaging):
    panel = 32

    def __init__(self, given: Neighborhoods, keep: Bools | None = None) -> None:
        order = _spatial_order(given.index.scaled)
        nearest = None if given.nearest is None else places_of(order)[given.nearest.take(order, 0)]
        index = NeighborIndex(given.index.points.take(order, 0), given.index.precision)
        weights = replace(given, index=index, nearest=nearest).matrix(False, names=order)
        if keep is not None:
            weights, order = weights[keep[order]][:, keep[order]], order[keep[order]]
        self.order, self.size, self.row_length = order, len(order), weights.nnz / len(order)
        self._blocks = _Blocks.of(weights)

    def step(self, x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
        kernels().sparse_product(*self._blocks, x, out, weighted, same, previous)

    @cached_property
    def _transposed(self) -> _Blocks:
        return _Blocks.of(self._blocks.to_csr(self.size).T.tocsr())

    def transposed(self, x: Floats) -> Floats:
        kernels().sparse_product(*self._transposed, x, out := np.empty_like(x), 1.0, 0.0, 0.0)
        return out

    def matrix(self) -> Sparse:
        from scipy.sparse import eye_array

        return eye_array(self.size, format="csr") - self._blocks.to_csr(self.size)


class _MatrixFree(Averaging):
    """The weight of a neighbour at offset h is level + slope . h."""

    def __init__(self, given: Neighborhoods, windows: Windows, keep: Bools | None) -> None:
        count, first, second = windows.moments()
        refuse_isolated(count == 0, given.eps, windows.order)
        tilt = np.zeros(first.shape)
        edge = np.flatnonzero(sum(abs(column) for column in first.T))
        ridged = second[edge] + np.diag(given.c / windows.units**2)
        if len(windows.units) == 1:
            tilt[edge] = first[edge] / ridged[:, 0]
        else:
            diagonal = np.einsum("nii->ni", ridged).prod(axis=1)
            refuse_singular(~(np.linalg.det(ridged) > 1e-14 * diagonal), "c")
            tilt[edge] = np.linalg.solve(ridged, first[edge, :, None])[..., 0]
        total = count - np.einsum("nd,nd->n", tilt, first)
        refuse_singular(~(total > 1e-11 * count), "c")
        self._level, self._slope = 1 / total, -tilt / total[:, None]
        if keep is not None:
            kept = keep[windows.order]
            windows = windows.subset(kept)
            self._level, self._slope = self._level[kept], self._slope[kept]
        self._given, self._windows, self.panel = given, windows, windows.panel
        self.order, self.size, self.row_length = windows.order, len(windows.order), count.mean()
        # Where a ball is nearly flat, level and slope cancel, and sums lose digits with them.
        self.sound = (count / total).max() < 1e4

    def step(self, x: Floats, out: Floats, weighted: float, same: float, previous: float) -> None:
        self._windows.step(self._level, self._slope, x, out, weighted, same, previous)

    def transposed(self, x: Floats) -> Floats:
        # Neighbours are mutual, and the offset from i to j is minus that from j to i.
        out, no_level, no_slope = np.empty_like(x), np.zeros(self.size), np.zeros_like(self._slope)
        self._windows.step(no_level + 1, no_slope, self._level[:, None] * x, out, 1.0, 0.0, 0.0)
        for axis, unit in enumerate(np.eye(self._slope.shape[1])):
            self._windows.step(
                no_level, no_slope + unit, self._slope[:, axis, None] * x, out, -1.0, 0.0, 1.0
            )
        return out

    def matrix(self) -> Sparse:
        matrix = self._given.matrix(subtract=True)
        unmoved = np.array_equal(self.order, np.arange(matrix.shape[0]))
        return matrix if unmoved else matrix[self.order][:, self.order]


def matrix_free(given: Neighborhoods, keep: Bools | None = None) -> Averaging | None:
    if given.nearest is None and not given.index.has_blurred_ties(given.eps):
        windows = find_windows(given.index.scaled, given.eps * given.index.scale)
        if windows is not None and (free := _MatrixFree(given, windows, keep)).sound:
            return free
    return None


def averaging(given: Neighborhoods, keep: Bools | None = None) -> Averaging:
    return matrix_free(given, keep) or Stored(given, keep)
