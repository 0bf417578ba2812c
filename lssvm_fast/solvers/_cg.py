"""Conjugate gradients on the caller's matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast._linalg import DenseOperator, LinearSystem, Operator, PythonOperator, Refinement
from lssvm_fast._validation import (
    ASYMMETRY,
    Floats,
    check_callback,
    check_count,
    check_floats,
    check_length,
    check_number,
    check_rows,
    check_symmetric,
)
from lssvm_fast._warn import warn
from lssvm_fast.solvers._results import CGResult


def _checked_operator(multiply: Callable[[Floats], Any], name: str, size: int) -> Operator:
    """From the caller's way of multiplying a block of columns."""

    def on_rows(rows: Floats) -> Floats:
        product = check_floats(np.asarray(multiply(rows.T)), f"The product with {name}")
        if product.size != rows.size:
            raise ValueError(f"{name} returned shape {product.shape} for shape {rows.T.shape}.")
        return product.T

    return PythonOperator(on_rows, size)


def _require_square(matrix: Any, name: str) -> None:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {matrix.shape}.")


def _as_operator(matrix: Any, name: str) -> Operator:
    """From an array, a sparse matrix or a LinearOperator."""
    if sparse.issparse(matrix):
        matrix = check_rows(matrix, name)
        _require_square(matrix, name)
        if abs(matrix - matrix.T).max() > ASYMMETRY * abs(matrix).max():
            raise ValueError(f"{name} must be symmetric.")
        return _checked_operator(matrix.dot, name, matrix.shape[0])
    if not hasattr(matrix, "matvec"):
        return DenseOperator(check_symmetric(matrix, name))
    _require_square(matrix, name)
    operator = aslinearoperator(matrix)

    def multiply(columns: Floats) -> Any:
        return operator.matvec(columns[:, 0]) if columns.shape[1] == 1 else operator.matmat(columns)

    return _checked_operator(multiply, name, matrix.shape[0])


def _as_preconditioner(given: Any, size: int) -> Operator:
    name = "preconditioner"
    if callable(given) and not hasattr(given, "matvec"):
        return _checked_operator(lambda columns: np.column_stack([given(c) for c in columns.T]), name, size)
    inverse = _as_operator(given, name)
    if inverse.size != size:
        raise ValueError(f"{name} has {inverse.size} rows, but A has {size}.")
    return inverse


def cg(
    A: Any,
    b: Any,
    *,
    x0: Any = None,
    preconditioner: Any = None,
    tol: float = 1e-8,
    max_iter: int | None = None,
    callback: Callable[[Floats], object] | None = None,
) -> CGResult:
    """Solve `A x = b` by conjugate gradients.

    Parameters
    ----------
    A : array-like, sparse matrix or LinearOperator of shape (n, n)
        Symmetric and positive definite.
    b : array-like of shape (n,) or (n, n_targets)
    x0 : array-like shaped like b, default=None
        Where to start, if its residual is smaller than that of zero.
    preconditioner : array-like, sparse matrix, LinearOperator or callable, default=None
        An approximation of the inverse of A, like SciPy's `M`.
    tol : float, default=1e-8
        Stop when each true residual's norm is at most `tol` times that of its right-hand side.
    max_iter : int, default=None
        None means until converged or stalled.
    callback : callable, default=None
        Called with the current x after each step.

    Returns
    -------
    CGResult

    Raises
    ------
    numpy.linalg.LinAlgError
        A kind of `ValueError`, if A or the preconditioner turns out not to be positive definite.
    """
    matrix = _as_operator(A, "A")
    b = check_floats(b, "b")
    check_length(b, "b", matrix.size, "A")
    inverse = None if preconditioner is None else _as_preconditioner(preconditioner, matrix.size)
    start = None
    if x0 is not None:
        x0 = check_floats(x0, "x0")
        if x0.shape != b.shape:
            raise ValueError(f"x0 has shape {x0.shape}, but b has shape {b.shape}.")
        start = x0.reshape(len(b), -1).T
    tol = check_number(tol, "tol", 0)
    max_iter = None if max_iter is None else check_count(max_iter, "max_iter", 0)

    system = LinearSystem(matrix, b.reshape(len(b), -1).T)
    state = Refinement(system, tol, max_iter, start)
    state.figure_scales = system.scales  # the history is of absolute norms

    def unscaled(x: Floats) -> Floats:
        return (x.T * system.scales).reshape(b.shape)

    if report := check_callback(callback):
        state.on_step = lambda x: report(unscaled(x))
    state.attempt(lambda residual, goals: state.run_cg(matrix, residual, goals, inverse))
    if not state.converged:
        if state.broke_down:
            culprit = "A" if inverse is None else "A or the preconditioner"
            raise np.linalg.LinAlgError(f"{culprit} is not positive definite, or overflows. flr solves any system.")
        cause = "max_iter was reached" if state.steps == max_iter else "A is too ill-conditioned for this tol"
        message = f"CG stopped at a relative residual of {state.figure:.2g}, above tol={tol:g}: {cause}."
        warn(message, ConvergenceWarning)
    return CGResult(unscaled(state.x), state.steps, state.converged, state.history.residuals, state.products)
