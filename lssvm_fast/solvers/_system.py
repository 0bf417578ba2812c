"""The LS-SVM's linear system, for each kind of bias."""

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._validation import Floats
from lssvm_fast.solvers._refinement import LinearSystem

BIASES = ("free", "penalized", "none")


def not_definite(solver: str) -> Exception:
    return np.linalg.LinAlgError(
        f"solver={solver!r} needs a positive definite system, and this kernel matrix is indefinite, "
        'or singular to rounding. Use solver="auto" or "flr", or a lower C.'
    )


def shares_of(weights: Floats) -> Floats:
    relative = weights / weights.max()
    return relative / relative.sum()


class LSSVMSystem(LinearSystem):
    """With Z = K + diag(1 / (C · weights)):

    free        Z α + b 1 = y and 1ᵀα = 0   (Xia, Li and Fei's eq. 8; residuals are centred, which removes b)
    penalized   (Z + 1 1ᵀ) α = y            (their eq. 24)
    none        Z α = y
    """

    def __init__(self, operator: KernelOperator, targets: Floats, weights: Floats, C: float, bias: str) -> None:
        self.operator, self.bias, self.size, self.count = operator, bias, operator.size, len(targets)
        lightest, heaviest = float(weights.min()), float(weights.max())
        if not 1e-300 < C * lightest <= C * heaviest < 1e140:
            raise ValueError("C times sample_weight overflows or underflows. Keep it between 1e-300 and 1e140.")
        self.least_ridge, self.most_ridge = 1 / (C * heaviest), 1 / (C * lightest)
        self.ridge, self.ones = 1 / (C * weights), np.ones(self.size)
        self.shares = self.ones / self.size if lightest == heaviest else shares_of(weights)
        self.weights = None if lightest == heaviest else self.shares * self.size
        self.kernel_product = operator.product()  # a plan that stores K in float64 puts that here
        super().__init__(self.kernel_product, targets, self.shares if bias == "free" else None)
        if not _core.all_finite(self.targets):
            raise ValueError("y overflows when it is centred. Scale it first.")
        self._last: tuple[Floats, Floats] | None = None  # the last α whose residual was taken, and its b

    def with_bias(self, kernel_product: _core.Operator) -> _core.Operator:
        """The system's matrix, from a way of multiplying by K."""
        if self.bias == "none":
            return _core.Modified(kernel_product, self.ridge)
        if self.bias == "penalized":
            return _core.Modified(kernel_product, self.ridge, self.ones, self.ones)
        return _core.Modified(kernel_product, self.ridge, -self.ones, self.shares, True)

    def inverse_with_bias(self, inverse: _core.Operator) -> _core.Operator:
        """The system's inverse, from Z's: α = v − b η, where Z v = y and Z η = 1."""
        if self.bias == "none":
            return inverse
        eta = inverse(self.ones[None])[0]
        direction = eta / -(eta.sum() + (self.bias == "penalized"))
        return _core.Modified(inverse, None, direction, self.ones, True)

    def residual(self, x: Floats) -> Floats:
        """With a free bias, this first takes the rounding out of 1ᵀα, in place."""
        if self.bias != "free":
            return self.targets - self.with_bias(self.kernel_product)(x)
        x -= np.add.reduce(x, 1, keepdims=True) * self.shares
        residual = self.targets - _core.Modified(self.kernel_product, self.ridge)(x)
        offsets = np.add.reduce(residual * self.shares, 1)
        self._last = x, offsets
        return residual - offsets[:, None]

    def intercepts(self, x: Floats) -> Floats:
        """b, in the caller's scale."""
        if self.bias != "free":
            return x.sum(axis=1) * self.scales if self.bias == "penalized" else np.zeros(self.count)
        if self._last is None or self._last[0] is not x:
            self.residual(x)
        assert self._last is not None
        return self.means + self._last[1] * self.scales

    def rounding_floor(self, x: Floats) -> Floats:
        """The residual norms that float64's rounding of the products leaves, as it does after a Cholesky solve."""
        sizes = np.abs(self.operator.diagonal) if self.operator.kernel.is_definite else self.operator.bound * self.ones
        sizes = sizes + (self.bias == "penalized")
        terms = np.sqrt((x * x * sizes).sum(axis=1) * (sizes * self.shares).sum() * self.size)
        return 2 * np.finfo(float).eps * (terms + self.norms(self.targets))
