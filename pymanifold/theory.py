"""What a linear fit to data on a manifold converges to, as its patch shrinks.

The frame has m tangent coordinates x, then normal ones y_a = x' S_a x / 2 + O(|x|^3). The target
is g, and the fit is w . (x, y) + b. A polynomial is a mapping from exponents to coefficients:
`{(2, 0): 3.0, (0, 1): -1.0}` is 3 x^2 - y.

Theorems and equations are numbered as in the paper of Liu, He and Tsai, which each function cites.
"""

from .regression.closed_forms.curves import (
    curve_error_orders,
    curve_solution,
    frenet_curve,
    space_curve_solution,
)
from .regression.closed_forms.graphs import (
    Uniqueness,
    graph_solution,
    hypersurface_solution,
    plane_curve_solution,
    uniqueness,
)

__all__ = [
    "Uniqueness",
    "curve_error_orders",
    "curve_solution",
    "frenet_curve",
    "graph_solution",
    "hypersurface_solution",
    "plane_curve_solution",
    "space_curve_solution",
    "uniqueness",
]
