"""A kernel's matrix as an array."""

from typing import Any

import numpy as np

from lssvm_fast._kernels.choice import make_kernel
from lssvm_fast._kernels.families import DistanceKernel
from lssvm_fast._machine import Budget, usable_memory
from lssvm_fast._validation import Floats, check_rows, dense

BRIEF_ROWS = 128  # with no more on one side, preparing the other side's rows costs more than it saves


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
    kernel : str or callable, default="rbf"
        Any that the estimators take. A callable takes two blocks of rows. "precomputed" returns a copy of X.
    gamma : float, array of shape (n_features,) or {"auto", "scale", "standard", "robust"}, default="auto"
        "auto" is 1 / n_features. The other rules measure Z, as an estimator measures its training rows.
    degree : int, default=3
        Of the polynomial kernel.
    coef0 : float, default=0.0
        The constant in the polynomial and sigmoid kernels.
    kernel_params : dict, default=None
        Keyword arguments for a callable kernel, or a named kernel's further parameters.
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
    kernel = make_kernel(Z, kernel, "auto" if gamma is None else gamma, degree, coef0, kernel_params)
    expected = Z.shape[0] if kernel.takes_matrix else Z.shape[1]
    if X.shape[1] != expected:
        raise ValueError(f"X has {X.shape[1]} columns, but Z calls for {expected}.")
    dtype = np.dtype(dtype)
    Budget(usable_memory()).less(
        dtype.itemsize * X.shape[0] * Z.shape[0], "This kernel matrix", "Ask for blocks of it."
    )
    if kernel.takes_matrix:
        return dense(X).astype(dtype)
    operator = kernel.operator(Z, brief=min(X.shape[0], Z.shape[0]) <= BRIEF_ROWS)
    single = dtype == np.float32 and kernel.has_formula and operator.allows_single
    matrix = operator.cross(X, single).astype(dtype, copy=False)
    if square and isinstance(kernel, DistanceKernel):
        np.fill_diagonal(matrix, 1)  # norms and a dot product can leave a row a little way from itself
    return matrix
