"""Ridge regression on explicit features φ, at every C, from one eigendecomposition of their Gram matrix.

That is the LS-SVM with a linear kernel, and the sparse LS-SVM. Along an eigenvector of value λ, let p be the rows'
coordinates, and the load be Σ weight · p · y over the training rows. Then, summed over the eigenvectors,

    output[i] = Σ p[i] · load · gain        gain = 1 / (λ + 1 / C)
    S[i, j]   = Σ p[i] · p[j] · gain        so that output = S · (weights · y)

A free bias is one more direction, with p = 1 and no penalty, once the features are centred. A penalised one is one more
feature. Leaving out the training rows E leaves them the errors (I − S[E, E] diag(weights[E]))⁻¹ residuals[E].
"""

from typing import Any

import numpy as np

from lssvm_fast._lazy import lazy
from lssvm_fast._sparse import Sums
from lssvm_fast._validation import Floats, Indices

LEAST_SLACK = 1e-14  # 1 − S[i, i] · weight, below which rounding leaves nothing of it


def _eigenvectors(gram: Floats) -> tuple[Floats, Floats]:
    """The values, and a row for each vector."""
    if not np.isfinite(gram).all():
        raise np.linalg.LinAlgError("The sums over the rows overflow.")
    values, vectors = np.linalg.eigh(gram)  # SciPy has a BLAS of its own, whose threads would spin beside NumPy's
    return np.maximum(values, 0), vectors.T


class RidgePath:
    """The model of the rows that were summed, at the rows that have these features."""

    def __init__(self, sums: Sums, features: Floats, bias: str) -> None:
        gram, dots, feature_sums = sums.gram.to_array(), sums.dots[:-1], sums.dots[-1]
        self._constant_gain = 1 / sums.weight if bias == "free" else 0.0
        self._means = sums.targets * self._constant_gain
        if bias == "penalized":
            gram = np.block([[gram, feature_sums[:, None]], [feature_sums, sums.weight]])
            self._values, vectors = _eigenvectors(gram)
            self._loads = np.column_stack([dots, sums.targets]) @ vectors.T
            vectors, offsets = vectors[:, :-1], vectors[:, -1]
        else:
            centre = feature_sums * self._constant_gain
            self._values, vectors = _eigenvectors(gram - np.outer(feature_sums, centre))
            self._loads = (dots - np.outer(sums.targets, centre)) @ vectors.T
            offsets = -(vectors @ centre)
        self._coordinates = vectors @ features.T  # a row for each eigenvector
        self._coordinates += offsets[:, None]

    @lazy
    def _squares(self) -> Floats:
        return self._coordinates * self._coordinates

    def _gains(self, C: float) -> Floats:
        return 1 / (self._values + 1 / C)

    def outputs(self, C: float) -> Floats:
        return (self._loads * self._gains(C)) @ self._coordinates + self._means[:, None]

    def one_out_errors(self, C: float, residuals: Floats, weights: Floats) -> Floats:
        """If the rows are among the training rows: each one's error, once this much of its weight is taken out."""
        leverages = (self._gains(C) @ self._squares + self._constant_gain) * weights
        return residuals / np.maximum(1 - leverages, LEAST_SLACK)

    def errors_without(self, rows: Indices, C: float, residuals: Floats, weights: Floats) -> Floats:
        """Likewise, for some rows together."""
        coordinates = self._coordinates[:, rows]
        S = (coordinates.T * self._gains(C)) @ coordinates + self._constant_gain
        errors: Any = np.linalg.solve(np.eye(len(rows)) - S * weights[rows], residuals[:, rows].T)
        return errors.T
