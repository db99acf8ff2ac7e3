"""The exact search as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base.arrays import EPSILON
from .._base.errors import plain_errors
from .._base.estimator import Estimator
from .._base.storage import State, from_plain, to_plain
from .._base.validation import as_choice, as_count, as_neighbor_count
from .._kernels.threads import limit_threads
from .._types import Floats, Ints, MatrixLike, Sparse
from .metrics import METRICS
from .pattern import Pattern
from .space import Space

_MODES = ("distance", "connectivity")
_ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
_METRICS = tuple(name for name in METRICS if name != "precomputed")


@dataclass(frozen=True)
class FittedSearch:
    space: Space
    metric: str

    def to_stored(self) -> State:
        return {"rows": to_plain(self.space.rows), "metric": self.metric}

    @classmethod
    def from_stored(cls, state: State) -> Self:
        metric = state["metric"]
        return cls(METRICS[metric].space(from_plain(state["rows"]), EPSILON), metric)

    def attributes(self) -> dict[str, Any]:
        return {
            "n_samples_fit_": len(self.space),
            "effective_metric_": self.metric,
            "effective_metric_params_": {},
            "_n_features_out": len(self.space),
        }


class KNeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    Estimator[FittedSearch],
):
    """Turn X into its graph of nearest neighbours, for estimators with `metric="precomputed"`.

    It follows scikit-learn's class of the same name. Each row is in order of distance, which is
    what TSNE, Isomap and SpectralEmbedding expect. In `fit_transform` a point is its own first
    neighbour, even among equal rows.

    Parameters
    ----------
    n_neighbors : int
        How many neighbours. Mode "distance" stores one more, for the point itself.
    mode : {"distance", "connectivity"}
        Whether to store distances or ones.
    algorithm : {"auto", "brute", "kd_tree", "ball_tree"}
        Accepted for scikit-learn's sake. The search is exact, and picks its own structure.
    leaf_size : int
        Accepted for scikit-learn's sake.
    metric : str
        "minkowski", "euclidean" or "l2", "sqeuclidean", "manhattan" or "l1" or "cityblock",
        "cosine", or "correlation", which needs dense rows.
    p : {1, 2}
        The power of "minkowski".
    metric_params : dict, optional
        It may hold "p", which then takes the place of that argument.
    n_jobs : int, optional
        Threads. By default all.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of fitted points.
    effective_metric_ : str
        The metric, with "minkowski" resolved to "euclidean" or "manhattan".
    effective_metric_params_ : dict
        Empty, as no metric here has further parameters.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [3]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 2., 0.]])
    """

    _state_type = FittedSearch

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        mode: str = "distance",
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @plain_errors
    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Keep the points to search among.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (n, D)
            The points.
        y : None
            Ignored.
        """
        as_count(self.n_neighbors, "n_neighbors")
        as_choice(self.mode, "mode", _MODES)
        as_choice(self.algorithm, "algorithm", _ALGORITHMS)
        as_count(self.leaf_size, "leaf_size")
        name = self._effective_metric()
        with limit_threads(self.n_jobs):
            cloud, metric = self._read_training(X, sparse=True), METRICS[name]
            space = metric.space(metric.to_rows(cloud.rows, training=True), EPSILON)
        self._adopt(FittedSearch(space, name), cloud)
        return self

    def _effective_metric(self) -> str:
        metric, extra = as_choice(self.metric, "metric", _METRICS), self.metric_params
        if extra is not None and (not isinstance(extra, dict) or extra.keys() - {"p"}):
            raise ValueError(f"metric_params may hold only 'p', but got {extra!r}")
        if metric != "minkowski":
            return metric
        if (p := (extra or {}).get("p", self.p)) not in (1, 2):
            raise ValueError(f"p must be 1 or 2 for metric='minkowski', but got {p!r}")
        return "manhattan" if p == 1 else "euclidean"

    @plain_errors
    def kneighbors(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Ints] | Ints:
        """The nearest fitted points.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (q, D), optional
            The queries. By default each fitted point, which is then left out of its own list.
        n_neighbors : int, optional
            How many neighbours. By default the estimator's own number.
        return_distance : bool
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (q, n_neighbors)
            Ascending in each row. Only with `return_distance`.
        indices : ndarray of shape (q, n_neighbors)
            Rows of the fitted X. Ties go to the lower index.
        """
        found = self._search(X, n_neighbors)
        return found if return_distance else found[1]

    @plain_errors
    def kneighbors_graph(
        self,
        X: MatrixLike | None = None,
        n_neighbors: int | None = None,
        mode: str = "connectivity",
    ) -> Sparse:
        """The answer of `kneighbors` as a graph.

        Parameters
        ----------
        X, n_neighbors
            As for `kneighbors`.
        mode : {"connectivity", "distance"}
            Whether to store ones or distances.

        Returns
        -------
        csr_array of shape (q, n)
            Each row is in order of distance.
        """
        return self._graph(as_choice(mode, "mode", _MODES), *self._search(X, n_neighbors))

    @plain_errors
    def transform(self, X: MatrixLike) -> Sparse:
        """The neighbours of new points.

        Parameters
        ----------
        X : array_like or sparse matrix of shape (q, D)
            The queries.

        Returns
        -------
        csr_array of shape (q, n)
            With a column for each fitted point.
        """
        return self.kneighbors_graph(X, self._row_length(), self.mode)

    @plain_errors
    def fit_transform(self, X: MatrixLike, y: object = None) -> Sparse:
        """Fit, and return the graph of X itself as a `csr_array` of shape (n, n)."""
        space, others = self.fit(X)._state.space, self._row_length() - 1
        distances, indices = np.zeros((len(space), 1)), np.arange(len(space))[:, None]
        if others:
            found = self._search(None, others)
            distances, indices = np.c_[distances, found[0]], np.c_[indices, found[1]]
        return self._graph(self.mode, distances, indices)

    def _row_length(self) -> int:
        n, own = len(self._fitted().space), as_choice(self.mode, "mode", _MODES) == "distance"
        return own + as_count(self.n_neighbors, "n_neighbors", 1, n - own, f"n_samples = {n}")

    def _search(self, X: MatrixLike | None, k: int | None) -> tuple[Floats, Ints]:
        state = self._fitted()
        metric, k = METRICS[state.metric], self.n_neighbors if k is None else k
        k = as_neighbor_count(k, "n_neighbors", len(state.space), own=X is None)
        with limit_threads(self.n_jobs):
            if X is not None:
                X = metric.to_rows(self._read_queries(X, sparse=True), training=False)
            lengths, indices = state.space.nearest(k, X)
        return metric.from_lengths(lengths), indices

    def _graph(self, mode: str, distances: Floats, indices: Ints) -> Sparse:
        values = distances.ravel() if mode == "distance" else np.ones(indices.size)
        return Pattern.of_table(indices).to_csr(values, len(self._state.space))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
