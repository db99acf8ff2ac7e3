"""The arguments of `LocallyLinearEmbedding` that decide its result, checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from .._base.memory import require_memory
from .._base.validation import as_choice, as_count, as_neighbor_count, as_positive, is_auto
from ..linalg.null_space import SolverSettings
from ..neighbors.metrics import METRICS

_METHODS = ("auto", "standard", "modified", "hessian", "ltsa")
_SOLVERS = ("auto", "arpack", "lobpcg", "dense")
_ALGORITHMS = ("auto", "approximate", "brute", "kd_tree", "ball_tree")


@dataclass(frozen=True)
class Settings:
    """None stands for "auto"."""

    method: str | None
    components: int
    dim: int
    dim_is_given: bool
    k: int | None
    eps: float | None
    reg: float | None
    c: float | str | None
    metric: str
    hessian_tol: float
    modified_tol: float
    solver: SolverSettings
    algorithm: str
    refine: bool
    seed: Any = field(compare=False)

    @classmethod
    def read(cls, given: Mapping[str, Any], shape: tuple[int, ...]) -> Self:
        n, features = shape
        components = as_count(given["n_components"], "n_components", 1, n - 1, f"n_samples = {n}")
        dim_name = "n_components" if given["dim"] is None else "dim"
        k, eps, reg, c = (given[name] for name in ("n_neighbors", "eps", "reg", "c"))
        method = as_choice(given["method"], "method", _METHODS)
        if not isinstance(given["refine"], bool | np.bool):
            raise ValueError(f"refine must be True or False, but got {given['refine']!r}")
        if c is not None:
            c = as_choice(c, "c", ("paper",)) if isinstance(c, str) else as_positive(c, "c")
        solver = as_choice(given["eigen_solver"], "eigen_solver", _SOLVERS)
        if solver == "dense":
            require_memory(16.0 * n * n, f"eigen_solver='dense' on {n:,} points", "use 'auto'")
        return cls(
            method=None if method == "auto" else method,
            components=components,
            dim=as_count(given[dim_name], dim_name, 1, features, f"n_features = {features}"),
            dim_is_given=given["dim"] is not None,
            k=None if is_auto(k, "n_neighbors") else as_neighbor_count(k, "n_neighbors", n),
            eps=None if eps is None else as_positive(eps, "eps"),
            reg=None if is_auto(reg, "reg") else as_positive(reg, "reg", or_zero=True),
            c=c,
            metric=as_choice(given["metric"], "metric", METRICS),
            hessian_tol=as_positive(given["hessian_tol"], "hessian_tol", or_zero=True),
            modified_tol=as_positive(given["modified_tol"], "modified_tol", or_zero=True),
            solver=SolverSettings(
                name=solver,
                tolerance=as_positive(given["tol"], "tol", or_zero=True),
                restarts=as_count(given["max_iter"], "max_iter"),
            ),
            algorithm=as_choice(given["neighbors_algorithm"], "neighbors_algorithm", _ALGORITHMS),
            refine=bool(given["refine"]),
            seed=given["random_state"],
        )

    @property
    def least_neighbors(self) -> int:
        if self.method == "hessian":
            return self.dim * (self.dim + 3) // 2 + 1
        return 1 if self.method == "standard" else self.dim + 1

    @property
    def radius(self) -> float | None:
        """`eps` as a Euclidean length."""
        return None if self.eps is None else METRICS[self.metric].to_length(self.eps)
