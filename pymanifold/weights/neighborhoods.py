"""The neighbourhoods and the regulariser that define the boundary paper's matrix."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from .._base.arrays import median
from .._base.cloud import Cloud
from .._base.validation import as_choice, as_neighbor_count, as_positive
from .._types import Floats, Ints, Sparse
from ..geometry.scale import given_or_estimated_dimension
from ..neighbors.dense import DenseSpace
from ..neighbors.pattern import Pattern, refuse_isolated
from .barycentric import Ridge, solve_weights


class Arguments(NamedTuple):
    """Those of `lle_weights`, checked. One of the first two is given."""

    eps: float | None
    k: int | None
    c: float | str | None

    @classmethod
    def read(cls, n: int, eps: float | None, k: int | None, c: float | str | None) -> Self:
        if eps is None and k is None:
            raise ValueError("give eps, the radius of a neighbourhood, or n_neighbors")
        if c is not None:
            named = isinstance(c, str)
            c = as_choice(c, "c", ("paper",)) if named else as_positive(c, "c", or_zero=True)
        return cls(
            None if eps is None else as_positive(eps, "eps"),
            None if k is None else as_neighbor_count(k, "n_neighbors", n),
            c,
        )

    def radius(self, last_distances: Floats) -> float:
        if (eps := self.eps or median(last_distances)) == 0:
            raise ValueError(
                "most points have n_neighbors duplicates or more, so eps would be 0: "
                "remove the duplicates, raise n_neighbors, or give eps"
            )
        return eps

    def ridge(self, n: int, radius: float, dim: int, scale: float) -> Ridge:
        if isinstance(self.c, float):
            return Ridge.fixed(self.c, scale)
        if self.k and self.eps is None and self.c is None:  # the caller has named no length
            return Ridge.unit_free(n, self.k, radius, dim, scale)
        return Ridge.paper(n, radius, dim, scale)


@dataclass(frozen=True)
class Neighborhoods:
    """Balls of radius eps, or the `nearest` table if there is one."""

    space: DenseSpace
    eps: float
    nearest: Ints | None
    dim: int
    ridge: Ridge

    @classmethod
    def find(
        cls, cloud: Cloud, eps: float | None, k: int | None, dim: int | None, c: float | str | None
    ) -> Self:
        space = DenseSpace(cloud.rows, cloud.precision.max())
        given = Arguments.read(len(space), eps, k, c)
        radius, nearest = given.eps or 0.0, None
        if given.k:
            distances, nearest = space.nearest(given.k)
            radius = given.radius(distances[:, -1])
        dim = given_or_estimated_dimension(space, dim, given.eps, given.k)
        return cls(space, radius, nearest, dim, given.ridge(len(space), radius, dim, space.scale))

    def matrix(self, subtract: bool, names: Ints | None = None) -> Sparse:
        """W or, with `subtract`, I - W. `names` are the caller's rows, if these were reordered."""
        if self.nearest is None:
            pattern = self.space.within(self.eps, keep_self=subtract)
            refuse_isolated(pattern.counts == subtract, self.eps, names)
        else:
            pattern = Pattern.of_neighbors(self.nearest, diagonal=subtract)
        points = self.space.scaled
        matrix = pattern.to_csr(solve_weights(points, points, pattern, self.ridge, subtract))
        matrix.has_canonical_format = True
        return matrix
