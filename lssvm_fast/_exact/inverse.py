"""The LS-SVM's inverse, which gives its outputs on rows that it was not trained on.

Let H be the inverse of the system, so that α = H y. Leaving out the rows E leaves them the errors H[E, E]⁻¹ α[E].
With η = Z⁻¹ 1 and s as in `_linalg/bias.py`, H is Z⁻¹ − η ηᵀ / s.
"""

import numpy as np

from lssvm_fast._kernels import KernelOperator
from lssvm_fast._linalg import (
    ApproximateFactor,
    BiasElimination,
    Cholesky,
    Factor,
    Indefinite,
    cholesky,
    solve_symmetric,
)
from lssvm_fast._validation import Floats, Indices

BYTES_PER_ENTRY = 24  # of K: the factor, its inverse, and rows gathered from that or a fold's own factor


def one_out_divisors(diagonal: Floats, ridge: Floats, copies: Floats) -> Floats:
    """α over this is the error of one of a row's copies, when the others stay. `diagonal` is H's."""
    return (diagonal + (copies - 1) / ridge) / copies


def _with_ones(targets: Floats) -> Floats:
    return np.concatenate([targets, np.ones((1, targets.shape[1]))])


def whole_factor(
    operator: KernelOperator, ridge: Floats, single: bool = False, index: Indices | None = None
) -> Cholesky | Indefinite:
    """Of Z, on the operator's rows or on those in `index`. Raises LinAlgError if Z is singular."""
    factor = cholesky(operator.with_ridge(ridge, single, index))
    if factor is None and (operator.is_definite or single):
        raise np.linalg.LinAlgError("The system is singular to rounding.")
    return factor or Indefinite(operator.with_ridge(ridge, single, index).to_array())


class Inverse:
    """An LS-SVM, solved with a factor of its Z."""

    def __init__(self, factor: Factor, bias: str, targets: Floats) -> None:
        self._factor = factor
        self._bias = bias
        solved = self._factor.solve(_with_ones(targets))
        self.elimination = BiasElimination(solved[-1], bias)
        self.coef, self.intercepts = self.elimination.split(solved[:-1])

    @property
    def is_definite(self) -> bool:
        return isinstance(self._factor, Cholesky)

    def solve_leading(self, count: int, targets: Floats) -> tuple[Floats, Floats]:
        """α and b of the LS-SVM on the first `count` rows alone, with α padded with zeros. Only if `is_definite`."""
        assert isinstance(self._factor, Cholesky)
        solved = self._factor.solve_leading(count, _with_ones(targets))
        return BiasElimination(solved[-1], self._bias).split(solved[:-1])

    def diagonal(self) -> Floats:
        """Of H."""
        return self._factor.inverse_diagonal() - self.elimination.share * self.elimination.eta**2

    def block(self, rows: Indices) -> Floats:
        """H[rows, rows]"""
        assert not isinstance(self._factor, ApproximateFactor)
        eta = self.elimination.eta[rows]
        block = self._factor.inverse_block(rows)
        block -= np.outer(self.elimination.share * eta, eta)
        return block

    def errors_without(self, rows: Indices) -> Floats:
        """On these rows, of the model that was trained on all the others."""
        return solve_symmetric(self.block(rows), self.coef[:, rows])
