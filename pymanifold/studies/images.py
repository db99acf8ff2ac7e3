"""The regression paper's experiments on images, which span only part of their pixel space."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
lazy from sklearn.datasets import fetch_openml

from .._base import plot
from .._base.errors import plain_errors
from .._base.storage import Result
from .._base.validation import as_floats, as_points
from .._types import Floats, Seed
from ..regression.affine import affine_fit


@dataclass(frozen=True, repr=False, eq=False)
class ImageStudy(Result):
    """Figures 3 and 4 and Table 1. It prints as that table.

    Attributes:
        rank: The dimension that the images span.
        singular_values: Of the centred images.
        truth: The weights of a linear target.
        fitted: The weights that least squares finds for it.
        fit_error: The largest error of that fit on the images.
        altered_error: The same, after every zero weight is changed to 0.18.
        projected_truth: `truth` along the spanned directions.
        projected_fitted: The fit there, which is unique.
        bends: Table 1's alpha.
        weight_norms: The norm of the fit to a quadratic target on the bent images.
        errors_on: Its root mean square error on them.
        errors_off: The same, 0.1 off along each normal.
    """

    rank: int
    singular_values: Floats
    truth: Floats = field(repr=False)
    fitted: Floats = field(repr=False)
    fit_error: float
    altered_error: float
    projected_truth: Floats = field(repr=False)
    projected_fitted: Floats = field(repr=False)
    bends: Floats
    weight_norms: Floats
    errors_on: Floats
    errors_off: Floats

    def __str__(self) -> str:
        columns = [
            ("alpha", self.bends, ".0e"),
            ("|w|", self.weight_norms, ".4g"),
            ("e1", self.errors_on, ".4g"),
            ("e2", self.errors_off, ".4g"),
        ]
        return "\n".join([f"rank {self.rank} of {len(self.truth)}", *plot.table(columns)])


def fetch_mnist_twos() -> Floats:
    """The 1,032 twos of the MNIST test set (LeCun, Cortes and Burges), downloaded from OpenML."""
    images, labels = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    return np.asarray(images[60_000:][labels[60_000:] == "2"], float)


@plain_errors
def image_study(
    images: ArrayLike | None = None, bends: ArrayLike = (1e-8, 1e-10, 1e-12), rng: Seed = 0
) -> ImageStudy:
    """Fit a linear target, then a quadratic one after bending the images out of their span.

    Args:
        images: One in each row, flat or not. By default `fetch_mnist_twos()`.
        bends: How strongly to bend.
        rng: A seed or a generator.
    """
    given = as_floats(fetch_mnist_twos() if images is None else images, "images")
    pixels = as_points(given.reshape(len(given), -1) if given.ndim > 2 else given, "images")
    generator, bends = np.random.default_rng(rng), as_floats(bends, "bends").ravel()
    truth = generator.standard_normal(pixels.shape[1])
    truth /= np.linalg.norm(truth)
    linear = affine_fit(pixels, pixels @ truth)
    normals = linear.flat_directions
    if not linear.rank:
        raise ValueError("images must hold at least two that differ")
    if not len(normals):
        raise ValueError(
            "the images span all of their pixels, so there is no flat direction to bend"
        )
    altered = pixels @ np.where(abs(linear.coef) < 1e-8, 0.18, linear.coef) + linear.intercept
    projected = affine_fit(pixels @ linear.directions.T, pixels @ truth)

    def quadratic(X: Floats) -> Floats:
        return np.asarray(0.02 * (X**2).sum(axis=1) + 0.01 * X.sum(axis=1))

    bending = pixels**2 @ generator.standard_normal(normals.shape).T @ normals
    outside, rows = pixels + 0.1 * normals.sum(axis=0), []
    for alpha in bends:
        fit = affine_fit(bent := pixels + alpha * bending, quadratic(bent))
        errors = (np.sqrt(np.mean((fit.predict(X) - quadratic(X)) ** 2)) for X in (bent, outside))
        rows.append([np.linalg.norm(fit.coef), *errors])
    norms, on, off = np.reshape(rows, (-1, 3)).T
    return ImageStudy(
        linear.rank,
        linear.singular_values,
        truth,
        linear.coef,
        float(abs(linear.predict(pixels) - pixels @ truth).max()),
        float(abs(altered - pixels @ truth).max()),
        linear.directions @ truth,
        projected.coef,
        bends,
        norms,
        on,
        off,
    )
