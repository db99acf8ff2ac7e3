"""A regressor that stays right off the manifold."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from .._base.arrays import median
from .._base.estimator import Estimator
from .._base.validation import (
    as_choice,
    as_count,
    as_floats,
    as_positive,
    as_sample_weight,
    refuse_unreadable,
)
from .._kernels.threads import limit_threads
from .._types import Floats
from ..geometry.local_fit import Form, Samples
from ..geometry.scale import intrinsic_dimension, quadratic_terms
from ..geometry.surfaces import local_geometry
from ..neighbors.index import NeighborIndex
from .diagnosis import Diagnosis, diagnose
from .model import Model, Sites
from .training import LEAST_LOCAL, train
from .trend import Trend
from .tuning import Choice, Request

_METHODS = ("auto", "chart", "tangent", "ambient", "ridge", "noisy")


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
            and lone rows well off the manifold, with a warning. "keep" fits them all.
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

    _rebuilt = ("_model",)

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
        dim = dim or max(1, intrinsic_dimension(points))
        if len(points) <= (needed := quadratic_terms(dim)):
            raise ValueError(
                f"method='noisy' needs over {needed} rows to find the normals for dim = {dim}"
            )
        tangent = local_geometry(points, dim).tangent
        if self.noise is None:
            spacings = NeighborIndex(points).nearest(min(8, len(points) - 1))[0][:, -1]
            deviation = 0.1 * median(spacings)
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
        if type(y) is np.ndarray and y.dtype == float and y.ndim in (1, 2) and y.size:
            targets = as_floats(y, "y")
        else:
            refuse_unreadable(y, "y")
            targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if len(targets) != len(points):
            raise ValueError(f"X has {len(points)} rows, but y has {len(targets)}")
        return np.asarray(targets)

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
            request = Request(
                as_choice(self.method, "method", _METHODS),
                self._fixed("n_neighbors", n - 1, f"n_samples = {n}"),
                self._fixed("dim", ambient, f"n_features = {ambient}"),
                None if self.ridge is None else as_positive(self.ridge, "ridge", or_zero=True),
            )
            drop = as_choice(self.outliers, "outliers", ("drop", "keep")) == "drop"
            if self.method == "noisy":
                points = self._with_noise(points, request.dim)
            targets, weights = self._targets_of(y, points), as_sample_weight(sample_weight, n)
            rows = slice(None) if weights.all() else weights > 0
            trained = train(
                points[rows], targets.reshape(n, -1)[rows], weights[rows], request, drop
            )
        self._single, self.dim_, self.outliers_ = targets.ndim == 1, trained.dim, np.zeros(n, bool)
        self.outliers_[rows] = trained.outliers
        self._keep(trained.model)
        if trained.outliers.any():
            warnings.warn(
                f"{trained.outliers.sum()} of {n} training rows were left out as outliers, and are "
                "marked in outliers_. If they are real, pass outliers='keep'.",
                stacklevel=2,
            )
        return self

    def _keep(self, model: Model) -> None:
        """The model, and the same as plain data, which is what pickles hold."""
        self._model, self._points = model, model.samples.index.points
        (form, self.n_neighbors_, self.ridge_), self.linear_ = model.choice, model.linear
        self._stored: dict[str, Any] = {
            "samples": (model.samples.targets, model.samples.weights),
            "form": form._asdict(),
            "trend": model.trend._asdict(),
            "scales": model.scales,
            "sites": model.sites and model.sites._asdict(),
        }
        chosen = "ridge" if form.kind == "ambient" else form.kind
        self.method_ = (
            "linear" if model.linear.all() else chosen if self.method == "auto" else self.method
        )

    def _build(self) -> None:
        stored = self._stored
        self._model = Model(
            Samples(NeighborIndex(self._points), *stored["samples"]),
            Choice(Form(**stored["form"]), self.n_neighbors_, self.ridge_),
            Trend(**stored["trend"]),
            self.linear_,
            stored["scales"],
            stored["sites"] and Sites(**stored["sites"]),
        )

    def _evaluate(
        self, X: Any, gradients: bool = False, errors: bool = False
    ) -> tuple[Floats, Floats]:
        with limit_threads(self.n_jobs):
            queries = self._read(X, fitting=False, sparse=False)
            result, deviations, far = self._model.evaluate(queries, gradients, errors)
        if far.any():
            warnings.warn(
                f"{far.sum()} of {len(far)} queries lie beyond what the training data support, "
                "and got a bounded value from the nearest data. See diagnose(X).extrapolates.",
                stacklevel=3,
            )
        return (result[:, 0], deviations[:, 0]) if self._single else (result, deviations)

    @property
    def _row_shape(self) -> tuple[int, ...]:
        return () if self._single else self.linear_.shape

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

    def diagnose(self, X: Any) -> Diagnosis:
        """The local geometry at each query, and whether its prediction extrapolates."""
        check_is_fitted(self)
        if (n := len(self._points)) < LEAST_LOCAL:
            raise ValueError(f"a diagnosis needs {LEAST_LOCAL} distinct training points, not {n}")
        with limit_threads(self.n_jobs):
            return diagnose(self._model, self._read(X, fitting=False, sparse=False), self.dim_)
