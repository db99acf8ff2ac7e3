"""One global choice of local fit, by leave-one-out error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._kernels.candidates import without_self
from .._types import Floats, Ints
from ..geometry.dimension import THIN, WIDE, least_patch, patch_sizes
from ..neighbors.index import spread_sample
from .charts import Family, Near, Samples, fit_locally

MOST_CHART_DIMENSIONS = 10
_MOST_NEIGHBORS = 10_000
_RIDGES = {
    "chart": np.array([1e-6, 0.03]),
    "tangent": np.array([1e-6]),
    "ambient": np.array([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3]),
}
_PAST_THE_BEST = 1.15  # a family is dropped once its error has risen this much, twice running
_CLEARLY_BETTER = 0.9


class Choice(NamedTuple):
    family: Family
    k: int
    ridge: float


class Trial(NamedTuple):
    choice: Choice
    squares: Floats  # held-out points x targets, in units of each target's variance

    @property
    def pooled(self) -> Floats:
        return np.asarray(self.squares.mean(axis=1))

    @property
    def error(self) -> float:
        return float(self.squares.mean())


class HeldOut:
    """A sample of the training points, each with its nearest others."""

    def __init__(self, samples: Samples, count: int) -> None:
        self.samples = samples
        self.rows: Ints = np.unique(spread_sample(np.arange(len(samples.index)), count))
        self._near: Near | None = None
        weights = np.ones(len(self.rows)) if samples.weights is None else samples.weights[self.rows]
        spread = samples.targets.std(axis=0)
        self._unit = np.sqrt(weights / weights.mean())[:, None] / np.where(spread > 0, spread, 1.0)

    def near(self, k: int) -> Near:
        if self._near is None or k >= self._near.members.shape[1]:
            index = self.samples.index
            found = Near.of(
                index, index.points[self.rows], min(len(index) - 1, max(41, k * 3 // 2 + 3))
            )
            self._near = Near(
                found.queries, *without_self(found.distances, found.members, self.rows)
            )
        return self._near.first(k)

    def squares(self, predicted: Floats) -> Floats:
        return np.asarray(((predicted - self.samples.targets[self.rows]) * self._unit) ** 2)

    def best(self, family: Family, k: int, ridges: Floats) -> Trial:
        values = fit_locally(self.samples, self.near(k), family, ridges).values
        squares = self.squares(values.swapaxes(0, 1))
        best = squares.mean(axis=(1, 2)).argmin()
        return Trial(Choice(family, k, float(ridges[best])), squares[best])


def advantage(challenger: Floats, holder: Floats) -> Floats:
    """By how many paired standard errors the challenger's squared errors are the lower."""
    gains = holder - challenger
    return np.asarray(
        gains.mean(axis=0) * np.sqrt(len(gains)) / np.maximum(gains.std(axis=0), 1e-300)
    )


@dataclass(frozen=True)
class Request:
    """What the user fixed. `dim` is the estimate if `dim_given` is false."""

    method: str
    k: int | None
    dim: int
    dim_given: bool
    ridge: float | None


def _sizes(family: Family, request: Request, n: int) -> list[int]:
    least = {"chart": least_patch(family.high), "tangent": family.high + 2, "ambient": 1}[
        family.kind
    ]
    if request.k is not None:
        return [min(request.k, n - 2)] * (
            request.k >= least / (1 if request.method == "auto" else 1.5)
        )
    ladder = [*patch_sizes(min(n - 2, max(450, n // 4), _MOST_NEIGHBORS))]
    # With a ridge, a handful of neighbours is a usable patch too.
    handful = (
        [3, 5]
        if family.kind == "ambient" and n > 10 and request.method in ("auto", "ridge")
        else []
    )
    return [k for k in handful + ladder if k >= least]


def _best_over_sizes(held_out: HeldOut, family: Family, request: Request, to_beat: float) -> Trial:
    if request.ridge is not None:
        ridges = np.array([request.ridge])
    else:
        ridges = np.zeros(1) if request.method in ("ambient", "noisy") else _RIDGES[family.kind]
    sizes = _sizes(family, request, len(held_out.samples.index))
    best = chosen = held_out.best(family, sizes[0], ridges)
    errors = [best.error]
    for k in sizes[1:]:
        trial = held_out.best(family, k, ridges)
        errors.append(trial.error)
        if trial.error < best.error:
            best = chosen = trial
        # Noise flattens the curve. Among equals the larger patch holds better off the manifold.
        elif trial.error < 1.01 * best.error and advantage(best.pooled, trial.pooled) < 1:
            chosen = trial
        risen = min(errors[-2:]) > _PAST_THE_BEST * best.error or trial.error > 3 * best.error
        # A rival that has levelled off will not get there, and its large patches cost the most.
        hopeless = (
            k >= 18 and len(errors) > 2 and best.error - 2 * (errors[-3] - trial.error) > to_beat
        )
        if risen or hopeless:
            break
    return chosen


def _dimension_range(held_out: HeldOut, dim: int) -> tuple[int, int]:
    """The least dimension that some patches clearly have, and the most that many seem to."""
    index = held_out.samples.index
    near = held_out.near(min(len(index) - 2, max(27, round(2 * least_patch(dim)))))
    spreads = Near(*(spread_sample(a, 100) for a in near)).spreads(index)
    low = int(np.quantile((spreads >= THIN).sum(axis=1), 0.06, method="lower"))
    high = int(np.quantile((spreads >= WIDE).sum(axis=1), 0.94, method="higher"))
    return max(1, min(low, dim)), max(high, dim)


def choose(held_out: HeldOut, request: Request) -> Trial:
    """The chart of the manifold's dimension, unless a rival is clearly better.

    Held-out points lie on the manifold, so they cannot show a fit that blows up off it.
    """
    dim, method = request.dim, request.method
    kind = {"auto": "chart", "chart": "chart", "tangent": "tangent"}.get(method, "ambient")
    if kind == "ambient":
        families = [Family(kind)]
    else:
        low, high = (dim, dim) if request.dim_given else _dimension_range(held_out, dim)
        families = [Family(kind, low, dim)]
        if high > dim:
            families += [Family(kind, low, high), Family(kind, high, high)]
        families = [f for f in families if kind == "tangent" or f.high <= MOST_CHART_DIMENSIONS]
    families = [f for f in families if _sizes(f, request, len(held_out.samples.index))]
    if method == "auto" and not (request.dim_given and families):
        families.append(Family("ambient"))
    if not families:
        raise ValueError(
            f"method={method!r} cannot fit dim = {dim} with so few neighbours: a chart needs "
            f"(dim + 1)(dim + 2) / 2 of them and dim <= {MOST_CHART_DIMENSIONS}. "
            "Raise n_neighbors, or lower dim"
        )
    holder = _best_over_sizes(held_out, families[0], request, np.inf)
    for family in families[1:]:
        rival = _best_over_sizes(held_out, family, request, _CLEARLY_BETTER * holder.error)
        if (
            rival.error < _CLEARLY_BETTER * holder.error
            and advantage(rival.pooled, holder.pooled) > 1
        ):
            holder = rival
    return holder
