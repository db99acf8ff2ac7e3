"""Generalised Frenet frames of a curve, from its samples."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._base.errors import plain_errors
from .._base.storage import Result
from .._base.validation import as_count
from .._kernels.threads import map_chunks, serial_blas
from .._types import Floats
from .patches import Patches
from .pca import patch_components
from .sampling import Estimates, Method, Sample

_MOST_VECTORS = 6  # higher derivatives of sampled data are noise


@dataclass(frozen=True, repr=False, eq=False)
class FrenetFrames(Result):
    """The Frenet apparatus of a curve in R^D, at q points.

    Attributes
    ----------
    frames : ndarray of shape (q, D, count)
        Tangent, normal, binormal and so on, as columns.
    curvatures : ndarray of shape (q, count - 1)
        Curvature, torsion and so on. With count = D the frame is right-handed, and the last
        curvature has a sign.
    """

    frames: Floats
    curvatures: Floats


def _fit_frames(patches: Patches, count: int, row_numbers: Floats) -> Estimates:
    """A polynomial over each patch's principal axis, whose derivatives give the frame."""
    points, members, weights = patches.space.scaled, patches.members[:, :-1], patches.weights()
    variances, _, axes = patch_components(points, members, 1, weights=weights, axes=True)
    # The patch is the last axis throughout, so that NumPy's inner loops are long.
    offsets = np.ascontiguousarray(points.take(members, 0).mT)
    offsets -= patches.queries[..., None]
    along = (axes @ offsets)[:, 0] / np.sqrt(np.where(variances > 0, variances, 1.0))
    later = np.sign(row_numbers[members] - row_numbers[members[:, :1]])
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


def _fit_in_parallel(sample: Sample, count: int, patches: Patches) -> Estimates:
    # The tangent follows the caller's rows, which a thinned cloud has to look up.
    own = patches.space is sample.space
    places = slice(None) if own else sample.space.nearest(1, patches.space.rows)[1][:, 0]
    row_numbers = sample.groups.kept[places]
    parts = map_chunks(
        lambda part: _fit_frames(patches.take(part), count, row_numbers),
        len(patches.queries),
        2**18 // (patches.k * (patches.queries.shape[1] + count)),
    )
    frames, curvatures = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    return frames, curvatures * patches.space.scale


@plain_errors
@serial_blas()
def frenet_frames(
    X: ArrayLike,
    count: int | None = None,
    n_neighbors: int | None = None,
    queries: ArrayLike | None = None,
) -> FrenetFrames:
    """Estimate the Frenet frames and curvatures of a sampled curve.

    Equal and near-equal rows count once, so a track may have stops.

    Parameters
    ----------
    X : array_like of shape (n, D)
        Points on the curve, in any order. If they are in order along the curve, the tangent
        follows it.
    count : int, optional
        How many frame vectors, up to 6. By default min(D, 6).
    n_neighbors : int, optional
        The size of a patch. By default patches grow to average out noise.
    queries : array_like of shape (q, D), optional
        Where to estimate. By default at every row of X.

    Returns
    -------
    FrenetFrames
        With a row for each query.

    Examples
    --------
    >>> import numpy as np
    >>> import pymanifold as pm
    >>> t = np.linspace(0, 6, 300)
    >>> pm.frenet_frames(np.c_[2 * np.cos(t), 2 * np.sin(t), t]).curvatures[150].round(3)
    array([0.4, 0.2])
    """
    sample = Sample.read(X)
    most = min(sample.space.rows.shape[1], _MOST_VECTORS)
    count = most if count is None else as_count(count, "count", 1, most)
    k = sample.patch_size(n_neighbors, count + 3, f"a polynomial for {count} frame vectors")
    fit = partial(_fit_in_parallel, sample, count)
    method = Method(1, 8 * (count + 1), fit, lambda curvatures: abs(curvatures[:, :2]))
    return FrenetFrames(*sample.estimate(method, k, sample.cloud.read_queries(queries)))
