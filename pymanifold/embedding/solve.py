"""From a sound graph to coordinates."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base.progress import report
from .._types import Floats, Ints, Sparse
from ..linalg.null_space import AlignmentCost, Cost, ResidualCost, SolverSettings, smoothest
from ..neighbors.spaces import Space
from ..weights.barycentric import Ridge, graph_matrix
from .alignment import alignment, hessian_blocks, ltsa_blocks, modified_blocks, typical_thickness
from .graph import Graph


@dataclass(frozen=True)
class Method:
    name: str
    components: int
    dim: int
    hessian_tolerance: float
    modified_tolerance: float
    solver: SolverSettings
    higher_orders: float = 0.0  # what Hessian LLE charges for more than quadratic terms

    @property
    def least_neighbors(self) -> int:
        if self.name == "hessian":
            return self.dim * (self.dim + 3) // 2 + 1
        return 1 if self.name == "standard" else self.dim + 1


class Embedding(NamedTuple):
    coordinates: Floats
    eigenvalues: Floats  # averaged over the pieces, by size
    matrix: Sparse  # I - W
    graph: Graph
    ridge: Ridge


def _cost_matrix(
    space: Space, graph: Graph, method: Method, ridge: Ridge, residual: Sparse
) -> Sparse:
    if method.name == "ltsa":
        blocks = partial(ltsa_blocks, method.dim)
    elif method.name == "hessian":
        blocks = partial(hessian_blocks, method.dim, method.hessian_tolerance, method.higher_orders)
    else:
        thickness = typical_thickness(space, graph.pattern, method.dim)
        blocks = partial(modified_blocks, method.dim, thickness, ridge, method.modified_tolerance)
    if graph.lone is None or not graph.lone.any():
        return alignment(space, graph.pattern, blocks)
    # A lone point's patch would take the way to it for a tangent. Its weights place it instead.
    rest = graph.pattern.where(~graph.lone[graph.pattern.rows])
    return (alignment(space, rest, blocks) + residual[graph.lone].T @ residual[graph.lone]).tocsr()


def _piece_cost(matrix: Sparse, graph: Graph, rows: Ints | slice, method: Method) -> Cost:
    if method.name != "standard":
        return AlignmentCost(matrix)
    leaned_on = np.bincount(matrix.indices, minlength=matrix.shape[0])
    return ResidualCost(matrix, int((leaned_on * graph.closed[rows]).argmax()))


def _has_spike(rows: Floats, graph: Graph) -> bool:
    """Whether a unit row lives on no more than one neighbourhood, out of many."""
    support = 1 / (np.square(rows * rows)).sum(axis=1).max()
    return bool(support < len(graph.pattern.indices) / len(graph.pieces) < rows.shape[1] / 16)


def embed(space: Space, graph: Graph, method: Method, ridge: Ridge) -> Embedding:
    found, spiked = _embed(space, graph, method, ridge)
    if spiked and method.name == "hessian":
        # Where a few points share all their patches, the quadratic terms alone cannot hold them.
        return _embed(space, graph, replace(method, higher_orders=0.1), ridge)[0]
    return found


def _embed(space: Space, graph: Graph, method: Method, ridge: Ridge) -> tuple[Embedding, bool]:
    report("weights", 0.1)
    residual = graph_matrix(space, graph.pattern, ridge)
    matrix = (
        residual
        if method.name == "standard"
        else _cost_matrix(space, graph, method, ridge, residual)
    )
    n, count = len(space), method.components
    if graph.pieces.max() == 0:
        values, found = smoothest(
            _piece_cost(matrix, graph, slice(None), method), count, method.solver
        )
        spiked = _has_spike(found[: method.dim], graph)
        return Embedding(found.T.copy(), values, residual, graph, ridge), spiked

    # Each piece is embedded by itself, at the same spread, and they stand in a row.
    order = np.argsort(graph.pieces, kind="stable")
    matrix, ends = matrix[order][:, order], np.bincount(graph.pieces).cumsum()
    coordinates, eigenvalues, edge = np.zeros((n, count)), np.zeros(count), 0.0
    spiked = False
    for start, end in zip(np.append(0, ends[:-1]), ends, strict=True):
        rows, size = order[start:end], end - start
        cost = _piece_cost(matrix[start:end, start:end], graph, rows, method)
        values, found = smoothest(cost, min(count, size - 1), method.solver)
        spiked |= _has_spike(found[: method.dim], graph)
        found *= np.sqrt(size / n)
        width = np.ptp(found[0])
        found[0] += edge + 0.15 * width - found[0].min()
        edge += 1.3 * width
        coordinates[rows, : len(found)] = found.T
        eigenvalues[: len(found)] += values * size / n
    coordinates -= coordinates.mean(axis=0)
    return Embedding(coordinates, eigenvalues, residual, graph, ridge), spiked
