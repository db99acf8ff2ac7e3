"""Tangent spaces and curvature from samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs import as_count, as_points
from .._runtime.memory import require_memory
from .._runtime.threads import map_chunks, serial_blas
from .._types import Floats, Result, public
from ..neighbors.index import NeighborIndex
from .dimension import intrinsic_dimension, least_patch
from .frames import Patches


@public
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

    @property
    def normal(self) -> Floats:
        """Orthonormal normal frames, (q, D, D - m). The first follows the mean curvature."""
        count, ambient, dim = self.tangent.shape
        require_memory(16.0 * count * ambient**2, "the normal frames", "use fewer queries")
        mean = self.mean_curvature[..., None]
        normal = np.linalg.qr(np.concatenate([self.tangent, mean], 2), "complete")[0][..., dim:]
        return np.asarray(normal * np.where((normal * mean).sum(axis=1, keepdims=True) < 0, -1, 1))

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
        return np.linalg.eigvalsh(self.second_forms[:, 0])[:, ::-1]


@serial_blas()
def fit_geometry(patches: Patches, dim: int) -> LocalGeometry:
    """Fit a quadratic graph over each patch's principal plane, and read it at the centre."""
    (count, ambient), k = patches.centres.shape, patches.members.shape[1]
    require_memory(8.0 * count * ambient * dim * (dim + 1), "this geometry", "use fewer queries")
    tangent, bending = np.empty((count, ambient, dim)), np.empty((count, ambient, dim, dim))
    i, j = np.triu_indices(dim)

    def fill(part: slice) -> None:
        offsets, z = patches.local_coordinates(part, dim)
        terms = np.concatenate([np.ones_like(z[..., :1]), z, z[..., i] * z[..., j]], 2)
        fitted = patches.fit(part, terms, offsets).mT
        frame, stretch = np.linalg.qr(fitted[..., 1 : 1 + dim])
        curved = fitted[..., 1 + dim :] * np.where(i == j, 2, 1)
        curved -= frame @ (frame.mT @ curved)
        hessian = np.empty((len(z), ambient, dim, dim))
        hessian[..., i, j] = hessian[..., j, i] = curved
        # A direction in which the patch has no extent has no measurable bend.
        np.einsum("qii->qi", stretch)[np.einsum("qii->qi", stretch) == 0] = np.inf
        inverse = np.linalg.inv(stretch)
        change = np.einsum("qia,qjb->qijab", inverse, inverse).reshape(len(z), dim**2, dim**2)
        orthonormal = hessian.reshape(len(z), ambient, -1) @ change * patches.index.scale
        tangent[part], bending[part] = frame, orthonormal.reshape(hessian.shape)

    map_chunks(fill, count, 2**17 // (k * (ambient + len(i)) + dim**4))
    return LocalGeometry(tangent, bending)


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
    k = as_count(k, "n_neighbors", (dim + 1) * (dim + 2) // 2, None, f"a quadratic for dim = {dim}")
    return fit_geometry(Patches.around(NeighborIndex(points), queries, k), dim)
