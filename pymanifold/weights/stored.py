"""W stored in the order and the blocks that multiply fastest."""

from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import bsr_array, eye_array

from .._base.arrays import magnitude, places_of, spread_sample
from .._base.memory import require_memory
from .._kernels import kernels
from .._kernels.protocol import BLOCK_ROWS
from .._types import Bools, Floats, Ints, Sparse
from ..neighbors.pattern import Pattern
from .neighborhoods import Neighborhoods

# Larger weights are so ill-conditioned that the order of their sums shows. They are then taken in
# the caller's order, to be exactly those of `lle_weights`.
_LARGE_WEIGHT = 10


@cache
def _spread_bits(bits: int, axes: int) -> Ints:
    """Each number of this many bits, with room between them for the other axes."""
    places = np.arange(bits)
    return np.asarray((np.arange(2**bits)[:, None] >> places & 1) @ 2 ** (axes * places))


def _spatial_order(points: Floats) -> Ints:
    """Rows in Z-order (Morton 1966) on the widest axes, which keeps neighbours in cache."""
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
        arrays = self.values[..., None], self.columns, self.starts
        matrix = bsr_array(arrays, shape=(size + -size % BLOCK_ROWS, size)).tocsr()
        matrix.eliminate_zeros()
        return matrix[:size]


class StoredWeights:
    block_width: int = 32

    def __init__(self, given: Neighborhoods, keep: Bools | None = None) -> None:
        order = _spatial_order(given.space.scaled)
        nearest = None if given.nearest is None else places_of(order)[given.nearest.take(order, 0)]
        reordered = replace(given, space=given.space.subset(order), nearest=nearest)
        weights = reordered.matrix(subtract=False, names=order)
        if magnitude(weights.data) > _LARGE_WEIGHT:
            weights = given.matrix(subtract=False)[order][:, order].sorted_indices()
        if keep is not None:
            weights, order = weights[keep[order]][:, keep[order]], order[keep[order]]
        self.order, self.size = order, len(order)
        self.row_length: float = weights.nnz / len(order)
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
        return eye_array(self.size, format="csr") - self._blocks.to_csr(self.size)
