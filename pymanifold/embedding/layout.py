"""Placing separate pieces of the data in one picture."""

import numpy as np

from .._base.arrays import places_of
from .._types import Floats, Ints

_PITCH = 1.3  # times a piece's side: the room that it gets, with its margins
_SQUARENESS = 0.7  # the height of a column, as a share of that of a square of all the pieces


def arrange(pieces: list[Floats], labels: Ints, count: int) -> Floats:
    """Coordinates for all points, from the eigenvectors of each piece as rows, largest piece first.

    Each piece gets a square whose area follows its size, and the squares are stacked in columns.
    """
    if len(pieces) == 1:
        return pieces[0].T.copy()
    sides = np.sqrt(np.bincount(labels) / len(labels))
    height = _PITCH * max(sides[0], _SQUARENESS) * (count > 1)
    blocks, left, width, bottom = [], 0.0, 0.0, np.inf
    for rows, side in zip(pieces, sides, strict=True):
        if bottom + _PITCH * side > height:
            left, width, bottom = left + width, _PITCH * side, 0.0
        block = np.zeros((rows.shape[1], count))
        block[:, : len(rows)] = side * (rows.T - rows.min(axis=1)) / np.ptp(rows, axis=1)
        block[:, :2] += [left, bottom][:count]
        bottom += _PITCH * side
        blocks.append(block)
    coordinates = np.concatenate(blocks)[places_of(np.argsort(labels, kind="stable"))]
    coordinates -= coordinates.mean(axis=0)
    # As for one piece, the columns have length 1 on average.
    return np.asarray(coordinates * np.sqrt(count) / np.linalg.norm(coordinates))
