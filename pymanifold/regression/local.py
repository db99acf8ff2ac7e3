"""The training samples, and the forms of local fit that the regressor chooses among."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.arrays import places_of
from .._types import Bools, Floats
from ..geometry.local_fit import LocalFits, fit_polynomials
from ..geometry.patches import Patches, quadratic_terms
from ..geometry.scale import THIN
from ..neighbors.dense import DenseSpace


@dataclass(frozen=True)
class Samples:
    """Distinct points, with a column for each target."""

    space: DenseSpace
    targets: Floats
    weights: Floats | None = None  # with a mean of about 1

    def where(self, kept: Bools) -> Samples:
        weights = None if self.weights is None else self.weights[kept]
        return Samples(self.space.subset(np.flatnonzero(kept)), self.targets[kept], weights)

    def of_targets(self, chosen: Bools) -> Samples:
        targets = self.targets if chosen.all() else self.targets.compress(chosen, 1)
        return Samples(self.space, targets, self.weights)


class Form(NamedTuple):
    """The polynomial of a local fit. Where the two dimensions differ, each patch picks its own."""

    kind: str  # "chart", "tangent", or "ambient", whose dimensions are 0
    low: int = 0
    high: int = 0

    @property
    def unknowns(self) -> int:
        return quadratic_terms(self.high) if self.kind == "chart" else self.high + 1


class Choice(NamedTuple):
    form: Form
    k: int
    ridge: float


def fit_locally(
    samples: Samples,
    patches: Patches,
    form: Form,
    ridges: ArrayLike,
    gradients: bool = False,
    noise: bool = False,
) -> LocalFits:
    """One fit for each query and ridge."""

    def fit(some: Patches, dim: int) -> LocalFits:
        given = 2 if form.kind == "chart" else 1, ridges, samples.targets, samples.weights
        return fit_polynomials(some, dim, *given, gradients=gradients, noise=noise)

    if form.low == form.high:
        return fit(patches, form.low)
    dims = np.clip((patches.spreads() >= THIN).sum(axis=1), form.low, form.high)
    parts = [fit(patches.take(dims == dim), dim) for dim in np.unique(dims).tolist()]
    places = places_of(np.argsort(dims, kind="stable"))
    return LocalFits(*(np.concatenate(arrays)[places] for arrays in zip(*parts, strict=True)))
