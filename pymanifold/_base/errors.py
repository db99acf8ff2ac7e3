"""What a public call may raise or warn of."""

import os
import warnings
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np

from .storage import State, Stored

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class ConvergenceError(Stored, RuntimeError):  # type: ignore[misc]
    """An iteration did not reach its tolerance. No partial result is returned."""

    def _to_stored(self) -> State:
        return vars(self) | {"args": self.args}

    def _from_stored(self, state: State) -> None:
        for name, value in state.items():
            setattr(self, name, value)


def warn(message: str) -> None:
    """Warn at the first line outside this package."""
    warnings.warn(message, stacklevel=2, skip_file_prefixes=(_PACKAGE,))


def plain_errors[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Make a public function explain the failures of LAPACK and of the allocator."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                f"{function.__qualname__} met a matrix that it cannot solve ({error}): the data "
                "is too degenerate for these settings, or spans too many orders of magnitude"
            ) from error
        except MemoryError as error:
            raise ValueError(
                f"{function.__qualname__} ran out of memory: use fewer points or fewer neighbours"
            ) from error

    return call
