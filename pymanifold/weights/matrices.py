"""W and I - W as sparse matrices."""

from numpy.typing import ArrayLike

from .._base.cloud import Cloud
from .._base.errors import plain_errors
from .._types import Sparse
from .neighborhoods import Neighborhoods


@plain_errors
def lle_weights(
    X: ArrayLike,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | str | None = None,
) -> Sparse:
    """The matrix W, whose row i rebuilds point i from its neighbours and sums to 1.

    Parameters
    ----------
    X : array_like of shape (n, D)
        The points.
    eps : float, optional
        The radius of the open ball of neighbours. With `n_neighbors` it only sets c, and defaults
        to the median distance of the last neighbour.
    n_neighbors : int, optional
        Use this many nearest neighbours, k, in place of the ball.
    dim : int, optional
        The dimension of the manifold. By default it is estimated at the size of a neighbourhood.
    c : float or "paper", optional
        The regulariser. "paper" is n * eps**(dim + 3), which is the default if `eps` is given.
        Otherwise the default is k * eps**2 * (k / n)**(1 / dim). That is the same on the unit
        ball, and makes W free of the unit of X.

    Returns
    -------
    csr_array of shape (n, n)
        With sorted indices.

    References
    ----------
    Roweis and Saul, "Nonlinear dimensionality reduction by locally linear embedding", Science 290,
    2000.

    Wu and Wu, "When locally linear embedding hits boundary", JMLR 24, 2023.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.lle_weights(pm.Interval().grid(5), eps=0.3).toarray()[2]
    array([0. , 0.5, 0. , 0.5, 0. ])
    """
    return Neighborhoods.find(Cloud.read(X), eps, n_neighbors, dim, c).matrix(subtract=False)


@plain_errors
def lle_matrix(
    X: ArrayLike,
    eps: float | None = None,
    n_neighbors: int | None = None,
    dim: int | None = None,
    c: float | str | None = None,
) -> Sparse:
    """I - W, assembled in one pass.

    Parameters
    ----------
    X, eps, n_neighbors, dim, c
        As for `lle_weights`.

    Returns
    -------
    csr_array of shape (n, n)
        With sorted indices.

    Examples
    --------
    >>> import pymanifold as pm
    >>> pm.lle_matrix(pm.Interval().grid(5), eps=0.3).toarray()[2]
    array([ 0. , -0.5,  1. , -0.5,  0. ])
    """
    return Neighborhoods.find(Cloud.read(X), eps, n_neighbors, dim, c).matrix(subtract=True)
