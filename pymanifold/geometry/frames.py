"""Principal components of patches: the one local PCA that LLE, geometry and regression share."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._inputs import as_points
from .._kernels import kernels
from .._types import Floats, Ints
from ..neighbors.index import NeighborIndex
from ..neighbors.search import as_neighbor_count


class Components(NamedTuple):
    variances: Floats  # patches x count, largest first
    scores: Floats  # patches x count x k
    axes: Floats  # patches x count x D, if asked for


def patch_components(
    points: Floats,
    members: Ints,
    count: int,
    *,
    weights: Floats | None = None,
    centres: Floats | None = None,
    axes: bool = False,
) -> Components:
    """About the weighted mean, or about `centres`. A direction with no variance is all zeros."""
    patches, k = members.shape
    found = Components(
        np.empty((patches, count)),
        np.empty((patches, count, k)),
        np.empty((patches, count, points.shape[1] * axes)),
    )
    directions = found.axes if axes else None
    members = np.ascontiguousarray(members)
    kernels().local_pca(
        points, members, weights, centres, found.variances, found.scores, directions
    )
    return found


def patch_variances(
    points: Floats, members: Ints, *, weights: Floats | None = None, centres: Floats | None = None
) -> Floats:
    """All min(k, D) variances of each patch."""
    variances = np.empty((len(members), min(members.shape[1], points.shape[1])))
    kernels().local_pca(
        points, np.ascontiguousarray(members), weights, centres, variances, None, None
    )
    return variances


def kernel_weights(distances: Floats) -> Floats:
    """Epanechnikov weights, summing to 1, for all but the last neighbour, which sets the width."""
    weights = distances[:, -1:] ** 2 - distances[:, :-1] ** 2
    weights = weights / np.where(weights[:, :1] > 0, weights[:, :1], 1.0) + 1e-12
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Patches:
    """The nearest points of each centre, in the index's scale."""

    index: NeighborIndex
    centres: Floats
    members: Ints
    weights: Floats

    @classmethod
    def around(cls, index: NeighborIndex, queries: Any, k: int) -> "Patches":
        asked = (
            index.points
            if queries is None
            else as_points(queries, "queries", index.points.shape[1])
        )
        distances, members = index.nearest(
            as_neighbor_count(k, "n_neighbors", len(index)) + 1, asked
        )
        weights = kernel_weights(distances * index.scale)
        return cls(index, index.in_scale(asked), members[:, :-1], weights)

    def local_coordinates(self, part: slice, dim: int) -> tuple[Floats, Floats]:
        """Offsets from each centre, and their `dim` leading coordinates scaled to unit spread."""
        points, members = self.index.scaled, self.members[part]
        found = patch_components(points, members, dim, weights=self.weights[part], axes=True)
        offsets = points[members] - self.centres[part, None]
        spreads = np.sqrt(np.where(found.variances > 0, found.variances, 1.0))
        return offsets, offsets @ (found.axes / spreads[..., None]).mT

    def fit(self, part: slice, terms: Floats, offsets: Floats) -> Floats:
        """Weighted least-squares coefficients of the offsets on the terms."""
        weighted = (terms * self.weights[part, :, None]).mT
        # The ridge keeps a degenerate patch solvable, and is far below any real term.
        normal = weighted @ terms + 1e-13 * np.eye(terms.shape[2])
        return np.linalg.solve(normal, weighted @ offsets)
