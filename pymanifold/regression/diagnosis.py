"""What the training data look like about a query."""

from dataclasses import dataclass, field

import numpy as np

from .._base.arrays import row_norms
from .._base.storage import Result
from .._kernels.threads import serial_blas
from .._types import Bools, Floats, Ints
from ..geometry.local_fit import fit_polynomials
from ..geometry.patches import Patches, quadratic_terms
from ..geometry.scale import WIDE
from .affine import affine_fit
from .state import FittedRegression
from .tuning import LEAST_LOCAL, SLIGHT_RIDGE


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """What the training data look like about each of q queries.

    Attributes
    ----------
    dimension : ndarray of shape (q,)
        How many directions the patch is wide in.
    flat_count : ndarray of shape (q,)
        How many it does not vary in at all. An ambient fit is not unique along those.
    curvature : ndarray of shape (q,)
        The root mean square principal curvature. An ambient fit's weights grow as its inverse.
    distance : ndarray of shape (q,)
        From the query to its foot point on the manifold.
    extrapolates : ndarray of shape (q,)
        Whether the query is beyond what the fit can vouch for.
    points : ndarray of shape (p, D)
        The training points that are in any of the patches.
    members : ndarray of shape (q, k)
        Each query's patch, as rows of `points`.
    """

    dimension: Ints
    flat_count: Ints
    curvature: Floats
    distance: Floats
    extrapolates: Bools
    points: Floats = field(repr=False)
    members: Ints = field(repr=False)

    def flat_directions(self, query: int) -> Floats:
        """Orthonormal rows that span the flat directions at one query."""
        patch = self.points[self.members[query]]
        fit = affine_fit(patch, np.zeros(len(patch)))
        directions = np.vstack([fit.directions, fit.flat_directions])
        return directions[len(directions) - self.flat_count[query] :]


@serial_blas()
def diagnose(state: FittedRegression, queries: Floats) -> Diagnosis:
    space, (count, ambient) = state.samples.space, queries.shape
    if len(space) < LEAST_LOCAL:
        raise ValueError(
            f"a diagnosis needs {LEAST_LOCAL} distinct training points, not {len(space)}"
        )
    size = min(len(space) - 1, max(state.main_choice.k, state.dim + 2))
    dim = min(state.dim, size)
    degree = 2 if size >= quadratic_terms(dim) else 1
    dimension, flat_count = np.empty((2, count), np.int64)
    curvature, distance = np.empty((2, count))
    members = np.empty((count, size), np.int32)
    for part, patches in Patches.in_batches(space, queries, size, ambient * dim**2):
        spreads, members[part] = patches.spreads(), patches.members[:, :-1]
        dimension[part] = (spreads >= WIDE / 2).sum(axis=1)
        flat_count[part] = ambient - (spreads > 0).sum(axis=1)
        weights = state.samples.weights
        fits = fit_polynomials(patches, dim, degree, [SLIGHT_RIDGE], None, weights, shape=True)
        bending = row_norms(fits.bending.reshape(len(spreads), -1))
        curvature[part] = bending / np.sqrt(dim) * space.scale
        distance[part] = fits.details[:, 0] / space.scale
    used = np.bincount(members.ravel(), minlength=len(space)) > 0
    members = (used.cumsum(dtype=np.int32) - 1)[members]
    far = state.evaluate(queries).far
    return Diagnosis(dimension, flat_count, curvature, distance, far, space.rows[used], members)
