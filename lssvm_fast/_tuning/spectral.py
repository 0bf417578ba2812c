"""Leave-one-out outputs at every C, from one eigendecomposition of the kernel matrix.

Scale each row by the root of its weight, and take the bias into the kernel: project out the constant for a free bias,
or add 1 for a penalised one. With that matrix as Q Λ Qᵀ,

    H = √W Q diag(1 / (Λ + 1 / C)) Qᵀ √W

which gives α = H y and H's diagonal, as `_exact/inverse.py` needs them.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lssvm_fast._exact import one_out_divisors
from lssvm_fast._kernels import Kernel, KernelOperator
from lssvm_fast._tuning.held_out import HeldOut, OperatorValidator
from lssvm_fast._validation import Floats

BYTES_PER_ENTRY = 44  # of K: itself, LAPACK's copy and work, and Q
SINGLE_TARGETS = 32  # from which the product with Q is most of a trial's time


class _Spectrum:
    def __init__(self, operator: KernelOperator, weights: Floats, bias: str, targets: Floats) -> None:
        root = np.sqrt(weights)
        K = operator.matrix().to_array()
        if bias == "penalized":
            K += 1
        if bias == "free":
            shares = weights / weights.sum()
            K -= K @ shares[:, None]
            K -= shares @ K
            K -= np.abs(operator.diagonal) @ shares or 1.0  # so the constant is the first eigenvector, and no other
        K *= root
        K *= root[:, None]
        values, vectors = np.linalg.eigh(K)
        del K
        first = int(bias == "free")
        self.values = np.maximum(values[first:], 0)
        self.basis = vectors.T[first:]  # a row for each eigenvalue
        self.basis *= root
        self.squares = self.basis * self.basis
        self.loads = targets @ self.basis.T
        self._single: tuple[Any, Any] | None = None

    def coef(self, gains: Floats, single: bool) -> Floats:
        if not single:
            return (self.loads * gains) @ self.basis
        if self._single is None:
            self._single = self.loads.astype(np.float32), self.basis.astype(np.float32)
        loads, basis = self._single
        return (loads * gains.astype(np.float32)) @ basis


@dataclass
class Spectral(OperatorValidator):
    """Only for definite kernels, and without folds."""

    is_quick_over_C = True

    def held_out_by_target(self, kernel: Kernel, Cs: Floats) -> HeldOut:
        return self.held_out(kernel, Cs)

    def held_out(self, kernel: Kernel, C: float | Floats, may_be_rough: bool = False) -> HeldOut:
        sample, targets, operator = self.sample, self._targets.values, self._operator(kernel)
        spectrum = self._once(kernel, "spectrum", lambda: _Spectrum(operator, sample.weights, self.bias, targets))
        Cs = np.reshape(C, (-1, 1))
        gains = 1 / (spectrum.values + 1 / Cs)
        single = may_be_rough and len(targets) >= SINGLE_TARGETS and not self._is_delicate(operator, Cs.max())
        coef = spectrum.coef(gains, single)
        divisors = one_out_divisors(gains @ spectrum.squares, 1 / (Cs * sample.weights), sample.copies)
        errors = coef / divisors
        outputs = np.subtract(targets, errors, out=errors)
        return self._result(operator, Cs.max(), outputs, coef, is_exact=not single)
