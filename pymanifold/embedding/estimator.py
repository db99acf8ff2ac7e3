"""Locally Linear Embedding, with scikit-learn's interface."""

from typing import Any, Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base import plot
from .._base.estimator import Estimator
from .._base.progress import progress_bar
from .._base.validation import as_choice, as_points, storage_precision
from .._kernels.threads import limit_threads
from .._types import Floats, Sparse
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import DenseSpace, Rows
from ..weights.barycentric import Ridge
from .fit import Fit, Settings, in_metric, measured_space
from .out_of_sample import Reach, carry, distance_to_data, shared_neighbors
from .selection import JUDGED_NEIGHBORS

_ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")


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

    def _queries(self, X: Any) -> Rows:
        rows = in_metric(self._read(X, fitting=False), self._metric, square=False)
        merged = self._metric == "precomputed" and len(self._kept) < rows.shape[1]
        return rows[:, self._kept] if merged else rows

    def _keep(self, fit: Fit) -> None:
        distinct, found, (self.n_neighbors_, self._radius, self._dim), self.embedding_ = fit
        self._space, self._points = distinct.space, distinct.space.rows
        self._kept, self._copies = distinct.kept, distinct.labels
        self._embedded, self._coordinates = DenseSpace(found.coordinates), found.coordinates
        self._residual, self._ridge_terms = found.matrix, tuple(found.ridge)
        self._metric, self._n_features_out = self.metric, found.coordinates.shape[1]
        self.labels_ = found.graph.pieces[distinct.labels]
        self.eigenvalues_ = found.eigenvalues
        self.reconstruction_error_ = float(found.eigenvalues.sum())

    def fit(self, X: Any, y: Any = None, neighbors: Any = None) -> Self:
        """Embed X.

        Args:
            X: Points, dense or sparse, or their distances for `metric="precomputed"`.
            y: Ignored.
            neighbors: A ready graph to use: a sparse (n, n) matrix whose stored entries are the
                links, or indices of shape (n, k).
        """
        as_choice(self.neighbors_algorithm, "neighbors_algorithm", _ALGORITHMS)
        with limit_threads(self.n_jobs), progress_bar(self.verbose):
            rows = self._read(X, fitting=True, least=2)
            fit = Settings.among(vars(self)).fit(rows, storage_precision(X), neighbors)
            self._keep(fit)
        fit.warn_of_repairs()
        return self

    def _build(self) -> None:
        self._space = measured_space(self._points, self._metric)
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
        reach = Reach(self.n_neighbors_, self._radius, self._dim)
        pieces, ridge = self.labels_[self._kept], Ridge(*self._ridge_terms)
        return carry(self._space, rows, self._coordinates, pieces, ridge, reach)

    def transform(self, X: Any) -> Floats:
        """Place new points. Training rows get exactly their `embedding_`.

        A Dask array gives a lazy result.
        """
        check_is_fitted(self)
        if (lazy := self._on_blocks("transform", X, (self._n_features_out,))) is not None:
            return cast(Floats, lazy)
        with limit_threads(self.n_jobs):
            return self._place(self._queries(X))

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
                self._embedded,
                placed,
                self._points,
                pieces,
                Ridge(0.0, 1e-3),
                Reach(self.n_neighbors_),
            )

    def score(self, X: Any, y: Any = None) -> float:
        """The share of each point's 10 nearest training rows that stay nearest in the embedding."""
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            rows = self._queries(X)
            return shared_neighbors(
                self._space, rows, self._embedded, self._place(rows), JUDGED_NEIGHBORS
            )

    def distance_to_data(self, X: Any) -> Floats:
        """How far each point is from the sheet that the training rows span, in the units of X.

        `transform` places any point. This tells which of them belong.
        """
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return distance_to_data(self._space, self._queries(X), self.n_neighbors_, self._dim)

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
