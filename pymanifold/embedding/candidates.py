"""The settings that are worth trying, where the caller left the size, ridge or method open."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base.arrays import spread_sample
from .._base.validation import as_count
from ..geometry.pca import patch_variances
from ..geometry.scale import THIN, UNDECIDED, WIDE
from ..neighbors.space import Space
from .settings import Settings

_USUAL_REG = 1e-3  # scikit-learn's
_SHEET_SIZES = 12, 24, 48, 96
_MOST_LINKS = 2e7  # in a graph that is tried unasked
_MOST_SHEET_DIMENSIONS = 4
# In many dimensions, weights that fit closely let a few points take each axis. Small, evenly
# weighted neighbourhoods keep the classes of digits, clothes and objects apart best.
_CLOUD_SIZE, _CLOUD_REG = 10, 0.03


class _Sheet(NamedTuple):
    dim: int
    size: int
    is_noisy: bool


def search_size(space: Space, settings: Settings) -> int:
    """How many neighbours the first search finds."""
    if settings.k is None:
        return _SHEET_SIZES[0]
    # A sparse graph with k entries in a row may have spent one of them on the point itself.
    most, why = space.most_neighbors() + 1, "a row of the sparse distances in X holds no more"
    return as_count(settings.k, "n_neighbors", 1, most, why)


def candidate_settings(space: Space, settings: Settings, graph_is_given: bool) -> list[Settings]:
    """In the order in which to try them. None has a method or a ridge that is still open."""
    if len(space) == 1:
        raise ValueError("all rows of X are equal, so there is nothing to embed")
    why = f"X has {len(space)} distinct rows"
    as_count(settings.components, "n_components", 1, len(space) - 1, why)
    reg = _USUAL_REG if settings.reg is None else settings.reg
    usual = replace(settings, method=settings.method or "standard", reg=reg)
    if graph_is_given or settings.k or settings.eps:
        return [usual]
    if settings.method not in (None, "standard"):
        return _at_sizes(usual, len(space))
    cloud = replace(usual, k=_CLOUD_SIZE, reg=_CLOUD_REG if settings.reg is None else reg)
    sheet = _find_sheet(space)
    if sheet is None or sheet.dim > settings.dim:
        return [cloud]
    # A ridge that was asked for is meant for the standard method.
    if settings.method or settings.reg is not None or settings.c is not None:
        return _at_sizes(usual, len(space))
    unrolled = replace(
        usual, method="ltsa", dim=settings.dim if settings.dim_is_given else sheet.dim
    )
    # Noise needs larger patches, and folds that lie close need smaller ones.
    larger = [k for k in _SHEET_SIZES if k >= sheet.size and k * len(space) <= _MOST_LINKS]
    ltsa = [replace(unrolled, k=k) for k in larger[: 3 if sheet.is_noisy else 0]]
    ltsa += (
        _at_sizes(unrolled, len(space), _SHEET_SIZES[0]) if sheet.size == _SHEET_SIZES[0] else []
    )
    modified = replace(unrolled, method="modified", k=min(sheet.size, 20))
    return [*dict.fromkeys([*ltsa, modified, _at_sizes(usual, len(space))[0], cloud])]


def _at_sizes(settings: Settings, n: int, most: int = 20) -> list[Settings]:
    """Larger neighbourhoods embed better until they join separate folds, so they come first."""
    largest = min(most, max(10, 0.36 * math.sqrt(n)))
    least = max(6, 2 * settings.dim + 2, settings.least_neighbors + 3)
    sizes = {max(least, round(share * largest)) for share in (1, 0.7, 0.5)}
    return [replace(settings, k=k) for k in sorted(sizes, reverse=True)]


def _find_sheet(space: Space) -> _Sheet | None:
    """From the smallest patches that clearly show a low dimension, if any do."""
    own = np.unique(spread_sample(np.arange(len(space)), 41))
    sizes = [k for k in _SHEET_SIZES if k <= space.most_neighbors()] or [space.most_neighbors()]
    found = space.nearest_of(sizes[-1], own)[1]
    for k in sizes:
        points, _, members = space.coordinates(space.rows, own, found[:, :k])
        variances = np.pad(patch_variances(points, members), ((0, 0), (0, 1)))
        spreads = np.sqrt(np.median(variances / np.maximum(variances[:, :1], 1e-300), axis=0))
        dim = int((spreads >= WIDE).sum())
        # Noise can fill the columns of a small patch, so those that are full wait for a larger one.
        is_full = dim > 2 and not spreads[dim] > 0 and k < sizes[-1]
        if (
            0 < dim <= min(_MOST_SHEET_DIMENSIONS, k // 4)
            and spreads[dim] <= UNDECIDED
            and not is_full
        ):
            return _Sheet(dim, k, k > sizes[0] or spreads[dim] > THIN / 2)
    return None
