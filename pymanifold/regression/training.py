"""From training rows to a tuned model."""

from typing import NamedTuple

import numpy as np

from .._base.validation import magnitude, safe_scale
from .._kernels.threads import serial_blas
from .._types import Bools, Floats
from ..geometry.local_fit import Form, Samples
from ..geometry.scale import estimate_dimension
from ..neighbors.index import NeighborIndex
from .cleaning import find_outliers, merge_ties
from .model import Model, Sites
from .trend import Trend, supported_targets
from .tuning import Choice, HeldOut, Request, choose

LEAST_LOCAL = 5  # with fewer distinct points, only the global fit is possible


class Trained(NamedTuple):
    model: Model
    dim: int
    outliers: Bools  # of the rows given


def _tune(samples: Samples, trend: Trend, request: Request, dim: int, scales: Floats) -> Model:
    (n, ambient), targets = samples.index.points.shape, len(scales)
    if n < LEAST_LOCAL:
        return Model(
            samples, Choice(Form("ambient"), n - 1, 0.0), trend, np.ones(targets, bool), scales
        )
    held_out = HeldOut(samples, 500 if request.k or ambient > 10 else 2000 if n <= 5000 else 1000)
    trial = choose(held_out, request, dim)
    choice = trial.choice._replace(k=min(request.k, n - 1)) if request.k else trial.choice
    linear = (
        supported_targets(trend, held_out, trial)
        if request.method == "auto"
        else np.zeros(targets, bool)
    )
    return Model(samples, choice, trend, linear, scales)


def _sites(model: Model, variances: Floats) -> Sites:
    """Leaving out a replicated point leaves out all that is known there, so tuning smooths over
    it. What the fit then misses, beyond the `variances` of the means, is put back at the points."""
    samples = model.samples
    misses = samples.targets - model.evaluate(samples.index.points).result * model.scales
    lack = np.maximum((misses**2 - variances).mean(axis=0), 0)
    trust = lack / np.maximum(lack + variances, 1e-300)
    return Sites(misses, trust, variances)


@serial_blas()
def train(
    points: Floats, targets: Floats, weights: Floats, request: Request, drop: bool
) -> Trained:
    """All weights are positive."""
    scales = np.array([safe_scale(magnitude(y)) for y in targets.T])
    merged = merge_ties(points, targets * scales, weights / weights.max())
    relative = merged.weights / merged.weights.mean() if np.ptp(merged.weights) else None
    samples, n = Samples(NeighborIndex(merged.points), merged.targets, relative), len(merged.points)
    seen = estimate_dimension(samples.index, min(450, n - 2)) if n > 2 else (1, 1)
    dim, trend, gross = request.dim or max(1, seen[0]), Trend.of(samples), np.zeros(n, bool)
    if drop and merged.scatter is None and not trend.is_exact(samples).all():
        gross = find_outliers(samples, dim, seen[1])
    if gross.any():
        kept = ~gross
        samples = Samples(
            NeighborIndex(merged.points[kept]),
            merged.targets[kept],
            None if relative is None else relative[kept],
        )
        trend = Trend.of(samples)
    model = _tune(samples, trend, request, dim, scales)
    if merged.scatter is not None and n > 1:
        model = model._replace(sites=_sites(model, merged.scatter / merged.weights[:, None]))
    return Trained(model, dim, gross[merged.labels])
