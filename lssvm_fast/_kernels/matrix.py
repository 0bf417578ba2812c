"""A kernel's matrix: as an operator, and as an array."""

from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast._kernels.callables import callable_operator
from lssvm_fast._kernels.features import FeatureOperator
from lssvm_fast._kernels.formula import Kernel, make_kernel
from lssvm_fast._kernels.operators import KernelOperator, PrecomputedOperator
from lssvm_fast._resources import require_memory, usable_memory
from lssvm_fast._validation import Floats, Rows, check_rows


def make_operator(kernel: Kernel, X: Rows, brief: bool = False) -> KernelOperator:
    if kernel.name == "precomputed":
        return PrecomputedOperator(X)
    return callable_operator(kernel, X) if kernel.name == "callable" else FeatureOperator(kernel, X, brief)


def kernel_matrix(
    X: Any,
    Z: Any = None,
    kernel: Any = "rbf",
    *,
    gamma: Any = "auto",
    degree: int = 3,
    coef0: float = 0.0,
    kernel_params: dict[str, Any] | None = None,
    dtype: Any = np.float64,
) -> Floats:
    """Evaluate a kernel between each row of X and each row of Z.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
    Z : array-like or sparse matrix of shape (n_others, n_features), default=None
        None means X.
    kernel : {"rbf", "linear", "poly", "sigmoid", "laplacian", "precomputed"} or callable, default="rbf"
        With scikit-learn's formulas. A callable takes two blocks of rows. "precomputed" returns a copy of X.
    gamma : float, array of shape (n_features,) or {"auto", "scale", "standard"}, default="auto"
        "auto" is 1 / n_features. The other two rules measure Z, as an estimator measures its training rows.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel.
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The precision of the result, whatever that of the input.

    Returns
    -------
    ndarray of shape (n_rows, n_others)
    """
    if dtype not in (np.float64, np.float32, "float64", "float32", float):
        raise ValueError(f"dtype must be float64 or float32, not {dtype!r}.")
    square = Z is None or Z is X
    X = check_rows(X)
    Z = X if square else check_rows(Z, "Z")
    formula = make_kernel(Z, kernel, "auto" if gamma is None else gamma, degree, coef0, kernel_params)
    expected = Z.shape[0] if formula.name == "precomputed" else Z.shape[1]
    if X.shape[1] != expected:
        raise ValueError(f"X has {X.shape[1]} columns, but Z calls for {expected}.")
    size = np.dtype(dtype).itemsize
    require_memory(size * X.shape[0] * Z.shape[0], usable_memory(), "This kernel matrix", "Ask for blocks of it.")
    if formula.name == "precomputed":
        return (X.toarray() if sparse.issparse(X) else X).astype(dtype)
    operator = make_operator(formula, Z, brief=min(X.shape[0], Z.shape[0]) <= 128)
    matrix = operator.cross(X, size == 4 and operator.allows_single).astype(dtype, copy=False)
    if square and formula.name in ("rbf", "laplacian"):
        matrix.flat[:: len(matrix) + 1] = 1
    return matrix
