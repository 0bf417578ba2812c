"""The LS-SVM's linear system. With Z = K + diag(1 / (C · weights)), `_linalg/bias.py` states it for each bias."""

import numpy as np

from lssvm_fast._kernels import KernelOperator
from lssvm_fast._linalg import PANEL_ROWS, BiasElimination, LinearSystem, Modified, Operator, subtract_rank_one
from lssvm_fast._validation import Floats, all_finite, extremes

EPSILON = np.finfo(float).eps
ADDITION_ERROR = 0.1  # a typical rounding, as a share of the 2 eps that are allowed for a term
C_RANGE = (1e-300, 1e140)  # of C times a weight: its inverse, and the squares of coefficients, stay finite


def shares_of(weights: Floats) -> Floats:
    relative = weights / weights.max()  # their sum could overflow
    return relative / relative.sum()


def rounding_floor(operator: KernelOperator, bias: str, shares: Floats, coef: Floats) -> Floats:
    """The norm of the rounding in K α, for each target.

    The term K[i, j] α[j] errs by eps · √(K[i, i] K[j, j]) |α[j]| at most, and such errors add in squares. Adding it
    errs with the size of the running sum, which is far larger where neighbouring α share a sign, as in a series.
    """
    sizes = np.abs(operator.diagonal) if operator.is_definite else np.full(operator.size, operator.bound)
    if bias == "penalized":
        sizes = sizes + 1
    terms = coef * np.sqrt(sizes)
    blocks = np.add.reduceat(terms, np.arange(0, operator.size, PANEL_ROWS), axis=1)  # the sums go a block at a time
    running = PANEL_ROWS / 3 * blocks**2 + blocks.cumsum(axis=1) ** 2  # squares, within blocks and between them
    over_columns = (terms * terms).sum(axis=1) + ADDITION_ERROR**2 * running.sum(axis=1)
    over_rows = (sizes * shares).sum() * operator.size
    return 2 * EPSILON * np.sqrt(over_columns * over_rows)


class LSSVMSystem(LinearSystem):
    """With a free bias, the targets and the residuals are centred, which removes b."""

    def __init__(self, operator: KernelOperator, targets: Floats, weights: Floats, C: float, bias: str) -> None:
        lightest, heaviest = extremes(weights)
        if not C_RANGE[0] < C * lightest <= C * heaviest < C_RANGE[1]:
            raise ValueError("C times sample_weight overflows or underflows. Keep it between 1e-300 and 1e140.")
        self.operator = operator
        self.bias = bias
        self.size = operator.size
        self.count = len(targets)
        self.ridge = 1 / (C * weights)
        self.least_ridge = 1 / (C * heaviest)
        self.most_ridge = 1 / (C * lightest)
        self.ones = np.ones(self.size)
        if lightest == heaviest:
            self.shares = self.ones / self.size
        else:
            self.shares = shares_of(weights)
            self.weights = self.shares * self.size
        # `matrix` multiplies by K in float64. A plan that stores K puts that there.
        super().__init__(operator.product(), targets, self.shares if bias == "free" else None)
        if not all_finite(self.targets):
            raise ValueError("y overflows when it is centred. Scale it first.")
        self._last_x: Floats | None = None  # whose residual was taken, and its b
        self._last_b = np.empty(0)

    def with_bias(self, kernel_product: Operator) -> Operator:
        """The system's matrix, from a way of multiplying by K."""
        if self.bias == "none":
            return Modified(kernel_product, self.ridge)
        if self.bias == "penalized":  # Z + 1 1ᵀ
            return Modified(kernel_product, self.ridge, direction=self.ones, probe=self.ones)
        return Modified(kernel_product, self.ridge, direction=-self.ones, probe=self.shares, of_output=True)  # centred

    def inverse_with_bias(self, inverse: Operator) -> Operator:
        """The system's inverse, from Z's."""
        if self.bias == "none":
            return inverse
        return BiasElimination(inverse(self.ones[None])[0], self.bias).after(inverse)

    def residual(self, x: Floats) -> Floats:
        """With a free bias, this first takes the rounding out of 1ᵀα, in place."""
        if self.bias != "free":
            return self.targets - self.with_bias(self.matrix)(x)
        subtract_rank_one(x, self.shares, probe=self.ones)
        residual = self.targets - Modified(self.matrix, self.ridge)(x)
        self._last_x = x
        self._last_b = subtract_rank_one(residual, self.ones, probe=self.shares)
        return residual

    def intercepts(self, x: Floats) -> Floats:
        """b, in the caller's scale."""
        if self.bias == "none":
            return np.zeros(self.count)
        if self.bias == "penalized":
            return x.sum(axis=1) * self.scales
        if self._last_x is not x:
            self.residual(x)
        return self.means + self._last_b * self.scales

    def rounding_floor(self, x: Floats) -> Floats:
        """The residual norms that float64's rounding of the products leaves, as it does after a Cholesky solve."""
        return rounding_floor(self.operator, self.bias, self.shares, x) + 2 * EPSILON * self.norms(self.targets)
