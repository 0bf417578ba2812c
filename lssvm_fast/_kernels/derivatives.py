"""A distance kernel's matrix, differentiated by the logarithm of each feature's gamma.

With u the rows multiplied by gamma's root, the measure s is Σ |u[i, f] − u[j, f]|ᵖ over the features f. Each term is
its own derivative by log gamma[f]. So K's derivative K_f is dk / ds times that term. No K_f is ever formed.
"""

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels.features import FeatureOperator
from lssvm_fast._linalg import Matrix, SymmetricMatrix
from lssvm_fast._validation import Floats

STRAY = 1e6  # a scaled value this far out is near only to its copies, and its square must stay finite in float32


class Derivatives:
    def __init__(self, operator: FeatureOperator, decline: str, absolute: bool, single: bool) -> None:
        self._decline = operator.matrix_of(decline, single)
        self._u = Matrix.from_array(np.clip(operator.scaled_rows(), -STRAY, STRAY), single)
        self._absolute = absolute

    def times(self, vector: Floats) -> Floats:
        """K_f · vector, a row for each feature."""
        sums = _core.terms_times_vector(self._decline, self._u, self._absolute, vector)
        return np.negative(sums.to_array().T, dtype=np.float64, order="C")

    def traces(self, weights: SymmetricMatrix) -> Floats:
        """Σ weights[i, j] · K_f[i, j], for each feature."""
        sums = _core.terms_times_matrix(self._decline, self._u, self._absolute, weights)
        return -sums.to_array().sum(axis=0, dtype=np.float64)
