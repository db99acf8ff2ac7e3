"""One choice of eigenvectors, whichever solver found them."""

import numpy as np

from .._types import Floats, Ints


def clusters(values: Floats, tolerance: Floats | float) -> list[Ints]:
    """Runs of sorted values whose successive differences are within `tolerance`."""
    return np.split(np.arange(len(values)), np.flatnonzero(abs(np.diff(values)) > tolerance) + 1)


def _first_of_largest(sizes: Floats) -> int:
    # Symmetric data has ties, which rounding must not decide.
    return int(np.argmax(sizes >= (1 - 1e-4) * sizes.max()))


def fix_basis(rows: Floats, groups: list[Ints]) -> None:
    """Rotate each group of orthonormal rows in place, so that each in turn is as large as it can
    be at one point, and positive there. For a group of one, that fixes the sign."""
    for group in groups:
        span = rows[group[0] : group[-1] + 1]
        while len(span) > 1:
            peak = span[:, _first_of_largest((abs(span) ** 2).sum(axis=0))]
            span[:] = np.linalg.qr(peak[:, None], mode="complete")[0].conj().T @ span
            span = span[1:]
    for row in rows:
        peak = row[_first_of_largest(abs(row))]
        row *= abs(peak) / peak
