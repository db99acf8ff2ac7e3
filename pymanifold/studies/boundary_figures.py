"""Figures 1 to 7 of the boundary paper, at its sizes."""

from collections.abc import Iterator

lazy from matplotlib.figure import Figure
lazy from matplotlib.patches import Circle

from .._base import plot
from ..spectra.compare import CAVEAT, Comparison, compare_spectra
from ..spectra.domains import Disc, Interval
from ..spectra.limit.operator import LimitOperator

_EPS = 0.05


def _regions() -> Figure:
    eps = 0.3  # wide enough to see
    degenerate = LimitOperator(Disc(), eps).degenerate_depth
    figure, axes = plot.new_figure(1, 2, (4.2, 4.4))
    panels = [
        (eps, "boundary layer $M_\\epsilon$", "$M \\setminus M_\\epsilon$"),
        (degenerate, "hyperbolic region $M_-$", "elliptic region $M_+$"),
    ]
    for panel, (depth, rim, middle) in zip(axes, panels, strict=True):
        panel.add_patch(Circle((0, 0), 1, facecolor="#f4a582", edgecolor="black"))
        panel.add_patch(
            Circle((0, 0), 1 - depth, facecolor="#d1e5f0", edgecolor="black", linestyle="--")
        )
        panel.text(0, 0, middle, ha="center")
        panel.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), aspect="equal", title=f"orange: {rim}")
        panel.set_axis_off()
    figure.suptitle(f"$\\epsilon$ = {eps}. On the right, the dashed circle is $\\Gamma$.")
    return figure


def _interval_vectors(found: Comparison) -> Figure:
    figure, (axes,) = plot.new_figure(size=(7.5, 4.4))
    series = {
        f"{value:z.4f}": vector
        for value, vector in zip(found.matrix[:5], found.vectors.T, strict=False)
    }
    plot.curves(
        axes,
        found.points[:, 0],
        series,
        xlabel="x",
        title="Eigenvectors of $I - W$, by eigenvalue / $\\epsilon^2$",
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


def _convergence(runs: list[Comparison], scaled: bool) -> Figure:
    figure, (left, right) = plot.new_figure(1, 2)
    names = [f"{len(run.points):,} points" for run in runs]
    spectra = {name: run.matrix for name, run in zip(names, runs, strict=True)}
    errors = {
        n: r.scaled_errors if scaled else r.relative_errors
        for n, r in zip(names, runs, strict=True)
    }
    plot.by_index(left, spectra | {"$D_\\epsilon$": runs[0].operator}, "eigenvalue")
    plot.by_index(
        right, errors, "|matrix $-\\ D_\\epsilon$| / $D_\\epsilon" + ("^{3/2}$" if scaled else "$")
    )
    figure.supxlabel(CAVEAT, fontsize=9)
    return figure


def _caption(found: Comparison, j: int) -> str:
    return f"no. {j + 1}: $\\lambda$ = {found.operator[j]:.4f}, error {found.vector_errors[j]:.4f}"


def _interval_functions(found: Comparison) -> Figure:
    figure, axes = plot.new_figure(2, 2, (5.0, 3.0))
    for j, panel in enumerate(axes, 1):
        panel.plot(
            found.points[:, 0], found.vectors[:, j], color="0.75", linewidth=5, label="eigenvector"
        )
        plot.curves(
            panel,
            found.points[:, 0],
            {"eigenfunction": found.functions[:, j]},
            title=_caption(found, j),
        )
        panel.set_ylim(-1.1, 1.55)
        panel.legend(loc="upper center", ncols=2)
    return figure


def _disc_vectors(found: Comparison) -> Figure:
    figure, axes = plot.new_figure(6, 8, (1.5, 1.65))
    for panel, value, vector in zip(axes, found.matrix, found.vectors.T, strict=True):
        plot.field(panel, found.points, vector, f"{value:z.4f}")
    return figure


def _disc_functions(found: Comparison) -> Figure:
    figure, axes = plot.new_figure(2, 2, (3.8, 3.8))
    for panel, j in zip(axes, (3, 6, 17, 27), strict=True):
        plot.field(panel, found.points, found.functions[:, j], _caption(found, j))
    return figure


def figures() -> Iterator[tuple[str, Figure]]:
    yield "boundary-figure-1", _regions()
    runs = [compare_spectra(Interval(), n, _EPS, 8) for n in (5000, 10_000, 20_000)]
    yield "boundary-figure-2", _interval_vectors(runs[-1])
    yield "boundary-figure-3", _convergence(runs, scaled=True)
    yield "boundary-figure-4", _interval_functions(runs[-1])
    runs = [compare_spectra(Disc(), m, _EPS, 48) for m in (200, 283, 400)]
    yield "boundary-figure-5", _disc_vectors(runs[-1])
    yield "boundary-figure-6", _convergence(runs, scaled=False)
    yield "boundary-figure-7", _disc_functions(runs[-1])
