"""Figures 2 to 6 of the regression paper."""

from collections.abc import Iterator

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from .._base import plot
from .._types import Floats
from ..regression.affine import affine_fit
from ..theory import plane_curve_solution
from .images import ImageStudy

_SIZE, _POINTS, _KAPPA = 0.1, 1000, 0.1
_VALUE, _GRADIENT, _HESSIAN = 10.0, np.array([3.0, 4.0]), np.array([[4.0, 6.0], [6.0, 4.0]])


def parabola_fit(kappa: float, noise: float = 0.0) -> tuple[Floats, Floats]:
    """The paper's sample of y = kappa x^2, and the w_x, w_y and b of its fit."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-_SIZE, _SIZE, _POINTS)
    points = np.column_stack([x, kappa * x**2 + noise * rng.standard_normal(_POINTS)])
    fit = affine_fit(
        points, _VALUE + points @ _GRADIENT + ((points @ _HESSIAN) * points).sum(axis=1) / 2
    )
    return points, np.append(fit.coef, fit.intercept)


def _solutions(values: Floats, label: str, cases: list[tuple[float, float]]) -> Figure:
    fitted = np.array([parabola_fit(*case)[1] for case in cases])
    target = _VALUE, _GRADIENT, _HESSIAN
    limits = (plane_curve_solution(k, *target, size=_SIZE, noise=noise) for k, noise in cases)
    theory = np.array([np.append(w, b) for w, b in limits])
    figure, axes = plot.new_figure(1, 3, (3.9, 3.4))
    for column, (panel, name) in enumerate(zip(axes, ("$w_x$", "$w_y$", "$b$"), strict=True)):
        panel.plot(values, fitted[:, column], "o", markersize=3, label="fit")
        plot.curves(
            panel,
            values,
            {"leading order": theory[:, column]},
            xscale="log",
            xlabel=label,
            title=name,
        )
        panel.ticklabel_format(axis="y", useOffset=False)
    return figure


def _noisy_samples() -> Figure:
    figure, axes = plot.new_figure(1, 3, (3.9, 3.4))
    for panel, noise in zip(axes, (0, 1e-3, 2e-3), strict=True):
        points, solution = parabola_fit(_KAPPA, noise)
        plot.scatter(panel, points, None, ["x", "y"])
        panel.set(ylim=(-0.008, 0.008), title=f"$\\sigma$ = {noise:g}, $w_y$ = {solution[1]:.2f}")
    return figure


def curve_figures() -> Iterator[tuple[str, Figure]]:
    kappas, noises = np.geomspace(1e-3, 10, 25), np.geomspace(1e-6, 1, 31)
    yield "regression-figure-2", _solutions(kappas, "$\\kappa$", [(kappa, 0.0) for kappa in kappas])
    yield (
        "regression-figure-5",
        _solutions(noises, "$\\sigma$", [(_KAPPA, noise) for noise in noises]),
    )
    yield "regression-figure-6", _noisy_samples()


def _weights(panel: Axes, fitted: Floats, truth: Floats, title: str, label: str) -> None:
    panel.plot(fitted, ".", markersize=3, label="$w$")
    panel.plot(fitted - truth, ".", markersize=3, label="$w - u$")
    panel.set(xlabel=label, title=title)
    panel.legend()


def image_figures(study: ImageStudy) -> Iterator[tuple[str, Figure]]:
    figure, (left, right) = plot.new_figure(1, 2)
    _weights(left, study.fitted, study.truth, f"least norm: error {study.fit_error:.0e}", "pixel")
    altered = np.where(abs(study.fitted) < 1e-8, 0.18, study.fitted)
    _weights(
        right,
        altered,
        study.truth,
        f"zeros changed to 0.18: error {study.altered_error:.0e}",
        "pixel",
    )
    yield "regression-figure-3", figure

    figure, (left, right) = plot.new_figure(1, 2)
    left.semilogy(np.maximum(study.singular_values, 1e-17 * study.singular_values[0]))
    left.set(xlabel="direction", title=f"singular values: rank {study.rank}")
    _weights(
        right,
        study.projected_fitted,
        study.projected_truth,
        "within the span, the fit is unique",
        "direction",
    )
    yield "regression-figure-4", figure
