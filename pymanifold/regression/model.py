"""A tuned regression: the local fit, and the global one for the targets that it suits."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import row_norms
from .._kernels.threads import serial_blas
from .._types import Bools, Floats
from ..geometry.local_fit import Fits, Near, Samples, fit_locally
from .trend import Trend
from .tuning import Choice

_FAR = 0.5  # of the data's width: beyond it, a foot point says little about the query


class Evaluation(NamedTuple):
    result: Floats  # values, or gradients, for each query and target
    deviations: Floats  # standard errors of the values, if asked for
    far: Bools


class Sites(NamedTuple):
    """For replicated training points. Each array has a row for a point, a column for a target."""

    misses: Floats  # the mean there, less the fit
    trust: Floats  # the share of that which is no noise
    variances: Floats  # of the mean


class Model(NamedTuple):
    samples: Samples
    choice: Choice
    trend: Trend
    linear: Bools  # which targets take the trend
    scales: Floats  # what the targets were multiplied by, to keep their squares in range
    sites: Sites | None = None

    def off_hull(self, queries: Floats) -> Bools:
        """Which queries the trend, if a target takes it, cannot vouch for."""
        if not self.linear.any() or len(self.trend.directions) == queries.shape[1]:
            return np.zeros(len(queries), bool)
        return self.trend.off_hull(self.samples.index.in_scale(queries)) > _FAR * self.trend.width

    def unsupported(self, fits: Fits, near: Near) -> Bools:
        """Which queries the local fit cannot vouch for."""
        distance, _, limited = fits.details.T
        far = distance > _FAR * self.trend.width
        if far.any():
            # In many dimensions a query is always about a patch away from its chart.
            nearest, farthest = self.samples.index.scaled[near.members[far][:, [0, -1]].T]
            far[far] = distance[far] > 1.5 * row_norms(farthest - nearest)
        return np.asarray(far | (limited > 0))

    def evaluate(
        self, queries: Floats, gradients: bool = False, errors: bool = False
    ) -> Evaluation:
        index, (form, k, ridge) = self.samples.index, self.choice
        shape = len(queries), len(self.linear)
        result = np.empty((*shape, queries.shape[1]) if gradients else shape)
        found = Evaluation(result, np.zeros(shape), np.zeros(len(queries), bool))
        for part, near in () if self.linear.all() else Near.batches(index, queries, k):
            fits = fit_locally(
                self.samples, near, form, [ridge], gradients=gradients, spreads=errors
            )
            result[part] = fits.gradients if gradients else fits.values[:, 0]
            found.far[part] = self.unsupported(fits, near)
            if errors:
                found.deviations[part] = fits.spreads * np.sqrt(fits.details[:, 1:2])
        if self.linear.any():
            self._apply_trend(queries, gradients, errors, found)
        if self.sites is not None and not gradients:
            self._apply_sites(self.sites, queries, found)
        result /= self.scales[:, None] / index.scale if gradients else self.scales
        found.deviations[:] /= self.scales
        return found

    def _apply_sites(self, sites: Sites, queries: Floats, found: Evaluation) -> None:
        distances, nearest = self.samples.index.nearest(2, queries)
        # It fades to nothing halfway to the next point, so predictions stay continuous.
        own, closeness = nearest[:, 0], 1 - distances[:, :1] / distances[:, 1:]
        share = sites.trust[own] * closeness
        found.result[:] += share * sites.misses[own]
        found.deviations[:] = np.hypot(
            (1 - share) * found.deviations, share * np.sqrt(sites.variances[own])
        )
        found.far[distances[:, 0] == 0] = False

    @serial_blas()
    def _apply_trend(
        self, queries: Floats, gradients: bool, errors: bool, found: Evaluation
    ) -> None:
        trend, linear, scaled = self.trend, self.linear, self.samples.index.in_scale(queries)
        found.result[:, linear] = (
            trend.coef[linear] if gradients else trend.predict(scaled)[:, linear]
        )
        found.far[:] |= self.off_hull(queries)
        if errors:
            found.deviations[:, linear] = (
                trend.noise[linear] * np.sqrt(trend.variance_factor(scaled))[:, None]
            )
