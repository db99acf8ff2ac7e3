"""Local fits in a chart of the manifold, read at each query's foot point."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import places_of
from .._base.validation import as_points
from .._kernels import kernels
from .._kernels.threads import chunks
from .._types import Floats, Ints
from ..neighbors.index import NeighborIndex
from .pca import kernel_weights, patch_variances
from .scale import THIN

_NUMBERS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Samples:
    """Points, with a column for each target."""

    index: NeighborIndex
    targets: Floats
    weights: Floats | None = None


class Form(NamedTuple):
    """The form of a local fit. Where the two dimensions differ, each patch picks its own."""

    kind: str  # "chart", "tangent", or "ambient", whose dimensions are 0
    low: int = 0
    high: int = 0


class Near(NamedTuple):
    """Queries and their k + 1 nearest, in the index's scale. The last only sets the bandwidth."""

    queries: Floats
    distances: Floats
    members: Ints

    @classmethod
    def of(cls, index: NeighborIndex, queries: Floats, k: int) -> Near:
        distances, members = index.nearest(k + 1, queries)
        scaled = distances if index.scale == 1 else distances * index.scale
        return cls(index.in_scale(queries), scaled, members)

    @classmethod
    def batches(
        cls, index: NeighborIndex, queries: Floats, k: int, extra: int = 0
    ) -> Iterator[tuple[slice, Near]]:
        """Of bounded size, given `extra` numbers of working space for each query."""
        for part in chunks(len(queries), _NUMBERS_AT_ONCE // (max(k, 8) + extra)):
            yield part, cls.of(index, queries[part], k)

    def take(self, rows: Any) -> Near:
        return Near(*(array[rows] for array in self))

    def first(self, k: int) -> Near:
        columns = (np.ascontiguousarray(array[:, : k + 1]) for array in self[1:])
        return Near(self.queries, *columns)

    def spreads(self, index: NeighborIndex) -> Floats:
        """Each patch's standard deviations along its axes, over the largest."""
        weights = kernel_weights(self.distances)
        variances = patch_variances(index.scaled, self.members[:, :-1], weights=weights)
        return np.asarray(np.sqrt(variances / np.maximum(variances[:, :1], 1e-300)))


def as_queries(index: NeighborIndex, queries: Any) -> Floats:
    return index.points if queries is None else as_points(queries, "queries", index.points.shape[1])


class Fits(NamedTuple):
    """In the index's scale. Arrays that were not asked for have no columns."""

    values: Floats  # queries x ridges x targets
    gradients: Floats  # queries x targets x D
    spreads: Floats  # queries x targets: the noise at unit weight
    details: Floats  # queries x 3: distance to the foot point, variance factor, whether limited
    frames: Floats  # queries x m x D
    bending: Floats  # queries x m x m x D


def fit_locally(
    samples: Samples,
    near: Near,
    form: Form,
    ridges: Any,
    *,
    gradients: bool = False,
    spreads: bool = False,
    shape: bool = False,
) -> Fits:
    """One fit for each query and ridge. The `shape` needs a form of one dimension."""
    if form.low < form.high:
        dims = np.clip((near.spreads(samples.index) >= THIN).sum(axis=1), form.low, form.high)
        parts = [
            fit_locally(
                samples,
                near.take(dims == m),
                Form(form.kind, m, m),
                ridges,
                gradients=gradients,
                spreads=spreads,
            )
            for m in np.unique(dims).tolist()
        ]
        places = places_of(np.argsort(dims, kind="stable"))
        return Fits(*(np.concatenate(arrays)[places] for arrays in zip(*parts, strict=True)))
    (count, ambient), targets, m = near.queries.shape, samples.targets.shape[1], form.low * shape
    fits = Fits(
        np.empty((count, len(ridges), targets)),
        np.empty((count, targets * gradients, ambient)),
        np.empty((count, targets * spreads)),
        np.empty((count, 3)),
        np.empty((count, m, ambient)),
        np.empty((count, m, m, ambient)),
    )
    given = samples.index.scaled, samples.targets, samples.weights, *near
    outputs: list[Any] = [fits.values, *(array if array.size else None for array in fits[1:])]
    kernels().fit_charts(
        *given, form.low, form.kind == "chart", np.asarray(ridges, float), *outputs
    )
    return fits
