"""Generalised Frenet frames of a curve, from its samples."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from .._base.storage import Result
from .._base.validation import as_count, as_points
from .._kernels.threads import map_chunks, serial_blas
from .._types import Floats
from ..neighbors.index import NeighborIndex
from ..neighbors.search import as_neighbor_count
from .local_fit import Near, as_queries
from .pca import kernel_weights, patch_components

_MOST_VECTORS = 6  # higher derivatives of sampled data are noise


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


def _fit_frames(points: Floats, near: Near, count: int) -> tuple[Floats, Floats]:
    """A polynomial over each patch's principal axis, whose derivatives give the frame."""
    members, weights = near.members[:, :-1], kernel_weights(near.distances)
    variances, _, axes = patch_components(points, members, 1, weights=weights, axes=True)
    # The patch is the last axis throughout, so that NumPy's inner loops are long.
    offsets = np.ascontiguousarray(points.take(members, 0).mT)
    offsets -= near.queries[..., None]
    along = (axes @ offsets)[:, 0] / np.sqrt(np.where(variances > 0, variances, 1.0))
    later = np.sign(members - members[:, :1])
    along *= np.where(np.einsum("qk,qk->q", along, later) < 0, -1.0, 1.0)[:, None]
    powers = np.empty((2 * count + 5, *along.shape))
    powers[0] = weights
    for lower, higher in pairwise(powers):
        np.multiply(lower, along, out=higher)
    orders = np.arange(count + 3)
    moments = np.einsum("pqk->qp", powers)[:, orders + orders[:, None]]
    # The ridge keeps a degenerate patch solvable, and is far below any real term.
    moments[:, orders, orders] += 1e-13
    fitted = np.linalg.solve(moments, powers[: count + 3].swapaxes(0, 1) @ offsets.mT)
    frame, triangle = np.linalg.qr(fitted[:, 1:-2].mT)
    heights = np.einsum("qii->qi", triangle)
    signs = np.where(heights < 0, -1.0, 1.0)
    if count == points.shape[1] > 1:
        signs[:, -1] *= np.sign(np.linalg.det(frame * signs[:, None]))
    heights = heights * signs
    below = heights[:, :-1] * heights[:, :1] / np.arange(2, count + 1)
    return frame * signs[:, None], heights[:, 1:] / np.where(below > 0, below, np.inf)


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
    points = as_points(X, scan=False)
    most = min(points.shape[1], _MOST_VECTORS)
    count = most if count is None else as_count(count, "count", 1, most)
    k = min(len(points) - 1, 8 * (count + 1)) if n_neighbors is None else n_neighbors
    k = as_count(k, "n_neighbors", count + 3, None, f"a polynomial for {count} frame vectors")
    index = NeighborIndex(points)
    near = Near.of(
        index, as_queries(index, queries), as_neighbor_count(k, "n_neighbors", len(points))
    )
    parts = map_chunks(
        lambda part: _fit_frames(index.scaled, near.take(part), count),
        len(near.queries),
        2**18 // (k * (points.shape[1] + count)),
    )
    frames, curvatures = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return FrenetFrames(frames, curvatures * index.scale)
