"""Tangent spaces and curvature from samples."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._base.memory import require_memory
from .._base.storage import Result
from .._base.validation import as_count, as_points
from .._types import Floats
from ..neighbors.index import NeighborIndex
from ..neighbors.search import as_neighbor_count
from .local_fit import Form, Near, Samples, as_queries, fit_locally
from .scale import intrinsic_dimension, least_patch, quadratic_terms


@dataclass(frozen=True, repr=False, eq=False)
class LocalGeometry(Result):
    """Frames and curvature of an m-manifold in R^D, at q points.

    Attributes:
        tangent: Orthonormal tangent frames, of shape (q, D, m).
        bending: The second fundamental form as a vector, of shape (q, D, m, m): the acceleration
            of a geodesic with unit velocity `tangent @ v` is `bending @ v @ v`.
    """

    tangent: Floats
    bending: Floats

    @property
    def mean_curvature(self) -> Floats:
        """The mean curvature vector, of shape (q, D)."""
        return np.asarray(np.einsum("qdii->qd", self.bending) / self.tangent.shape[2])

    def _normals(self, mode: Literal["reduced", "complete"]) -> Floats:
        mean, dim = self.mean_curvature[..., None], self.tangent.shape[2]
        normal = np.linalg.qr(np.concatenate([self.tangent, mean], 2), mode)[0][..., dim:]
        return np.asarray(normal * np.where((normal * mean).sum(axis=1, keepdims=True) < 0, -1, 1))

    @property
    def normal(self) -> Floats:
        """Orthonormal normal frames, (q, D, D - m). The first follows the mean curvature."""
        count, ambient, _ = self.tangent.shape
        require_memory(16.0 * count * ambient**2, "the normal frames", "use fewer queries")
        return self._normals("complete")

    @property
    def second_forms(self) -> Floats:
        """S, of shape (q, D - m, m, m): along normal a, the manifold rises by x'S[a]x / 2."""
        return np.asarray(np.einsum("qda,qdij->qaij", self.normal, self.bending))

    @property
    def principal_curvatures(self) -> Floats:
        """Largest first, of shape (q, m), along the first normal. They are 1 on the unit sphere,
        which is twice the regression paper's kappa."""
        if self.tangent.shape[1] == self.tangent.shape[2]:
            return np.zeros(self.tangent.shape[:2])
        first = self._normals("reduced")[..., 0]
        return np.linalg.eigvalsh(np.einsum("qd,qdij->qij", first, self.bending))[:, ::-1]


def local_geometry(
    X: Any, dim: int | None = None, n_neighbors: int | None = None, queries: Any = None
) -> LocalGeometry:
    """Estimate frames, second fundamental forms and principal curvatures.

    Args:
        X: Points on the manifold, of shape (n, D).
        dim: Its dimension. By default `intrinsic_dimension(X)`.
        n_neighbors: The size of a patch. The default suits clean data; noise needs more.
        queries: Where to estimate. By default at every point of X.
    """
    points = as_points(X)
    dim = as_count(intrinsic_dimension(points) if dim is None else dim, "dim", 1, points.shape[1])
    k = min(len(points) - 1, round(3 * least_patch(dim))) if n_neighbors is None else n_neighbors
    k = as_count(k, "n_neighbors", quadratic_terms(dim), None, f"a quadratic for dim = {dim}")
    index = NeighborIndex(points)
    asked, k = as_queries(index, queries), as_neighbor_count(k, "n_neighbors", len(points))
    require_memory(8.0 * asked.size * dim * (dim + 1), "this geometry", "use fewer queries")
    tangent, bending = np.empty((*asked.shape, dim)), np.empty((*asked.shape, dim, dim))
    samples, form = Samples(index, np.empty((len(points), 0))), Form("chart", dim, dim)
    for part, near in Near.batches(index, asked, k, asked.shape[1] * dim**2):
        fits = fit_locally(samples, near, form, [0.0], shape=True)
        tangent[part], bending[part] = fits.frames.mT, np.moveaxis(fits.bending, 3, 1) * index.scale
    return LocalGeometry(tangent, bending)
