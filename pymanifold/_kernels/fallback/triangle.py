"""The Q R of a tall matrix through NumPy's, block by block (TSQR: Demmel et al. 2012)."""

import numpy as np

from ..._types import Floats
from ..threads import map_chunks, serial_blas


@serial_blas()
def centred_triangle(
    points: Floats, targets: Floats, weights: Floats | None, means: Floats, triangle: Floats | None
) -> None:
    n, length = len(points), max(4 * len(means), 2**16 // len(means))
    shares = np.ones(n) if weights is None else weights

    def centred(part: slice) -> Floats:
        return np.asarray(np.hstack([points[part], targets[part]]) - means)

    means[:] = np.append(points[shares.argmax()], targets[shares.argmax()])
    # The second pass sums small residuals, and so removes the rounding of the first. An error in
    # the means would show as one more direction in the centred data.
    for _ in range(2):
        sums = map_chunks(lambda part: shares[part] @ centred(part), n, length)
        means += np.sum(sums, axis=0) / shares.sum()
    if triangle is not None:
        parts = map_chunks(
            lambda p: np.linalg.qr(centred(p) * shares[p, None] ** 0.5, "r"), n, length
        )
        triangle[:] = np.linalg.qr(np.vstack(parts), "r")[: len(triangle)]
