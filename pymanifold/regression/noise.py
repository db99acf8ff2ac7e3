"""The regression paper's regularisation by noise along the normals (its section 3)."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._base.arrays import median
from .._base.validation import as_positive
from .._types import Floats
from ..geometry.surfaces import local_geometry
from ..neighbors.dense import DenseSpace
from ..neighbors.duplicates import merge_duplicates


def with_normal_noise(points: Floats, dim: int | None, noise: float | None, seed: Any) -> Floats:
    tangent = local_geometry(points, dim).tangent
    if noise is None:
        noise = 0.1 * median(merge_duplicates(DenseSpace(points), 8).distances[:, -1])
    deviation = as_positive(noise, "noise", or_zero=True)
    steps = deviation * check_random_state(seed).standard_normal(points.shape)
    along = np.einsum("ndm,nm->nd", tangent, np.einsum("ndm,nd->nm", tangent, steps))
    return np.asarray(points + steps - along)
