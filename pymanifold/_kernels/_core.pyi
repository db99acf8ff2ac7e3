from collections.abc import Callable

from .._types import Floats, Ints
from .protocol import CsrArrays

def best_level() -> int: ...
def use_settings(settings: Callable[[], tuple[int, bool]], /) -> None: ...

class _BallSearcher:
    def balls(
        self,
        queries: Floats | None,
        radii: Floats,
        keep_self: bool,
        indptr: Ints,
        indices: Ints | None,
        distances: Floats | None,
        /,
    ) -> None: ...

class Grid(_BallSearcher):
    def __init__(self, points: Floats, origin: Floats, cell: float, shape: Ints, /) -> None: ...
    def crowding(self) -> float: ...
    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints, /) -> None: ...

class BruteForce:
    def __init__(self, points: Floats, centre: Floats, scale: float, /) -> None: ...
    def for_balls(self) -> _BallSearcher: ...
    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints, /) -> None: ...

class Tree(_BallSearcher):
    def __init__(self, points: Floats, projected: bool, /) -> None: ...
    def nearest(self, queries: Floats | None, distances: Floats, indices: Ints, /) -> int: ...
    def nearest_in_full(
        self,
        queries: Floats | None,
        full_points: Floats,
        full_queries: Floats | None,
        slack: float,
        distances: Floats,
        indices: Ints,
        /,
    ) -> int: ...

class SparseBruteForce:
    def __init__(self, rows: CsrArrays, columns: CsrArrays, /) -> None: ...
    def nearest(
        self, queries: CsrArrays, own: bool, distances: Floats, indices: Ints, /
    ) -> None: ...
    def balls(
        self,
        queries: CsrArrays,
        own: bool,
        radii: Floats,
        indptr: Ints,
        indices: Ints | None,
        distances: Floats | None,
        /,
    ) -> None: ...
    def measure(
        self, queries: CsrArrays, first: Ints, second: Ints, distances: Floats, /
    ) -> None: ...

class Factor:
    def __init__(self, indptr: Ints, indices: Ints, symmetric: bool, /) -> None: ...
    def bytes(self) -> int: ...
    def factorize(self, indptr: Ints, indices: Ints, values: Floats, shift: Floats, /) -> int: ...
    def solve(self, right: Floats, transpose: bool, solution: Floats, /) -> None: ...
    def step(
        self, x: Floats, out: Floats, weighted: float, same: float, previous: float, /
    ) -> None: ...

def magnitude(values: Floats, /) -> float: ...
def lle_weights(
    points: Floats,
    centres: Floats,
    indptr: Ints,
    indices: Ints,
    c: float,
    reg: float,
    subtract: bool,
    weights: Floats,
    failed: Ints,
    /,
) -> None: ...
def assemble_pattern(neighbors: Ints, pattern: Ints, /) -> None: ...
def sparse_product(
    indptr: Ints,
    indices: Ints,
    weights: Floats,
    x: Floats,
    out: Floats,
    weighted: float,
    same: float,
    previous: float,
    /,
) -> None: ...
def line_product(
    positions: Floats,
    windows: Ints,
    groups: Ints,
    level: Floats,
    slope: Floats,
    x: Floats,
    out: Floats,
    weighted: float,
    same: float,
    previous: float,
    /,
) -> None: ...
def lattice_product(
    line_starts: Ints,
    positions: Ints,
    line_length: int,
    stencil: Ints,
    level: Floats,
    slope: Floats,
    x: Floats,
    out: Floats,
    weighted: float,
    same: float,
    previous: float,
    /,
) -> None: ...
def frobenius_chain(
    tables: Floats,
    problems: Floats,
    tolerance: float,
    ends: Floats,
    coefficients: Floats | None,
    unconverged: Ints,
    /,
) -> None: ...
def stack_rows(
    indptr: Ints,
    indices: Ints,
    values: Floats,
    height: int,
    starts: Ints,
    columns: Ints | None,
    stacked: Floats | None,
    /,
) -> None: ...
def sum_blocks(
    members: Ints, blocks: Floats, indptr: Ints, indices: Ints | None, values: Floats | None, /
) -> None: ...
def centred_triangle(
    points: Floats,
    targets: Floats,
    weights: Floats | None,
    means: Floats,
    triangle: Floats | None,
    /,
) -> None: ...
def local_pca(
    points: Floats,
    members: Ints,
    weights: Floats | None,
    centres: Floats | None,
    variances: Floats,
    scores: Floats | None,
    axes: Floats | None,
    /,
) -> None: ...
def fit_charts(
    points: Floats,
    targets: Floats,
    sample_weights: Floats | None,
    queries: Floats,
    distances: Floats,
    neighbors: Ints,
    dimension: int,
    quadratic: bool,
    ridges: Floats,
    values: Floats,
    gradients: Floats | None,
    spreads: Floats | None,
    details: Floats | None,
    frames: Floats | None,
    bending: Floats | None,
    /,
) -> None: ...
