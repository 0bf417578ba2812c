"""The sparse LS-SVM's least squares: minimise βᵀ K_SS β / C + Σ weight (y − K_S β − b)².

The sums over the rows are all that it needs of them, so rows can come in blocks, from any machine.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._validation import Floats, Rows


@dataclass
class Sums:
    """Weighted sums of the products of features φ, targets y, and 1."""

    gram: Floats  # φ φᵀ, as a Triangle's array
    dots: Floats  # a row of φ y for each target, and last φ
    targets: Floats  # y
    squares: float  # yᵀy
    weight: float

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))


def sums_over(
    blocks: Iterable[tuple[Rows, Floats, Floats]],
    operator: KernelOperator,
    whitener: _core.SymmetricMatrix | None = None,
) -> Sums:
    """From blocks of X, targets and weights. φ is a row's kernel with the operator's rows, times whitener⁻ᵀ."""
    gram = _core.SymmetricMatrix.zeros(operator.size)
    sums = Sums(gram.array, np.zeros(()), np.zeros(()), 0.0, 0.0)
    for X, targets, weights in blocks:
        features, weighted = operator.cross_panels(X), targets * weights
        if whitener is not None:
            _core.divide(features, whitener)
        gram.add_gram(features, np.sqrt(weights))
        sums.dots = sums.dots + features.product(np.vstack([weighted, weights]), True)
        sums.targets = sums.targets + weighted.sum(axis=1)
        sums.squares += float((weighted * targets).sum())
        sums.weight += float(weights.sum())
    return sums


class NormalEquations:
    """gram · β = dots, with the bias eliminated. The penalty is still to be added to `gram`."""

    def __init__(self, sums: Sums, C: float, bias: str) -> None:
        if not (_core.all_finite(sums.gram) and np.isfinite(sums.squares)):
            raise ValueError("The sums over the rows overflow. Scale X and sample_weight.")
        self._sums, self.weight = sums, sums.weight
        self._share = 0.0 if bias == "none" else 1 / (sums.weight + (bias == "penalized") / C)
        self.gram = _core.SymmetricMatrix(sums.dots.shape[1])
        self.gram.array[:] = sums.gram
        self.raw_norms = self.gram.diagonal()
        self.gram.add_outer(_core.Matrix.from_array(sums.dots[-1:].T * np.sqrt(self._share)), subtract=True)
        self.mean_features, self.mean_targets = self._share * sums.dots[-1], self._share * sums.targets
        self.dots = sums.dots[:-1] - np.outer(sums.targets, self.mean_features)
        self.total = sums.squares - float(sums.targets @ self.mean_targets)  # the objective with no terms

    def intercepts(self, coef: Floats) -> Floats:
        return self.mean_targets - (coef * self.mean_features).sum(axis=1)


def factor_with_least_shift(matrix: _core.SymmetricMatrix, sizes: Floats) -> _core.SymmetricMatrix | None:
    """Nearly equal vectors make a matrix singular to rounding, so add the least share of `sizes` that cures it."""
    for shift in (1e-14, 1e-13, 1e-12, 1e-11, 1e-9, 1e-7):
        factor = matrix.copy()
        factor.add_diagonal(shift * sizes + 1e-290)
        if _core.factorize(factor):
            return factor
    return None


def whitener_of(operator: KernelOperator) -> _core.SymmetricMatrix:
    """L, with L Lᵀ = K_SS. In φ = L⁻¹ k the penalty is a plain ridge, and K_SS's condition number is not squared."""
    if (factor := factor_with_least_shift(operator.triangle(), np.abs(operator.diagonal))) is None:
        raise ValueError("kernel is not positive semi-definite on this X, which a sparse LS-SVM needs.")
    return factor


def solve_whitened(sums: Sums, whitener: _core.SymmetricMatrix, C: float, bias: str) -> tuple[Floats, Floats, Floats]:
    """β and b, and the objective after each term for each unit of weight and each target."""
    equations = NormalEquations(sums, C, bias)
    equations.gram.add_diagonal(np.full(whitener.size, 1 / C))
    if (factor := factor_with_least_shift(equations.gram, equations.raw_norms)) is None:
        raise ValueError("The sparse LS-SVM's system is singular. Lower C.")
    projections = _core.CholeskySolve(factor, backward=False)(equations.dots)
    whitened = _core.CholeskySolve(factor, forward=False)(projections)
    path = np.maximum(equations.total - np.cumsum((projections**2).sum(axis=0)), 0) / (sums.weight * len(whitened))
    return _core.CholeskySolve(whitener, forward=False)(whitened), equations.intercepts(whitened), path
