from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[np.float64]
_Indices: TypeAlias = NDArray[np.intp]

has_openmp: bool
instruction_set: str
instruction_sets: tuple[str, ...]

def thread_count() -> int: ...

# Operators and matrices

class Operator:
    size: int
    def __call__(self, vectors: _Floats) -> _Floats: ...

class Diagonal(Operator):
    def __init__(self, array: _Floats) -> None: ...

class DenseOperator(Operator):
    def __init__(self, array: _Floats) -> None: ...

class PythonOperator(Operator):
    def __init__(self, function: Callable[[_Floats], _Floats], size: int) -> None: ...

class Modified(Operator):
    def __init__(
        self,
        base: Operator,
        ridge: _Floats | None = None,
        direction: _Floats | None = None,
        probe: _Floats | None = None,
        of_output: bool = False,
    ) -> None: ...

class Panels:
    array: NDArray[Any]
    shape: tuple[int, int]
    def __init__(self, rows: int, columns: int, single: bool = False) -> None: ...
    @staticmethod
    def from_array(matrix: _Floats) -> Panels: ...
    def to_array(self) -> _Floats: ...
    def squared_norms(self, first: int = 0) -> _Floats: ...
    def product(self, vectors: _Floats, transposed: bool = False) -> _Floats: ...

class Triangle(Operator):
    array: NDArray[Any]
    def __init__(self, size: int, single: bool = False) -> None: ...
    @staticmethod
    def zeros(size: int, single: bool = False) -> Triangle: ...
    def copy(self, single: bool = False) -> Triangle: ...
    def panel(self, index: int) -> _Floats: ...
    def to_array(self) -> _Floats: ...
    def add_diagonal(self, values: _Floats) -> None: ...
    def diagonal(self) -> _Floats: ...
    def add_outer(self, factor: Panels, subtract: bool = False) -> None: ...
    def add_gram(self, factor: Panels, row_scale: _Floats) -> None: ...

class CholeskySolve(Operator):
    def __init__(self, factor: Triangle, forward: bool = True, backward: bool = True) -> None: ...

class WoodburySolve(Operator):
    def __init__(self, low_rank: Panels, diagonal: _Floats, factor: Triangle) -> None: ...

def factorize(matrix: Triangle) -> bool: ...
def divide(rows: Panels, factor: Triangle, first: int = 0, upper: bool = False) -> None: ...
def inverse_root(factor: Triangle) -> Panels: ...

# Kernels

class Points:
    single: bool
    norms: _Floats
    terms: int
    def __init__(
        self,
        shape: tuple[int, int],
        values: _Floats,
        structure: tuple[NDArray[np.int32], NDArray[np.int64]] | None = None,
        centre: _Floats | None = None,
        scale: _Floats | None = None,
        single: bool = False,
        absolute: bool = False,
    ) -> None: ...
    @staticmethod
    def precomputed(matrix: _Floats, single: bool) -> Points: ...

class TiledKernel(Operator):
    points: Points
    entry_cost: float
    def __init__(
        self,
        points: Points,
        formula: str,
        gamma: float = 1.0,
        coef0: float = 0.0,
        degree: int = 1,
        differences: bool = False,
        far: float = ...,
    ) -> None: ...
    def block(self, others: Points | None = None, index: _Indices | None = None) -> _Floats: ...
    def product(self, others: Points | None, vectors: _Floats, bounds: _Indices) -> _Floats: ...
    def triangle(self, index: _Indices | None = None) -> Triangle: ...
    def fill(
        self, panels: Panels, others: Points | None = None, index: _Indices | None = None, first: int = 0
    ) -> None: ...

def compress(X: _Floats) -> tuple[_Floats, tuple[NDArray[np.int32], NDArray[np.int64]]]: ...

# Solvers

class Status:
    running: int
    converged: int
    stalled: int
    broke_down: int

class Loop:
    status: int
    steps: int
    figure: float
    history: _Floats

def advance(loop: Loop, budget: int) -> int: ...

class ConjugateGradient(Loop):
    solution: _Floats
    norms: _Floats
    products: int
    def __init__(
        self,
        matrix: Operator,
        right_sides: _Floats,
        goals: _Floats,
        figure_scales: _Floats,
        preconditioner: Operator | None = None,
        weights: _Floats | None = None,
    ) -> None: ...

class StoredGram:
    def __init__(self, gram: Triangle) -> None: ...

class ShrinkingGram(StoredGram): ...

class LazyGram:
    def __init__(self, columns: Panels, batch: int, batches: int) -> None: ...

class ForwardSelection(Loop):
    def __init__(
        self,
        gram: StoredGram | LazyGram,
        norms: _Floats,
        dots: _Floats,
        floors: _Floats,
        limit: int,
        strict: bool,
        forced: Sequence[int] | _Indices = (),
    ) -> None: ...
    def terms(self) -> tuple[_Indices, _Floats, _Floats]: ...
    def revisit(self, least_gain: float) -> int: ...

class SMO(Loop):
    solution: _Floats
    biases: list[float]
    gap: float
    state: _Floats
    def __init__(
        self,
        exact: TiledKernel,
        rough: TiledKernel | None,
        errors: tuple[float, float],
        rows: _Indices,
        linear: _Floats,
        low: _Floats,
        high: _Floats,
        start: _Floats | float,
        tol: float,
        max_steps: int,
        epsilon: float = 0.0,
        split: int | None = None,
        ridge: _Floats | None = None,
        whole: bool = False,
        second_order: bool = True,
        shrinking: bool = True,
        traced: bool = False,
        cache_bytes: float = 0.0,
        known: _Floats | None = None,
        alone: bool = True,
    ) -> None: ...

def resume(programme: Any, old: Any, state: _Floats) -> tuple[_Floats, _Floats]: ...
def advance_together(loops: Sequence[SMO], budget: int) -> None: ...

# Scans

def all_finite(values: _Floats) -> bool: ...
def is_canonical(indices: NDArray[Any], starts: NDArray[Any], rows: int, columns: int) -> bool: ...
def column_moments(X: _Floats, weights: _Floats | None) -> tuple[_Floats, _Floats]: ...
def size_and_asymmetry(matrix: _Floats) -> tuple[float, float]: ...
def count_votes(decisions: _Floats, classes: int, zero_wins: bool) -> tuple[_Floats, _Floats]: ...
def row_norms(vectors: _Floats, weights: _Floats | None) -> _Floats: ...
def normalize_rows(vectors: _Floats, shares: _Floats | None) -> tuple[_Floats, _Floats, _Floats]: ...
