"""The variance of the function at new rows, in the Gaussian process that an LS-SVM equals, for a scale of 1.

With k the new row's kernel with the training rows, and η and s as in `_linalg/bias.py`, it is

    k(x, x) − kᵀ Z⁻¹ k + (1 − ηᵀ k)² / s

The last term is the bias's. Where there are few features φ, the same is (φ̃ᵀ (G + I / C)⁻¹ φ̃ + 1 / s) / C, in the terms
of `_sparse/normal_equations.py`: G is their Gram matrix, and φ̃ is φ less their mean.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from lssvm_fast._exact.executor import SHIFTS, Workspace
from lssvm_fast._exact.solve import Settings, solve_lssvm
from lssvm_fast._kernels import Kernel, KernelOperator
from lssvm_fast._linalg import BiasElimination, Matrix, SymmetricMatrix, normalize_rows, shifted_cholesky
from lssvm_fast._machine import Budget
from lssvm_fast._sparse import Sums, factor_equations, features_of, whitener_of
from lssvm_fast._validation import Floats, Rows, dense

BLOCK_VALUES = 2**21  # of the new rows' kernel, at a time
BLOCK_SHARE = 1 / 64  # of the budget, at most. A solve makes about twenty vectors of each
LEAST_BLOCK_ROWS = 8
ALWAYS_WHOLE = 4000  # training rows, whose factor takes under a second
ROWS_PER_SOLVE = 300  # a factor takes as long as solving by CG for one new row in so many training rows
TOL = 1e-10  # of those solves, since the variance is a small difference
NOT_DEFINITE = "This kernel is not positive definite on the training rows, so the model is no Gaussian process."


class _ByBlocks:
    """New rows are taken a block at a time."""

    def __init__(self, kernel: Kernel, values_per_row: int, budget: Budget) -> None:
        self.kernel = kernel
        self._height = max(int(min(BLOCK_VALUES, BLOCK_SHARE * budget.left / 8) / values_per_row), LEAST_BLOCK_ROWS)

    def prior(self, X: Rows) -> Floats:
        return self.kernel.operator(X, brief=True).diagonal

    def _by_blocks(self, function: Callable[[Rows], Floats], X: Rows) -> Floats:
        return np.concatenate([function(X[top : top + self._height]) for top in range(0, X.shape[0], self._height)])


class Posterior(_ByBlocks, ABC):
    @abstractmethod
    def _variances(self, X: Rows) -> Floats: ...

    def variances(self, X: Rows) -> Floats:
        return np.maximum(self._by_blocks(self._variances, X), 0)


class WholePosterior(Posterior):
    """From a factor of Z. Raises LinAlgError if there is none."""

    def __init__(self, kernel: Kernel, rows: Rows, ridge: Floats, bias: str, budget: Budget) -> None:
        super().__init__(kernel, sum(rows.shape), budget)
        self._operator = operator = kernel.operator(rows)
        build = partial(operator.with_ridge, ridge)
        factor = shifted_cholesky(build, np.abs(operator.diagonal), (operator.size * shift for shift in SHIFTS))
        if factor is None:
            raise np.linalg.LinAlgError(NOT_DEFINITE)
        self._factor = factor
        self._elimination = BiasElimination(factor.solve(np.ones((1, operator.size)))[0], bias)

    def _variances(self, X: Rows) -> Floats:
        K = self._operator.cross_matrix(X)
        of_bias = self._elimination.share * (1 - K.product(self._elimination.eta[None])[0]) ** 2
        self._factor.divide(K)
        return self.prior(X) - K.squared_norms() + of_bias


class _IterativePosterior(Posterior):
    """From a solve for each new row, which holds no more than a fit does."""

    def __init__(self, kernel: Kernel, rows: Rows, ridge: Floats, bias: str, budget: Budget) -> None:
        super().__init__(kernel, sum(rows.shape), budget)
        self._operator = kernel.operator(rows)
        self._weights = 1 / ridge
        self._settings = Settings("none", "auto", TOL, None, budget)
        self._elimination = BiasElimination(self._solve(np.ones((1, len(ridge))), Workspace(self._operator))[0], bias)

    def _solve(self, vectors: Floats, workspace: Workspace) -> Floats:
        solution = solve_lssvm(workspace, vectors, self._weights, 1.0, self._settings)
        solution.warn_if_short()
        return solution.coef

    def _variances(self, X: Rows) -> Floats:
        K = np.ascontiguousarray(self._operator.cross(X))
        of_bias = self._elimination.share * (1 - (K * self._elimination.eta).sum(axis=1)) ** 2
        return self.prior(X) - (K * self._solve(K, Workspace(self._operator))).sum(axis=1) + of_bias


class FeaturePosterior(Posterior):
    """From the sums over the training rows' features, which it uses up."""

    def __init__(self, kernel: Kernel, sums: Sums, C: float, bias: str, budget: Budget) -> None:
        super().__init__(kernel, 2 * sums.gram.size, budget)
        self._C = C
        self._equations, self._factor = factor_equations(sums, C, bias)

    def of_features(self, features: Floats) -> Floats:
        centred = Matrix.from_array(features - self._equations.mean_features)
        self._factor.divide(centred)
        return (centred.squared_norms() + self._equations.share) / self._C

    def _variances(self, X: Rows) -> Floats:
        return self.of_features(dense(self.kernel.operator(X, brief=True).linear_rows()))


class SparsePosterior(_ByBlocks):
    """A sparse LS-SVM is the process of its vectors' span, which is sure of itself far from them.

    So what the vectors leave unexplained of k(x, x) is added, in the scale of the targets' `spreads`. `noise` is the
    deviation of a row of weight 1, and the other arguments are the training rows' sums.
    """

    def __init__(
        self,
        kernel: Kernel,
        vectors: Rows,
        C: float,
        bias: str,
        budget: Budget,
        *,
        gram: Floats,
        feature_sums: Floats,
        weight: float,
        noise: Floats,
        spreads: Floats,
    ) -> None:
        sums = Sums(SymmetricMatrix.from_array(gram), feature_sums[None], np.empty(0), 0.0, weight)
        super().__init__(kernel, 2 * len(gram), budget)
        self._within_span = FeaturePosterior(kernel, sums, C, bias, budget)
        self._operator = kernel.operator(vectors)
        self._whitener = whitener_of(self._operator)
        self._scales = noise * np.sqrt(C)
        self._outer_scales = np.minimum(self._scales, spreads / np.sqrt(self._operator.diagonal.mean() or 1.0))

    def _deviations(self, X: Rows) -> Floats:
        features = features_of(X, self._operator, self._whitener)
        outside = np.sqrt(np.maximum(self.prior(X) - features.squared_norms(), 0))
        inside = np.sqrt(self._within_span.of_features(features.to_array()))
        return np.hypot(np.outer(inside, self._scales), np.outer(outside, self._outer_scales))

    def deviations(self, X: Rows) -> Floats:
        """A column for each target."""
        return self._by_blocks(self._deviations, X)


def _linear_sums(operator: KernelOperator, features: int, weights: Floats) -> Sums:
    sums = Sums.of_no_rows(features)
    for rows in np.array_split(np.arange(operator.size), 1 + operator.size * features // BLOCK_VALUES):
        sums.add_rows(Matrix.from_array(dense(operator.linear_rows(rows))), np.empty((0, len(rows))), weights[rows])
    return sums


def wants_factor(training_rows: int, new_rows: int) -> bool:
    return training_rows <= max(ALWAYS_WHOLE, ROWS_PER_SOLVE * new_rows)


def posterior_of(kernel: Kernel, rows: Rows, ridge: Floats, bias: str, budget: Budget, with_factor: bool) -> Posterior:
    """The quickest that keeps to the budget."""
    size, features = rows.shape
    operator = kernel.operator(rows, brief=True)
    if operator.linear_form and features < size and 4 * SymmetricMatrix.bytes_for(features) <= budget.left:
        return FeaturePosterior(kernel, _linear_sums(operator, features, 1 / ridge), 1.0, bias, budget)
    fits = SymmetricMatrix.bytes_for(size) <= (1 - 8 * BLOCK_SHARE) * budget.left
    return (WholePosterior if with_factor and fits else _IterativePosterior)(kernel, rows, ridge, bias, budget)


def process_scales(operator: KernelOperator, coef: Floats, ridge: Floats, bias: str) -> Floats:
    """Each target's likeliest scale: the root of yᵀ H y over the observations, as in `evidence.py`.

    That sum is αᵀ Z α, with b² more for a penalised bias. `ridge` may have a row for each target.
    """
    unit_coef, _, sizes = normalize_rows(coef, None)  # whose squares cannot overflow
    fits = (unit_coef * (operator.product()(unit_coef) + ridge * unit_coef)).sum(axis=1)
    if bias == "penalized":
        fits += unit_coef.sum(axis=1) ** 2
    return sizes * np.sqrt(np.maximum(fits, 0) / max(operator.size - (bias == "free"), 1))
