"""A progress bar that long computations move, if their caller has opened one."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

lazy from tqdm import tqdm

_bar: ContextVar[Any] = ContextVar("pymanifold_progress", default=None)


@contextmanager
def progress_bar(shown: bool, delay: float = 0.0) -> Iterator[None]:
    """Show progress on standard error, once `delay` seconds have passed."""
    if not shown:
        yield
        return
    layout = "{desc:<16}{percentage:3.0f}%|{bar}| {elapsed}"
    with tqdm(total=1.0, delay=delay, bar_format=layout, miniters=0) as bar, _bar.set(bar):
        yield
        report("done", 1.0)


def report(stage: str, fraction: float) -> None:
    """Name the stage, and move the bar. A stage that is tried again does not move it back."""
    if (bar := _bar.get()) is not None:
        bar.set_description_str(stage, refresh=False)
        bar.update(max(0.0, min(fraction, 1.0) - bar.n))
