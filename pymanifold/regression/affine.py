"""Least squares that shows how much of its answer the data decide."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._base.memory import require_memory
from .._base.storage import Result
from .._base.validation import (
    EPSILON,
    as_count,
    as_floats,
    as_points,
    as_sample_weight,
    finite_magnitude,
    safe_scale,
    storage_precision,
)
from .._kernels.threads import serial_blas
from .._types import Floats
from ..linalg.centred import Decomposition, Solved, decompose, rounding_share


@dataclass(frozen=True, repr=False, eq=False)
class AffineFit(Result):
    """The least-squares fit y = X @ coef.T + intercept, with the least norm among equals.

    Attributes:
        coef: Of shape (D,), or (targets, D).
        intercept: A number, or one for each target.
        rank: The dimension of the data's affine hull. The fit is unique only if it is D.
        singular_values: Of the centred, weighted data, largest first.
        directions: The `rank` directions that the data span, as rows, in the same order. For wide
            data they are found when first read.
    """

    coef: Floats
    intercept: Any
    rank: int
    singular_values: Floats
    directions: Floats = field(repr=False)

    @property
    def flat_directions(self) -> Floats:
        """Orthonormal rows along which the data do not vary. Adding any of them to `coef` fits
        equally well, so the data say nothing about a step that way."""
        ambient = self.coef.shape[-1]
        require_memory(
            16.0 * ambient**2, "the flat directions", "use `directions`, their complement"
        )
        return np.linalg.qr(self.directions.T, "complete")[0][:, self.rank :].T

    def sensitivity(self, dim: int = 0) -> Any:
        """The most that a unit step can move the prediction, if it is at right angles to the
        `dim` widest directions. With the manifold's dimension, that is a step off the data."""
        dim = as_count(dim, "dim", 0, self.coef.shape[-1])
        return np.linalg.norm(self.coef @ self.directions[dim:].T, axis=-1)

    def predict(self, X: Any) -> Floats:
        """The fitted values at the points X."""
        return np.asarray(as_points(X, columns=self.coef.shape[-1]) @ self.coef.T + self.intercept)


def _without_flat(
    found: Decomposition, centre: Floats, total: float, floor: float, precision: float
) -> Decomposition:
    """Drop the directions that rounding could have made, in storing, centring or decomposing X."""
    values, rows, projected = found
    if not len(values):
        return found
    computed = rounding_share(len(centre)) * values.item(0)
    if values.item(-1) > computed + floor:
        return found
    with serial_blas():
        column_squares = values**2 @ rows**2 + centre**2 * total
        # The centre's own rounding is the same in every row, and so makes a direction by itself.
        centring = EPSILON / 2 * math.sqrt(total) * (abs(rows) @ abs(centre))
        real = values > computed + centring + precision * np.sqrt(rows**2 @ column_squares)
    return Decomposition(values[real], rows[real], projected[real])


class Fit(NamedTuple):
    means: Floats  # of [X, y]
    coef: Floats
    found: Floats  # all the singular values found
    values: Floats  # those that are real
    rows: Any  # their directions, or a function that finds them


def least_squares(
    points: Floats,
    targets: Floats,
    weights: Floats | None,
    largest: float,
    precision: float,
    may_defer: bool = False,
) -> Fit:
    """For data in a safe scale, of which no coordinate exceeds `largest`."""
    n, ambient = points.shape
    total = n if weights is None else float(weights.sum())
    precision *= 1 + math.sqrt(ambient / n)
    # Storing and centring X make no singular value larger than this.
    floor = (precision + EPSILON / 2 * math.sqrt(ambient)) * math.sqrt(total) * largest
    means, found = decompose(points, targets, weights, floor if may_defer else math.inf)
    if isinstance(found, Solved):
        return Fit(means, found.coef, found.values, found.values, found.rows)
    values, rows, projected = _without_flat(found, means[:ambient], total, floor, precision)
    return Fit(means, (projected.T / values).dot(rows), found.values, values, rows)


def affine_fit(X: Any, y: Any, sample_weight: Any = None) -> AffineFit:
    """Fit y by an affine function of X.

    A direction counts as flat only if it is at the level of rounding. Slightly bent ones are
    kept, so that their large weights show.

    Args:
        X: Points, of shape (n, D).
        y: Targets, of shape (n,) or (n, targets).
        sample_weight: A non-negative weight for each row.
    """
    points, given = as_points(X, scan=False), as_floats(y, "y", scan=False)
    largest, y_scale = finite_magnitude(points, "X"), safe_scale(finite_magnitude(given, "y"))
    n, ambient = points.shape
    if given.ndim not in (1, 2) or len(given) != n or not given.size:
        raise ValueError(f"y must have shape ({n},) or ({n}, targets), but has {given.shape}")
    targets, weights, x_scale, unit = given.reshape(n, -1), None, safe_scale(largest), 1.0
    if sample_weight is not None:
        weights = as_sample_weight(sample_weight, n)
        weights, unit = weights / weights.max(), math.sqrt(weights.max())
    if rescaled := x_scale != 1 or y_scale != 1:
        points, targets = points * x_scale, targets * y_scale
    means, coef, values, real, rows = least_squares(
        points, targets, weights, largest * x_scale, storage_precision(X)
    )
    intercept = means[ambient:] - coef.dot(means[:ambient])
    if rescaled or unit != 1:
        coef, intercept = coef * (x_scale / y_scale), intercept / y_scale
        values = values * unit / x_scale
    if len(values) < min(n, ambient):
        values = np.pad(values, (0, min(n, ambient) - len(values)))
    if given.ndim == 1:
        return AffineFit(coef[0], intercept.item(), len(real), values, rows)
    return AffineFit(coef, intercept, len(real), values, rows)
