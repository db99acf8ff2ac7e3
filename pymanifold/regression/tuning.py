"""One global choice of local fit, by leave-one-out error."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._base.arrays import spread_sample
from .._kernels.candidates import without_self
from .._types import Floats, Ints
from ..geometry.local_fit import Form, Near, Samples, fit_locally
from ..geometry.scale import THIN, WIDE, least_patch, patch_sizes, quadratic_terms

MOST_CHART_DIMENSIONS = 10
SLIGHT_RIDGE = 1e-6
_MOST_NEIGHBORS = 10_000
_RIDGES = {
    "chart": np.array([SLIGHT_RIDGE, 0.03]),
    "tangent": np.array([SLIGHT_RIDGE]),
    "ambient": np.array([1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3]),
}
_PAST_THE_BEST = 1.15  # a form is dropped once its error has risen this much, twice running
_CLEARLY_BETTER = 0.9


class Choice(NamedTuple):
    form: Form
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

    def best(self, form: Form, k: int, ridges: Floats) -> Trial:
        values = fit_locally(self.samples, self.near(k), form, ridges).values
        squares = self.squares(values.swapaxes(0, 1))
        best = squares.mean(axis=(1, 2)).argmin()
        return Trial(Choice(form, k, float(ridges[best])), squares[best])


def advantage(challenger: Floats, holder: Floats) -> Floats:
    """By how many paired standard errors the challenger's squared errors are the lower."""
    gains = holder - challenger
    return np.asarray(
        gains.mean(axis=0) * np.sqrt(len(gains)) / np.maximum(gains.std(axis=0), 1e-300)
    )


@dataclass(frozen=True)
class Request:
    """What the user fixed."""

    method: str
    k: int | None
    dim: int | None
    ridge: float | None


def _unknowns(form: Form) -> int:
    return quadratic_terms(form.high) if form.kind == "chart" else form.high + 1


def _sizes(form: Form, request: Request, n: int) -> list[int]:
    least = least_patch(form.high) if form.kind == "chart" else _unknowns(form) + 1
    if request.k is not None:
        needed = least if request.method == "auto" and form.high else _unknowns(form)
        return [min(request.k, n - 2)] if request.k >= needed else []
    if _unknowns(form) <= n - 2:
        least = min(least, n - 2)
    ladder = [*patch_sizes(min(n - 2, max(450, n // 4), _MOST_NEIGHBORS))]
    # With a ridge, a handful of neighbours is a usable patch too.
    handful = (
        [3, 5] if form.kind == "ambient" and n > 10 and request.method in ("auto", "ridge") else []
    )
    return [k for k in handful + ladder if k >= least]


def _best_over_sizes(held_out: HeldOut, form: Form, request: Request, to_beat: float) -> Trial:
    if request.ridge is not None:
        ridges = np.array([request.ridge])
    else:
        ridges = np.zeros(1) if request.method in ("ambient", "noisy") else _RIDGES[form.kind]
    sizes = _sizes(form, request, len(held_out.samples.index))
    best = chosen = held_out.best(form, sizes[0], ridges)
    errors = [best.error]
    for k in sizes[1:]:
        trial = held_out.best(form, k, ridges)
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
    spreads = near.take(spread_sample(np.arange(len(near.queries)), 100)).spreads(index)
    tail = int(0.06 * (len(spreads) - 1))
    low = int(np.sort((spreads >= THIN).sum(axis=1))[tail])
    high = int(np.sort((spreads >= WIDE).sum(axis=1))[-1 - tail])
    return max(1, min(low, dim)), max(high, dim)


def choose(held_out: HeldOut, request: Request, dim: int) -> Trial:
    """The chart of the manifold's dimension, unless a rival is clearly better.

    Held-out points lie on the manifold, so they cannot show a fit that blows up off it.
    """
    method, n = request.method, len(held_out.samples.index)
    kind = {"auto": "chart", "chart": "chart", "tangent": "tangent"}.get(method, "ambient")
    if kind == "ambient":
        forms = [Form(kind)]
    else:
        low, high = (dim, dim) if request.dim else _dimension_range(held_out, dim)
        forms = [Form(kind, low, dim)]
        if high > dim:
            forms += [Form(kind, low, high), Form(kind, high, high)]
        forms = [f for f in forms if kind == "tangent" or f.high <= MOST_CHART_DIMENSIONS]
    forms = [f for f in forms if _sizes(f, request, n)]
    if method == "auto" and not (request.dim and forms):
        forms.append(Form("ambient"))
    if not forms:
        needed = _unknowns(Form(kind, dim, dim))
        raise ValueError(
            f"method={method!r} with dim = {dim} needs {needed} neighbours, so n_neighbors of at "
            f"least that and {needed + 2} distinct rows; X has {n}. A chart also needs dim <= "
            f"{MOST_CHART_DIMENSIONS}. Use method='auto', or a lower dim"
        )
    holder = _best_over_sizes(held_out, forms[0], request, np.inf)
    for form in forms[1:]:
        rival = _best_over_sizes(held_out, form, request, _CLEARLY_BETTER * holder.error)
        if (
            rival.error < _CLEARLY_BETTER * holder.error
            and advantage(rival.pooled, holder.pooled) > 1
        ):
            holder = rival
    return holder
