"""Local polynomial fits (Fan and Gijbels 1996) in a chart, read at each query's foot point."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._kernels import kernels
from .._types import Floats
from .patches import Patches


class LocalFits(NamedTuple):
    """In the space's scale. Arrays that were not asked for have no columns."""

    values: Floats  # queries x ridges x targets
    gradients: Floats  # queries x targets x D
    noise: Floats  # queries x targets: the residual deviation at unit weight
    details: Floats  # queries x 3: distance to the foot point, variance factor, whether limited
    frames: Floats  # queries x dim x D
    bending: Floats  # queries x dim x dim x D


def fit_polynomials(
    patches: Patches,
    dim: int,
    degree: int,
    ridges: ArrayLike,
    targets: Floats | None = None,
    weights: Floats | None = None,
    *,
    gradients: bool = False,
    noise: bool = False,
    shape: bool = False,
) -> LocalFits:
    """One fit for each query and ridge, over `dim` principal axes or, with 0, over all of them."""
    targets = np.empty((len(patches.space), 0)) if targets is None else targets
    ridges = np.asarray(ridges, float)
    (count, ambient), width, m = patches.queries.shape, targets.shape[1], dim * shape
    fits = LocalFits(
        np.empty((count, len(ridges), width)),
        np.empty((count, width * gradients, ambient)),
        np.empty((count, width * noise)),
        np.empty((count, 3)),
        np.empty((count, m, ambient)),
        np.empty((count, m, m, ambient)),
    )
    given = patches.space.scaled, targets, weights, *patches[1:]
    outputs: list[Any] = [fits.values, *(array if array.size else None for array in fits[1:])]
    kernels().fit_charts(*given, dim, degree == 2, ridges, *outputs)
    return fits
