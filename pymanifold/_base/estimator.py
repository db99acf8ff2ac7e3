"""What the scikit-learn estimators share: reading X, and a stored form that holds plain data."""

import copy
from typing import Any, ClassVar
from uuid import uuid4

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .validation import as_rows, is_sparse, refuse_unreadable

Rows = Any

STORED_FORMAT = 1


def _apply(model: Any, method: str, row_shape: tuple[int, ...], block: Any) -> Any:
    return np.asarray(getattr(model, method)(block)) if len(block) else np.empty((0, *row_shape))


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Attributes that hold search structures are dropped from pickles and rebuilt on loading."""

    _rebuilt: ClassVar[tuple[str, ...]] = ()

    def _build(self) -> None:
        """Set the attributes in `_rebuilt` from the fitted ones."""

    def _read(self, X: Any, *, fitting: bool, sparse: bool = True, least: int = 1) -> Rows:
        """Finite float64 rows. When `fitting` they are a copy, which the estimator may keep."""
        # For a plain array, scikit-learn's checks would cost more than a small job does.
        plain = type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size
        if plain and len(X) >= least and not hasattr(self, "feature_names_in_"):
            if fitting:
                rows, self.n_features_in_ = as_rows(X.copy()), X.shape[1]
                return rows
            if X.shape[1] == self.n_features_in_:
                return as_rows(X)
        refuse_unreadable(X, "X")
        rows = validate_data(
            self,
            X,
            reset=fitting,
            accept_sparse=sparse and "csr",
            dtype=np.float64,
            order="C",
            ensure_min_samples=least,
        )
        if is_sparse(rows):
            return as_rows(rows)
        borrowed = rows is X or not rows.flags.owndata or hasattr(X, "__array__")
        return rows.copy() if (fitting and borrowed) or not rows.flags.aligned else rows

    def _on_blocks(self, method: str, X: Any, row_shape: tuple[int, ...]) -> Any:
        """If X is a Dask array, `method` applied lazily to each block of rows. Otherwise None."""
        if not (hasattr(X, "__dask_graph__") and hasattr(X, "map_blocks")):
            return None
        import dask
        import dask.array as da

        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise ValueError(f"X must have shape (n, {self.n_features_in_}), but has {X.shape}")
        # One key holds the model, so that each worker fetches it once and builds one index.
        model = dask.delayed(copy.copy(self), name=f"model-{uuid4().hex}", traverse=False)
        axes = "abc"[: len(row_shape)]
        return da.blockwise(
            _apply,
            "i" + axes,
            model,
            None,
            method,
            None,
            row_shape,
            None,
            X,
            "ij",
            new_axes=dict(zip(axes, row_shape, strict=True)),
            concatenate=True,
            meta=np.empty((0,) * (1 + len(axes))),
        )

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in self._rebuilt}
        return state | {"_format": STORED_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_format") > STORED_FORMAT:
            raise ValueError("this estimator was stored by a later pymanifold: upgrade to load it")
        self.__dict__.update(state)
        if self.__sklearn_is_fitted__():
            self._build()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_points")
