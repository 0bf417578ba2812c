"""The kernel matrix K of some rows, as solvers see it: a diagonal, blocks and products.

`single` asks for float32, which solvers may use on the way to an answer wherever `allows_single` is true.
"""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lssvm_fast import _core
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import PANEL_ROWS, Matrix, Operator, SymmetricMatrix
from lssvm_fast._validation import Floats, Indices, Rows

SINGLE_ROUNDING, DOUBLE_ROUNDING = 2.0**-24, 2.0**-53
SINGLE_RANGE = (1e-10, 1e10)  # of the largest entry; products of a few such numbers stay within float32
# A product sums one tile's row in the tile's precision. The vector, the entry and the sum are each rounded once more.
PRODUCT_ROUNDINGS = PANEL_ROWS + 3
NOISE_ROWS = 128  # give the size of random errors to about a tenth


def not_definite(solver: str) -> Exception:
    return np.linalg.LinAlgError(
        f"solver={solver!r} needs a positive definite system, and this kernel matrix is indefinite, "
        'or singular to rounding. Use solver="auto" or "flr", or a lower C.'
    )


def error_of_product(single: bool, bound: float, entry_error: float) -> float:
    return (SINGLE_ROUNDING if single else DOUBLE_ROUNDING) * (PRODUCT_ROUNDINGS * bound + entry_error)


class Footprint(NamedTuple):
    """The most bytes that an operator takes, beyond the rows that it is given."""

    held: float = 0.0
    single: float = 0.0  # more, once float32 is used
    each_thread: float = 0.0


class LinearForm(NamedTuple):
    """Of X, where K = X Xᵀ."""

    features: int
    stored_values: int
    is_sparse: bool


class Rough(NamedTuple):
    sums: Floats
    error: float  # as `product_error`


class KernelOperator(ABC):
    size: int
    is_definite = False  # known to be positive semi-definite
    has_distances = False  # its entries fall with a distance between rows, which `distances` gives
    calls_python = False  # so SMO, which cannot, must store K whole
    entry_cost = 0.0  # multiply-adds for an entry's measure, before its formula
    values_per_row = 0  # that `cross_product` makes of each row of its X
    single_bytes = 0.0  # that the first use of float32 allocates
    linear_form: LinearForm | None = None

    @property
    @abstractmethod
    def diagonal(self) -> Floats: ...

    @property
    @abstractmethod
    def bound(self) -> float:
        """No entry is larger in magnitude."""

    @abstractmethod
    def tiled(self, single: bool = False) -> _core.TiledKernel: ...

    @abstractmethod
    def cross(self, X: Rows, single: bool = False) -> Floats:
        """k(X, own rows)."""

    @property
    def compiled(self) -> "KernelOperator":
        """The same matrix in a form that never calls back into Python."""
        return self

    @property
    def allows_single(self) -> bool:
        return SINGLE_RANGE[0] < self.bound < SINGLE_RANGE[1]

    def entry_error(self, single: bool) -> float:
        """A bound on an entry's error, in units of the precision's rounding."""
        return 0.0

    def product_error(self, single: bool) -> float:
        """A bound on the rounding error of each entry of K β, for each unit of ‖β‖₁. SMO's check relies on it."""
        return error_of_product(single, self.bound, self.entry_error(single))

    def single_noise(self, vector: Floats) -> float:
        """The norm of float32's error in K · vector, as some of the rows show it."""
        rows, whole = np.arange(0, self.size, max(self.size // NOISE_ROWS, 1)), np.array([0, self.size])
        rough, exact = (self.tiled(single).product(None, vector[None], whole, rows) for single in (True, False))
        return float(np.sqrt(self.size * np.mean((rough - exact) ** 2)))

    def product(self, single: bool = False) -> Operator:
        """Multiplies by K without storing it."""
        return self.tiled(single)

    def matrix(self, single: bool = False, index: Indices | None = None) -> SymmetricMatrix:
        """K, or K[index, index]."""
        return self.tiled(single).matrix(index)

    def with_ridge(self, ridge: Floats, single: bool = False, index: Indices | None = None) -> SymmetricMatrix:
        """That plus diag(ridge)."""
        Z = self.matrix(single, index)
        Z.add_diagonal(ridge)
        return Z

    def fill(self, matrix: Matrix, index: Indices, left: int) -> None:
        """Write K[:, index] into the matrix's columns from `left` on."""
        self.tiled(matrix.single).fill(matrix, None, index, left)

    def distances(self) -> _core.TiledKernel:
        """In float32, and up to a factor."""
        raise NotImplementedError

    def linear_rows(self, index: Indices | None = None) -> Rows:
        """X, or X[index], where there is a `linear_form`."""
        raise NotImplementedError

    def cross_matrix(self, X: Rows) -> Matrix:
        return Matrix.from_array(self.cross(X))

    def rough_cross_product(self, X: Rows, vectors: Floats, bounds: Indices, most_error: float) -> Rough | None:
        """`cross_product` in float32, if that is quicker and its error is at most `most_error`."""
        return None

    def cross_product(self, X: Rows, vectors: Floats, bounds: Indices | None = None) -> Floats:
        """k(X, own rows) times each vector, summed apart over each segment between `bounds`.

        The result's shape is (segments, vectors, rows of X). No bounds make one segment.
        """
        return segment_products(self.cross(X), vectors, bounds)


def segment_products(block: Floats, vectors: Floats, bounds: Indices | None) -> Floats:
    edges = [0, block.shape[1]] if bounds is None else bounds
    return np.stack([vectors[:, first:stop] @ block[:, first:stop].T for first, stop in pairwise(edges)])


class PrecomputedOperator(KernelOperator):
    """A checked, symmetric array."""

    def __init__(self, array: Floats) -> None:
        self.size = len(array)
        self._array = array

    @lazy
    def diagonal(self) -> Floats:
        return self._array.diagonal().copy()

    @lazy
    def bound(self) -> float:
        return _core.size_and_asymmetry(self._array)[0]

    def tiled(self, single: bool = False) -> _core.TiledKernel:
        return _core.TiledKernel(_core.Points.precomputed(self._array, single), "given")

    def cross(self, X: Rows, single: bool = False) -> Floats:
        return X
