"""The exact search as a scikit-learn transformer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base.errors import plain_errors
from .._base.estimator import Estimator
from .._base.storage import State, from_plain, to_plain
from .._base.validation import as_choice, as_count
from .._kernels.threads import limit_threads
from .._types import Floats, Ints, MatrixLike, Sparse
from .metrics import METRICS, coordinate_space
from .pattern import Pattern
from .space import Space

_MODES = ("distance", "connectivity")


@dataclass(frozen=True)
class FittedSearch:
    space: Space
    metric: str

    def to_stored(self) -> State:
        return {"rows": to_plain(self.space.rows), "metric": self.metric}

    @classmethod
    def from_stored(cls, state: State) -> Self:
        return cls(coordinate_space(from_plain(state["rows"])), state["metric"])

    def attributes(self) -> dict[str, Any]:
        return {"n_samples_fit_": len(self.space), "_n_features_out": len(self.space)}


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
    metric : {"euclidean", "cosine"}
        The distance.
    n_jobs : int, optional
        Threads. By default all.

    Attributes
    ----------
    n_samples_fit_ : int
        The number of fitted points.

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
        metric: str = "euclidean",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.metric = metric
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
        metric = as_choice(self.metric, "metric", ("euclidean", "cosine"))
        with limit_threads(self.n_jobs):
            cloud = self._read_training(X, sparse=True)
            space = coordinate_space(METRICS[metric].to_rows(cloud.rows, training=True))
        self._adopt(FittedSearch(space, metric), cloud)
        return self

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
        state = self._fitted()
        with limit_threads(self.n_jobs):
            rows = METRICS[state.metric].to_rows(self._read_queries(X, sparse=True), training=False)
            return self._graph(*state.space.nearest(self._row_length(), rows))

    @plain_errors
    def fit_transform(self, X: MatrixLike, y: object = None) -> Sparse:
        """Fit, and return the graph of X itself as a `csr_array` of shape (n, n)."""
        space, others = self.fit(X)._state.space, self._row_length() - 1
        distances, indices = np.zeros((len(space), 1)), np.arange(len(space))[:, None]
        if others:
            with limit_threads(self.n_jobs):
                found = space.nearest(others)
            distances, indices = np.c_[distances, found[0]], np.c_[indices, found[1]]
        return self._graph(distances, indices)

    def _row_length(self) -> int:
        n, own = len(self._state.space), as_choice(self.mode, "mode", _MODES) == "distance"
        return own + as_count(self.n_neighbors, "n_neighbors", 1, n - own, f"n_samples = {n}")

    def _graph(self, lengths: Floats, indices: Ints) -> Sparse:
        measured, metric = self.mode == "distance", METRICS[self._state.metric]
        values = metric.from_lengths(lengths).ravel() if measured else np.ones(indices.size)
        return Pattern.of_table(indices).to_csr(values, len(self._state.space))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
