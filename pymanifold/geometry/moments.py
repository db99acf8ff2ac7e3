"""Moments of the unit ball cut by a boundary at depth s, and the coefficients of D_eps.

The argument is the angle arcsin(s), in which everything is analytic. It may be complex.

The coefficients: Wu and Wu, "When Locally Linear Embedding Hits Boundary", JMLR 24, 2023.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from .._types import Floats


def ball_volume(dim: int) -> float:
    return float(math.pi ** (dim / 2) / math.gamma(dim / 2 + 1))


def _cosine_power_integral(power: int, angle: Floats) -> Floats:
    """The integral of cos^power from -pi/2."""
    total = np.sin(angle) + 1 if power % 2 else angle + math.pi / 2
    for n in range(2 + power % 2, power + 1, 2):
        total = (np.cos(angle) ** (n - 1) * np.sin(angle) + (n - 1) * total) / n
    return np.asarray(total)


def cut_moments(dim: int, angle: Floats) -> tuple[Floats, Floats]:
    """The volume of the cut ball, and its first moment along the outward normal."""
    section = ball_volume(dim - 1)
    first = -section * np.cos(angle) ** (dim + 1) / (dim + 1)
    return section * _cosine_power_integral(dim, angle), first


class Layer(NamedTuple):
    normal: Floats  # phi_N
    tangential: Floats  # phi_T
    drift: Floats  # phi_V, before division by the density


def layer_coefficients(dim: int, angle: Floats) -> Layer:
    s = np.sin(angle)
    volume, first = cut_moments(dim, angle)
    across = ball_volume(dim - 1) / (dim + 1) * _cosine_power_integral(dim + 2, angle)
    second = across + s * first
    third = first * (s**2 + 2 * np.cos(angle) ** 2 / (dim + 3))
    determinant = first**2 - second * volume
    normal = (second**2 - third * first) / (2 * determinant)
    return Layer(normal, -(0.5 + normal) / (dim + 1), first / determinant)


def normal_slope(dim: int, angle: float) -> float:
    """d phi_N / ds, by a complex step (Squire and Trapp, SIAM Review 40, 1998)."""
    return float(
        layer_coefficients(dim, np.array(angle + 1e-30j)).normal.imag * 1e30 / math.cos(angle)
    )


@cache
def degenerate_angle(dim: int) -> float:
    """arcsin(s*), where phi_N vanishes and D_eps changes type."""
    angle = 0.2
    for _ in range(8):
        value = float(layer_coefficients(dim, np.array(angle)).normal)
        angle -= value / (normal_slope(dim, angle) * math.cos(angle))
    return angle
