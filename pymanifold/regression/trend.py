"""The global affine fit, for targets that it explains as well as any local one.

For those, and only those, the data support extrapolating to any distance.
"""

from typing import NamedTuple

import numpy as np

from .._base.arrays import row_norms
from .._base.validation import EPSILON, magnitude
from .._types import Bools, Floats
from ..geometry.local_fit import Samples
from ..geometry.scale import estimate_dimension
from ..neighbors.index import NeighborIndex
from .affine import least_squares
from .tuning import HeldOut, Trial, advantage

# A slope this many times the target's spread over the data's leans on a thin direction.
_STEEP = 10.0


class Trend(NamedTuple):
    """In the index's scale."""

    centre: Floats
    level: Floats
    coef: Floats  # targets x D
    directions: Floats
    singular_values: Floats
    total_weight: float
    noise: Floats  # each target's residual deviation at unit weight

    @classmethod
    def of(cls, samples: Samples) -> Trend:
        points, targets = samples.index.scaled, samples.targets
        n, ambient = points.shape
        means, coef, _, values, rows = least_squares(
            points, targets, samples.weights, magnitude(points), EPSILON
        )
        weights = np.ones(n) if samples.weights is None else samples.weights
        centre, level = means[:ambient], means[ambient:]
        squares = weights @ (targets - level - (points - centre) @ coef.T) ** 2
        noise = np.sqrt(squares / max(1, n - len(values) - 1))
        return cls(centre, level, coef, rows, values, float(weights.sum()), noise)

    @property
    def width(self) -> float:
        """The root mean square distance of the data from its centre."""
        return float(np.linalg.norm(self.singular_values) / np.sqrt(self.total_weight))

    def is_exact(self, samples: Samples) -> Bools:
        spread = samples.targets.std(axis=0)
        spare = len(samples.index) > len(self.singular_values) + 2
        return np.asarray(((self.noise <= 1e-7 * spread) & spare) | (spread == 0))

    def predict(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ self.coef.T + self.level)

    def whitened(self, points: Floats) -> Floats:
        return np.asarray((points - self.centre) @ (self.directions.T / self.singular_values))

    def variance_factor(self, points: Floats) -> Floats:
        return np.asarray(1 / self.total_weight + row_norms(self.whitened(points)) ** 2)

    def off_hull(self, points: Floats) -> Floats:
        """The distance along directions in which the data do not vary at all."""
        offsets = points - self.centre
        return row_norms(offsets - offsets @ self.directions.T @ self.directions)


def supported_targets(trend: Trend, held_out: HeldOut, local: Trial) -> Bools:
    samples, rank = held_out.samples, len(trend.singular_values)
    points, spread = samples.index.scaled[held_out.rows], samples.targets.std(axis=0)
    if len(samples.index) < rank + 3:
        return trend.is_exact(samples)
    leverage = trend.variance_factor(points)
    if samples.weights is not None:
        leverage *= samples.weights[held_out.rows]
    truth = samples.targets[held_out.rows]
    left_out = truth + (trend.predict(points) - truth) / np.maximum(1 - leverage, 1e-8)[:, None]
    squares = held_out.squares(left_out)
    as_good = advantage(local.squares, squares) < 1
    as_good &= squares.mean(axis=0) < 1.05 * local.squares.mean(axis=0)
    supported = as_good | trend.is_exact(samples)
    steep = row_norms(trend.coef) * trend.width > _STEEP * spread
    if (supported & steep).any():
        # A thin feature of its own fills its direction. A slight bend does not, and a slope
        # along it only imitates curvature.
        whitened = NeighborIndex(trend.whitened(samples.index.scaled))
        if estimate_dimension(whitened, min(60, len(whitened) - 1)).dim < min(rank, 4):
            supported &= ~steep
    return np.asarray(supported)
