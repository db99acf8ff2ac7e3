"""Names for the kinds of array that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

# NumPy's stubs lose the element type in most arithmetic, so these name the intent only.
type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Bools = NDArray[Any]
type Sparse = Any  # a SciPy sparse array. SciPy ships no types.
type Rows = Any  # one point in each row, dense or CSR
type MatrixLike = ArrayLike | Sparse  # what users pass where sparse input is allowed
type Seed = int | np.random.Generator | None
