"""K ≈ F Fᵀ by randomly pivoted Cholesky, grown in blocks, and the preconditioner that it gives.

For pivot rows P, with K[P, P] = L Lᵀ, the factor is F = K[:, P] L⁻ᵀ. More pivots only add columns to it.
"""

from typing import Protocol

import numpy as np

from lssvm_fast import _core
from lssvm_fast._core import PANEL_ROWS, Diagonal, Matrix, Operator, SymmetricMatrix
from lssvm_fast._linalg.factors import ApproximateFactor, inner_factor, shifted_cholesky, woodbury
from lssvm_fast._linalg.neighbourhoods import GROUPS_PER_NEIGHBOURHOOD, neighbourhoods
from lssvm_fast._machine import BLOCKS
from lssvm_fast._validation import Floats, Indices

# Of a pivot's diagonal entry, in float64 and in float32: some hundred roundings, to bear pivots that repeat each other.
DOUBLE_SHIFT, SINGLE_SHIFT = 1e-13, 1e-5
RANK_UNIT = PANEL_ROWS  # a factor can grow only from a multiple of this rank
SINGLE_ZERO = 1e-30  # stands in for 0, and is still a normal float32


class Source(Protocol):
    """A symmetric matrix K whose entries are computed on demand."""

    size: int

    @property
    def diagonal(self) -> Floats: ...

    def matrix(self, single: bool = False, index: Indices | None = None) -> SymmetricMatrix: ...

    def fill(self, matrix: Matrix, index: Indices, left: int) -> None: ...

    def tiled(self, single: bool = False) -> _core.TiledKernel: ...

    def distances(self) -> _core.TiledKernel: ...


class LowRank:
    """`remainder` is the diagonal of E = K − F Fᵀ. The factor serves any ridge, though one guides its pivots."""

    def __init__(self, source: Source, single: bool) -> None:
        self.single = single
        self.remainder = np.maximum(source.diagonal, 0)
        self._source = source
        self._shift = SINGLE_SHIFT if single else DOUBLE_SHIFT
        self._pivots = np.empty(0, np.intp)
        self._factor: Matrix | None = None
        self._random = np.random.default_rng(0)

    @staticmethod
    def bytes_for(size: int, rank: int, single: bool, growing: bool = True) -> float:
        """The factor, held twice while it grows; then its Gram matrix, and what is needed to sum that."""
        factor = (size + PANEL_ROWS) * rank
        gram = rank * (rank + PANEL_ROWS) + BLOCKS.gram_rows * rank
        return ((2 if growing else 1 + _core.OWN_GRAM_SHARE) * factor + gram) * (4 if single else 8)

    @staticmethod
    def bytes_with_remainder(size: int, rank: int, single: bool, neighbourhood: int, threads: int) -> float:
        """F, its transpose and W; G and its pattern; and each thread's blocks of R and F."""
        factors = (size + PANEL_ROWS) * (rank + neighbourhood)
        blocks = threads * neighbourhood * (neighbourhood + 2 * rank)
        pattern = 4 * GROUPS_PER_NEIGHBOURHOOD * 8 * size  # it and its parts, as they are found
        return LowRank.bytes_for(size, rank, single) + (factors + blocks) * (4 if single else 8) + pattern

    @property
    def rank(self) -> int:
        return len(self._pivots)

    def _draw(self, count: int, ridge: Floats) -> Indices:
        """Rows that are not pivots, each as likely as its remainder is large beside its ridge."""
        # The first arrivals of exponential clocks with those rates are such a draw, without replacement.
        with np.errstate(divide="ignore", over="ignore"):
            waits = self._random.exponential(size=len(ridge)) * ridge / self.remainder
        waits = np.minimum(waits, np.finfo(float).max)  # a row with nothing left still comes before a pivot
        waits[self._pivots] = np.inf
        count = min(count, len(ridge) - self.rank)
        return np.sort(np.argpartition(waits, count - 1)[:count])

    def grow(self, rank: int, ridge: Floats) -> bool:
        """To `rank`, from a multiple of RANK_UNIT. False means that K is not positive semi-definite."""
        source, old_rank = self._source, self.rank
        added = self._draw(rank - old_rank, ridge)
        pivots = np.concatenate([self._pivots, added])
        sizes = np.abs(source.diagonal[pivots]) + SINGLE_ZERO / self._shift
        corner = shifted_cholesky(lambda: source.matrix(self.single, pivots), sizes, [self._shift])
        if corner is None:
            return False
        if self._factor is None:
            self._factor = Matrix(source.size, len(pivots), self.single)
        else:
            self._factor = self._factor.widened(len(pivots))
        source.fill(self._factor, added, old_rank)
        corner.divide(self._factor, old_rank)
        self.remainder = np.maximum(self.remainder - self._factor.squared_norms(old_rank), 0)
        self._pivots = pivots
        return True

    def sample_correlations(self, count: int, ridge: Floats) -> Floats:
        """E on up to `count` rows that are drawn as pivots would be, scaled to a unit diagonal."""
        rows = self._draw(count, ridge)
        block = self._source.matrix(self.single, rows)
        if self._factor is not None:
            block.add_outer(Matrix.from_array(self._factor.rows(rows), self.single), subtract=True)
        scale = np.maximum(self.remainder[rows], SINGLE_ZERO) ** -0.5
        correlations = block.to_array() * scale * scale[:, None]
        np.fill_diagonal(correlations, 1)
        return correlations

    def preconditioner(self, ridge: Floats) -> Operator | None:
        """The inverse of F Fᵀ + diag(ridge + E's mean diagonal), or None if rounding swamps that."""
        # One shift for all rows took fewer steps than each row's own remainder, on every data set tried.
        shift = float((self.remainder / ridge).sum() / (1 / ridge).sum())
        if self._factor is None:
            return Diagonal(1 / (ridge + shift))
        return woodbury(self._factor, ridge + shift)

    def _remainder_factor(self, ridge: Floats, members: Indices) -> tuple[_core.SparseFactor, Matrix | None]:
        """G and W of `sparse_factor.pyx`, for R = E + diag(ridge). No W means that rounding has spoiled G."""
        assert self._factor is not None
        source = self._source
        factor = _core.SparseFactor(members, source.size, members.shape[1] // GROUPS_PER_NEIGHBOURHOOD, self.single)
        shifted_ridge = ridge + self._shift * source.diagonal
        return factor, factor.build(source.tiled(self.single), self._factor, shifted_ridge)

    def preconditioner_with_remainder(self, ridge: Floats, neighbourhood: int) -> Operator | None:
        """The inverse of F Fᵀ + R, with a sparse factor for that of R = E + diag(ridge)."""
        factor, whitened = self._remainder_factor(ridge, neighbourhoods(self._source.distances(), neighbourhood))
        inner = None if whitened is None else woodbury(whitened, np.ones(len(ridge)))
        return None if inner is None else _core.Whitened(factor, inner)

    def approximate_factor(self, ridge: Floats, members: Indices) -> ApproximateFactor | None:
        """The same inverse, in a form that also gives its diagonal. `members` are from `neighbourhoods`."""
        factor, whitened = self._remainder_factor(ridge, members)
        inner = None if whitened is None else inner_factor(whitened, np.ones(len(ridge)))
        return None if whitened is None or inner is None else ApproximateFactor(factor, whitened, inner)
