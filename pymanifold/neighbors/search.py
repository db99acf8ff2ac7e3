"""The public searches."""

from .._base.cloud import Cloud
from .._base.errors import plain_errors
from .._base.validation import as_neighbor_count, as_positive
from .._types import Floats, Ints, MatrixLike, Sparse
from .metrics import coordinate_space


@plain_errors
def knn(X: MatrixLike, k: int, queries: MatrixLike | None = None) -> tuple[Floats, Ints]:
    """The exact k nearest neighbours, in Euclidean distance.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (n, D)
        The points.
    k : int
        How many neighbours.
    queries : array_like or sparse matrix of shape (q, D), optional
        Points to search from. By default each point of X, which is then left out of its own list
        by index, so that its duplicates still count.

    Returns
    -------
    distances : ndarray of shape (q, k)
        Ascending in each row.
    indices : ndarray of shape (q, k)
        Rows of X. Ties go to the lower index.

    Examples
    --------
    >>> import pymanifold as pm
    >>> distances, indices = pm.knn([[0, 0], [3, 4], [3, 5]], 1)
    >>> distances.ravel(), indices.ravel()
    (array([5., 1., 1.]), array([1, 2, 1]))
    """
    cloud = Cloud.read(X, sparse=True)
    asked = cloud.read_queries(queries, sparse=True)
    k = as_neighbor_count(k, "k", cloud.rows.shape[0], own=asked is None)
    return coordinate_space(cloud.rows).nearest(k, asked)


@plain_errors
def radius_neighbors(X: MatrixLike, eps: float, queries: MatrixLike | None = None) -> Sparse:
    """The distances to all points in the open ball of radius eps.

    A distance that equals eps up to the rounding of the coordinates is outside the ball.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (n, D)
        The points.
    eps : float
        The radius.
    queries : array_like or sparse matrix of shape (q, D), optional
        The centres. By default each point of X, which is left out of its own ball.

    Returns
    -------
    csr_array of shape (q, n)
        With sorted indices. Duplicates are stored as explicit zeros.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.radius_neighbors([[0], [1], [3]], 2).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    cloud = Cloud.read(X, sparse=True)
    asked = cloud.read_queries(queries, sparse=True)
    space = coordinate_space(cloud.rows, cloud.precision.max())
    pattern, distances = space.balls(as_positive(eps, "eps"), asked)
    return pattern.to_csr(distances, len(space))
