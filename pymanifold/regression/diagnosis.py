"""What the training data look like about a query."""

from dataclasses import dataclass, field

import numpy as np

from .._base.arrays import row_norms
from .._base.storage import Result
from .._kernels.threads import serial_blas
from .._types import Bools, Floats, Ints
from ..geometry.local_fit import Form, Near, fit_locally
from ..geometry.scale import WIDE, quadratic_terms
from .affine import affine_fit
from .model import Model
from .tuning import SLIGHT_RIDGE


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """What the training data look like about each query.

    Attributes:
        dimension: How many directions the patch is wide in.
        flat_count: How many it does not vary in at all. An ambient fit is not unique along those.
        curvature: The root mean square principal curvature. An ambient fit's weights grow as its
            inverse.
        distance: From the query to its foot point on the manifold.
        extrapolates: Whether the query is beyond what the local fit can vouch for.
    """

    dimension: Ints
    flat_count: Ints
    curvature: Floats
    distance: Floats
    extrapolates: Bools
    _points: Floats = field(repr=False)
    _members: Ints = field(repr=False)

    def flat_directions(self, query: int) -> Floats:
        """Orthonormal rows that span the flat directions at one query."""
        patch = self._points[self._members[query]]
        fit = affine_fit(patch, np.zeros(len(patch)))
        directions = np.vstack([fit.directions, fit.flat_directions])
        return directions[len(directions) - self.flat_count[query] :]


@serial_blas()
def diagnose(model: Model, queries: Floats, dim: int) -> Diagnosis:
    index, (form, k, ridge) = model.samples.index, model.choice
    size, (count, ambient) = min(len(index) - 1, max(k, dim + 2)), queries.shape
    dim = min(dim, size)
    geometric = Form("chart" if size >= quadratic_terms(dim) else "tangent", dim, dim)
    dimension, flat_count = np.empty((2, count), np.int64)
    curvature, distance = np.empty((2, count))
    members, far = np.empty((count, size), np.int32), model.off_hull(queries)
    for part, near in Near.batches(index, queries, size, ambient * dim**2):
        spreads, members[part] = near.spreads(index), near.members[:, :-1]
        dimension[part] = (spreads >= WIDE / 2).sum(axis=1)
        flat_count[part] = ambient - (spreads > 0).sum(axis=1)
        fits = fit_locally(model.samples, near, geometric, [SLIGHT_RIDGE], shape=True)
        curvature[part] = (
            row_norms(fits.bending.reshape(len(spreads), -1)) / np.sqrt(dim) * index.scale
        )
        distance[part] = fits.details[:, 0] / index.scale
        if not model.linear.all():
            own = near.first(k)
            if model.choice != (geometric, size, SLIGHT_RIDGE):
                fits = fit_locally(model.samples, own, form, [ridge])
            far[part] |= model.unsupported(fits, own)
    used = np.bincount(members.ravel(), minlength=len(index)) > 0
    return Diagnosis(
        dimension,
        flat_count,
        curvature,
        distance,
        far,
        index.points[used],
        (used.cumsum(dtype=np.int32) - 1)[members],
    )
