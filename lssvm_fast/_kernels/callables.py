"""Operators for a kernel that is the caller's own function."""

from functools import cached_property

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.formula import Kernel
from lssvm_fast._kernels.operators import KernelOperator, PrecomputedOperator
from lssvm_fast._resources import require_memory, usable_memory
from lssvm_fast._validation import Floats, Indices, Rows, check_symmetric

BLOCK_ROWS = 512


class CallableOperator(PrecomputedOperator):
    """The caller's function, whose whole matrix is stored when a solver first needs it."""

    def __init__(self, kernel: Kernel, X: Rows) -> None:
        self.kernel, self.size, self._X = kernel, X.shape[0], X

    def _evaluate(self, left: Rows, right: Rows) -> Floats:
        assert self.kernel.function is not None
        block = self.kernel.function(left, right)
        block = np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=np.float64, order="C")
        if block.shape != (left.shape[0], right.shape[0]):
            raise ValueError(
                f"kernel returned shape {block.shape} for blocks of {left.shape[0]} and {right.shape[0]} rows. "
                "It must take two blocks of rows, and return a value for each pair."
            )
        if not _core.all_finite(block):
            raise ValueError("kernel returned NaN or infinity.")
        return block

    @cached_property
    def _matrix(self) -> Floats:
        require_memory(8 * self.size**2, usable_memory() / 2, "SMO with a callable kernel", "Use a built-in kernel.")
        return check_symmetric(self._evaluate(self._X, self._X), "kernel's matrix")

    def cross(self, X: Rows, single: bool = False) -> Floats:
        return self._evaluate(X, self._X)


class BlockedCallableOperator(CallableOperator):
    """For many rows: all but SMO evaluate the function on blocks."""

    def _blocks(self, rows: int) -> list[slice]:
        height = 64 * min(max(2**13 // self.size, 1), BLOCK_ROWS // 64)
        return [slice(first, first + height) for first in range(0, rows, height)]

    @cached_property
    def diagonal(self) -> Floats:
        squares = (self._evaluate(self._X[rows], self._X[rows]) for rows in self._blocks(self.size))
        return np.concatenate([check_symmetric(square, "kernel's matrix").diagonal().copy() for square in squares])

    @cached_property
    def entry_cost(self) -> float:
        return 1000.0 + self._X.size / self.size

    @cached_property
    def bound(self) -> float:
        return float(np.abs(self.diagonal).max())

    @cached_property
    def compiled(self) -> KernelOperator:
        return CallableOperator(self.kernel, self._X)

    def product(self, single: bool = False) -> _core.Operator:
        def multiply(vectors: Floats) -> Floats:
            return np.hstack([vectors @ self.cross(self._X[rows]).T for rows in self._blocks(self.size)])

        return _core.PythonOperator(multiply, len(self.diagonal))  # which checks for symmetry

    def triangle(self, single: bool = False, index: Indices | None = None) -> _core.SymmetricMatrix:
        X = self._X if index is None else self._X[index]
        triangle = _core.SymmetricMatrix.zeros(X.shape[0], single)
        for rows in self._blocks(X.shape[0]):
            triangle.set_rows(rows.start, self._evaluate(X[rows], X[: rows.stop]))
        return triangle

    def fill(self, panels: _core.Matrix, index: Indices, first: int) -> None:
        for rows in self._blocks(self.size):
            block = _core.Matrix.from_array(self._evaluate(self._X[rows], self._X[index]))
            panels.array[rows.start // 64 : rows.stop // 64, first:] = block.array


def callable_operator(kernel: Kernel, X: Rows) -> KernelOperator:
    return (CallableOperator if X.shape[0] <= BLOCK_ROWS else BlockedCallableOperator)(kernel, X)
