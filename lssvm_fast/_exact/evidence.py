"""How likely the targets are under the Gaussian process that an LS-SVM equals, and how that changes with C and gamma.

A target y is normal, with covariance scale² · Z about the bias. Take out the bias, and give each of the T targets its
likeliest scale. With H and s as in `inverse.py`, q = yᵀ H y, and ν observations beyond a free bias, minus the log
likelihood is

    loss = Σ (ν / 2) log q + (T / 2) log (s · det Z)

If Z changes by dZ, the loss changes by (T / 2) Σ W[i, j] dZ[i, j], for W = H − Σ ν / (T q) · α αᵀ. Its curvature is
near the "average information" of Gilmour, Thompson and Cullis, (ν / 2q) (dZ α)ᵀ (H − α αᵀ / q) (dZ α), which needs no
product of two matrices.
"""

from typing import NamedTuple

import numpy as np

from lssvm_fast._exact.inverse import Inverse, one_out_divisors, whole_factor
from lssvm_fast._kernels import DistanceKernel, KernelOperator
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import Cholesky, Matrix
from lssvm_fast._validation import Floats


class Slopes(NamedTuple):
    """By log C, and then by the log of each feature's gamma."""

    gradient: Floats
    root: Floats  # a row for each; times its own transpose, it is the curvature


def _without(rows: Floats, direction: Floats) -> Floats:
    along = np.einsum("ij,j->i", rows, direction) / (direction * direction).sum()
    return rows - np.outer(along, direction)


class Evidence:
    """A row stands for so many `copies`, which share its weight. Raises LinAlgError where rounding spoils Z."""

    def __init__(
        self, operator: KernelOperator, ridge: Floats, copies: Floats, bias: str, targets: Floats, single: bool
    ) -> None:
        factor = whole_factor(operator, ridge, single)
        assert isinstance(factor, Cholesky)
        self._inverse = inverse = Inverse(factor, bias, targets)
        self._coef, self._elimination = inverse.coef, inverse.elimination
        self._operator, self._factor, self._ridge, self._bias = operator, factor, ridge, bias
        self._centred = targets - inverse.intercepts[:, None]
        self._fits = (self._coef * targets).sum(axis=1)  # q
        if not (self._fits > 0).all():
            raise np.linalg.LinAlgError("The system is singular to rounding.")

        # Each further copy is an observation that differs from the first by noise alone, and by none as it happens.
        self._copies = copies
        self._freedom = float(copies.sum()) - (bias == "free")  # ν
        log_determinant = np.log(factor.pivots()).sum() + ((copies - 1) * np.log(ridge)).sum()
        if self._elimination.share:
            log_determinant -= np.log(self._elimination.share)
        self.loss = float(self._freedom * np.log(self._fits).sum() + len(targets) * log_determinant) / 2

    @lazy
    def _diagonal(self) -> Floats:
        """Of H."""
        return self._inverse.diagonal()

    def one_out_errors(self) -> Floats:
        return self._coef / one_out_divisors(self._diagonal, self._ridge, self._copies)

    def reliability(self) -> float:
        """The share of its face value that the loss deserves.

        Its slopes are sums of squared errors, in units of what the process expects of each. Such squares have the
        variance kurtosis − 1, which for the normal errors that the loss supposes is 2.
        """
        squares = self._coef**2 / np.outer(self._fits, self._diagonal)
        kurtosis = float((squares * squares).mean() / squares.mean() ** 2)
        return 2 / (kurtosis - 1) if kurtosis > 3 else 1.0

    def _mixture(self) -> tuple[Floats, Floats]:
        """α and y − b of one random mixture of the targets, which has about the curvature of them all."""
        shares = np.random.default_rng(0).normal(size=len(self._fits)) / np.sqrt(self._fits)
        coef, centred = (np.einsum("t,tr->r", shares, rows) for rows in (self._coef, self._centred))
        size = np.sqrt(len(self._fits) * self._freedom / abs((coef * centred).sum()))
        return coef * size, centred * size

    def slopes(self, kernel: DistanceKernel) -> Slopes:
        """`kernel` is the operator's."""
        factor, elimination, count = self._factor, self._elimination, len(self._fits)
        derivatives = kernel.derivatives(self._operator, factor.single)

        W = factor.inverse_matrix()
        scaled_coef = self._coef * np.sqrt(self._freedom / (count * self._fits))[:, None]
        columns = np.vstack([scaled_coef, np.sqrt(elimination.share) * elimination.eta]).T
        W.add_outer(Matrix.from_array(columns, factor.single), subtract=True)
        by_C = -(W.diagonal() * self._ridge).sum() - (self._copies - 1).sum()
        gradient = count / 2 * np.append(by_C, derivatives.traces(W))
        del W

        # With Z = L Lᵀ, the matrix in the curvature's middle is L⁻ᵀ L⁻¹, less the bias's direction and the scale's.
        coef, centred = self._mixture()
        halfway = factor.forward(np.vstack([np.ones(len(coef)), centred, -self._ridge * coef, derivatives.times(coef)]))
        root = _without(halfway[2:], halfway[1])
        if self._bias == "free":
            root = _without(root, halfway[0])
        return Slopes(gradient, root / np.sqrt(2))
