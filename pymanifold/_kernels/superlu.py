"""SciPy's sparse L U, which the fallback and the pivoting solver share."""

from typing import Any

lazy from scipy.sparse.linalg import splu

from .._types import Sparse
from .threads import interruptible


def superlu(matrix: Sparse, *, long: bool, **options: float) -> Any:
    """As `splu`, but every failed allocation is a MemoryError."""
    try:
        return interruptible(lambda: splu(matrix, **options), long=long)
    except RuntimeError as error:
        if "alloc" in str(error).lower():
            raise MemoryError(str(error)) from error
        raise
    except SystemError as error:
        # SuperLU reports the bytes that it held in an int. Past 2 GB that turns negative, which
        # SciPy takes for a bad argument.
        raise MemoryError(str(error)) from error
