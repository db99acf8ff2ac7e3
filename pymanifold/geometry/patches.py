"""Patches: the nearest points of each query, with the weights that a local fit gives them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels.threads import chunks
from .._types import Floats, Ints
from ..neighbors.dense import DenseSpace
from .pca import patch_variances

_NUMBERS_AT_ONCE = 2**20


def quadratic_terms(dim: int) -> int:
    """The coefficients of a quadratic in `dim` variables."""
    return (dim + 1) * (dim + 2) // 2


def least_patch(dim: int) -> float:
    """The fewest points that pin down a quadratic in `dim` variables with some to spare."""
    return 1.5 * quadratic_terms(dim)


def patch_sizes(most: int) -> Iterator[int]:
    """8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450, then on by half, ending with `most`."""
    k = 0
    for k in (8, 12, 18, 27, 40, 60, 90, 135, 200, 300, 450):
        if k < most:
            yield k
    while (k := k * 3 // 2) < most:
        yield k
    yield most


def thinned(space: DenseSpace, size: int, most: int) -> tuple[DenseSpace, int]:
    """Fewer points, and the k among them, up to `most`, that covers a patch of `size` points."""
    if size <= most:
        return space, size
    # Any regular stride would beat against the period of some grid.
    count = min(len(space), round(len(space) * most / size) + 2)
    fewer = space.subset(np.random.default_rng(0).choice(len(space), count, False, shuffle=False))
    return fewer, min(most, len(fewer) - 2)


class Patches(NamedTuple):
    """Scaled queries and their k + 1 nearest. The last neighbour only sets the bandwidth."""

    space: DenseSpace
    queries: Floats
    distances: Floats
    members: Ints

    @classmethod
    def about(cls, space: DenseSpace, queries: Floats, k: int) -> Self:
        distances, members = space.nearest(k + 1, queries)
        scaled = distances if space.scale == 1 else distances * space.scale
        return cls(space, space.to_scaled(queries), scaled, members)

    @classmethod
    def in_batches(
        cls, space: DenseSpace, queries: Floats, k: int, extra: int = 0
    ) -> Iterator[tuple[slice, Self]]:
        """Of bounded size, given `extra` numbers of working space for each query."""
        for part in chunks(len(queries), _NUMBERS_AT_ONCE // (max(k, 8) + extra)):
            yield part, cls.about(space, queries[part], k)

    @property
    def k(self) -> int:
        return int(self.members.shape[1]) - 1

    def take(self, rows: Any) -> Patches:
        return Patches(self.space, self.queries[rows], self.distances[rows], self.members[rows])

    def first(self, k: int, skip: int = 0) -> Patches:
        """The patches of k points, after the `skip` nearest."""
        if (k, skip) == (self.k, 0):
            return self
        tables = (np.ascontiguousarray(table[:, skip : skip + k + 1]) for table in self[2:])
        return Patches(self.space, self.queries, *tables)

    def weights(self) -> Floats:
        """Epanechnikov's, summing to 1."""
        weights = self.distances[:, -1:] ** 2 - self.distances[:, :-1] ** 2
        weights = weights / np.where(weights[:, :1] > 0, weights[:, :1], 1.0) + 1e-12
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def spreads(self) -> Floats:
        """Each patch's standard deviations along its principal axes, over the largest."""
        variances = patch_variances(self.space.scaled, self.members[:, :-1], weights=self.weights())
        return np.asarray(np.sqrt(variances / np.maximum(variances[:, :1], 1e-300)))
