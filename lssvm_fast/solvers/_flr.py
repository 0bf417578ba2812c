"""Forward Linear Regression on the caller's matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lssvm_fast._linalg import SAFE_SQUARES, forward_regression, refined_regression, small_regression
from lssvm_fast._machine import Budget, usable_memory
from lssvm_fast._validation import Floats, check_callback, check_count, check_flag, check_floats, check_length
from lssvm_fast.solvers._results import FLRResult


def _power_of_two_above(values: Any) -> Any:
    """Dividing by this brings values near 1 without rounding them."""
    return np.ldexp(1.0, np.minimum(np.frexp(values)[1], 1023))


def _require_memory(A: Floats, terms: int) -> None:
    columns = A.shape[1]
    gram_rows = min(columns // 2, 16 * (terms + 1))  # half of AᵀA, or the rows that are computed on demand
    values = A.size + columns * gram_rows + columns * terms + terms**2  # the last two are R and its triangle
    Budget(usable_memory()).less(8 * values, "FLR on this A", "Lower max_terms.")


def flr(
    A: Any,
    b: Any,
    max_terms: int | None = None,
    *,
    refine: bool = False,
    callback: Callable[[Floats], object] | None = None,
) -> FLRResult:
    """Minimise `‖A x − b‖` by Forward Linear Regression: add the column that lowers the error most, and repeat.

    Columns that depend on the chosen ones are skipped.

    Parameters
    ----------
    A : array-like of shape (n_rows, n_columns)
        Any finite matrix.
    b : array-like of shape (n_rows,) or (n_rows, n_targets)
        Several targets share one choice of columns.
    max_terms : int, default=None
        None takes every independent column, and so solves an invertible system.
    refine : bool, default=False
        Then revisit each term, and swap it for another column while that lowers the error. The result's `order`
        and `history` are those of forward selection among the final terms.
    callback : callable, default=None
        Called with the current x after each forward step.

    Returns
    -------
    FLRResult
    """
    A = check_floats(A, "A", (2,))
    b = check_floats(b, "b")
    check_length(b, "b", len(A), "A")
    limit = min(A.shape)
    if max_terms is not None:
        limit = min(limit, check_count(max_terms, "max_terms"))
    refine = check_flag(refine, "refine")
    report = check_callback(callback)
    if not (refine or report) and (small := small_regression(A, b, limit)):
        return FLRResult(small.x, limit, True, small.history, small.order)
    _require_memory(A, limit)

    squares = np.einsum("ij,ij->j", A, A)
    column_scales: Any = 1.0
    if not SAFE_SQUARES[0] < squares.min() <= squares.max() < SAFE_SQUARES[1]:
        column_scales = _power_of_two_above(np.maximum(A.max(axis=0), -A.min(axis=0)))[:, None]
        A = A / column_scales.T
    scale = float(_power_of_two_above(np.abs(b).max()))
    targets = np.divide(b.reshape(len(b), -1).T, scale, order="C")

    def unscaled(x: Floats) -> Floats:
        return (x * scale / column_scales).reshape(A.shape[1], *b.shape[1:])

    fit = forward_regression(A, targets, limit, report and (lambda x: report(unscaled(x))))
    if refine and 0 < len(fit.order) < min(A.shape):
        fit = refined_regression(A, targets, fit)
    return FLRResult(unscaled(fit.x), len(fit.order), True, fit.history * scale, fit.order)
