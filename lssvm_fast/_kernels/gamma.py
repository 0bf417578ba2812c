"""The rules that work gamma out from the columns' variances."""

from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.storage import csr_parts, suits_sparse
from lssvm_fast._validation import Floats, Rows, dense

GAMMA_RULES = ("robust", "standard", "scale", "auto")
ROUNDING = 4e-16  # a spread of this share of the values is their rounding, and so no spread
UNDERFLOW = 1e-150  # the squares of smaller values may be 0


def column_moments(X: Rows, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weighted mean and variance of each column."""
    if sparse.issparse(X) and suits_sparse(X):
        return _core.sparse_column_moments(X.shape, *csr_parts(X), weights)
    return _core.column_moments(dense(X), weights)


def _from_variances(variances: Any, sizes: Any, features: int, power: float, rule: str) -> Any:
    """1 / (features · variance ^ power). Where there is no spread, the data stays unscaled."""
    constant = np.sqrt(variances) <= ROUNDING * sizes
    gamma = 1 / (features * np.where(constant, 1.0, variances**power))
    may_have_underflowed = constant & (sizes > 0) & (sizes < UNDERFLOW)
    has_no_value = ~(np.isfinite(variances) & np.isfinite(gamma)) | may_have_underflowed
    if has_no_value.any():
        where = f"column {has_no_value.argmax()} of X" if has_no_value.ndim else "X"
        raise ValueError(f"The variance of {where} overflows or underflows, so gamma={rule!r} has no value. Scale it.")
    return gamma, constant


@np.errstate(all="ignore")
def gamma_by_rule(
    rule: str, measure: str, X: Rows, weights: Floats | None, moments: tuple[Floats, Floats] | None
) -> Any:
    """`moments` are the columns' means and variances, where X is only a sample."""
    features = X.shape[1]
    if rule == "auto":
        return 1 / features
    means, variances = moments or column_moments(X, weights)
    if rule == "standard" and measure != "dot":
        power = 0.5 if measure == "absolute" else 1
        return _from_variances(variances, np.abs(means), features, power, rule)[0]
    overall_variance = variances.mean() + (means - means[0]).var()
    gamma, constant = _from_variances(overall_variance, np.abs(means).max(), features, 1, rule)
    return 1.0 if constant else float(gamma)  # as in scikit-learn
