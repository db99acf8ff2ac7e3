"""Estimates of the inner products that a sparse graph of distances leaves unknown.

Points are placed one by one. Each is put where its known distances to
the earlier ones require, and the rest of its length goes into a new direction. This is
trilateration on a manifold of few dimensions, and Vecchia's (1988) approximation to the completion
of greatest determinant in many.
"""

import numpy as np

from .._types import Floats, Ints

_RIDGE = 1e-6  # of the patch's squared size: keeps nearly collinear anchors from flinging a point


def _placing_order(gram: Floats) -> Ints:
    """Next is the point with most known links to those before it (Tarjan and Yannakakis 1984)."""
    known, patches = ~np.isnan(gram), np.arange(len(gram))
    links, order = known.mean(axis=2) / 2, np.empty(gram.shape[:2], np.int64)
    for place in range(gram.shape[1]):
        order[:, place] = chosen = links.argmax(axis=1)
        links += known[patches, chosen]
        links[patches, chosen] = -np.inf
    return order


def complete_gram(gram: Floats) -> Floats:
    """Fill the NaN in a stack of symmetric matrices whose diagonals are known."""
    rows = np.flatnonzero(np.isnan(gram).any(axis=(1, 2)))
    order = _placing_order(gram[rows])
    places = rows[:, None, None], order[:, :, None], order[:, None]
    filled = gram[places]
    ridge = _RIDGE * np.einsum("pii->pi", filled).max(axis=1, keepdims=True)
    for j in range(1, gram.shape[1] * bool(len(rows))):
        earlier, known = filled[:, :j, :j], ~np.isnan(filled[:, j, :j])
        anchors = earlier * (known[:, :, None] & known[:, None])
        np.einsum("pii->pi", anchors)[:] += ridge
        given = np.where(known, filled[:, j, :j], 0)
        weights = np.linalg.solve(anchors, given[..., None])[..., 0]
        # Estimates among the anchors may ask for more length than the point has.
        length, needed = filled[:, j, j], np.vecdot(weights, given)
        shrink = np.sqrt(np.minimum(1, length / np.maximum(needed, 1e-300)))[:, None]
        filled[:, j, :j] = filled[:, :j, j] = np.matvec(earlier, weights * shrink)
    gram[places] = filled
    return gram
