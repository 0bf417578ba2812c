"""Takahashi and Nishi's SMO on the caller's kernel matrix."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lssvm_fast._svm import Settings, classification_programme, lssvm_programme, solve_as_printed, warn_of_gap
from lssvm_fast._validation import (
    Floats,
    check_callback,
    check_choice,
    check_count,
    check_flag,
    check_floats,
    check_length,
    check_number,
    check_symmetric,
)
from lssvm_fast.solvers._results import SMOResult, SMOTrace


def _check_each_C(C: Any, size: int, finite: bool) -> Floats:
    if np.ndim(C) == 0:
        return np.full(size, check_number(C, "C", 0, finite=finite))
    values = check_floats(C, "C", (1,))
    check_length(values, "C", size, "K")
    if values.min() <= 0:
        raise ValueError("C must be positive.")
    return values


def smo(
    K: Any,
    y: Any,
    C: Any = 1.0,
    *,
    tol: float = 1e-3,
    selection: str = "second",
    problem: str = "svm",
    max_iter: int | None = None,
    trace: bool = False,
    callback: Callable[[Floats], object] | None = None,
) -> SMOResult:
    """Solve Takahashi and Nishi's Problem 1 by exact steps on τ-violating pairs, in float64.

    Parameters
    ----------
    K : array-like of shape (n, n)
        A symmetric kernel matrix.
    y : array-like of shape (n,)
        Labels −1 and +1; any numbers for the LS-SVM.
    C : float or array-like of shape (n,), default=1.0
    tol : float, default=1e-3
        The paper's τ: stop when no pair violates optimality by more.
    selection : {"second", "first"}, default="second"
        "first" steps on the pair that violates most. "second" keeps its first member, and takes the τ-violating
        partner that promises the largest drop in the objective.
    problem : {"svm", "lssvm"}, default="svm"
        "lssvm" solves the classical LS-SVM: K + I / C, and no box.
    max_iter : int, default=None
        None means until converged, stalled, or at the cap of 20,000,000 + 5,000 n steps.
    trace : bool, default=False
        Whether to return every step.
    callback : callable, default=None
        Called with the current x after each step.

    Returns
    -------
    SMOResult
    """
    K = check_symmetric(K, "K")
    y = check_floats(y, "y", (1,))
    check_length(y, "y", len(K), "K")
    is_svm = check_choice(problem, "problem", ("svm", "lssvm")) == "svm"
    each_C = _check_each_C(C, len(K), finite=not is_svm)
    if is_svm and not (np.abs(y) == 1).all():
        raise ValueError("y must hold only -1 and +1.")
    max_iter = None if max_iter is None else check_count(max_iter, "max_iter", 0)
    settings = Settings(check_number(tol, "tol", 0), max_iter)
    second_order = check_choice(selection, "selection", ("first", "second")) == "second"
    traced = check_flag(trace, "trace")
    report = check_callback(callback)

    def alpha(coef: Floats) -> Floats:
        return np.abs(coef) if is_svm else coef

    programme = classification_programme(np.arange(len(y)), y, each_C) if is_svm else lssvm_programme(y, 1 / each_C)
    on_step = report and (lambda coef: report(alpha(coef)))
    solution, steps = solve_as_printed(K, programme, settings, second_order, traced, on_step)
    warn_of_gap(solution, settings)
    gap = max(solution.gap, 0.0)
    return SMOResult(
        x=alpha(solution.coef),
        n_iter=solution.steps,
        converged=gap <= settings.tol,
        history=solution.history,
        bias=solution.intercept,
        gap=gap,
        trace=None if steps is None else SMOTrace(*steps),
    )
