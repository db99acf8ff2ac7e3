"""Least squares that shows how much of its answer the data decide."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._inputs import (
    as_count,
    as_floats,
    as_points,
    as_sample_weight,
    magnitude,
    safe_scale,
    storage_precision,
)
from .._runtime.memory import require_memory
from .._runtime.threads import interruptible, map_chunks, serial_blas
from .._types import Floats, Result, public

_EPSILON = float(np.finfo(float).eps)
_WELL_POSED = 1e-5  # above this ratio of its eigenvalues, the Gram matrix keeps eleven digits


@public
@dataclass(frozen=True, repr=False, eq=False)
class AffineFit(Result):
    """The least-squares fit y = X @ coef.T + intercept, with the least norm among equals.

    Attributes:
        coef: Of shape (D,), or (targets, D).
        intercept: A number, or one for each target.
        rank: The dimension of the data's affine hull. The fit is unique only if it is D.
        singular_values: Of the centred, weighted data, largest first.
        directions: The `rank` directions that the data span, as rows, in the same order.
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
        ambient = self.directions.shape[1]
        require_memory(
            16.0 * ambient**2, "the flat directions", "use `directions`, their complement"
        )
        return np.linalg.qr(self.directions.T, "complete")[0][:, self.rank :].T

    def sensitivity(self, dim: int = 0) -> Any:
        """The most that a unit step can move the prediction, if it is at right angles to the
        `dim` widest directions. With the manifold's dimension, that is a step off the data."""
        dim = as_count(dim, "dim", 0, self.directions.shape[1])
        return np.linalg.norm(self.coef @ self.directions[dim:].T, axis=-1)

    def predict(self, X: Any) -> Floats:
        """The fitted values at the points X."""
        return np.asarray(
            as_points(X, columns=self.directions.shape[1]) @ self.coef.T + self.intercept
        )


def _decompose(
    points: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The means of [X, y]; then S, V' and U' y for the centred, weighted X = U S V'."""
    (n, ambient), uniform = points.shape, bool((weights == 1).all())
    width = ambient + targets.shape[1]
    length = max(4 * width, 2**16 // width)
    start = np.append(points[weights.argmax()], targets[weights.argmax()])

    def centred(part: slice, means: Floats) -> Floats:
        rows = np.empty((part.stop - part.start, width), order="F" if width < 8 else "C")
        np.subtract(points[part], means[:ambient], out=rows[:, :ambient])
        np.subtract(targets[part], means[ambient:], out=rows[:, ambient:])
        return rows

    means = (
        start
        + np.sum(map_chunks(lambda p: weights[p] @ centred(p, start), n, length), axis=0)
        / weights.sum()
    )

    def weighted(part: slice) -> Floats:
        return (
            centred(part, means) if uniform else centred(part, means) * np.sqrt(weights[part, None])
        )

    if n > ambient:
        gram = np.sum(map_chunks(lambda part: (rows := weighted(part)).T @ rows, n, length), axis=0)
        if gram.diagonal()[:ambient].min() > _WELL_POSED * gram.diagonal()[:ambient].max():
            squares, vectors = np.linalg.eigh(gram[:ambient, :ambient])
            if squares[0] > _WELL_POSED * squares[-1]:
                values, rows = np.sqrt(squares[::-1]), vectors.T[::-1]
                return means, values, rows, rows @ gram[:ambient, ambient:] / values[:, None]
    reduced: Any
    # Thin directions are the subject here, and only an orthogonal reduction keeps them.
    if n > 2 * width:
        reduced = np.linalg.qr(
            np.vstack(map_chunks(lambda p: np.linalg.qr(weighted(p), "r"), n, length)), "r"
        )
    else:
        reduced = weighted(slice(0, n))
    varying = np.flatnonzero(reduced[:, :ambient].any(axis=0))
    left, found, right = interruptible(
        lambda: np.linalg.svd(reduced[:, varying], full_matrices=False),
        long=min(reduced.shape) > 1000,
    )
    rows = np.zeros((len(found), ambient))
    rows[:, varying] = right
    return means, found, rows, left.T @ reduced[:, ambient:]


@serial_blas()
def affine_fit(X: Any, y: Any, sample_weight: Any = None) -> AffineFit:
    """Fit y by an affine function of X.

    A direction counts as flat only if it is at the level of rounding. Slightly bent ones are
    kept, so that their large weights show.

    Args:
        X: Points, of shape (n, D).
        y: Targets, of shape (n,) or (n, targets).
        sample_weight: A non-negative weight for each row.
    """
    points, given = as_points(X), as_floats(y, "y")
    n, ambient = points.shape
    if given.ndim not in (1, 2) or len(given) != n or not given.size:
        raise ValueError(f"y must have shape ({n},) or ({n}, targets), but has {given.shape}")
    weights = as_sample_weight(sample_weight, n)
    x_scale, y_scale, heaviest = (
        safe_scale(magnitude(points)),
        safe_scale(magnitude(given)),
        weights.max(),
    )
    scaled = points if x_scale == 1 else points * x_scale
    means, values, rows, projected = _decompose(
        scaled, given.reshape(n, -1) * y_scale, weights / heaviest
    )

    # Rounding comes from the decomposition, and from storing each coordinate.
    squares = values**2 @ rows**2 + means[:ambient] ** 2 * (weights / heaviest).sum()
    stored = storage_precision(X) * (1 + np.sqrt(ambient / n)) * np.sqrt(rows**2 @ squares)
    real = values > stored + _EPSILON * (4 + np.sqrt(ambient)) * values.max(initial=0)
    coef = (projected[real] / values[real, None]).T @ rows[real]
    intercept = (means[ambient:] - coef @ means[:ambient]) / y_scale
    coef *= x_scale / y_scale
    values = (
        np.pad(values, (0, max(0, min(n, ambient) - len(values))))[:ambient]
        * np.sqrt(heaviest)
        / x_scale
    )
    if given.ndim == 1:
        return AffineFit(coef[0], float(intercept[0]), int(real.sum()), values, rows[real])
    return AffineFit(coef, intercept, int(real.sum()), values, rows[real])
