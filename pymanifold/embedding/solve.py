"""From a repaired graph to coordinates: weights, a cost matrix, and its least eigenvectors."""

from typing import NamedTuple

import numpy as np

from .._base.arrays import median
from .._base.progress import report
from .._types import Floats, Sparse
from ..linalg.null_space import AlignmentCost, Cost, ResidualCost, smoothest
from ..neighbors.duplicates import Distinct
from ..neighbors.space import Space
from ..weights.barycentric import Ridge, residual_matrix
from .alignment import alignment_matrices
from .graph import Graph
from .layout import arrange
from .settings import Settings


class Embedding(NamedTuple):
    coordinates: Floats
    eigenvalues: Floats  # averaged over the pieces, by size
    residual: Sparse  # I - W
    graph: Graph
    ridge: Ridge
    settings: Settings


def embed(distinct: Distinct[Space], graph: Graph, settings: Settings) -> Embedding:
    report("weights", 0.1)
    space, ridge = distinct.space, _ridge(distinct, graph, settings)
    residual = residual_matrix(space, graph.pattern, ridge)
    if settings.method == "standard":
        pieces = _solve(residual, graph, settings)
    else:
        for matrix in alignment_matrices(space, graph, settings, ridge, residual):
            pieces = _solve(matrix, graph, settings)
            if not any(_has_spike(rows[: settings.dim], graph.k) for _, rows in pieces):
                break
    count, eigenvalues = settings.components, np.zeros(settings.components)
    for values, rows in pieces:
        eigenvalues[: len(values)] += values * (rows.shape[1] / len(space))
    coordinates = arrange([rows for _, rows in pieces], graph.pieces, count)
    return Embedding(coordinates, eigenvalues, residual, graph, ridge, settings)


def _ridge(distinct: Distinct[Space], graph: Graph, settings: Settings) -> Ridge:
    space, features = distinct.space, distinct.space.rows.shape[1]
    if isinstance(settings.c, float):
        return Ridge.fixed(settings.c, space.scale)
    if settings.c == "paper":
        radius = settings.radius or median(distinct.distances[:, : graph.k][:, -1])
        return Ridge.paper(len(space), radius, settings.dim, space.scale)
    if settings.method in ("hessian", "ltsa"):  # they use the weights only to place new points
        return Ridge(0.0, settings.reg or 1e-3)
    if settings.reg == 0 and graph.k > features:
        raise ValueError(
            f"reg must be positive when n_neighbors ({graph.k}) exceeds the {features} "
            "features: every linear function would be rebuilt exactly"
        )
    return Ridge(0.0, settings.reg or 0.0)


def _solve(matrix: Sparse, graph: Graph, settings: Settings) -> list[tuple[Floats, Floats]]:
    """The eigenvalues, and the eigenvectors as rows, of each piece by itself."""
    closed, ends, found = graph.closed, np.bincount(graph.pieces).cumsum(), []
    if len(ends) > 1:
        order = np.argsort(graph.pieces, kind="stable")
        matrix, closed = matrix[order][:, order], closed[order]
    for start, end in zip(np.append(0, ends[:-1]), ends, strict=True):
        block = matrix if len(ends) == 1 else matrix[start:end, start:end]
        if settings.method == "standard":
            in_degrees = np.bincount(block.indices, minlength=end - start)
            cost: Cost = ResidualCost(block, int((in_degrees * closed[start:end]).argmax()))
        else:
            cost = AlignmentCost(block)
        found.append(smoothest(cost, min(settings.components, end - start - 1), settings.solver))
    return found


def _has_spike(rows: Floats, k: int) -> bool:
    """Whether a unit row lives on no more than one neighbourhood, out of many."""
    support = 1 / np.square(rows * rows).sum(axis=1).max()
    return bool(support < k + 1 < rows.shape[1] / 16)
