"""The dimension of a manifold."""

from numpy.typing import ArrayLike

from .._base.cloud import Cloud
from .._base.errors import plain_errors
from .._base.validation import as_neighbor_count
from ..neighbors.dense import DenseSpace
from .scale import find_scale


@plain_errors
def intrinsic_dimension(X: ArrayLike, n_neighbors: int | None = None) -> int:
    """The dimension of the manifold that the points lie on or near.

    It counts the directions in which a typical patch is at least half as wide as in its widest,
    at the patch size that sees past noise, copies and scan lines. Where the widths fade with no
    gap, as they do for images, it is their participation ratio. Distances are those of X, so a
    column in a far larger unit than the rest makes the points a thin band along it.

    Parameters
    ----------
    X : array_like of shape (n, D)
        The points.
    n_neighbors : int, optional
        The largest patch to look at. By default a sixth of the points.

    Returns
    -------
    int
        The dimension. It is 0 only if all rows are equal.

    References
    ----------
    Little, Maggioni and Rosasco, "Multiscale geometric methods for data sets I", Applied and
    Computational Harmonic Analysis 43, 2017.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.intrinsic_dimension(pm.SphericalCap(1.0).sample(2000, 0))
    2
    """
    space = DenseSpace(Cloud.read(X).rows)
    if n_neighbors is not None:
        n_neighbors = as_neighbor_count(n_neighbors, "n_neighbors", len(space))
    return find_scale(space, n_neighbors).dim
