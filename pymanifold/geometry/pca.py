"""Principal components of patches: the one local PCA that LLE, geometry and regression share."""

from typing import NamedTuple

import numpy as np

from .._kernels import kernels
from .._types import Floats, Ints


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
