"""Locally Linear Embedding, with scikit-learn's interface."""

import warnings
from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .. import plot
from .._arrays import median
from .._inputs import as_choice, as_count, as_points, as_positive, storage_precision
from .._runtime.memory import require_memory
from .._runtime.progress import progress_bar, report
from .._runtime.threads import limit_threads
from .._types import Floats, Sparse, public
from ..linalg.null_space import SolverSettings
from ..neighbors.estimators import Estimator
from ..neighbors.measured import PrecomputedSpace
from ..neighbors.pattern import Pattern
from ..neighbors.search import as_neighbor_count, coordinate_space
from ..neighbors.spaces import DenseSpace, Rows, Space, unit_rows
from .embedding import Embedding, Method
from .mapping import carry, distance_to_data, shared_neighbors
from .preparation import Distinct, check_distances
from .selection import JUDGED_NEIGHBORS, candidate_counts, embed_nearest, embed_pattern
from .weights import Ridge, scaled_regularizer


@public
class LocallyLinearEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Unroll data that lies on a manifold. It takes the place of scikit-learn's class.

    Args:
        n_neighbors: The size of a neighbourhood. "auto" tries up to three, and keeps the first
            that lays the data flat.
        n_components: The number of coordinates to find.
        reg: The ridge of each local fit, as a share of its trace.
        eigen_solver: "auto" and "arpack" use a sparse factorisation, "dense" a dense one. All
            give the same embedding.
        tol: The relative accuracy of the eigenvectors.
        max_iter: The most restarts of the eigenvalue iteration.
        method: "standard", "modified", "hessian" or "ltsa".
        hessian_tol: For "hessian": a quadratic term that a patch pins down less well is dropped.
        modified_tol: For "modified": the least alpha that is not treated as zero.
        neighbors_algorithm: Accepted for scikit-learn's sake. The search is exact, and picks its
            own structure.
        random_state: Accepted for scikit-learn's sake. Nothing is random.
        n_jobs: Threads. By default all.
        eps: Use open balls of this radius in the metric, if `n_neighbors` is "auto". Otherwise it
            only sets c.
        c: A fixed ridge in place of `reg`: a number, or "paper" for n * eps**(dim + 3).
        dim: The dimension of the manifold, by default `n_components`. A closed loop has dim 1
            and needs 2 components.
        metric: "euclidean", "cosine" or "precomputed".
        verbose: Show a progress bar.

    Attributes:
        embedding_: The coordinates, of shape (n, n_components).
        eigenvalues_: The cost of each coordinate.
        reconstruction_error_: Their sum.
        weights_: W, a sparse (n, n) matrix. Of equal rows, only the first is leaned on.
        labels_: The piece of the data that each row is in, 0 being the largest.
        n_neighbors_: The size of a neighbourhood or, if they vary, the median.
        nbrs_: A scikit-learn `NearestNeighbors` on the training rows.
    """

    _rebuilt = ("_space", "_embedded")

    def __init__(
        self,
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
        neighbors_algorithm: str = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
        eps: float | None = None,
        c: float | str | None = None,
        dim: int | None = None,
        metric: str = "euclidean",
        verbose: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.reg = reg
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.method = method
        self.hessian_tol = hessian_tol
        self.modified_tol = modified_tol
        self.neighbors_algorithm = neighbors_algorithm
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.eps = eps
        self.c = c
        self.dim = dim
        self.metric = metric
        self.verbose = verbose

    def _method(self, n: int, features: int) -> Method:
        as_choice(
            self.neighbors_algorithm,
            "neighbors_algorithm",
            ("auto", "brute", "kd_tree", "ball_tree"),
        )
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

    def _ridge(self, space: Space, method: Method, radius: float, k: int) -> Ridge:
        reg = as_positive(self.reg, "reg", or_zero=True)
        if isinstance(self.c, str):
            as_choice(self.c, "c", ("paper",))
        if self.c is not None:
            c = None if isinstance(self.c, str) else as_positive(self.c, "c")
            return Ridge(scaled_regularizer(c, len(space), radius, method.dim, space.scale))
        if reg == 0 and k > self.n_features_in_ and method.name in ("standard", "modified"):
            raise ValueError(
                f"reg must be positive when n_neighbors ({k}) exceeds the {self.n_features_in_} "
                "features: every linear function would be rebuilt exactly"
            )
        # The other methods use the weights only to place new points.
        return Ridge(0.0, reg or (1e-3 if method.name in ("hessian", "ltsa") else 0.0))

    def _rows(self, X: Any, fitting: bool) -> Rows:
        rows = self._read(X, fitting=fitting, least=1 + fitting)
        metric = self.metric if fitting else self._metric
        if as_choice(metric, "metric", ("euclidean", "cosine", "precomputed")) == "precomputed":
            check_distances(rows, square=fitting)
            return rows if fitting or len(self._kept) == rows.shape[1] else rows[:, self._kept]
        return unit_rows(rows) if metric == "cosine" else rows

    def _ball_radius(self) -> float | None:
        if self.eps is None:
            return None
        eps = as_positive(self.eps, "eps")
        return (2 * eps) ** 0.5 if self.metric == "cosine" else eps  # the chord of that angle

    def _embed(self, distinct: Distinct, method: Method, neighbors: Any) -> tuple[int, Embedding]:
        space, n, auto = distinct.space, len(distinct.kept), self.n_neighbors == "auto"
        as_count(method.components, "n_components", 1, n - 1, f"X has {n} distinct rows")
        counts = [min(k, n - 1) for k in self._counts(n if auto else len(distinct.labels), method)]
        radius = self._ball_radius() or median(distinct.distances[:, counts[0] - 1])
        if neighbors is None and (self.eps is None or not auto):
            why = f"method={method.name!r} with dim = {method.dim}, on {n} distinct rows"
            as_count(counts[-1], "n_neighbors", method.least_neighbors, None, why)
            ridge = self._ridge(space, method, radius, counts[0])
            return embed_nearest(
                space, distinct.distances, distinct.neighbors, counts, method, ridge
            )
        pattern = space.within(radius)[0] if neighbors is None else distinct.pattern_of(neighbors)
        k = int(np.median(pattern.counts))
        ridge = self._ridge(space, method, radius, k)
        source = f"eps = {self.eps:g}" if neighbors is None else "neighbors"
        return k, embed_pattern(space, pattern, method, ridge, source)

    def _keep(self, distinct: Distinct, found: Embedding, dim: int, balls: bool) -> None:
        self._space, self._points = distinct.space, distinct.space.rows
        self._kept, self._copies = distinct.kept, distinct.labels
        self._embedded, self._coordinates = DenseSpace(found.coordinates), found.coordinates
        self._residual, self._ridge_terms = found.matrix, tuple(found.ridge)
        self._metric, self._dim = self.metric, dim
        self._radius = self._ball_radius() if balls else None
        self._n_features_out = found.coordinates.shape[1]
        self.embedding_ = found.coordinates[distinct.labels]
        self.labels_ = found.graph.pieces[distinct.labels]
        self.eigenvalues_ = found.eigenvalues
        self.reconstruction_error_ = float(found.eigenvalues.sum())

    def _place_near_copies(self, space: Space) -> None:
        """They were merged for the solve, and must sit where `transform` puts them."""
        firsts = self._kept[self._copies]
        if not len(copies := np.flatnonzero(firsts != np.arange(len(space)))):
            return
        if len(near := copies[space.separations(copies, firsts[copies]) > 0]):
            rows = space.rows[near]
            self.embedding_[near] = self._place(
                rows[:, self._kept] if self._metric == "precomputed" else rows
            )

    def fit(self, X: Any, y: Any = None, neighbors: Any = None) -> Self:
        """Embed X.

        Args:
            X: Points, dense or sparse, or their distances for `metric="precomputed"`.
            y: Ignored.
            neighbors: A ready graph to use: a sparse (n, n) matrix whose stored entries are the
                links, or indices of shape (n, k).
        """
        with limit_threads(self.n_jobs), progress_bar(self.verbose):
            rows = self._rows(X, fitting=True)
            method, precomputed = self._method(*rows.shape), self.metric == "precomputed"
            report("neighbours", 0.0)
            space = (
                PrecomputedSpace(rows)
                if precomputed
                else coordinate_space(rows, storage_precision(X))
            )
            distinct = Distinct.of(space, self._counts(len(space), method)[0])
            self.n_neighbors_, found = self._embed(distinct, method, neighbors)
            self._keep(
                distinct, found, method.dim, neighbors is None and self.n_neighbors == "auto"
            )
            self._place_near_copies(space)
        _warn_of_repairs(np.bincount(self.labels_), found.graph.grown)
        return self

    def _build(self) -> None:
        precomputed = self._metric == "precomputed"
        self._space = (PrecomputedSpace if precomputed else coordinate_space)(self._points)
        self._embedded = DenseSpace(self._coordinates)

    def fit_transform(self, X: Any, y: Any = None, neighbors: Any = None) -> Floats:
        """Embed X, and return a copy of `embedding_`."""
        return self.fit(X, neighbors=neighbors).embedding_.copy()

    @property
    def weights_(self) -> Sparse:
        check_is_fitted(self)
        pattern = Pattern.of_matrix(self._residual)
        others = pattern.indices != pattern.rows
        indptr, columns = pattern.where(others)
        weights = Pattern(indptr, self._kept[columns].astype(np.int32))
        return weights.to_csr(-self._residual.data[others], len(self._copies))[self._copies]

    @property
    def nbrs_(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        check_is_fitted(self)
        rows = self._points[self._copies]
        return NearestNeighbors(
            n_neighbors=self.n_neighbors_,
            algorithm=self.neighbors_algorithm,
            metric=self._metric,
            n_jobs=self.n_jobs,
        ).fit(rows[:, self._copies] if self._metric == "precomputed" else rows)

    def _place(self, rows: Rows) -> Floats:
        k = self.n_neighbors_ if self._radius is None else min(self._dim + 1, self.n_neighbors_)
        pieces, ridge = self.labels_[self._kept], Ridge(*self._ridge_terms)
        return carry(self._space, rows, self._coordinates, pieces, ridge, k, self._radius)

    def transform(self, X: Any) -> Floats:
        """Place new points. Training rows get exactly their `embedding_`.

        A Dask array gives a lazy result.
        """
        check_is_fitted(self)
        if (lazy := self._on_blocks("transform", X, (self._n_features_out,))) is not None:
            return cast(Floats, lazy)
        with limit_threads(self.n_jobs):
            return self._place(self._rows(X, fitting=False))

    def inverse_transform(self, X: Any) -> Floats:
        """Points of the data space for these coordinates. With "cosine" they are directions."""
        check_is_fitted(self)
        if self._metric == "precomputed":
            raise ValueError(
                "inverse_transform needs coordinates, which metric='precomputed' does not give"
            )
        with limit_threads(self.n_jobs):
            placed, pieces = as_points(X, columns=self._n_features_out), self.labels_[self._kept]
            return carry(
                self._embedded, placed, self._points, pieces, Ridge(0.0, 1e-3), self.n_neighbors_
            )

    def score(self, X: Any, y: Any = None) -> float:
        """The share of each point's 10 nearest training rows that stay nearest in the embedding."""
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            rows = self._rows(X, fitting=False)
            return shared_neighbors(
                self._space, rows, self._embedded, self._place(rows), JUDGED_NEIGHBORS
            )

    def distance_to_data(self, X: Any) -> Floats:
        """How far each point is from the sheet that the training rows span, in the units of X.

        `transform` places any point. This tells which of them belong.
        """
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return distance_to_data(
                self._space, self._rows(X, fitting=False), self.n_neighbors_, self._dim
            )

    def plot(self, color: Any = None, ax: Any = None) -> Any:
        """Draw the first two coordinates, by default coloured by piece, and return the axes."""
        check_is_fitted(self)
        color = self.labels_ if color is None and self.labels_.any() else color
        return plot.scatter(ax, self.embedding_, color, ["component 1", "component 2"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _warn_of_repairs(sizes: Any, grown: int) -> None:
    if len(sizes) > 1:
        listed = ", ".join(map(str, sizes[:20])) + ", ..." * (len(sizes) > 20)
        warnings.warn(
            f"The data falls into {len(sizes)} separate pieces, of sizes {listed}. Each is "
            "embedded by itself, so their relative positions mean nothing. See labels_."
            + f" Also, {grown} neighbourhoods were grown to open closed groups."
            * (grown > 0),
            stacklevel=3,
        )
    elif grown:
        warnings.warn(
            f"{grown} neighbourhoods were grown to open closed groups of points, which would have "
            "collapsed the embedding. A larger n_neighbors avoids this.",
            stacklevel=3,
        )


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
    settings = {name: value for name, value in locals().items() if name not in ("X", "neighbors")}
    fitted = LocallyLinearEmbedding(**settings).fit(getattr(X, "_fit_X", X), neighbors=neighbors)
    return fitted.embedding_, fitted.reconstruction_error_
