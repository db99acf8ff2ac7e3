"""Carrying new points between the data and its embedding."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import row_norms
from .._kernels.threads import chunks
from .._types import Floats, Ints
from ..geometry.pca import patch_components
from ..neighbors.pattern import Pattern
from ..neighbors.spaces import Rows, Space, dense_rows
from ..weights.barycentric import Ridge, query_weights

_NEIGHBORS_AT_ONCE = 2**22


class Reach(NamedTuple):
    """The k nearest or, with a `radius`, that ball unless it is too empty to span `dim`."""

    k: int
    radius: float | None = None
    dim: int = 0


def _blend(space: Space, queries: Rows, pattern: Pattern, ridge: Ridge, values: Rows) -> Floats:
    blended = pattern.to_csr(query_weights(space, queries, pattern, ridge), len(space)) @ values
    return np.asarray(dense_rows(blended))


def carry(
    space: Space, queries: Rows, values: Rows, pieces: Ints, ridge: Ridge, reach: Reach
) -> Floats:
    """Rebuild each query from its neighbours, and give it the same blend of their `values`.

    A query that equals a point gets that point's value exactly.
    """
    k, eps = reach.k if reach.radius is None else min(reach.dim + 1, reach.k), reach.radius
    result = np.empty((queries.shape[0], values.shape[1]))
    several = pieces.any()
    for part in chunks(len(result), _NEIGHBORS_AT_ONCE // k):
        asked, out = queries[part], result[part]
        distances, found = space.nearest(k, asked)
        groups: list[tuple[Any, Pattern]] = [(slice(None), Pattern.of_table(found))]
        if eps is not None and len(full := np.flatnonzero(distances[:, -1] < eps * (1 - 1e-6))):
            groups.append((full, space.within(eps, asked[full])[0]))
        for rows, pattern in groups:
            if several:
                # The pieces' places in the embedding are arbitrary, and must not be averaged.
                pattern = pattern.where(
                    pieces[pattern.indices] == pieces[found[rows, 0]][pattern.rows]
                )
            out[rows] = _blend(space, asked[rows], pattern, ridge, values)
        same = np.flatnonzero(distances[:, 0] == 0)
        out[same] = dense_rows(values[found[same, 0]])
    return result


def distance_to_data(space: Space, queries: Rows, k: int, dim: int) -> Floats:
    """To the tangent disc that spans each query's k nearest points, or to the nearest if less."""
    distances, found = space.nearest(k, queries)
    result = distances[:, 0].copy()
    for part in chunks(len(found), 2**20 // (k * max(k, queries.shape[1]))):
        points, centres, members = space.patches(queries, part, found[part])
        _, scores, axes = patch_components(points, members, min(dim, k, points.shape[1]), axes=True)
        offsets = (centres[:, None] - points[members]).mean(axis=1)
        along = np.einsum("qmd,qd->qm", axes, offsets)
        across = row_norms(offsets - np.einsum("qm,qmd->qd", along, axes))
        beyond = np.maximum(row_norms(along) - np.sqrt((scores**2).sum(axis=1).max(axis=1)), 0)
        result[part] = np.minimum(result[part], np.hypot(across, beyond) / space.scale)
    return result


def shared_neighbors(space: Space, queries: Rows, embedded: Space, placed: Floats, k: int) -> float:
    """The mean share of each query's k nearest points that are also its nearest once placed."""
    k = min(k, len(space) - 1)
    (distances, before), after = space.nearest(k + 1, queries), embedded.nearest(k + 1, placed)[1]
    # A training point finds itself on both sides, which proves nothing.
    columns = np.arange(k) + (distances[:, :1] == 0)
    before, after = (np.take_along_axis(found, columns, 1) for found in (before, after))
    return float((before[:, :, None] == after[:, None]).any(axis=2).mean())
