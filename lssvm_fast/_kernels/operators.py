"""The kernel matrix of some rows, as solvers see it: a diagonal, blocks and products.

`single` asks for float32, which solvers may use on the way to an answer wherever `allows_single` is true.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels.formula import Kernel
from lssvm_fast._validation import Floats, Indices, Rows


class KernelOperator(ABC):
    kernel: Kernel
    size: int
    width = 0  # values that a row of X becomes, if it is made dense

    @property
    @abstractmethod
    def diagonal(self) -> Floats: ...

    @abstractmethod
    def tiled(self, single: bool = False) -> _core.TiledKernel: ...

    @abstractmethod
    def cross(self, X: Rows, single: bool = False) -> Floats:
        """k(X, own rows)."""

    @property
    def features(self) -> Rows | None:
        """F with K = F Fᵀ, where it is at hand."""
        return None

    @property
    def compiled(self) -> "KernelOperator":
        """The same matrix in a form that never calls back into Python."""
        return self

    @cached_property
    @abstractmethod
    def bound(self) -> float:
        """No entry is larger in magnitude."""

    @cached_property
    def entry_cost(self) -> float:
        """The time of one float64 entry, in multiply-adds of a matrix product."""
        return 24.0

    @property
    def allows_single(self) -> bool:
        return 1e-10 < self.bound < 1e10

    def product_error(self, single: bool) -> float:
        """A bound on the rounding error of K β, for each unit of ‖β‖₁. A tile adds up 64 terms."""
        if single not in self._errors:
            self._errors[single] = (2.0**-24 if single else 2.0**-53) * (67 * self.bound + self._entry_error(single))
        return self._errors[single]

    @cached_property
    def _errors(self) -> dict[bool, float]:
        return {}

    def _entry_error(self, single: bool) -> float:
        """A bound on an entry's error, in units of the precision's rounding."""
        return 0.0

    def product(self, single: bool = False) -> _core.Operator:
        """Multiplies by K without storing it."""
        return self.tiled(single)

    def triangle(self, single: bool = False, index: Indices | None = None) -> _core.SymmetricMatrix:
        return self.tiled(single).matrix(index)

    def fill(self, panels: _core.Matrix, index: Indices, first: int) -> None:
        """Write K[:, index] into the panels' columns from `first` on."""
        self.tiled(panels.array.itemsize == 4).fill(panels, None, index, first)

    def cross_panels(self, X: Rows) -> _core.Matrix:
        return _core.Matrix.from_array(self.cross(X))

    def cross_product(self, X: Rows, vectors: Floats, bounds: Indices) -> Floats:
        """k(X, own rows) times each vector, summed apart over each segment: shape (segments, vectors, rows)."""
        return segment_products(self.cross(X), vectors, bounds)


def segment_products(block: Floats, vectors: Floats, bounds: Indices) -> Floats:
    return np.stack([vectors[:, part] @ block[:, part].T for part in map(slice, bounds[:-1], bounds[1:])])


class PrecomputedOperator(KernelOperator):
    """A checked, symmetric matrix."""

    def __init__(self, matrix: Floats) -> None:
        self.kernel, self.size, self._given = Kernel("precomputed"), len(matrix), matrix

    @cached_property
    def _matrix(self) -> Floats:
        return self._given

    @cached_property
    def diagonal(self) -> Floats:
        return self._matrix.diagonal().copy()

    @cached_property
    def bound(self) -> float:
        return _core.size_and_asymmetry(self._matrix)[0]

    def tiled(self, single: bool = False) -> _core.TiledKernel:
        return _core.TiledKernel(_core.Points.precomputed(self._matrix, single), "given")

    def cross(self, X: Rows, single: bool = False) -> Floats:
        return X
