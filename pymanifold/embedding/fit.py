"""From the user's settings and rows to an embedding. This much loads without scikit-learn."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import median
from .._base.memory import require_memory
from .._base.progress import progress_bar, report
from .._base.validation import EPSILON, as_choice, as_count, as_positive, as_rows, storage_precision
from .._kernels.threads import limit_threads
from .._types import Floats
from ..linalg.null_space import SolverSettings
from ..neighbors.measured import PrecomputedSpace
from ..neighbors.search import as_neighbor_count, coordinate_space
from ..neighbors.spaces import Rows, Space, unit_rows
from ..weights.barycentric import Ridge, scaled_regularizer
from .out_of_sample import Reach, carry
from .preparation import Distinct, check_distances
from .selection import candidate_counts, embed_nearest, embed_pattern
from .solve import Embedding, Method


def measured_space(rows: Rows, metric: str, precision: float = EPSILON) -> Space:
    return PrecomputedSpace(rows) if metric == "precomputed" else coordinate_space(rows, precision)


def in_metric(rows: Rows, metric: str, square: bool) -> Rows:
    """Rows whose Euclidean distances rank as the metric's do, or distances that are checked."""
    if as_choice(metric, "metric", ("euclidean", "cosine", "precomputed")) == "precomputed":
        check_distances(rows, square)
    return unit_rows(rows) if metric == "cosine" else rows


class Fit(NamedTuple):
    distinct: Distinct
    found: Embedding  # of the distinct rows
    reach: Reach
    coordinates: Floats  # of every row

    def warn_of_repairs(self) -> None:
        graph = self.found.graph
        sizes, grown = np.bincount(graph.pieces[self.distinct.labels]), graph.grown
        if len(sizes) > 1:
            listed = ", ".join(map(str, sizes[:20])) + ", ..." * (len(sizes) > 20)
            warnings.warn(
                f"The data falls into {len(sizes)} separate pieces, of sizes {listed}. Each is "
                "embedded by itself, so their relative positions mean nothing. "
                "See the estimator's labels_."
                + f" Also, {grown} neighbourhoods were grown to open closed groups."
                * (grown > 0),
                stacklevel=3,
            )
        elif grown:
            warnings.warn(
                f"{grown} neighbourhoods were grown to open closed groups of points, which would "
                "have collapsed the embedding. A larger n_neighbors avoids this.",
                stacklevel=3,
            )


@dataclass(frozen=True)
class Settings:
    """The arguments of `LocallyLinearEmbedding` that decide its result, as they were given."""

    n_neighbors: int | str
    n_components: int
    reg: float
    eigen_solver: str
    tol: float
    max_iter: int
    method: str
    hessian_tol: float
    modified_tol: float
    eps: float | None
    c: float | str | None
    dim: int | None
    metric: str

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Settings:
        return cls(*(arguments[field.name] for field in fields(cls)))

    def _method(self, n: int, features: int) -> Method:
        components = as_count(self.n_components, "n_components", 1, n - 1, f"n_samples = {n}")
        name, dim = ("n_components", components) if self.dim is None else ("dim", self.dim)
        dense = as_choice(self.eigen_solver, "eigen_solver", ("auto", "arpack", "dense")) == "dense"
        if dense:
            require_memory(16.0 * n * n, f"eigen_solver='dense' on {n:,} points", "use 'auto'")
        return Method(
            as_choice(self.method, "method", ("standard", "modified", "hessian", "ltsa")),
            components,
            as_count(dim, name, 1, features, f"n_features = {features}"),
            as_positive(self.hessian_tol, "hessian_tol", or_zero=True),
            as_positive(self.modified_tol, "modified_tol", or_zero=True),
            SolverSettings(
                dense,
                as_positive(self.tol, "tol", or_zero=True),
                as_count(self.max_iter, "max_iter"),
            ),
        )

    def _counts(self, n: int, method: Method) -> list[int]:
        if isinstance(self.n_neighbors, str):
            as_choice(self.n_neighbors, "n_neighbors", ("auto",))
            return candidate_counts(n, method)
        return [as_neighbor_count(self.n_neighbors, "n_neighbors", n)]

    def _ridge(self, space: Space, method: Method, radius: float, k: int, features: int) -> Ridge:
        reg = as_positive(self.reg, "reg", or_zero=True)
        if isinstance(self.c, str):
            as_choice(self.c, "c", ("paper",))
        if self.c is not None:
            c = None if isinstance(self.c, str) else as_positive(self.c, "c")
            return Ridge(scaled_regularizer(c, len(space), radius, method.dim, space.scale))
        if reg == 0 and k > features and method.name in ("standard", "modified"):
            raise ValueError(
                f"reg must be positive when n_neighbors ({k}) exceeds the {features} "
                "features: every linear function would be rebuilt exactly"
            )
        # The other methods use the weights only to place new points.
        return Ridge(0.0, reg or (1e-3 if method.name in ("hessian", "ltsa") else 0.0))

    def _ball_radius(self) -> float | None:
        if self.eps is None:
            return None
        eps = as_positive(self.eps, "eps")
        return (2 * eps) ** 0.5 if self.metric == "cosine" else eps  # the chord of that angle

    def _embed(
        self, distinct: Distinct, method: Method, neighbors: Any, features: int
    ) -> tuple[int, Embedding]:
        space, n, auto = distinct.space, len(distinct.kept), self.n_neighbors == "auto"
        as_count(method.components, "n_components", 1, n - 1, f"X has {n} distinct rows")
        counts = [min(k, n - 1) for k in self._counts(n if auto else len(distinct.labels), method)]
        radius = self._ball_radius() or median(distinct.distances[:, counts[0] - 1])
        if neighbors is None and (self.eps is None or not auto):
            why = f"method={method.name!r} with dim = {method.dim}, on {n} distinct rows"
            as_count(counts[-1], "n_neighbors", method.least_neighbors, None, why)
            ridge = self._ridge(space, method, radius, counts[0], features)
            return embed_nearest(
                space, distinct.distances, distinct.neighbors, counts, method, ridge
            )
        pattern = space.within(radius)[0] if neighbors is None else distinct.pattern_of(neighbors)
        k = int(median(pattern.counts))
        ridge = self._ridge(space, method, radius, k, features)
        source = f"eps = {self.eps:g}" if neighbors is None else "neighbors"
        return k, embed_pattern(space, pattern, method, ridge, source)

    def fit(self, rows: Rows, precision: float, neighbors: Any) -> Fit:
        rows, (n, features) = in_metric(rows, self.metric, square=True), rows.shape
        method = self._method(n, features)
        report("neighbours", 0.0)
        space = measured_space(rows, self.metric, precision)
        distinct = Distinct.of(space, self._counts(n, method)[0])
        k, found = self._embed(distinct, method, neighbors, features)
        balls = neighbors is None and self.n_neighbors == "auto"
        reach = Reach(k, self._ball_radius() if balls else None, method.dim)
        coordinates = found.coordinates.take(distinct.labels, 0)
        # Near copies were merged for the solve, and must sit where `transform` puts them.
        if len(near := distinct.near_copies(space)):
            asked = rows[near][:, distinct.kept] if self.metric == "precomputed" else rows[near]
            coordinates[near] = carry(
                distinct.space, asked, found.coordinates, found.graph.pieces, found.ridge, reach
            )
        return Fit(distinct, found, reach, coordinates)


def locally_linear_embedding(
    X: Any,
    *,
    n_neighbors: int | str = "auto",
    n_components: int = 2,
    reg: float = 1e-3,
    eigen_solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int = 100,
    method: str = "standard",
    hessian_tol: float = 1e-4,
    modified_tol: float = 1e-12,
    random_state: Any = None,
    n_jobs: int | None = None,
    eps: float | None = None,
    c: float | str | None = None,
    dim: int | None = None,
    metric: str = "euclidean",
    verbose: bool = False,
    neighbors: Any = None,
) -> tuple[Floats, float]:
    """The embedding and its reconstruction error, with the arguments of `LocallyLinearEmbedding`.

    As in scikit-learn, X may also be a fitted `NearestNeighbors`.
    """
    settings, given = Settings.among(locals()), getattr(X, "_fit_X", X)
    with limit_threads(n_jobs), progress_bar(verbose):
        rows = as_rows(given)
        as_count(rows.shape[0], "the number of rows of X", 2)
        fit = settings.fit(rows, storage_precision(given), neighbors)
    fit.warn_of_repairs()
    return fit.coordinates, float(fit.found.eigenvalues.sum())
