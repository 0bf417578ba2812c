"""Conjugate gradients on the caller's matrix."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import _core
from lssvm_fast._validation import (
    Floats,
    check_callback,
    check_count,
    check_floats,
    check_length,
    check_number,
    check_rows,
    check_symmetric,
)
from lssvm_fast.solvers._refinement import LinearSystem, Refinement
from lssvm_fast.solvers._results import CGResult


def _as_operator(matrix: Any, name: str, size: int | None = None) -> _core.Operator:
    if sparse.issparse(matrix):
        matrix = check_rows(matrix, name)
        if matrix.shape[0] == matrix.shape[1] and abs(matrix - matrix.T).max() > 1e-5 * abs(matrix).max():
            raise ValueError(f"{name} must be symmetric.")
    elif not hasattr(matrix, "matvec"):
        if size is None or not callable(matrix):
            return _core.DenseOperator(check_symmetric(matrix, name))
        return _checked_operator(lambda columns: np.column_stack([matrix(c) for c in columns.T]), name, size)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be square, but its shape is {matrix.shape}.")
    operator = aslinearoperator(matrix)
    if sparse.issparse(matrix):
        return _checked_operator(operator.matmat, name, matrix.shape[0])
    return _checked_operator(
        lambda c: operator.matvec(c[:, 0]) if c.shape[1] == 1 else operator.matmat(c), name, matrix.shape[0]
    )


def _checked_operator(multiply: Callable[[Floats], Any], name: str, size: int) -> _core.Operator:
    def on_rows(rows: Floats) -> Floats:
        product = check_floats(np.asarray(multiply(rows.T)), f"The product with {name}")
        if product.size != rows.size:
            raise ValueError(f"{name} returned shape {product.shape} for shape {rows.T.shape}.")
        return product.T

    return _core.PythonOperator(on_rows, size)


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
    matrix, b = _as_operator(A, "A"), check_floats(b, "b")
    check_length(b, "b", matrix.size, "A")
    inverse = None if preconditioner is None else _as_operator(preconditioner, "preconditioner", matrix.size)
    if inverse is not None and inverse.size != matrix.size:
        raise ValueError(f"preconditioner has {inverse.size} rows, but A has {matrix.size}.")
    if x0 is not None and (x0 := check_floats(x0, "x0")).shape != b.shape:
        raise ValueError(f"x0 has shape {x0.shape}, but b has shape {b.shape}.")
    tol = check_number(tol, "tol", 0)
    max_iter = None if max_iter is None else check_count(max_iter, "max_iter", 0)
    system = LinearSystem(matrix, b.reshape(len(b), -1).T)
    state = Refinement(system, tol, max_iter, None if x0 is None else x0.reshape(len(b), -1).T)
    state.figure_scales = system.scales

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
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return CGResult(unscaled(state.x), state.steps, state.converged, state.history, state.products)
