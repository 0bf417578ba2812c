"""The linear kernel on features with a large offset.

Where the coefficients sum to 0, moving the origin changes only the intercept. Without the move, xᵀz and Σ α x both
cancel, and the model is wrong by far more than its residual shows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast._kernels.formula import Kernel, column_moments, suits_sparse
from lssvm_fast._validation import Floats, Indices, Rows


def with_origin(kernel: Kernel, X: Rows) -> Kernel:
    """Only for a model whose coefficients sum to 0."""
    if kernel.name != "linear" or suits_sparse(X):
        return kernel
    means, variances = column_moments(X[:: max(1, X.shape[0] // 251)].copy(), None)
    with np.errstate(over="ignore"):
        return replace(kernel, origin=means) if (means * means).sum() > 4 * variances.sum() else kernel


def linear_weights(vectors: Rows, coef: Floats, bounds: Indices | None, centred: bool) -> Any:
    """Σ coef[t, j] · vector j, with a row for each segment and target. Several segments of sparse vectors stay sparse.

    If `centred`, only sums over a whole problem mean anything.
    """
    if centred and vectors.shape[0]:
        vectors = vectors.toarray() if sparse.issparse(vectors) else vectors
        vectors = vectors - vectors.mean(axis=0)
    if bounds is None:
        return (vectors.T @ coef.T).T
    parts = list(map(slice, bounds[:-1], bounds[1:]))
    if sparse.issparse(vectors):
        return sparse.vstack(
            [sparse.csr_array(coef[:, part]) @ sparse.csr_array(vectors[part]) for part in parts], "csr"
        )
    return np.vstack([coef[:, part] @ vectors[part] for part in parts])
