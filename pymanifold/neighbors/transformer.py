"""The exact search as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._base.estimator import Estimator
from .._base.validation import as_choice, as_count
from .._kernels.threads import limit_threads
from .._types import Sparse
from .pattern import Pattern
from .search import coordinate_space
from .spaces import Rows, unit_rows


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """Turn X into its graph of nearest neighbours, for estimators with `metric="precomputed"`.

    It follows scikit-learn's class of the same name. Each row is in order of distance, which is
    what TSNE, Isomap and SpectralEmbedding expect, and a training point is its own first neighbour.

    Args:
        n_neighbors: How many neighbours. Mode "distance" stores one more, for the point itself.
        mode: "distance", or "connectivity" for ones.
        metric: "euclidean" or "cosine".
        n_jobs: Threads. By default all.
    """

    _rebuilt = ("_space",)

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        mode: str = "distance",
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
        self.n_jobs = n_jobs

    def _rows(self, X: Any, fitting: bool) -> Rows:
        rows = self._read(X, fitting=fitting)
        return unit_rows(rows) if self.metric == "cosine" else rows

    def _build(self) -> None:
        self._space = coordinate_space(self._points)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the points to search among."""
        as_count(self.n_neighbors, "n_neighbors")
        as_choice(self.mode, "mode", ("distance", "connectivity"))
        as_choice(self.metric, "metric", ("euclidean", "cosine"))
        with limit_threads(self.n_jobs):
            self._points = self._rows(X, fitting=True)
            self._build()
        self.n_samples_fit_ = self._n_features_out = self._points.shape[0]
        return self

    def transform(self, X: Any) -> Sparse:
        """A `csr_array` with a row for each point of X, and a column for each fitted point."""
        check_is_fitted(self)
        with limit_threads(self.n_jobs):
            return self._graph(self._rows(X, fitting=False))

    def fit_transform(self, X: Any, y: Any = None) -> Sparse:
        """The graph of X itself."""
        self.fit(X)
        with limit_threads(self.n_jobs):
            return self._graph(None)

    def _graph(self, queries: Rows | None) -> Sparse:
        n, own = self.n_samples_fit_, self.mode == "distance"
        k = own + as_count(self.n_neighbors, "n_neighbors", 1, n - own, f"n_samples = {n}")
        # A search among the points themselves measures each pair once.
        found = self._space.nearest(k - 1) if queries is None and k > 1 else None
        if found is not None and found[0][:, 0].all():
            distances, indices = np.c_[np.zeros(n), found[0]], np.c_[np.arange(n), found[1]]
        else:
            distances, indices = self._space.nearest(
                k, self._points if queries is None else queries
            )
        if self.metric == "cosine":
            distances = distances**2 / 2
        values = distances.ravel() if own else np.ones(indices.size)
        return Pattern.of_table(indices).to_csr(values, n)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
