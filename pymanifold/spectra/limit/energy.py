"""The energy of a user's function."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..._base.validation import as_floats
from ..._types import Floats
from .equation import RadialEquation
from .modes import sphere_rule
from .weight import Rule

_ANGULAR_NODES = {1: 1, 2: 64, 3: 20, 4: 8}
_STEPS = np.array([-2.0, -1.0, 1.0, 2.0])
_STENCIL = np.array([1.0, -8.0, 8.0, -1.0]) / 12


def rayleigh_quotient(
    equation: RadialEquation,
    rules: list[Rule],
    function: Callable[[Floats], ArrayLike],
    normalized: bool,
) -> float:
    domain = equation.domain
    if domain.dim not in _ANGULAR_NODES:
        raise ValueError(f"the energy needs a domain with dim between 1 and 4, not {domain.dim}")
    directions, areas = sphere_rule(domain.dim, _ANGULAR_NODES[domain.dim])
    radii = np.concatenate([rule.radii for rule in rules])
    second, _, angular = np.concatenate([rule.terms for rule in rules], axis=1)
    measure = np.concatenate([rule.measure for rule in rules])

    def sample(at: Floats, along: Floats) -> Floats:
        points = domain.embed(at.repeat(len(along)), np.tile(along, (len(at), 1)))
        values = as_floats(function(points), "the function's values")
        if values.size != len(points):
            raise ValueError(
                f"the function must give one value a point, but gave shape {values.shape}"
            )
        return values.reshape(len(at), len(along))

    def squared_slope(shifted: Callable[[float], Floats]) -> Floats:
        return np.asarray(np.tensordot(_STENCIL, [shifted(s) for s in _STEPS], 1) ** 2 @ areas)

    # Differences must not straddle the degenerate depth, where a function may be singular.
    room = np.minimum(domain.depth_at(radii) - equation.eps * equation.s_star, radii - domain.inner)
    step = np.clip(2e-3 * room, 1e-11 * domain.outer, 1e-4 * domain.outer)
    energy = -second * squared_slope(lambda s: sample(radii + s * step, directions)) / step**2
    for axis in np.eye(domain.dim) if domain.dim > 1 else []:

        def turned(s: float, axis: Floats = axis) -> Floats:
            moved = directions + 1e-4 * s * axis
            return sample(radii, moved / np.linalg.norm(moved, axis=1, keepdims=True))

        energy -= angular * squared_slope(turned) / 1e-8
    mass = measure @ sample(radii, directions) ** 2 @ areas if normalized else 1.0
    if mass == 0:
        raise ValueError("the function is zero on the elliptic region, so it has no energy")
    return float(measure @ energy / mass)
