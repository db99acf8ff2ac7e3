"""The Laplacian on a flat ball, under a boundary condition that may hold the eigenvalue.

The radial solutions are Bessel functions of z = k * radius, with index mu = order + dim / 2 - 1.
By their recurrence, 1 / z is an eigenvalue of a tridiagonal pencil with the weights 2 (mu + j), and
the boundary condition adds two rows in front. So no root is sought, and none can be missed.

Bessel zeros as eigenvalues: Ikebe, Kikuchi and Fujishiro, J. Comput. Appl. Math. 38, 1991.
"""

import numpy as np
lazy from scipy.linalg.lapack import dpteqr

from ..._base.errors import ConvergenceError
from ..._types import Floats, Ints


def ball_wavenumbers(
    dim: int, most: float, orders: Ints, edge: tuple[float, Floats] | None
) -> tuple[Floats, Ints]:
    """Every z up to `most` on the unit ball, with its order. The orders run from 0.

    For `edge` = (mass, stiffness of each order), u' = (mass z^2 - stiffness) u on the sphere.
    Without it u = 0 there.
    """
    # Beyond its turning point a Bessel function fades as Airy's does: to rounding, by this row.
    pairs = int(most + 7.6 * most ** (1 / 3)) // 2 + 4
    weights = np.arange(dim - 4.0, dim + 4 * pairs - 2, 2) + 2 * orders[:, None]
    if edge is None:
        weights += 4
    else:
        weights[:, 0], weights[:, 1] = 1 / edge[0], orders + edge[1]
        # Order 0 has no stiffness: its second row is the constant function, and joins the others.
        weights[0] = weights[0, 2] + 2 * np.arange(weights.shape[1])
        weights[0, 0] += 1 / edge[0]
    couplings = 1 / (weights[:, :-1] * weights[:, 1:])
    # The matrix's square splits into its even and odd rows, and one half is enough.
    diagonals = couplings[:, ::2] + couplings[:, 1::2]
    off_diagonals = np.sqrt(couplings[:, 1:-1:2] * couplings[:, 2::2])
    unused = np.empty((0, 0))
    for diagonal, off_diagonal in zip(diagonals, off_diagonals, strict=True):
        # Unlike the usual solver, this one keeps the digits of small values.
        diagonal[:], _, _, failed = dpteqr(diagonal, off_diagonal, unused)
        if failed:
            raise ConvergenceError("the boundary condition is too extreme: change the density")
    kept = diagonals >= most**-2
    found, found_orders = diagonals[kept] ** -0.5, kept.nonzero()[0]
    if edge is None:
        return found, found_orders
    return np.concatenate([[0.0], found]), np.concatenate([[0], found_orders])
