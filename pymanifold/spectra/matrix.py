"""The low spectrum of the LLE matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.arrays import places_of
from .._base.progress import report
from .._base.storage import Result
from .._base.validation import as_count, as_mask
from .._types import Floats
from ..linalg.leftmost import leftmost_eigenpairs
from ..weights.barycentric import Neighborhoods
from ..weights.operator import averaging


@dataclass(frozen=True, repr=False, eq=False)
class Spectrum(Result):
    """Eigenpairs of (I - W) / eps^2.

    Attributes:
        values: By ascending real part, with multiplicity. They are complex only if some must be.
        vectors: Unit eigenvectors as columns, with one row for each point that was kept.
        residuals: The norm of (I - W) v / eps^2 - value * v for each pair.
        eps: The radius that sets the scale.
    """

    values: Floats
    vectors: Floats
    residuals: Floats
    eps: float


def lle_spectrum(
    X: Any,
    count: int,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | None = None,
    keep: Any = None,
) -> Spectrum:
    """The `count` eigenvalues of (I - W) / eps^2 with the least real parts.

    `X`, `eps`, `n_neighbors`, `dim` and `c` are as in `lle_weights`. The boolean mask `keep` gives
    the clipped matrix: W is built on all points, then the other rows and columns are deleted.

    Raises:
        ConvergenceError: If a residual of I - W stays above 1e-10.
    """
    report("neighbours", 0.0)
    given = Neighborhoods.of(X, eps, n_neighbors, dim, c)
    mask = None if keep is None else as_mask(keep, "keep", len(given.index))
    size = len(given.index) if mask is None else int(mask.sum())
    count = as_count(count, "count", 1, size, f"the matrix has {size} rows")
    if not 1e-140 < given.eps < 1e140:
        raise ValueError(f"1 / eps**2 is out of range for eps = {given.eps:g}: rescale X")
    weights = averaging(given, mask)
    values, rows, residuals = leftmost_eigenpairs(weights, count, given.dim)
    if (np.diff(weights.order) < 0).any():
        places = places_of(weights.order if mask is None else (mask.cumsum() - 1)[weights.order])
        for row in rows:
            row[:] = row.take(places)
    return Spectrum(values / given.eps**2, rows.T, residuals / given.eps**2, given.eps)
