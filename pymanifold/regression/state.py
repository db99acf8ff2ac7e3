"""A fitted regression: a local fit for each target, or the global one where that suits it."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import row_norms
from .._base.storage import State
from .._kernels.threads import serial_blas
from .._types import Bools, Floats
from ..geometry.local_fit import LocalFits
from ..geometry.patches import Patches
from ..neighbors.dense import DenseSpace
from .local import Choice, Form, Samples, fit_locally
from .trend import Trend

_FAR = 0.5  # of the data's width: beyond it, a foot point says little about the query
# These fields, and those of `Trend` and `Replicates`, are stored under their own names.
_PLAIN = "linear units dim method outliers target_shape"


class Evaluation(NamedTuple):
    result: Floats  # values, or gradients, for each query and target
    errors: Floats  # standard errors of the values, if asked for
    far: Bools


class Replicates(NamedTuple):
    """For replicated training points. Each array has a row for a point, a column for a target."""

    misses: Floats  # the mean there, less the fit
    trust: Floats  # the share of that which is no noise
    variances: Floats  # of the mean


@dataclass(frozen=True)
class FittedRegression:
    samples: Samples
    choices: list[Choice]  # for each target
    trend: Trend
    replicates: Replicates | None
    linear: Bools  # which targets take the trend
    units: Floats  # what the targets were multiplied by, to keep their squares in range
    dim: int
    method: str  # as it was asked for
    outliers: Bools  # of the caller's rows
    target_shape: tuple[int, ...]

    def to_stored(self) -> State:
        space = self.samples.space
        return {name: getattr(self, name) for name in _PLAIN.split()} | {
            "points": space.rows,
            "targets": self.samples.targets,
            "weights": self.samples.weights,
            "choices": [(*form, k, ridge) for form, k, ridge in self.choices],
            "trend": self.trend.moved(space.origin * space.scale)._asdict(),
            "replicates": self.replicates and self.replicates._asdict(),
        }

    @classmethod
    def from_stored(cls, state: State) -> Self:
        space = DenseSpace(state["points"])
        return cls(
            Samples(space, state["targets"], state["weights"]),
            [Choice(Form(*form), k, ridge) for *form, k, ridge in state["choices"]],
            Trend(**state["trend"]).moved(-space.origin * space.scale),
            state["replicates"] and Replicates(**state["replicates"]),
            **{name: state[name] for name in _PLAIN.split()},
        )

    @property
    def main_choice(self) -> Choice:
        return self.choices[int(self.linear.argmin())]

    def attributes(self) -> dict[str, Any]:
        form, k, ridge = self.main_choice
        chosen = "ridge" if form.kind == "ambient" else form.kind
        method = chosen if self.method == "auto" else self.method
        return {
            "n_neighbors_": k,
            "ridge_": ridge,
            "method_": "linear" if self.linear.all() else method,
            "dim_": self.dim,
            "linear_": self.linear.copy(),
            "outliers_": self.outliers.copy(),
        }

    def evaluate(
        self, queries: Floats, gradients: bool = False, errors: bool = False
    ) -> Evaluation:
        shape = len(queries), len(self.linear)
        result = np.empty((*shape, queries.shape[1]) if gradients else shape)
        found = Evaluation(result, np.zeros(shape), np.zeros(len(queries), bool))
        if not self.linear.all():
            self._apply_local_fits(queries, gradients, errors, found)
        if self.linear.any():
            self._apply_trend(queries, gradients, errors, found)
        if self.replicates is not None and not gradients:
            self._apply_replicates(self.replicates, queries, found)
        result /= self.units[:, None] / self.samples.space.scale if gradients else self.units
        found.errors[:] /= self.units
        return found

    def _apply_local_fits(
        self, queries: Floats, gradients: bool, errors: bool, found: Evaluation
    ) -> None:
        """Targets with the same choice share a fit, and all share the search."""
        local = {
            choice for choice, linear in zip(self.choices, self.linear, strict=True) if not linear
        }
        targets = {choice: np.array([choice == own for own in self.choices]) for choice in local}
        samples = {choice: self.samples.of_targets(targets[choice]) for choice in local}
        widest = max(choice.k for choice in local)
        for part, widest_patches in Patches.in_batches(self.samples.space, queries, widest):
            for choice, chosen in targets.items():
                patches, (form, _, ridge) = widest_patches.first(choice.k), choice
                fits = fit_locally(samples[choice], patches, form, [ridge], gradients, errors)
                found.result[part, chosen] = fits.gradients if gradients else fits.values[:, 0]
                found.far[part] |= self._unsupported(fits, patches)
                if errors:
                    found.errors[part, chosen] = fits.noise * np.sqrt(fits.details[:, 1:2])

    def _unsupported(self, fits: LocalFits, patches: Patches) -> Bools:
        """Which queries a local fit cannot vouch for."""
        distance, _, limited = fits.details.T
        far = distance > _FAR * self.trend.width
        if far.any():
            # In many dimensions a query is always about a patch away from its chart.
            nearest, farthest = patches.space.scaled[patches.members[far][:, [0, -1]].T]
            far[far] = distance[far] > 1.5 * row_norms(farthest - nearest)
        return np.asarray(far | (limited > 0))

    @serial_blas()
    def _apply_trend(
        self, queries: Floats, gradients: bool, errors: bool, found: Evaluation
    ) -> None:
        trend, scaled = self.trend, self.samples.space.to_scaled(queries)
        for target in np.flatnonzero(self.linear).tolist():
            values, slopes, factors, limited = trend.evaluate(scaled, target, gradients)
            found.result[:, target] = slopes if gradients else values
            found.errors[:, target] = trend.noise[target] * np.sqrt(factors)
            found.far[:] |= limited
        found.far[:] |= trend.off_hull(scaled) > _FAR * trend.width

    def _apply_replicates(self, replicates: Replicates, queries: Floats, found: Evaluation) -> None:
        distances, nearest = self.samples.space.nearest(2, queries)
        # It fades to nothing halfway to the next point, so predictions stay continuous.
        own, closeness = nearest[:, 0], 1 - distances[:, :1] / distances[:, 1:]
        share = replicates.trust[own] * closeness
        found.result[:] += share * replicates.misses[own]
        found.errors[:] = np.hypot(
            (1 - share) * found.errors, share * np.sqrt(replicates.variances[own])
        )
        found.far[distances[:, 0] == 0] = False
