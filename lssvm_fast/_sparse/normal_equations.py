"""The sparse LS-SVM's least squares: minimise βᵀ K_SS β / C + Σ weight (y − K_S β − b)².

The sums over the rows are all that it needs of them, so rows can come in blocks, from any machine.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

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

    @staticmethod
    def of_no_rows(features: int) -> "Sums":
        return Sums(SymmetricMatrix.zeros(features), np.zeros(()), np.zeros(()), 0.0, 0.0)

    def add_rows(self, features: Matrix, targets: Floats, weights: Floats) -> None:
        weighted = targets * weights
        self.gram.add_gram(features, np.sqrt(weights))
        self.dots = self.dots + features.product(np.vstack([weighted, weights]), transposed=True)
        self.targets = self.targets + weighted.sum(axis=1)
        self.squares += float((weighted * targets).sum())
        self.weight += float(weights.sum())

    def copy(self) -> "Sums":
        return replace(self, gram=self.gram.copy())

    def __add__(self, other: "Sums") -> "Sums":
        gram = self.gram.copy()
        gram.add(other.gram)
        dots, targets = self.dots + other.dots, self.targets + other.targets
        return Sums(gram, dots, targets, self.squares + other.squares, self.weight + other.weight)

    def __sub__(self, other: "Sums") -> "Sums":
        gram = other.gram.copy()
        gram.scale(-1)
        return self + Sums(gram, -other.dots, -other.targets, -other.squares, -other.weight)


def features_of(X: Rows, operator: KernelOperator, whitener: Cholesky | None) -> Matrix:
    """φ is a row's kernel with the operator's rows, times whitener⁻ᵀ."""
    features = operator.cross_matrix(X)
    if whitener is not None:
        whitener.divide(features)
    return features


def sums_over(
    blocks: Iterable[tuple[Rows, Floats, Floats]], operator: KernelOperator, whitener: Cholesky | None = None
) -> Sums:
    """From blocks of X, targets and weights."""
    sums = Sums.of_no_rows(operator.size)
    for X, targets, weights in blocks:
        sums.add_rows(features_of(X, operator, whitener), targets, weights)
    return sums


class NormalEquations:
    """gram · β = dots, with the bias eliminated. The penalty is still to be added to `gram`. It uses up the sums.

    For given β, the errors y − φᵀβ are an LS-SVM's targets with K = 0. So Z⁻¹ is C times the weights, and b is their
    weighted sum over s / C, for s as in `_linalg/bias.py`.
    """

    def __init__(self, sums: Sums, C: float, bias: str) -> None:
        if not (sums.gram.is_finite() and np.isfinite(sums.squares)):
            raise ValueError("The sums over the rows overflow. Scale X and sample_weight.")
        self.share = share = bias_share(sums.weight, bias, penalty=1 / C)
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


def factor_equations(sums: Sums, C: float, bias: str) -> tuple[NormalEquations, Cholesky]:
    """For features whose penalty is a plain ridge. It uses up the sums."""
    equations = NormalEquations(sums, C, bias)
    equations.gram.add_diagonal(np.full(equations.gram.size, 1 / C))
    factor = shifted_cholesky(equations.gram.copy, equations.raw_norms + LEAST_SIZE, SHIFTS)
    if factor is None:
        raise ValueError("The sparse LS-SVM's system is singular. Lower C.")
    return equations, factor


def solve_whitened(sums: Sums, whitener: Cholesky, C: float, bias: str) -> tuple[Floats, Floats, Floats]:
    """β and b, and the objective after each term for each unit of weight and each target."""
    equations, factor = factor_equations(sums, C, bias)
    t = factor.forward(equations.dots)  # as in FLR, each term lowers the objective by its t²
    whitened = factor.backward(t)
    objectives = np.maximum(equations.total - np.cumsum((t * t).sum(axis=0)), 0)
    return whitener.backward(whitened), equations.intercepts(whitened), objectives / (sums.weight * len(t))
