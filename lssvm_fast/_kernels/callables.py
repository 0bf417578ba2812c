"""Operators for a kernel that is the caller's own function."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels.operators import Footprint, KernelOperator, PrecomputedOperator
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import PANEL_ROWS, Matrix, Operator, PythonOperator, SymmetricMatrix
from lssvm_fast._machine import Budget
from lssvm_fast._validation import Floats, Indices, Rows, bytes_of, check_symmetric, dense

WHOLE_ROWS = 512  # up to here, one call for the whole matrix is cheaper than several for its blocks
BLOCK_ENTRIES = 2**19  # in one call, unless a single panel of rows has more
COPIES = 4  # of a block, that the function and we are taken to make between us
ENTRY_COST = 1000.0  # multiply-adds: NumPy's several passes over a block, at the speed of memory

KernelFunction: TypeAlias = Callable[[Rows, Rows], Any]


class CallableOperator(KernelOperator):
    """The function's whole matrix is stored when a solver first needs it."""

    calls_python = True

    def __init__(self, function: KernelFunction, X: Rows) -> None:
        self.size = self.values_per_row = X.shape[0]
        self._function = function
        self._X = X.copy()  # some functions write to their arguments, and compiled ones often insist that they could

    def _evaluate(self, left: Rows, right: Rows) -> Floats:
        block = np.asarray(dense(self._function(left, right)), dtype=np.float64, order="C")
        if block.shape != (left.shape[0], right.shape[0]):
            raise ValueError(
                f"kernel returned shape {block.shape} for blocks of {left.shape[0]} and {right.shape[0]} rows. "
                "It must take two blocks of rows, and return a value for each pair."
            )
        if not _core.all_finite(block):
            raise ValueError("kernel returned NaN or infinity.")
        return block

    def _square(self, X: Rows) -> Floats:
        return check_symmetric(self._evaluate(X, X), "kernel's matrix")

    @lazy
    def compiled(self) -> KernelOperator:
        Budget.of("auto").less(8 * self.size**2, "SMO with a callable kernel", "Use a built-in kernel.")
        return PrecomputedOperator(self._square(self._X))

    @property
    def diagonal(self) -> Floats:
        return self.compiled.diagonal

    @property
    def bound(self) -> float:
        return self.compiled.bound

    def tiled(self, single: bool = False) -> _core.TiledKernel:
        return self.compiled.tiled(single)

    def cross(self, X: Rows, single: bool = False) -> Floats:
        return self._evaluate(X, self._X)


class BlockedCallableOperator(CallableOperator):
    """For many rows: all but SMO evaluate the function on blocks."""

    def __init__(self, function: KernelFunction, X: Rows) -> None:
        super().__init__(function, X)
        self.entry_cost = ENTRY_COST + X.size / self.size

    def _blocks(self, rows: int) -> list[slice]:
        panels = max(1, min(BLOCK_ENTRIES // self.size, WHOLE_ROWS) // PANEL_ROWS)
        return [slice(top, top + panels * PANEL_ROWS) for top in range(0, rows, panels * PANEL_ROWS)]

    @lazy
    def diagonal(self) -> Floats:
        return np.concatenate([self._square(self._X[rows]).diagonal().copy() for rows in self._blocks(self.size)])

    @lazy
    def bound(self) -> float:
        return float(np.abs(self.diagonal).max())  # true of any definite kernel

    def product(self, single: bool = False) -> Operator:
        def multiply(vectors: Floats) -> Floats:
            return np.hstack([vectors @ self.cross(self._X[rows]).T for rows in self._blocks(self.size)])

        return PythonOperator(multiply, len(self.diagonal))  # taking the diagonal checks for symmetry

    def matrix(self, single: bool = False, index: Indices | None = None) -> SymmetricMatrix:
        X = self._X if index is None else self._X[index]
        matrix = SymmetricMatrix.zeros(X.shape[0], single)
        for rows in self._blocks(X.shape[0]):
            matrix.set_rows(rows.start, self._evaluate(X[rows], X[: rows.stop]))
        return matrix

    def fill(self, matrix: Matrix, index: Indices, left: int) -> None:
        columns = self._X[index]
        for rows in self._blocks(self.size):
            matrix.set_block(rows.start, left, self._evaluate(self._X[rows], columns))


def callable_operator(function: KernelFunction, X: Rows) -> KernelOperator:
    kind = CallableOperator if X.shape[0] <= WHOLE_ROWS else BlockedCallableOperator
    return kind(function, X)


def callable_footprint(X: Rows) -> Footprint:
    """Blocks of the usual size are part of the fixed allowance that the manual states."""
    beyond_usual = max(PANEL_ROWS * X.shape[0] - BLOCK_ENTRIES, 0)
    return Footprint(held=bytes_of(X) + 8 * COPIES * beyond_usual)
