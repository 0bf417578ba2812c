"""Factors of a symmetric matrix A, and what can be asked of them."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack

from lssvm_fast import _core
from lssvm_fast._core import PANEL_ROWS, Matrix, Operator, SymmetricMatrix
from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Indices

FEW_ROWS = 16  # up to here, filling whole panels costs more than the products themselves
# Two columns at once already wake BLAS's threads, so up to this many are solved for one by one. More repay the waking.
FEW_COLUMNS = 32
INVERSE_ROWS = 256  # of the identity that are solved for at once


def outer_product(rows: Floats) -> Floats:
    """rows · rowsᵀ, without waking BLAS's threads, which would then spin beside ours."""
    if len(rows) <= FEW_ROWS:
        return np.einsum("ik,jk->ij", rows, rows)
    product = SymmetricMatrix.zeros(len(rows))
    product.add_outer(Matrix.from_array(rows))
    return product.to_array()


class Cholesky:
    """A = L Lᵀ."""

    def __init__(self, lower: SymmetricMatrix) -> None:
        self.lower = lower
        self.size = lower.size
        self.single = lower.single
        self.nbytes = lower.nbytes

    @property
    def inverse(self) -> Operator:
        return _core.CholeskySolve(self.lower)

    def solve(self, vectors: Floats) -> Floats:
        return self.inverse(vectors)

    def forward(self, vectors: Floats) -> Floats:
        """L⁻¹ v"""
        return _core.CholeskySolve(self.lower, backward=False)(vectors)

    def backward(self, vectors: Floats) -> Floats:
        """L⁻ᵀ v"""
        return _core.CholeskySolve(self.lower, forward=False)(vectors)

    def solve_leading(self, count: int, vectors: Floats) -> Floats:
        """Solve with A[:count, :count], whose factor is L's corner. The solutions are padded with zeros."""
        halfway = self.forward(vectors)
        halfway[:, count:] = 0
        return self.backward(halfway)

    def divide(self, matrix: Matrix, left: int = 0) -> None:
        """matrix · L⁻ᵀ in place. Columns before `left`, a multiple of 64, are done already."""
        _core.divide(matrix, self.lower, left)

    def pivots(self) -> Floats:
        """What is left of each diagonal entry once the rows before it have explained what they can."""
        return self.lower.diagonal() ** 2

    @lazy
    def _root(self) -> Matrix:
        """R = L⁻ᵀ, which is upper triangular, and has R Rᵀ = A⁻¹."""
        return _core.inverse_root(self.lower)

    def inverse_diagonal(self) -> Floats:
        return self._root.squared_norms()

    def inverse_matrix(self) -> SymmetricMatrix:
        inverse = SymmetricMatrix.zeros(self.size, self.single)
        inverse.add_outer(self._root, upper=True)
        return inverse

    def inverse_block(self, rows: Indices) -> Floats:
        """A⁻¹[rows, rows]"""
        return outer_product(self._root.rows(rows, left=rows.min()))


class Indefinite:
    """LAPACK's A = L D Lᵀ, for any symmetric array, which it uses up. Raises LinAlgError if that is singular."""

    def __init__(self, array: Floats) -> None:
        self.size = len(array)
        self.solve = _core.LDL(array)

    @lazy
    def _inverse(self) -> Floats:
        inverse = np.empty((self.size, self.size))
        for first in range(0, self.size, INVERSE_ROWS):
            rows = inverse[first : first + INVERSE_ROWS]
            rows[:] = self.solve(np.eye(len(rows), self.size, first))
        return inverse

    def inverse_diagonal(self) -> Floats:
        return self._inverse.diagonal().copy()

    def inverse_block(self, rows: Indices) -> Floats:
        return self._inverse[np.ix_(rows, rows)]


class ApproximateFactor:
    """A⁻¹ ≈ Gᵀ (W Wᵀ + I)⁻¹ G, as in `sparse_factor.pyx`. It uses up W.

    With L Lᵀ = I + Wᵀ W, Woodbury's identity makes that Gᵀ G − B Bᵀ, for B = Gᵀ W L⁻ᵀ.
    """

    def __init__(self, G: _core.SparseFactor, W: Matrix, L: Cholesky) -> None:
        L.divide(W)
        G.multiply_transposed(W)
        self._G = G
        self._B = W

    def solve(self, vectors: Floats) -> Floats:
        identity = _core.Diagonal(np.ones(vectors.shape[1]))
        return _core.Whitened(self._G, identity)(vectors) - _core.OuterProduct(self._B)(vectors)

    def inverse_diagonal(self) -> Floats:
        return self._G.column_norms() - self._B.squared_norms()


Factor: TypeAlias = Cholesky | Indefinite | ApproximateFactor


def cholesky(matrix: SymmetricMatrix) -> Cholesky | None:
    """It uses up the matrix. None means that the matrix is not positive definite."""
    return Cholesky(matrix) if _core.factorize(matrix) else None


def shifted_cholesky(build: Callable[[], SymmetricMatrix], sizes: Floats, shifts: Iterable[float]) -> Cholesky | None:
    """The factor of A + shift · diag(sizes), at the first shift that has one. `build` makes A anew each time.

    Nearly equal rows make a semi-definite matrix fail by rounding alone, and a small shift cures that.
    """
    for shift in shifts:
        matrix = build()
        if shift:
            matrix.add_diagonal(shift * sizes)
        if factor := cholesky(matrix):
            return factor
        del matrix  # before the next one is built
    return None


def solve_symmetric(array: Floats, vectors: Floats) -> Floats:
    """It may use up the array. Raises LinAlgError if that is singular."""
    if len(array) <= PANEL_ROWS:
        return np.asarray(np.linalg.solve(array, vectors.T).T, np.float64)
    factor = cholesky(SymmetricMatrix.from_array(array)) or Indefinite(array)
    return factor.solve(vectors)


def solve_upper(R: Floats, columns: Floats, transposed: bool = False) -> Floats:
    """R⁻¹ or R⁻ᵀ times each column. SciPy's `solve_triangular` takes longer over its checks than a small solve does."""
    if not len(R):
        return columns
    if 1 < columns.shape[1] <= FEW_COLUMNS:
        return np.hstack([solve_upper(R, column[:, None], transposed) for column in columns.T])
    solutions, info = lapack.dtrtrs(R.T, columns, lower=1, trans=not transposed)
    if info:
        raise np.linalg.LinAlgError(f"A triangular factor is singular at its row {info}.")
    return solutions


def inner_factor(factor: Matrix, diagonal: Floats) -> Cholesky | None:
    """Of I + factorᵀ · diag(diagonal)⁻¹ · factor, or None if rounding swamps the I."""
    inner = SymmetricMatrix.zeros(factor.shape[1], factor.single)
    inner.add_gram(factor, diagonal**-0.5)
    inner.add_diagonal(np.ones(inner.size))
    return cholesky(inner)


def woodbury(factor: Matrix, diagonal: Floats) -> Operator | None:
    """The inverse of factor · factorᵀ + diag(diagonal), or None if rounding swamps the diagonal."""
    inner = inner_factor(factor, diagonal)
    return None if inner is None else _core.WoodburySolve(factor, diagonal, inner.lower)
