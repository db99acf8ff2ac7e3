"""Tables and drawings from plain arrays. Matplotlib loads on first use."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
lazy import matplotlib.pyplot as plt
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from .._types import Floats

_MARKERS = "o_x+s^v"


def table(columns: Sequence[tuple[str, Floats | None, str]]) -> list[str]:
    """Lines of text from (heading, values, format) for each column that has values."""
    cells = [
        [name, *(format(v if v.imag else v.real, style) for v in values.tolist())]
        for name, values, style in columns
        if values is not None
    ]
    padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
    return ["  ".join(row) for row in zip(*padded, strict=True)]


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.2, 4.0)
) -> tuple[Figure, list[Axes]]:
    """A figure and its flat array of axes, each of `size` inches."""
    figure, axes = plt.subplots(
        rows,
        columns,
        figsize=(size[0] * columns, size[1] * rows),
        layout="constrained",
        squeeze=False,
    )
    return figure, list(axes.flat)


def save(figure: Figure, path: str | PathLike[str]) -> None:
    try:
        figure.savefig(path, dpi=110)
    finally:
        plt.close(figure)


def by_index(axes: Axes, series: Mapping[str, Floats], label: str, first: int = 1) -> None:
    """Sequences of eigenvalues or errors, against their number."""
    for position, (name, values) in enumerate(series.items()):
        marker = _MARKERS[position % len(_MARKERS)]
        numbers = np.arange(len(values)) + first
        axes.plot(
            numbers, np.real(values), marker, label=name, markersize=5, markerfacecolor="none"
        )
    axes.set(xlabel="eigenvalue number", ylabel=label)
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize=9)


def curves(axes: Axes, x: Floats, series: Mapping[str, Floats], **settings: Any) -> None:
    for name, values in series.items():
        axes.plot(x, values, label=name)
    axes.set(**settings)
    axes.grid(alpha=0.25)
    axes.legend()


def field(axes: Axes, points: Floats, values: Floats, title: str, pixels: int = 130) -> None:
    """A function on plane points, averaged into pixels."""
    totals, *edges = np.histogram2d(points[:, 0], points[:, 1], pixels, weights=np.real(values))
    counts = np.histogram2d(points[:, 0], points[:, 1], pixels)[0]
    image = np.ma.masked_where(counts == 0, totals / np.maximum(counts, 1))
    limit, extent = abs(image).max(), (edges[0][0], edges[0][-1], edges[1][0], edges[1][-1])
    axes.imshow(image.T, origin="lower", extent=extent, cmap="RdBu_r", vmin=-limit, vmax=limit)
    axes.set_title(title, fontsize=9)
    axes.set_axis_off()


def scatter(axes: Axes | None, coordinates: Floats, color: Any, labels: Sequence[str]) -> Axes:
    """The first two coordinates, or the only one against the row number."""
    axes = new_figure()[1][0] if axes is None else axes
    if coordinates.shape[1] == 1:
        coordinates = np.column_stack([np.arange(len(coordinates)), coordinates])
        labels = ["row", *labels]
    if color is not None and np.ndim(color) == 1 and np.asarray(color).dtype.kind in "OSU":
        color = np.unique(np.asarray(color, str), return_inverse=True)[1]
    size = float(np.clip(20_000 / len(coordinates), 0.5, 20))
    x, y = coordinates[:, :2].T
    axes.scatter(x, y, c=color, s=size, linewidths=0, rasterized=True)
    axes.set(xlabel=labels[0], ylabel=labels[1])
    return axes
