"""Generalised Frenet frames of a curve, from its samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs import as_count, as_points
from .._runtime.threads import map_chunks, serial_blas
from .._types import Floats, Result, public
from ..neighbors.index import NeighborIndex
from .frames import Patches

_MOST_VECTORS = 6  # higher derivatives of sampled data are noise


@public
@dataclass(frozen=True, repr=False, eq=False)
class FrenetFrames(Result):
    """The Frenet apparatus of a curve in R^D, at q points.

    Attributes:
        frames: Tangent, normal, binormal and so on as columns, of shape (q, D, count).
        curvatures: Curvature, torsion and so on, of shape (q, count - 1). With count = D the
            frame is right-handed and the last curvature has a sign.
    """

    frames: Floats
    curvatures: Floats


@serial_blas()
def frenet_frames(
    X: Any, count: int | None = None, n_neighbors: int | None = None, queries: Any = None
) -> FrenetFrames:
    """Estimate the Frenet frames and curvatures of a sampled curve.

    Args:
        X: Points on the curve, of shape (n, D), in any order. If they are in order along the
            curve, the tangent follows it.
        count: How many frame vectors, up to 6. By default min(D, 6).
        n_neighbors: The size of a patch. The default suits clean data; noise needs more.
        queries: Where to estimate. By default at every point of X.
    """
    points = as_points(X)
    most = min(points.shape[1], _MOST_VECTORS)
    count = most if count is None else as_count(count, "count", 1, most)
    k = min(len(points) - 1, 8 * (count + 1)) if n_neighbors is None else n_neighbors
    k = as_count(k, "n_neighbors", count + 3, None, f"a polynomial for {count} frame vectors")
    patches = Patches.around(NeighborIndex(points), queries, k)
    frames = np.empty((*patches.centres.shape, count))
    curvatures = np.empty((len(frames), count - 1))

    def fill(part: slice) -> None:
        offsets, z = patches.local_coordinates(part, 1)
        rows = np.sign(patches.members[part] - patches.members[part, :1])
        along = z[..., 0] * np.where((z[..., 0] * rows).sum(axis=1, keepdims=True) < 0, -1, 1)
        terms = np.polynomial.polynomial.polyvander(along, count + 2)
        frame, triangle = np.linalg.qr(patches.fit(part, terms, offsets)[:, 1:-2].mT)
        heights = np.einsum("qii->qi", triangle)
        signs = np.where(heights < 0, -1.0, 1.0)
        if count == points.shape[1] > 1:
            signs[:, -1] *= np.sign(np.linalg.det(frame * signs[:, None]))
        heights = heights * signs
        below = heights[:, :-1] * heights[:, :1] / np.arange(2, count + 1)
        frames[part] = frame * signs[:, None]
        curvatures[part] = heights[:, 1:] / np.where(below > 0, below, np.inf) * patches.index.scale

    map_chunks(fill, len(frames), 2**17 // (k * (points.shape[1] + count)))
    return FrenetFrames(frames, curvatures)
