"""One choice of eigenvectors, whichever solver found them."""

import numpy as np

from .._types import Floats


def clusters(values: Floats, tolerance: Floats | float) -> list[slice]:
    """Runs of two or more sorted values whose successive differences are within `tolerance`."""
    runs: list[slice] = []
    for i in (abs(values[1:] - values[:-1]) <= tolerance).nonzero()[0].tolist():
        runs.append(slice(runs.pop().start if runs and runs[-1].stop > i else i, i + 2))
    return runs


def _first_of_largest(sizes: Floats) -> int:
    # Symmetric data has ties, which rounding must not decide.
    return int((sizes >= (1 - 1e-4) * sizes.max()).argmax())


def fix_basis(rows: Floats, groups: list[slice]) -> None:
    """Rotate each group of orthonormal rows in place, so that each in turn is as large as it can
    be at one point, and positive there. The sign of every other row is fixed alike."""
    for group in groups:
        span = rows[group]
        while len(span) > 1:
            peak = span[:, _first_of_largest((abs(span) ** 2).sum(axis=0))]
            span[:] = np.linalg.qr(peak[:, None], mode="complete")[0].conj().T @ span
            span = span[1:]
    for row in rows:
        peak = row[_first_of_largest(abs(row))]
        row *= abs(peak) / peak
