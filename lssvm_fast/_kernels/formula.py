"""Which kernel, with every parameter checked and gamma worked out from the data."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._validation import Floats, Rows, check_choice, check_count, check_floats, check_number

NAMES = ("rbf", "linear", "poly", "sigmoid", "laplacian", "precomputed")
DISTANCE_KERNELS = ("rbf", "laplacian")
SPARSE_DENSITY = 0.25


@dataclass(frozen=True)
class Kernel:
    name: str  # one of NAMES, or "callable"
    gamma: Any = None  # a number, one for each feature, or None where there are no features to scale
    degree: int = 3
    coef0: float = 0.0
    function: Callable[[Rows, Rows], Any] | None = None
    origin: Floats | None = None  # the linear kernel's rows are measured from here

    def same_as(self, other: "Kernel") -> bool:
        """Whether the two are known to give equal matrices on equal rows."""
        alike = (self.name, self.degree, self.coef0) == (other.name, other.degree, other.coef0)
        return alike and self.gamma is not None and np.array_equal(self.gamma, other.gamma)

    @property
    def uses_gamma(self) -> bool:
        return self.name in ("rbf", "laplacian", "poly", "sigmoid")

    @property
    def is_definite(self) -> bool:
        """Whether it is known to be positive semi-definite on any data."""
        return self.name in ("rbf", "laplacian", "linear") or (self.name == "poly" and self.coef0 >= 0)


def make_kernel(
    X: Rows,
    kernel: Any,
    gamma: Any,
    degree: Any,
    coef0: Any,
    kernel_params: Any = None,
    weights: Floats | None = None,
    moments: tuple[Floats, Floats] | None = None,
) -> Kernel:
    """`moments` are the columns' means and variances, where X is only a sample."""
    degree, coef0 = check_count(degree, "degree", 0, 2**31 - 1), check_number(coef0, "coef0")
    if isinstance(gamma, str):
        check_choice(gamma, "gamma, unless a number,", ("standard", "scale", "auto"))
    elif isinstance(gamma, float) or np.ndim(gamma) == 0:
        gamma = check_number(gamma, "gamma", 0, closed=True)
    else:
        gamma = check_floats(gamma, "gamma", (1,)).copy()
        if len(gamma) != X.shape[1] or gamma.min() < 0:
            raise ValueError(f"gamma must have one value of at least 0 for each of the {X.shape[1]} features.")
    if kernel_params is not None and not isinstance(kernel_params, dict):
        raise ValueError(f"kernel_params must be a dict or None, not {kernel_params!r}.")
    if callable(kernel):
        return Kernel("callable", function=partial(kernel, **(kernel_params or {})))
    if check_choice(kernel, "kernel, unless a callable,", NAMES) == "precomputed":
        return Kernel(kernel)
    if isinstance(gamma, str):
        with np.errstate(all="ignore"):
            rule, gamma = gamma, 1 / X.shape[1]
            if rule != "auto":
                gamma = _gamma_from_spread(*(moments or column_moments(X, weights)), kernel, rule)
    return Kernel(kernel, gamma, degree, coef0)


def suits_sparse(X: Rows) -> bool:
    """Whether skipping zeros is faster. A small table gets the same answer however it is stored."""
    rows, features = X.shape
    if features < 32 or rows * features < 20_000:
        return False
    if sparse.issparse(X):
        return X.nnz < SPARSE_DENSITY * rows * features
    sample = X[:: max(1, rows // 61)]
    return bool(np.count_nonzero(sample) < SPARSE_DENSITY * sample.size)


def column_moments(X: Rows, weights: Floats | None) -> tuple[Floats, Floats]:
    if sparse.issparse(X) and not suits_sparse(X):
        X = X.toarray()
    if sparse.issparse(X):
        shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
        stored = np.repeat(shares, np.diff(X.indptr))
        means = np.bincount(X.indices, stored * X.data, X.shape[1]).astype(float)
        in_every_row = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
        absent = np.where(in_every_row, 0, np.maximum(1 - np.bincount(X.indices, stored, X.shape[1]), 0))
        errors = np.bincount(X.indices, stored * (X.data - means[X.indices]), X.shape[1]) - absent * means
        means += errors
        return means, np.bincount(X.indices, stored * (X.data - means[X.indices]) ** 2, X.shape[1]) + absent * means**2
    return _core.column_moments(X, weights)


def _gamma_from_spread(means: Floats, variances: Any, kernel: str, rule: str) -> Any:
    features, sizes = len(means), np.abs(means)
    if rule == "scale" or kernel not in DISTANCE_KERNELS:
        variances, sizes = variances.mean() + (means - means[0]).var(), sizes.max()
    # A spread within the rounding of the values is no spread: such columns stay unscaled.
    constant = np.sqrt(variances) <= 4e-16 * sizes
    gamma: Any
    if np.ndim(variances):
        gamma = 1 / (features * np.where(constant, 1.0, np.sqrt(variances) if kernel == "laplacian" else variances))
    else:
        gamma = 1.0 if constant else float(1 / (features * variances))
    if not (np.isfinite(variances).all() and np.isfinite(gamma).all()) or (
        np.any(constant & (sizes > 0) & (sizes < 1e-150))
    ):
        raise ValueError(f"The variance of X overflows or underflows, so gamma={rule!r} has no value. Scale X first.")
    return gamma
