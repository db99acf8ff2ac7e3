"""Polynomials that amplify the leftmost eigenvalues of A = I - W.

They are polynomials in M, which is W or a resolvent of A, so the wanted eigenvalues mu of M are its
largest. A Chebyshev factor damps an ellipse about the rest. Plain powers of M damp the complex
cluster near mu = 0, which would otherwise force a fat, slow ellipse.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._types import Floats

# step(x, out, a, b, c) sets out = a M x + b x + c out.
type Step = Callable[[Floats, Floats, float, float, float], None]

_POWER_SHARES = np.array([0, 0.04, 0.08, 0.13, 0.2, 0.3, 0.45, 0.65, 0.9])
_ACROSS = np.linspace(-1, 1, 9)
_FOCUS_SHARES = np.array([1, 0.999, 0.996, 0.99, 0.97, 0.93, 0.85, 0.7, 0.4, 0.05])


def _chebyshev_growth(mu: Floats, centre: float, focus: Floats | float) -> Floats:
    return np.asarray(np.arccosh((mu - centre) / focus + 0j).real)


def _power_growth(mu: Floats) -> Floats:
    return np.asarray(np.log(abs(mu) + 1e-12))


@dataclass(frozen=True)
class Filter:
    centre: float
    focus: float
    power_share: float
    floor: float  # the most growth, for each product, of anything unwanted
    longest_cycle: int

    @classmethod
    def design(cls, wanted: Floats, cut: float, unwanted: Floats) -> Filter:
        """The filter that best separates `wanted` from `unwanted` and the real line up to `cut`."""
        low = min(unwanted.real.min(), cut - 1e-3)
        centre, radius, split = (cut + low) / 2, (cut - low) / 2, len(wanted)
        mu = np.concatenate([wanted, unwanted, centre + radius * _ACROSS])
        foci, shares = radius * _FOCUS_SHARES[:, None], _POWER_SHARES[:, None, None]
        chebyshev = _chebyshev_growth(mu, centre, foci)
        growth = (1 - shares) * chebyshev + shares * _power_growth(mu)
        floors = growth[..., split:].max(axis=2)
        share, focus = divmod((growth[..., :split].min(axis=2) - floors).argmax(), len(foci))
        # Between the powers, the cluster grows unchecked. It must not bury the rest in rounding.
        excess = max(chebyshev[focus, split:].max() - chebyshev[focus, :split].min(), 1e-6)
        cycle = max(2, int(7 / excess))
        return cls(
            float(centre),
            foci.item(focus),
            _POWER_SHARES.item(share),
            floors.item(share, focus),
            cycle,
        )

    def gain(self, mu: Floats) -> Floats:
        """The log of how much each product lifts mu above everything unwanted."""
        chebyshev = _chebyshev_growth(mu, self.centre, self.focus)
        growth = (1 - self.power_share) * chebyshev + self.power_share * _power_growth(mu)
        return growth - self.floor

    def apply(self, step: Step, x: Floats, spare: Floats, products: int, top: float) -> Floats:
        """Filter x, keeping the eigenvalue `top` at about its size. Both arrays are overwritten."""
        cycles = math.ceil(products * (1 - self.power_share) / self.longest_cycle)
        powers = math.ceil(products * self.power_share / cycles)
        degree = max(1, math.ceil(products / cycles) - powers)
        at_top = max((top - self.centre) / self.focus, 1.0)
        for _ in range(cycles):
            ratio = 0.0  # of successive Chebyshev polynomials at `top`
            for order in range(degree):
                lead = 2.0 if order else 1.0
                previous, ratio = ratio, 1 / (lead * at_top - ratio)
                weight = lead * ratio / self.focus
                step(x, spare, weight, -weight * self.centre, -ratio * previous)
                x, spare = spare, x
            for _ in range(powers):
                step(x, spare, 1 / max(abs(top), 0.1), 0.0, 0.0)
                x, spare = spare, x
        return x
