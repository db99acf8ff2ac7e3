"""The embedding as a function, which does not load scikit-learn."""

from .._base.cloud import Cloud
from .._base.errors import plain_errors
from .._base.progress import progress_bar
from .._kernels.threads import limit_threads
from .._types import Floats, MatrixLike
from .fit import fit_embedding
from .settings import Settings


@plain_errors
def locally_linear_embedding(
    X: MatrixLike,
    *,
    n_neighbors: int | str = "auto",
    n_components: int = 2,
    reg: float | str = "auto",
    eigen_solver: str = "auto",
    tol: float = 1e-6,
    max_iter: int = 100,
    method: str = "auto",
    hessian_tol: float = 1e-4,
    modified_tol: float = 1e-12,
    neighbors_algorithm: str = "auto",
    random_state: object = None,
    n_jobs: int | None = None,
    eps: float | None = None,
    c: float | str | None = None,
    dim: int | None = None,
    metric: str = "euclidean",
    refine: bool = False,
    verbose: bool = False,
    neighbors: MatrixLike | None = None,
) -> tuple[Floats, float]:
    """Embed X once. The other arguments are those of `LocallyLinearEmbedding` and its `fit`.

    Parameters
    ----------
    X : array_like or sparse matrix of shape (n, D)
        The points. As in scikit-learn, it may also be a fitted `NearestNeighbors`.

    Returns
    -------
    embedding : ndarray of shape (n, n_components)
        The coordinates.
    error : float
        The reconstruction error.

    Examples
    --------
    >>> import pymanifold as pm
    >>> embedding, error = pm.locally_linear_embedding(pm.SphericalCap(1.0).sample(500, 0))
    >>> embedding.shape, error < 0.01
    ((500, 2), True)
    """
    given = dict(locals())
    with limit_threads(n_jobs), progress_bar(verbose):
        cloud = Cloud.read(getattr(X, "_fit_X", X), sparse=True, lazy=True)
        state = fit_embedding(cloud, Settings.read(given, cloud.rows.shape), neighbors)
    return state.embedding, float(state.eigenvalues.sum())
