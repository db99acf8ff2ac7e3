"""Array aliases, and what public classes have in common."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

# NumPy's stubs lose the element type in most arithmetic, so these name the intent only.
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any
Seed: TypeAlias = "int | np.random.Generator | None"  # quoted: numpy.random is slow to load

_Class = TypeVar("_Class", bound=type)

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        """Python 3.11's takes a lock that all instances share. A fork can leave that one held."""

        def __init__(self, compute):
            self._compute, self.__doc__ = compute, compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class Deferred:
    """A dataclass field that may be given as a function, which is called when it is first read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, instance: object, value: Any) -> None:
        if value is self:  # a dataclass takes a descriptor for the field's default
            raise TypeError(f"{type(instance).__name__} needs the argument {self._name!r}")
        vars(instance)[self._name] = value

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        if callable(value := vars(instance)[self._name]):
            value = vars(instance)[self._name] = value()
        return value


def public(cls: _Class) -> _Class:
    """Report `pymanifold` as the class's module, so that pickles survive a move of files."""
    cls.__module__ = "pymanifold"
    return cls


@public
class ConvergenceError(RuntimeError):
    """An iteration did not reach its tolerance. No partial result is returned."""


class Result:
    """A dataclass whose repr shows large arrays by their shape."""

    def __repr__(self) -> str:
        def shown(value: object) -> str:
            if not isinstance(value, np.ndarray):
                return repr(value)
            if value.ndim > 1 and value.size > 9:
                return f"<array of shape {value.shape}>"
            return np.array2string(value, precision=6, threshold=9, separator=", ")

        parts = (
            f"{field.name}={shown(getattr(self, field.name))}"
            for field in fields(self)  # type: ignore[arg-type]
            if field.repr
        )
        return f"{type(self).__name__}({', '.join(parts)})"
