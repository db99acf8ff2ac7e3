"""A fitted embedding: all that `fit` found, and what follows from it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._base.arrays import EPSILON, is_sparse
from .._base.cloud import Groups
from .._base.memory import require_memory
from .._base.storage import State, from_plain, to_plain
from .._types import Floats, Ints, Rows, Sparse
from ..neighbors.dense import DenseSpace
from ..neighbors.duplicates import Distinct
from ..neighbors.metrics import METRICS
from ..neighbors.pattern import Pattern
from ..neighbors.space import Space
from ..weights.barycentric import Ridge
from .out_of_sample import Interpolator, column_bounds, distance_to_data, shared_neighbors
from .refine import place_refined
from .selection import JUDGED_NEIGHBORS
from .solve import Embedding

# These fields are stored as they are, so their names are part of the stored format.
_PLAIN = (
    "metric embedding eigenvalues pieces k radius dim estimated_share method recall refined bounded"
)


@dataclass(frozen=True)
class FittedEmbedding:
    space: Space  # the distinct training rows
    groups: Groups
    residual: Sparse  # I - W among them
    ridge: Ridge
    metric: str
    embedding: Floats  # of every training row
    eigenvalues: Floats
    pieces: Ints  # of the distinct rows
    k: int
    radius: float | None
    dim: int
    estimated_share: float
    method: str
    recall: float
    refined: bool
    bounded: bool = True  # whether `inverse_transform` keeps to the range of the data

    @classmethod
    def of(cls, whole: Space, distinct: Distinct[Space], found: Embedding, recall: float) -> Self:
        groups, graph, settings = distinct.groups, found.graph, found.settings
        state = cls(
            space=distinct.space,
            groups=groups,
            residual=found.residual,
            ridge=found.ridge,
            metric=settings.metric,
            embedding=found.coordinates.take(groups.labels, 0),
            eigenvalues=found.eigenvalues,
            pieces=graph.pieces,
            k=graph.k,
            radius=graph.radius,
            dim=settings.dim,
            estimated_share=distinct.space.missing_share(graph.pattern),
            method=settings.method or "standard",
            recall=recall,
            refined=settings.refine,
        )
        # Near copies were merged for the solve, and must sit where `transform` puts them.
        firsts = groups.kept[groups.labels]
        if len(copies := np.flatnonzero(firsts != np.arange(len(whole)))):
            near = copies[whole.distances(copies, firsts[copies]) > 0]
            rows = whole.rows[near]
            precomputed = settings.metric == "precomputed"
            state.embedding[near] = state._place(state._queries(rows) if precomputed else rows)
        return state

    def to_stored(self) -> State:
        return {name: getattr(self, name) for name in _PLAIN.split()} | {
            "rows": to_plain(self.space.rows),
            "precision": getattr(self.space, "precision", EPSILON),
            "kept": self.groups.kept,
            "labels": self.groups.labels,
            "residual": to_plain(self.residual),
            "c": self.ridge.c,
            "reg": self.ridge.reg,
        }

    @classmethod
    def from_stored(cls, state: State) -> Self:
        return cls(
            METRICS[state["metric"]].space(from_plain(state["rows"]), state["precision"]),
            Groups(state["kept"], state["labels"]),
            from_plain(state["residual"]),
            Ridge(state["c"], state["reg"]),
            **{name: state[name] for name in _PLAIN.split()},
        )

    def attributes(self) -> dict[str, Any]:
        # Copies, so that a caller who edits them cannot change what `transform` gives.
        return {
            "embedding_": self.embedding.copy(),
            "eigenvalues_": self.eigenvalues.copy(),
            "reconstruction_error_": float(self.eigenvalues.sum()),
            "labels_": self.pieces[self.groups.labels],
            "n_neighbors_": self.k,
            "method_": self.method,
            "reg_": self.ridge.reg,
            "recall_": self.recall,
            "estimated_share_": self.estimated_share,
            "_n_features_out": len(self.eigenvalues),
        }

    @cached_property
    def _embedded(self) -> DenseSpace:
        return DenseSpace(self.embedding.take(self.groups.kept, 0))

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        return column_bounds(self.space.rows)

    def weights(self) -> Sparse:
        pattern = Pattern.of_matrix(self.residual)
        others = pattern.indices != pattern.rows
        indptr, columns = pattern.where(others)
        renamed, labels = Pattern(indptr, self.groups.kept[columns]), self.groups.labels
        return renamed.to_csr(-self.residual.data[others], len(labels))[labels]

    def training_rows(self) -> Rows:
        rows = METRICS[self.metric].from_rows(self.space.rows)[self.groups.labels]
        return rows[:, self.groups.labels] if self.metric == "precomputed" else rows

    def _queries(self, rows: Rows) -> Rows:
        return METRICS[self.metric].to_queries(rows, self.groups)

    def _place(self, queries: Rows) -> Floats:
        k = self.k if self.radius is None else min(self.dim + 1, self.k)

        def place(rows: Rows, size: int) -> Floats:
            if self.refined:
                return place_refined(self.space, rows, self._embedded.rows, size)
            interpolate = Interpolator(self.space, self.pieces, self.ridge, size, self.radius)
            return interpolate(rows, self._embedded.rows)

        if not (self.metric == "precomputed" and is_sparse(queries)):
            return place(queries, k)
        # A row of sparse distances that holds fewer than k neighbours uses those that it has.
        sizes = np.clip(np.diff(queries.indptr), 1, k)
        placed = np.empty((len(sizes), len(self.eigenvalues)))
        for size in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == size)
            placed[rows] = place(queries[rows], size)
        return placed

    def transform(self, rows: Rows) -> Floats:
        return self._place(self._queries(rows))

    def inverse_transform(self, coordinates: Floats) -> Floats:
        if self.metric == "precomputed":
            raise ValueError(
                "inverse_transform needs coordinates, which metric='precomputed' does not give"
            )
        shape = len(coordinates), self.space.rows.shape[1]
        require_memory(8.0 * shape[0] * shape[1], "these dense rows", "pass fewer at a time")
        interpolate = Interpolator(self._embedded, self.pieces, Ridge(0.0, 1e-3), self.k)
        rows = interpolate(coordinates, self.space.rows)
        if self.bounded:  # weights that extrapolate magnify all that the embedding left out
            np.clip(rows, *self._bounds, out=rows)
        return np.ascontiguousarray(METRICS[self.metric].from_rows(rows))

    def score(self, rows: Rows) -> float:
        queries = self._queries(rows)
        k = min(JUDGED_NEIGHBORS, self.space.most_neighbors(queries) - 1)
        return shared_neighbors(self.space, queries, self._embedded, self._place(queries), k)

    def distance_to_data(self, rows: Rows) -> Floats:
        queries = self._queries(rows)
        k = min(self.k, self.space.most_neighbors(queries))
        return distance_to_data(self.space, queries, k, self.dim)
