"""The built-in kernels, with scikit-learn's formulas. docs/architecture.md says how to add one.

As in families.py, s is the kernel's measure of a pair of rows, weighted by gamma.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lssvm_fast._kernels.expansions import Expansion, LinearExpansion, OperatorExpansion, linear_weights, origin_of_sums
from lssvm_fast._kernels.families import DistanceKernel, DotKernel
from lssvm_fast._kernels.gamma import column_moments
from lssvm_fast._kernels.storage import spaced_rows, suits_sparse
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._validation import Floats, Indices, Rows, check_count, check_number, dense


@dataclass(frozen=True)
class RBF(DistanceKernel):
    """exp(−s), for s = gamma ‖x − z‖²"""

    name = "rbf"
    libsvm_name = "rbf"
    measure = "squared"
    formula = "exponential"
    decline = "exponential"


@dataclass(frozen=True)
class Laplacian(DistanceKernel):
    """exp(−s), for s = gamma ‖x − z‖₁"""

    name = "laplacian"
    measure = "absolute"
    formula = "exponential"
    decline = "exponential"


@dataclass(frozen=True)
class Matern(DistanceKernel):
    """exp(−t) times 1, 1 + t or 1 + t + t² / 3, for nu of 1/2, 3/2 or 5/2, where t² = 4 nu s and s = gamma ‖x − z‖².

    That is a length scale of 1 / √(2 gamma), so it tends to the RBF kernel of the same gamma as nu grows.
    """

    name = "matern"
    measure = "squared"
    formula = "matern"
    decline = "matern_decline"
    nu: float = 1.5

    def __post_init__(self) -> None:
        if check_number(self.nu, "The Matérn kernel's nu") not in (0.5, 1.5, 2.5):
            raise ValueError(f"The Matérn kernel's nu must be 0.5, 1.5 or 2.5, not {self.nu!r}.")


@dataclass(frozen=True)
class Linear(DotKernel):
    """xᵀz"""

    name = "linear"
    libsvm_name = "linear"
    formula = None

    @property
    def uses_gamma(self) -> bool:
        return False

    @property
    def is_definite(self) -> bool:
        return True

    def diagonal(self, reaches: Floats) -> Floats:
        return reaches

    def size(self, s: float) -> float:
        return s

    def amplification(self, s: float) -> float:
        return s

    def with_origin(self, X: Rows) -> Self:
        """Where the coefficients sum to 0, moving the origin changes only the intercept.

        With a large offset in the features and no move, xᵀz and Σ α x both cancel, and the model is wrong by far more
        than its residual shows. Sparse rows have no such offset, and a move would fill them in.
        """
        if suits_sparse(X):
            return self
        means, variances = column_moments(spaced_rows(X), None)
        with np.errstate(over="ignore"):
            is_far = (means * means).sum() > 4 * variances.sum()  # nearer than two spreads, it costs under a digit
        return replace(self, transform=replace(self.transform, origin=means)) if is_far else self

    @np.errstate(all="ignore")
    def with_even_columns(self, X: Rows, most_ratio: float, least_size: float, may_move: bool) -> Self:
        """A huge column, such as Unix times, leaves no digits of xᵀz for the others.

        The penalty shrinks a column's weight by the share 1 / (1 + C · total weight · variance). Such a column is all
        but free of it, and stays so when it is scaled down, but to no less than `least_size`.
        """
        means, variances = column_moments(spaced_rows(X), None)
        spreads, sizes = np.sqrt(variances), np.sqrt(variances + means * means)
        if sizes.max() <= most_ratio * spreads.min(where=spreads > 0, initial=np.inf):  # the quick way out
            return self
        typical = np.quantile(spreads[spreads > 0], 1 / 4, method="lower")
        if sizes.max() <= most_ratio * typical:
            return self
        origin = self.transform.origin
        if may_move and not suits_sparse(X):
            origin, sizes = means, spreads
        largest = max(most_ratio * typical / 10, least_size)
        scales = np.minimum(largest / sizes, 1) if largest < sizes.max() < np.inf else None
        return replace(self, transform=InputTransform(self.gamma, origin, scales))

    def weights(self, vectors: Rows, coef: Floats, bounds: Indices | None, centred: bool) -> Any:
        return linear_weights(vectors, coef, bounds, self.transform, centred)

    def expansion(
        self, vectors: Rows, support: Indices, coef: Floats, bounds: Indices | None = None, centred: bool = False
    ) -> Expansion:
        if bounds is None or (len(bounds) - 1) * len(coef) <= vectors.shape[0]:
            return LinearExpansion(self.name, self.weights(vectors, coef, bounds, centred), coef, bounds)
        # With so many classes, the weights of their pairs would outnumber the vectors.
        origin = origin_of_sums(vectors, coef, bounds, self.transform, centred)
        operator = Linear(InputTransform(self.gamma)).operator(vectors if origin is None else dense(vectors) - origin)
        return OperatorExpansion(self.name, operator, coef, bounds)


@dataclass(frozen=True)
class Polynomial(DotKernel):
    """(s + coef0) ^ degree, for s = gamma xᵀz"""

    name = "poly"
    libsvm_name = "polynomial"
    formula = "polynomial"
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        check_count(self.degree, "degree", 0, 2**31 - 1)
        check_number(self.coef0, "coef0")

    @property
    def gamma_shapes_it(self) -> bool:
        return self.coef0 != 0

    @property
    def is_definite(self) -> bool:
        return self.coef0 >= 0

    def diagonal(self, reaches: Floats) -> Floats:
        return (reaches + self.coef0) ** self.degree

    def size(self, s: float) -> float:
        return (s + abs(self.coef0)) ** self.degree

    def amplification(self, s: float) -> float:
        return self.degree * self.size(s)


@dataclass(frozen=True)
class Sigmoid(DotKernel):
    """tanh(s + coef0), for s = gamma xᵀz"""

    name = "sigmoid"
    libsvm_name = "sigmoid"
    formula = "sigmoid"
    coef0: float = 0.0

    def __post_init__(self) -> None:
        check_number(self.coef0, "coef0")

    def diagonal(self, reaches: Floats) -> Floats:
        return np.tanh(reaches + self.coef0)

    def size(self, s: float) -> float:
        return np.tanh(s + abs(self.coef0))

    def amplification(self, s: float) -> float:
        return s + abs(self.coef0)  # tanh's slope is at most 1
