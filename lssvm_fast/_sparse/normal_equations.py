"""The sparse LS-SVM's least squares: minimise βᵀ K_SS β / C + Σ weight (y − K_S β − b)².

The sums over the rows are all that it needs of them, so rows can come in blocks, from any machine.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lssvm_fast._kernels import KernelOperator
from lssvm_fast._linalg import Cholesky, Matrix, SymmetricMatrix, bias_share, shifted_cholesky
from lssvm_fast._validation import ALMOST_ZERO, Floats, Rows

SHIFTS = (1e-14, 1e-13, 1e-12, 1e-11, 1e-9, 1e-7)  # of the diagonal, from just above rounding; the least that works
LEAST_SIZE = ALMOST_ZERO / SHIFTS[0]  # of a diagonal entry, so that a row of zeros is shifted too


@dataclass
class Sums:
    """Weighted sums of the products of features φ, targets y, and 1."""

    gram: SymmetricMatrix  # φ φᵀ
    dots: Floats  # a row of φ y for each target, and last φ
    targets: Floats  # y
    squares: float  # yᵀy
    weight: float

    def __add__(self, other: "Sums") -> "Sums":
        gram = self.gram.copy()
        gram.add(other.gram)
        dots, targets = self.dots + other.dots, self.targets + other.targets
        return Sums(gram, dots, targets, self.squares + other.squares, self.weight + other.weight)


def sums_over(
    blocks: Iterable[tuple[Rows, Floats, Floats]], operator: KernelOperator, whitener: Cholesky | None = None
) -> Sums:
    """From blocks of X, targets and weights. φ is a row's kernel with the operator's rows, times whitener⁻ᵀ."""
    sums = Sums(SymmetricMatrix.zeros(operator.size), np.zeros(()), np.zeros(()), 0.0, 0.0)
    for X, targets, weights in blocks:
        features = operator.cross_matrix(X)
        if whitener is not None:
            whitener.divide(features)
        weighted = targets * weights
        sums.gram.add_gram(features, np.sqrt(weights))
        sums.dots = sums.dots + features.product(np.vstack([weighted, weights]), transposed=True)
        sums.targets = sums.targets + weighted.sum(axis=1)
        sums.squares += float((weighted * targets).sum())
        sums.weight += float(weights.sum())
    return sums


class NormalEquations:
    """gram · β = dots, with the bias eliminated. The penalty is still to be added to `gram`. It uses up the sums.

    For given β, the errors y − φᵀβ are an LS-SVM's targets with K = 0. So Z⁻¹ is C times the weights, and b is their
    weighted sum over s / C, for s as in `_linalg/bias.py`.
    """

    def __init__(self, sums: Sums, C: float, bias: str) -> None:
        if not (sums.gram.is_finite() and np.isfinite(sums.squares)):
            raise ValueError("The sums over the rows overflow. Scale X and sample_weight.")
        share = bias_share(sums.weight, bias, penalty=1 / C)
        feature_sums = sums.dots[-1]
        self.mean_features = share * feature_sums
        self.mean_targets = share * sums.targets
        self.gram = sums.gram
        self.raw_norms = self.gram.diagonal()
        self.gram.add_outer(Matrix.from_array(feature_sums[:, None] * np.sqrt(share)), subtract=True)
        self.dots = sums.dots[:-1] - np.outer(sums.targets, self.mean_features)
        self.total = sums.squares - float(sums.targets @ self.mean_targets)  # the objective with no terms

    def intercepts(self, coef: Floats) -> Floats:
        return self.mean_targets - (coef * self.mean_features).sum(axis=1)


def whitener_of(operator: KernelOperator) -> Cholesky:
    """L, with L Lᵀ = K_SS. In φ = L⁻¹ k the penalty is a plain ridge, and K_SS's condition number is not squared."""
    factor = shifted_cholesky(operator.matrix().copy, np.abs(operator.diagonal) + LEAST_SIZE, SHIFTS)
    if factor is None:
        raise ValueError("kernel is not positive semi-definite on this X, which a sparse LS-SVM needs.")
    return factor


def solve_whitened(sums: Sums, whitener: Cholesky, C: float, bias: str) -> tuple[Floats, Floats, Floats]:
    """β and b, and the objective after each term for each unit of weight and each target."""
    equations = NormalEquations(sums, C, bias)
    equations.gram.add_diagonal(np.full(whitener.size, 1 / C))
    factor = shifted_cholesky(equations.gram.copy, equations.raw_norms + LEAST_SIZE, SHIFTS)
    if factor is None:
        raise ValueError("The sparse LS-SVM's system is singular. Lower C.")
    t = factor.forward(equations.dots)  # as in FLR, each term lowers the objective by its t²
    whitened = factor.backward(t)
    objectives = np.maximum(equations.total - np.cumsum((t * t).sum(axis=0)), 0)
    return whitener.backward(whitened), equations.intercepts(whitened), objectives / (sums.weight * len(t))
