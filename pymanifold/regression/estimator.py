"""A regressor that stays right off the manifold."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from .._inputs import as_choice, as_count, as_positive, as_sample_weight, refuse_unreadable
from .._runtime.threads import chunks, limit_threads, serial_blas
from .._types import Bools, Floats, Ints, Result, public
from ..geometry.dimension import WIDE, Estimate, estimate_dimension, least_patch
from ..geometry.frames import Patches, kernel_weights
from ..geometry.surfaces import fit_geometry, local_geometry
from ..neighbors.estimators import Estimator
from ..neighbors.index import NeighborIndex, row_norms
from .affine import affine_fit
from .charts import Family, Fits, Near, Samples, fit_locally
from .cleaning import find_outliers, merge_ties
from .trend import Trend, supported_targets
from .tuning import Choice, HeldOut, Request, choose

_METHODS = ("auto", "chart", "tangent", "ambient", "ridge", "noisy")
_NEIGHBORS_AT_ONCE = 2**20
_LEAST_LOCAL = 5  # with fewer distinct points, only the global fit is possible
_FAR = 0.5  # of the data's width: beyond it, a foot point says little about the query


@public
@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Result):
    """What the training data look like about each query.

    Attributes:
        dimension: How many directions the patch is wide in.
        flat_count: How many it does not vary in at all. An ambient fit is not unique along those.
        curvature: The root mean square principal curvature. An ambient fit's weights grow as its
            inverse.
        distance: From the query to its foot point on the manifold.
        extrapolates: Whether the query is beyond what the local fit can vouch for.
    """

    dimension: Ints
    flat_count: Ints
    curvature: Floats
    distance: Floats
    extrapolates: Bools
    _points: Floats = field(repr=False)
    _members: Ints = field(repr=False)

    def flat_directions(self, query: int) -> Floats:
        """Orthonormal rows that span the flat directions at one query."""
        patch = self._points[self._members[query]]
        fit = affine_fit(patch, np.zeros(len(patch)))
        directions = np.vstack([fit.directions, fit.flat_directions])
        return directions[len(directions) - self.flat_count[query] :]


@public
class ManifoldRegressor(MultiOutputMixin, RegressorMixin, Estimator):  # type: ignore[misc]
    """Local regression for data on or near a manifold.

    By default it fits a quadratic in a chart of the manifold about each query, and reads it at the
    query's foot point. Features need comparable scales.

    Args:
        n_neighbors: The size of a patch. "auto" chooses by leave-one-out error.
        dim: The manifold's dimension, or "auto".
        method: "auto" uses the chart unless a linear fit, local or global, is clearly as good.
            "chart" forces it, and "tangent" fits a plane in the chart. The paper's fit in all
            coordinates is "ambient", with a ridge "ridge", and with noise added "noisy".
        ridge: The penalty on the highest-order terms, in units of the patch's variance. By default
            it is tuned.
        noise: For "noisy": the deviation added along the normals. By default it is a tenth of the
            spacing of the points.
        outliers: "drop" leaves out rows whose target is grossly at odds with their neighbours',
            and lone rows well off the manifold. "keep" fits them all.
        random_state: The seed of that noise.
        n_jobs: Threads. By default all.

    Attributes:
        n_neighbors_: The size of a patch.
        dim_: The manifold's dimension.
        method_: The fit that was chosen, or "linear" if every target got the global one.
        ridge_: The penalty.
        linear_: For each target, whether it got the global affine fit.
        outliers_: For each training row, whether it was dropped.
    """

    _rebuilt = ("_index",)

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        dim: int | str = "auto",
        method: str = "auto",
        *,
        ridge: float | None = None,
        noise: float | None = None,
        outliers: str = "drop",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.dim = dim
        self.method = method
        self.ridge = ridge
        self.noise = noise
        self.outliers = outliers
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fixed(self, name: str, most: int, why: str) -> int | None:
        if isinstance(value := getattr(self, name), str):
            as_choice(value, name, ("auto",))
            return None
        return as_count(value, name, 1, most, why)

    def _with_noise(self, points: Floats, dim: int | None) -> Floats:
        tangent = local_geometry(points, dim).tangent
        if self.noise is None:
            deviation = 0.1 * float(
                np.median(NeighborIndex(points).nearest(min(8, len(points) - 1))[0][:, -1])
            )
        else:
            deviation = as_positive(self.noise, "noise", or_zero=True)
        steps = deviation * check_random_state(self.random_state).standard_normal(points.shape)
        return np.asarray(
            points
            + steps
            - np.einsum("ndm,nm->nd", tangent, np.einsum("ndm,nd->nm", tangent, steps))
        )

    def _targets_of(self, y: Any, points: Floats) -> Floats:
        if y is None:
            raise ValueError("ManifoldRegressor requires y to be passed, but the target y is None")
        y = y(points) if callable(y) else y
        refuse_unreadable(y, "y")
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points)} rows, but y has {len(targets)}")
        return np.asarray(targets)

    @serial_blas()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep the data, and tune the local fit.

        Args:
            X: Points, of shape (n, D).
            y: Targets, of shape (n,) or (n, targets), or a function that gives them. With "noisy",
                a function is evaluated after the noise is added, as in the paper.
            sample_weight: Non-negative weights. A weight of 2 is a row given twice.
        """
        with limit_threads(self.n_jobs):
            points = self._read(X, fitting=True, sparse=False)
            n, ambient = points.shape
            k = self._fixed("n_neighbors", n - 1, f"n_samples = {n}")
            dim = self._fixed("dim", ambient, f"n_features = {ambient}")
            if as_choice(self.method, "method", _METHODS) == "noisy":
                points = self._with_noise(points, dim)
            targets, weights = self._targets_of(y, points), as_sample_weight(sample_weight, n)
            self._single, used = targets.ndim == 1, weights > 0
            rows = slice(None) if used.all() else used
            merged = merge_ties(
                points[rows], targets.reshape(n, -1)[rows], weights[rows] / weights.max()
            )
            self._points, self._targets = merged.points, merged.targets
            self._weights = (
                merged.weights / merged.weights.mean() if np.ptp(merged.weights) else None
            )
            self._build()
            distinct, gross = len(self._points), np.zeros(len(self._points), bool)
            seen = (
                estimate_dimension(self._index, min(450, distinct - 2))
                if distinct > 2
                else Estimate(1, 1)
            )
            self.dim_ = dim or max(1, seen.dim)
            if as_choice(self.outliers, "outliers", ("drop", "keep")) == "drop":
                gross = find_outliers(self._samples, self.dim_, seen.k)
            self.outliers_ = np.zeros(n, bool)
            self.outliers_[rows] = gross[merged.labels]
            if gross.any():
                self._points, self._targets = self._points[~gross], self._targets[~gross]
                self._weights = None if self._weights is None else self._weights[~gross]
                self._build()
            self._tune(k, dim is not None)
        return self

    def _build(self) -> None:
        self._index = NeighborIndex(self._points)

    @property
    def _samples(self) -> Samples:
        return Samples(self._index, self._targets, self._weights)

    def _tune(self, k: int | None, dim_given: bool) -> None:
        (n, ambient), trend = self._points.shape, Trend.of(self._samples)
        ridge = None if self.ridge is None else as_positive(self.ridge, "ridge", or_zero=True)
        self.linear_ = np.full(self._targets.shape[1], n < _LEAST_LOCAL)
        choice = Choice(Family("ambient"), n - 1, 0.0)
        if n >= _LEAST_LOCAL:
            held_out = HeldOut(
                self._samples, 500 if k or ambient > 10 else 2000 if n <= 5000 else 1000
            )
            trial = choose(held_out, Request(self.method, k, self.dim_, dim_given, ridge))
            choice = trial.choice._replace(k=min(k, n - 1)) if k else trial.choice
            if self.method == "auto":
                self.linear_ = supported_targets(trend, held_out, trial)
        self._family, self._trend = choice.family._asdict(), trend._asdict()
        self.n_neighbors_, self.ridge_ = choice.k, choice.ridge
        chosen = "ridge" if choice.family.kind == "ambient" else choice.family.kind
        self.method_ = (
            "linear" if self.linear_.all() else chosen if self.method == "auto" else self.method
        )

    def _batches(self, queries: Floats) -> Iterator[Near]:
        for part in chunks(len(queries), _NEIGHBORS_AT_ONCE // max(self.n_neighbors_, 8)):
            yield Near.of(self._index, queries[part], self.n_neighbors_)

    def _off_hull(self, scaled: Floats) -> Bools:
        """Which queries the global fit, if there is one, cannot vouch for."""
        trend = Trend(**self._trend)
        if not self.linear_.any() or len(trend.directions) == scaled.shape[1]:
            return np.zeros(len(scaled), bool)
        return trend.off_hull(scaled) > _FAR * trend.width

    def _unsupported(self, fits: Fits, near: Near) -> Bools:
        distance, _, limited = fits.details.T
        # In many dimensions a query is always about a patch away from its chart.
        spacing = row_norms(
            self._index.scaled[near.members[:, -1]] - self._index.scaled[near.members[:, 0]]
        )
        return np.asarray(
            (limited > 0)
            | (distance > np.maximum(_FAR * Trend(**self._trend).width, 1.5 * spacing))
        )

    @serial_blas()
    def _evaluate(
        self, X: Any, gradients: bool = False, errors: bool = False
    ) -> tuple[Floats, Floats]:
        """Values or gradients, and the standard errors of the values."""
        queries, trend, linear = (
            self._read(X, fitting=False, sparse=False),
            Trend(**self._trend),
            self.linear_,
        )
        shape = len(queries), len(linear)
        result, deviations = (
            np.empty((*shape, queries.shape[1]) if gradients else shape),
            np.empty(shape),
        )
        far, done = np.zeros(len(queries), bool), 0
        with limit_threads(self.n_jobs):
            for near in () if linear.all() else self._batches(queries):
                fits = fit_locally(
                    self._samples,
                    near,
                    Family(**self._family),
                    np.array([self.ridge_]),
                    gradients,
                    errors,
                )
                part = slice(done, done := done + len(near.queries))
                result[part] = fits.gradients if gradients else fits.values[:, 0]
                far[part] = self._unsupported(fits, near)
                if errors:
                    deviations[part] = fits.spreads * np.sqrt(fits.details[:, 1:2])
        if linear.any():
            scaled = self._index.in_scale(queries)
            result[:, linear] = (
                trend.coef[linear] if gradients else trend.predict(scaled)[:, linear]
            )
            far |= self._off_hull(scaled)
            if errors:
                deviations[:, linear] = (
                    trend.noise[linear] * np.sqrt(trend.variance_factor(scaled))[:, None]
                )
        if far.any():
            warnings.warn(
                f"{far.sum()} of {len(far)} queries lie beyond what the training data support, "
                "and got a bounded value from the nearest data. See diagnose(X).extrapolates.",
                stacklevel=4,
            )
        if gradients:
            result *= self._index.scale
        return (result[:, 0], deviations[:, 0]) if self._single else (result, deviations)

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return () if self._single else self._targets.shape[1:]

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The target at each point's foot point. One warning counts the queries that are too far.

        Args:
            X: Queries. A Dask array gives a lazy result.
            return_std: Also return the standard error of each prediction.
        """
        check_is_fitted(self)
        if not return_std and (lazy := self._on_blocks("predict", X, self._row_shape)) is not None:
            return lazy
        values, deviations = self._evaluate(X, errors=return_std)
        return (values, deviations) if return_std else values

    def gradient(self, X: Any) -> Floats:
        """The gradient along the manifold, of shape (n, D) or (n, targets, D)."""
        check_is_fitted(self)
        lazy = self._on_blocks("gradient", X, (*self._row_shape, self.n_features_in_))
        return self._evaluate(X, gradients=True)[0] if lazy is None else lazy

    @serial_blas()
    def diagnose(self, X: Any) -> Diagnosis:
        """The local geometry at each query, and whether its prediction extrapolates."""
        check_is_fitted(self)
        queries, index, dim = self._read(X, fitting=False, sparse=False), self._index, self.dim_
        if len(index) < _LEAST_LOCAL:
            raise ValueError(
                f"a diagnosis needs {_LEAST_LOCAL} distinct training points, not {len(index)}"
            )
        k = min(len(index) - 1, max(self.n_neighbors_, dim + 2))
        curved = dim < queries.shape[1] and k >= least_patch(dim) / 1.5
        geometric, parts = Family("chart" if curved else "tangent", min(dim, k), min(dim, k)), []
        with limit_threads(self.n_jobs):
            for part in chunks(len(queries), _NEIGHBORS_AT_ONCE // (k + queries.shape[1] * dim**2)):
                near = Near.of(index, queries[part], k)
                spreads, members = near.spreads(index), near.members[:, :-1]
                own = near.first(self.n_neighbors_)
                fits = fit_locally(
                    self._samples, own, Family(**self._family), np.array([self.ridge_])
                )
                distance = fit_locally(self._samples, near, geometric, np.array([1e-6])).details[
                    :, 0
                ]
                curvature = np.zeros(len(members))
                if curved:
                    patches = Patches(
                        index, index.scaled[members[:, 0]], members, kernel_weights(near.distances)
                    )
                    curvature = row_norms(
                        fit_geometry(patches, dim).bending.reshape(len(members), -1)
                    ) / np.sqrt(dim)
                far = self._off_hull(near.queries) | (
                    self._unsupported(fits, own) & ~self.linear_.all()
                )
                flat = queries.shape[1] - (spreads > 0).sum(axis=1)
                parts.append(
                    (
                        (spreads >= WIDE / 2).sum(axis=1),
                        flat,
                        curvature,
                        distance / index.scale,
                        far,
                        members,
                    )
                )
        *fields, members = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Diagnosis(*fields, self._points.copy(), members)  # type: ignore[call-arg]
