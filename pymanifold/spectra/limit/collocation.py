"""Piecewise polynomials in depth, and their averages over balls.

A ball average smooths a function except at whole multiples of eps from a boundary, where it leaves
half-integer powers on the shallow side. Elements end at those depths, and their variable is the
square root of the distance to the deep end.

Collocation: Atkinson, The Numerical Solution of Integral Equations of the Second Kind, 1997.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from ..._types import Floats, Ints


class Element:
    def __init__(self, low: float, high: float, order: int) -> None:
        self.low, self.high, self.order = low, high, order
        self._y = legendre.leggauss(order)[0]
        self.nodes = high - (high - low) * ((1 - self._y) / 2) ** 2

    def basis(self, depths: Floats, parity: int) -> Floats:
        """The Lagrange polynomials of the nodes, along a new last axis."""
        y = 1 - 2 * np.sqrt(np.maximum(self.high - depths, 0) / (self.high - self.low))
        return _lagrange(y, self._y, np.arange(self.order))


class CentralElement(Element):
    """The element about the centre, where a function is even or odd in the radius.

    It has a node on its edge. However wide it is, that node's ball joins it to the next element.
    """

    def __init__(self, low: float, high: float, order: int) -> None:
        self.low, self.high, self.order = low, high, order
        self._y = np.cos(np.pi * np.arange(order) / (2 * order - 1))
        self.nodes = high - (high - low) * self._y

    def basis(self, depths: Floats, parity: int) -> Floats:
        y = (self.high - depths) / (self.high - self.low)
        return _lagrange(y, self._y, 2 * np.arange(self.order) + parity)


def _lagrange(y: Floats, nodes: Floats, degrees: Ints) -> Floats:
    at_y, at_nodes = (chebyshev.chebvander(x, degrees[-1])[..., degrees] for x in (y, nodes))
    return np.asarray(at_y @ np.linalg.inv(at_nodes))


class Piece(NamedTuple):
    """Quadrature over the parts of some rows' windows that lie in one element."""

    element: Element
    columns: slice
    rows: Ints
    offsets: Floats  # rows x nodes: depth, less the middle of the row's window
    weights: Floats


def window_pieces(
    elements: list[Element], middles: Floats, halves: Floats, nodes: int
) -> Iterator[Piece]:
    """For windows in depth with a square-root kernel at each end.

    The substitution offset = half * sin(angle) removes those roots. A second, of the same kind,
    removes the ones at the ends of an element.
    """
    x, gauss = legendre.leggauss(nodes)
    x, gauss = np.sin(np.pi * x / 2), gauss * np.cos(np.pi * x / 2) * np.pi / 2
    first = 0
    for element in elements:
        rows = np.flatnonzero(
            (middles + halves > element.low) & (middles - halves < element.high) & (halves > 0)
        )
        middle, half = middles[rows, None], halves[rows, None]
        low, high = (
            np.arcsin(np.clip((end - middle) / half, -1, 1)) for end in (element.low, element.high)
        )
        angles = (high + low) / 2 + (high - low) / 2 * x
        weights = gauss * (high - low) / 2 * half * np.cos(angles)
        yield Piece(
            element, slice(first, first + element.order), rows, half * np.sin(angles), weights
        )
        first += element.order
