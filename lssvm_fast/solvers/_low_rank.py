"""K ≈ L Lᵀ by randomly pivoted Cholesky, grown in blocks, and the preconditioner that it gives."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._validation import Floats, Indices


class Probe(NamedTuple):
    spread: float  # about how far the preconditioned matrix's eigenvalues spread above 1
    left: float  # the share of the remainder that 64 more pivots would leave


def woodbury(factor: _core.Matrix, diagonal: Floats) -> _core.Operator | None:
    """The inverse of factor · factorᵀ + diag(diagonal), or None if rounding swamps the diagonal."""
    inner = _core.SymmetricMatrix.zeros(factor.shape[1], factor.array.itemsize == 4)
    inner.add_gram(factor, diagonal**-0.5)
    inner.add_diagonal(np.ones(inner.size))
    return _core.WoodburySolve(factor, diagonal, inner) if _core.factorize(inner) else None


class LowRank:
    """`remainder` is the diagonal of K − L Lᵀ. Nothing here depends on C or on the targets."""

    def __init__(self, operator: KernelOperator, single: bool) -> None:
        self.operator, self.single = operator, single
        self.remainder = np.maximum(operator.diagonal, 0)
        self.pivots = np.empty(0, np.intp)
        self.factor: _core.Matrix | None = None
        self._random = np.random.default_rng(0)

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def _draw(self, count: int, ridge: Floats) -> Indices:
        """Rows that are not pivots, each as likely as its remainder is large beside its ridge."""
        with np.errstate(divide="ignore", over="ignore"):
            waits = np.minimum(self._random.exponential(size=len(ridge)) * ridge / self.remainder, 1e300)
        waits[self.pivots] = np.inf
        count = min(count, len(ridge) - self.rank)
        return np.sort(np.argpartition(waits, count - 1)[:count])

    def grow(self, rank: int, ridge: Floats) -> bool:
        """To `rank`, from a multiple of 64. False means that the kernel is not positive semi-definite."""
        added = self._draw(rank - self.rank, ridge)
        pivots = np.concatenate([self.pivots, added])
        square = self.operator.triangle(self.single, pivots)
        # Just enough to bear pivots that repeat each other.
        square.add_diagonal((1e-5 if self.single else 1e-13) * np.abs(self.operator.diagonal[pivots]) + 1e-30)
        if not _core.factorize(square):
            return False
        factor = _core.Matrix(self.operator.size, len(pivots), self.single)
        if self.factor is not None:
            factor.array[:, : self.rank] = self.factor.array
        self.factor = factor
        self.operator.fill(factor, added, self.rank)
        _core.divide(factor, square, self.rank)
        self.remainder = np.maximum(self.remainder - factor.squared_norms(self.rank), 0)
        self.pivots = pivots
        return True

    def probe(self, ridge: Floats) -> Probe:
        """Look at a sample of E = K − L Lᵀ, scaled to a unit diagonal."""
        trace = float((self.remainder / ridge).sum())
        rows = self._draw(128 if self.operator.size > 2500 else 64, ridge)
        count, mean = len(rows), trace / len(ridge)
        if count < 16 or not trace > 0:
            return Probe(trace, 1.0)
        block = self.operator.triangle(self.single, rows).to_array().astype(np.float64)
        if self.factor is not None:
            part = self.factor.array[rows // 64, : self.rank, rows % 64]
            block -= part @ part.T
        scale = np.maximum(self.remainder[rows], 1e-30) ** -0.5
        block *= scale
        block *= scale[:, None]
        block.flat[:: count + 1] = 1 + 1e-5
        lower, failed = lapack.dpotrf(block.T, lower=1, clean=0)
        pivots = np.zeros(count) if failed else lower.diagonal() ** 2
        # ‖E‖²_F / trace(E) is a typical large eigenvalue. The largest of all, K's mean, costs CG only one step.
        block.flat[:: count + 1] = average = (block.sum() - count) / (count * (count - 1))
        block -= average
        largest = trace * min(float(np.vdot(block, block)) / (count * (count - 1)), 1)
        # Where no row is much like the others, E itself acts as a ridge.
        floor = min(float(pivots.min()), 1) ** 4
        spread = (largest + 3 * mean * (1 - floor)) / (1 + floor * mean)
        return Probe(spread, max(float(pivots[48:64].mean()), 1e-6) if count >= 64 else 1.0)

    def preconditioner(self, ridge: Floats) -> _core.Operator | None:
        # One shift for all rows took fewer steps than each row's own remainder, on every data set tried.
        diagonal = ridge + float((self.remainder / ridge).sum() / (1 / ridge).sum())
        return _core.Diagonal(1 / diagonal) if self.factor is None else woodbury(self.factor, diagonal)
