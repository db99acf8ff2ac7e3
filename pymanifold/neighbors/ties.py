"""The rule for a distance that equals eps up to rounding: it is outside the ball."""

from collections.abc import Callable

import numpy as np

from .._base.validation import EPSILON
from .._types import Floats, Ints

SAMPLED_BALLS = 64


def open_radii(eps: float, norms: Floats, precision: float = EPSILON) -> Floats:
    """Radii of the closed balls that stand for open ones, about centres with these norms."""
    return np.asarray(eps * (1 - 1e-12) - np.minimum(2 * precision * (norms + eps), eps / 4))


def are_blurred(
    eps: float, norms: Floats, precision: float, count: Callable[[Floats], Ints]
) -> bool:
    """Whether a sample of balls shows a grid with ties at eps that was saved in float32 or less.

    Scattered points have no ties, and keep the answer of the same numbers in float64. `count`
    gives the sizes of the sample's closed balls, from their radii.
    """
    blur = eps - open_radii(eps, norms, precision)
    below, shell, above = np.diff([count(eps + s * blur).sum() for s in (-3, -1, 1, 3)])
    return bool(shell > len(norms) / 4 + 2 * (below + above))
