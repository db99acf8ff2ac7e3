"""Local principal components and regressions through batched `numpy.linalg`."""

import numpy as np

from ..._types import Floats, Ints
from ..threads import map_chunks, serial_blas

_NOISE = 1e-14
_LINEAR_RIDGE = 1e-6
_TRUST_RADIUS = 4
_OVERSHOOT = 2


def _components(offsets: Floats, weights: Floats) -> tuple[Floats, Floats]:
    _, spreads, axes = np.linalg.svd(offsets * np.sqrt(weights)[..., None], full_matrices=False)
    variances = spreads**2
    real = variances > _NOISE * variances.sum(axis=1, keepdims=True)
    return variances * real, axes * real[..., None]


def _centred(points: Floats, members: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """Offsets from the weighted mean, and that mean's offset from the first member."""
    offsets = points[members] - points[members[:, :1]]
    mean = weights[:, None] @ offsets
    return offsets - mean, mean[:, 0]


@serial_blas()
def local_pca(
    points: Floats,
    members: Ints,
    weights: Floats | None,
    centres: Floats | None,
    variances: Floats,
    scores: Floats | None,
    axes: Floats | None,
) -> None:
    k = members.shape[1]

    def fill(part: slice) -> None:
        shares = np.full(members[part].shape, 1 / k) if weights is None else weights[part]
        if centres is None:
            offsets = _centred(points, members[part], shares)[0]
        else:
            offsets = points[members[part]] - centres[part, None]
        found, directions = _components(offsets, shares)
        variances[part] = found[:, : variances.shape[1]]
        if scores is not None:
            scores[part] = directions[:, : scores.shape[1]] @ offsets.mT
        if axes is not None:
            axes[part] = directions[:, : axes.shape[1]]

    map_chunks(fill, len(members), 2**17 // (k * points.shape[1]))


def _terms(z: Floats, quadratic: bool) -> tuple[Floats, Floats]:
    """The terms at z, of shape (..., p), and the constant table that gives their slopes."""
    m = z.shape[-1]
    i, j = np.triu_indices(m if quadratic else 0)
    factor = np.where(i == j, 1.0, np.sqrt(2))
    # slopes[a, term] = sum over b of table[b, a, term] * [1, z][b]
    table = np.zeros((1 + m, m, 1 + m + len(i)))
    table[0, :, 1 : 1 + m] = np.eye(m)
    table[1 + j, i, 1 + m + np.arange(len(i))] += factor
    table[1 + i, j, 1 + m + np.arange(len(i))] += factor
    return np.concatenate([np.ones_like(z[..., :1]), z, factor * z[..., i] * z[..., j]], -1), table


def _shorten(vectors: Floats, most: Floats | float) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.where(lengths > most, vectors * most / np.maximum(lengths, 1e-300), vectors)


def _inverse(matrices: Floats) -> Floats:
    """Like the compiled Cholesky, this drops what is singular relative to the diagonal."""
    diagonal = np.einsum("qii->qi", matrices)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    outer = scale[:, :, None] * scale[:, None]
    return np.asarray(np.linalg.pinv(matrices * outer, 1e-13, hermitian=True) * outer)


class _Charts:
    """A batch of patches in their own coordinates. Queries and foot points are 1-row matrices."""

    def __init__(
        self,
        points: Floats,
        queries: Floats,
        members: Ints,
        weights: Floats,
        dimension: int,
        quadratic: bool,
    ) -> None:
        offsets, mean = _centred(points, members, weights)
        variances, axes = _components(offsets, weights)
        if dimension or points.shape[1] > members.shape[1]:
            self.axes = axes[:, : dimension or None]
        else:
            self.axes = np.broadcast_to(np.eye(points.shape[1]), axes.shape)
        scores = offsets @ self.axes.mT
        farthest = np.linalg.norm(scores, axis=2).max(axis=1)
        unit = np.maximum(np.sqrt(variances[:, 0]), 0.01 * farthest)
        self.unit = np.where(unit > 0, unit, 1.0)[:, None, None]
        self.trust_radius = _TRUST_RADIUS * farthest[:, None, None] / self.unit
        self.query = (queries - points[members[:, 0]] - mean)[:, None] / self.unit
        self.quadratic, self.m = quadratic, self.axes.shape[1]
        self.curved = quadratic and self.m < points.shape[1]
        self.terms, self.table = _terms(scores / self.unit, quadratic)
        self.weighted = (self.terms * weights[..., None]).mT
        self.normals = (offsets - scores @ self.axes) / self.unit * self.curved

    def fit(self, ridge: float) -> None:
        ridges = np.full(self.terms.shape[2], ridge)
        ridges[: 1 + self.m] = _LINEAR_RIDGE if self.quadratic else ridge
        ridges[0] = 0
        self.solver = _inverse(self.weighted @ self.terms + np.diag(ridges)) @ self.weighted
        self.bend = self.solver @ self.normals
        self._place(self.query @ self.axes.mT)
        for _ in range(2 if self.curved else 0):
            self._place(self.foot + _shorten(self.miss @ self.lift.mT, 1.0))
        self.limited = np.linalg.norm(self.foot[:, 0], axis=1) > self.trust_radius[:, 0, 0]
        self._place(_shorten(self.foot, self.trust_radius))

    def _place(self, foot: Floats) -> None:
        self.foot, self.at_foot = foot, _terms(foot, self.quadratic)[0]
        self.miss = self.query - foot @ self.axes - self.at_foot @ self.bend
        self.slopes = np.einsum("qb,bap->qap", self.at_foot[:, 0, : 1 + self.m], self.table)
        tangents = self.axes + self.slopes @ self.bend
        self.lift = _inverse(tangents @ tangents.mT) @ tangents if self.curved else tangents

    def shape(self) -> tuple[Floats, Floats]:
        """Orthonormal tangents at the foot, and the second fundamental form in them."""
        tangents = self.axes + self.slopes @ self.bend
        metric = tangents @ tangents.mT
        np.einsum("qii->qi", metric)[np.einsum("qii->qi", metric) == 0] = 1
        change = np.linalg.inv(np.linalg.cholesky(metric))
        frames = change @ tangents
        normals = (self.bend - self.bend @ frames.mT @ frames) / self.unit
        hessian = np.einsum("abp,qpd->qabd", self.table[1:], normals)
        return frames, np.einsum("qia,qjb,qabd->qijd", change, change, hessian, optimize=True)


@serial_blas()
def fit_charts(
    points: Floats,
    targets: Floats,
    sample_weights: Floats | None,
    queries: Floats,
    distances: Floats,
    neighbors: Ints,
    dimension: int,
    quadratic: bool,
    ridges: Floats,
    values: Floats,
    gradients: Floats | None,
    spreads: Floats | None,
    details: Floats | None,
    frames: Floats | None,
    bending: Floats | None,
) -> None:
    def fill(part: slice) -> None:
        members, near, edge = neighbors[part, :-1], distances[part, :-1], distances[part, -1:]
        kernel = (edge - near) * (edge + near)
        kernel = kernel / np.where(kernel[:, :1] > 0, kernel[:, :1], 1.0) + 1e-12
        precision = 1.0 if sample_weights is None else sample_weights[members]
        kernel /= (kernel * precision).sum(axis=1, keepdims=True)
        weights = kernel * precision
        charts = _Charts(points, queries[part], members, weights, dimension, quadratic)
        level = targets[members[:, :1]]
        y = targets[members] - level
        low, high = y.min(axis=1, keepdims=True), y.max(axis=1, keepdims=True)
        for r, ridge in enumerate(ridges):
            charts.fit(ridge)
            smoother = charts.at_foot @ charts.solver
            value, slack = smoother @ y, _OVERSHOOT * (high - low)
            clipped = np.clip(value, low - slack, high + slack)
            values[part, r] = (level + clipped)[:, 0]
        if details is not None:
            details[part, 0] = np.linalg.norm(charts.miss * charts.unit, axis=2)[:, 0]
            details[part, 1] = (smoother[:, 0] ** 2 / precision).sum(axis=1)
            details[part, 2] = charts.limited | (clipped != value).any(axis=2)[:, 0]
        if frames is not None and bending is not None:
            frames[part], bending[part] = charts.shape()
        coefficients = charts.solver @ y
        if gradients is not None:
            gradients[part] = (charts.slopes @ coefficients).mT @ charts.lift / charts.unit
        if spreads is not None:
            leverage = np.einsum("qkp,qpk->qk", charts.terms, charts.solver)
            freedom = np.maximum((kernel * (1 - leverage)).sum(axis=1, keepdims=True), 1e-300)
            squares = weights[:, None] @ (y - charts.terms @ coefficients) ** 2
            spreads[part] = np.sqrt(squares[:, 0] / freedom)

    map_chunks(fill, len(queries), 2**17 // (neighbors.shape[1] * points.shape[1]))
