"""Local fits at given queries."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._types import Floats, Ints
from ..geometry.dimension import THIN
from ..geometry.frames import kernel_weights, patch_variances
from ..neighbors.index import NeighborIndex


@dataclass(frozen=True)
class Samples:
    """Distinct training points, with a column for each target."""

    index: NeighborIndex
    targets: Floats
    weights: Floats | None


class Family(NamedTuple):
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
    def of(cls, index: NeighborIndex, queries: Floats, k: int) -> "Near":
        distances, members = index.nearest(k + 1, queries)
        return cls(
            index.in_scale(queries),
            distances if index.scale == 1 else distances * index.scale,
            members,
        )

    def first(self, k: int) -> "Near":
        return Near(
            self.queries, self.distances[:, : k + 1].copy(), self.members[:, : k + 1].copy()
        )

    def spreads(self, index: NeighborIndex) -> Floats:
        """Each patch's standard deviations along its axes, over the largest."""
        variances = patch_variances(
            index.scaled, self.members[:, :-1], weights=kernel_weights(self.distances)
        )
        return np.asarray(np.sqrt(variances / np.maximum(variances[:, :1], 1e-300)))


class Fits(NamedTuple):
    """In the index's scale. Arrays that were not asked for have no columns."""

    values: Floats  # queries x ridges x targets
    gradients: Floats  # queries x targets x D
    spreads: Floats  # queries x targets: the noise at unit weight
    details: Floats  # queries x 3: distance to the foot point, variance factor, whether limited


def _fit_in(
    samples: Samples,
    near: Near,
    dim: int,
    quadratic: bool,
    ridges: Floats,
    gradients: bool,
    spreads: bool,
) -> Fits:
    (count, ambient), targets = near.queries.shape, samples.targets.shape[1]
    fits = Fits(
        np.empty((count, len(ridges), targets)),
        np.empty((count, targets * gradients, ambient)),
        np.empty((count, targets * spreads)),
        np.empty((count, 3)),
    )
    kernels().fit_charts(
        samples.index.scaled,
        samples.targets,
        samples.weights,
        *near,
        dim,
        quadratic,
        ridges,
        fits.values,
        fits.gradients if gradients else None,
        fits.spreads if spreads else None,
        fits.details,
    )
    return fits


def fit_locally(
    samples: Samples,
    near: Near,
    family: Family,
    ridges: Floats,
    gradients: bool = False,
    spreads: bool = False,
) -> Fits:
    options = family.kind == "chart", ridges, gradients, spreads
    if family.low == family.high:
        return _fit_in(samples, near, family.low, *options)
    dims = np.clip((near.spreads(samples.index) >= THIN).sum(axis=1), family.low, family.high)
    parts = [
        _fit_in(samples, Near(*(a[dims == dim] for a in near)), int(dim), *options)
        for dim in np.unique(dims)
    ]
    places = np.argsort(np.argsort(dims, kind="stable"))
    return Fits(*(np.concatenate(arrays)[places] for arrays in zip(*parts, strict=True)))
