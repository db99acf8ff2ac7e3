"""The `pymanifold` command."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ._base import plot
from ._base.errors import ConvergenceError
from ._base.progress import progress_bar
from ._kernels import backend, simd_level
from ._kernels.threads import thread_count
from ._types import Floats

_PAPER_SIZES = {"interval": (20_000, 8), "disc": (400, 48)}  # grid and count
_QUIET_SECONDS = 1.0


def _info(arguments: argparse.Namespace) -> None:
    from importlib.metadata import version

    print(f"version  {version('pymanifold-learn')}")
    print(f"backend  {backend()}\nSIMD     {simd_level()}\nthreads  {thread_count()}")


def _compare(arguments: argparse.Namespace) -> None:
    from .spectra.compare import compare_spectra
    from .spectra.domains import Disc, Interval

    for path in (arguments.plot, arguments.json):
        if path not in (None, "-") and not Path(path).absolute().parent.is_dir():
            raise ValueError(f"cannot write {path}: its folder does not exist")
    grid, count = _PAPER_SIZES[arguments.domain]
    with progress_bar(sys.stderr.isatty(), _QUIET_SECONDS):
        found = compare_spectra(
            Interval() if arguments.domain == "interval" else Disc(),
            grid if arguments.grid is None else arguments.grid,
            arguments.eps,
            count if arguments.count is None else arguments.count,
            arguments.boundary,
        )
    text = json.dumps(found.to_dict(), indent=2)
    print(text if arguments.json == "-" else found)
    if arguments.json not in (None, "-"):
        Path(arguments.json).write_text(text + "\n", encoding="utf-8")
    if arguments.plot:
        plot.save(found.plot(), arguments.plot)


def _read_images(path: Path) -> Floats:
    try:
        stored = np.load(path)
    except (ValueError, EOFError, BadZipFile) as error:
        raise ValueError(f"{path} is not a .npy or .npz file of numbers") from error
    if isinstance(stored, np.ndarray):
        return stored
    with stored:
        if "images" not in stored:
            raise ValueError(f"{path} must hold an array named 'images', but holds {stored.files}")
        images, labels = stored["images"], stored.get("labels")
    if labels is None:
        return np.asarray(images)
    twos = labels.ravel().astype(float) == 2
    if len(twos) != len(images) or not twos.any():
        raise ValueError(f"the labels in {path} must be one digit for each image, and include a 2")
    return np.asarray(images[twos])


def _reproduce(arguments: argparse.Namespace) -> None:
    from .studies import boundary_figures, fetch_mnist_twos, image_study, regression_figures

    folder: Path = arguments.folder
    images = None if arguments.images is None else _read_images(arguments.images)
    folder.mkdir(parents=True, exist_ok=True)

    def save(figures: Iterable[tuple[str, Any]]) -> None:
        for name, figure in figures:
            plot.save(figure, path := folder / f"{name}.png")
            print(path, flush=True)

    if arguments.paper != "regression":
        save(boundary_figures.figures())
    if arguments.paper == "boundary":
        return
    save(regression_figures.curve_figures())
    try:
        study = image_study(fetch_mnist_twos() if images is None else images)
    except OSError as error:
        raise OSError(
            f"MNIST could not be fetched ({error}), so Figures 3 and 4 and Table 1 of the "
            "regression paper are missing: give a file with --images"
        ) from error
    save(regression_figures.image_figures(study))
    (table := folder / "regression-table-1.txt").write_text(f"{study}\n", encoding="utf-8")
    print(table)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pymanifold", description="LLE spectra and regression on manifolds."
    )
    commands = parser.add_subparsers(required=True, metavar="command")
    info = commands.add_parser("info", help="show the version, backend, SIMD level and threads")
    info.set_defaults(run=_info)

    compare = commands.add_parser("compare", help="compare the LLE spectrum with that of D_eps")
    compare.set_defaults(run=_compare)
    compare.add_argument("domain", choices=list(_PAPER_SIZES))
    compare.add_argument(
        "--grid", type=int, metavar="M", help="points a side (interval 20000, disc 400)"
    )
    compare.add_argument("--eps", type=float, default=0.05, help="radius of a neighbourhood (0.05)")
    compare.add_argument("--count", type=int, help="how many eigenvalues (interval 8, disc 48)")
    compare.add_argument(
        "--boundary",
        choices=["regular", "dirichlet"],
        default="regular",
        help="dirichlet clips the matrix",
    )
    compare.add_argument(
        "--json", nargs="?", const="-", metavar="FILE", help="print JSON, or write it to FILE"
    )
    compare.add_argument("--plot", metavar="FILE", help="draw the comparison, such as spectrum.png")

    reproduce = commands.add_parser("reproduce", help="draw the figures of both papers")
    reproduce.set_defaults(run=_reproduce)
    reproduce.add_argument(
        "folder", nargs="?", type=Path, default=Path("figures"), help="where to put them (figures)"
    )
    reproduce.add_argument("--paper", choices=["boundary", "regression"], help="only this paper")
    reproduce.add_argument(
        "--images",
        type=Path,
        metavar="FILE",
        help="a .npy of images, or a .npz with 'images' and, to pick the twos, 'labels' "
        "(default: fetch MNIST)",
    )
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (ValueError, OSError, ConvergenceError) as error:
        print(f"pymanifold: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
