"""Running the one SMO loop: on the estimators' programmes, and on the caller's kernel matrix."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._progress import SILENT, Progress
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
from lssvm_fast.solvers._programmes import Programme, Solution, classification_programme, lssvm_programme
from lssvm_fast.solvers._results import SMOResult, SMOTrace
from lssvm_fast.solvers._system import not_definite

PAUSE = 200_000  # steps, or their worth in kernel entries, between looks at the progress bar
BATCH_VARIABLES = 2**17  # of all the problems that are held at once
SHARED_SIZE = 20_000  # a smaller problem, among others, gets one thread


def step_limit(size: int, max_iter: int | None) -> int:
    """Where the termination theorem does not hold, or is of no comfort, this cap on work ends the loop."""
    return 20_000_000 + 5_000 * size if max_iter is None else max_iter


def _start(
    operator: KernelOperator,
    programme: Programme,
    tol: float,
    max_iter: int | None,
    **options: Any,
) -> _core.SMO:
    if single := len(programme.rows) > 100 and operator.allows_single:
        # float32 helps only while its rounding of a full-length step stays under tol.
        reach = max(programme.high.max(), -programme.low.min()) * operator.bound + 10 * programme.epsilon
        single = reach * 2**-24 < tol
    errors = operator.product_error(False), operator.product_error(True) if single else 0.0
    return _core.SMO(
        programme, operator.tiled(), operator.tiled(True) if single else None, errors, tol,
        step_limit(len(programme.rows), max_iter), **options,
    )  # fmt: skip


def _refuse_breakdown(programme: Programme, loop: _core.Loop) -> None:
    if loop.broke_down and programme.ridge is not None:
        raise not_definite("smo")
    if loop.broke_down:
        raise ValueError(
            "The SVM's objective is unbounded, or overflows. With C=inf, no kernel separates equal rows that have "
            "different targets: use a finite C, and scale X."
        )


def _solution(programme: Programme, loop: _core.SMO) -> Solution:
    _refuse_breakdown(programme, loop)
    return Solution(
        programme.rows, loop.state[0].copy(), loop.biases, loop.gap, loop.steps, loop.history, programme, loop.state
    )


def _next_batch(waiting: Iterator[Programme]) -> list[Programme]:
    batch, variables = [], 0
    for programme in waiting:
        batch.append(programme)
        variables += len(programme.rows) + 100
        if variables > BATCH_VARIABLES:
            break
    return batch


def solve_programmes(
    operator: KernelOperator,
    programmes: Iterable[Programme],
    count: int,
    tol: float,
    max_iter: int | None,
    progress: Progress = SILENT,
    shrinking: bool = True,
    cache_bytes: float = 0.0,
) -> Iterator[Solution]:
    """Solve `count` programmes on one kernel, side by side where that is faster."""
    operator, waiting, done = operator.compiled, iter(programmes), 0
    cache_bytes /= min(count, _core.get_thread_count())
    while batch := _next_batch(waiting):
        loops = [
            _start(operator, programme, tol, max_iter, shrinking=shrinking, cache_bytes=cache_bytes, alone=count == 1)
            for programme in batch
        ]
        small = [loop for programme, loop in zip(batch, loops, strict=True) if len(programme.rows) < SHARED_SIZE]
        while len(small := [loop for loop in small if loop.running]) > 1:
            _core.advance_together(small, PAUSE)
        for programme, loop in zip(batch, loops, strict=True):
            while loop.running:
                loop.advance(PAUSE)
                if count == 1:
                    progress.approach("gap", loop.gap, tol)
            done += 1
            if count > 1:
                progress.show(done / count, f"gap {loop.gap:.1e}")
            yield _solution(programme, loop)


def warn_of_gap(gap: float, tol: float, max_iter: int | None, steps: int) -> None:
    if gap <= tol:
        return
    cause = f"max_iter={max_iter}" if steps == max_iter else "too little progress; try scaling, or a lower C"
    message = (
        f"Solver terminated early ({cause}).  Consider pre-processing your data with StandardScaler or MinMaxScaler. "
        f"It reached a KKT gap of {gap:.3g}, with tol={tol:g}."
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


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
    K, y = check_symmetric(K, "K"), check_floats(y, "y", (1,))
    check_length(y, "y", len(K), "K")
    is_svm = check_choice(problem, "problem", ("svm", "lssvm")) == "svm"
    bounds = (
        np.full(len(y), check_number(C, "C", 0, finite=not is_svm)) if np.ndim(C) == 0 else check_floats(C, "C", (1,))
    )
    check_length(bounds, "C", len(K), "K")
    if bounds.min() <= 0:
        raise ValueError("C must be positive.")
    if is_svm and not (np.abs(y) == 1).all():
        raise ValueError("y must hold only -1 and +1.")
    tol, report = check_number(tol, "tol", 0), check_callback(callback)
    max_iter = None if max_iter is None else check_count(max_iter, "max_iter", 0)
    second_order = check_choice(selection, "selection", ("first", "second")) == "second"
    trace, signs = check_flag(trace, "trace"), y if is_svm else 1.0
    programme = classification_programme(np.arange(len(y)), y, bounds) if is_svm else lssvm_programme(y, 1 / bounds)
    loop = _core.PaperSMO(K, programme, tol, step_limit(len(y), max_iter), second_order, trace)
    while loop.running:
        steps = loop.steps
        loop.advance(1 if report else PAUSE)
        if report and loop.steps > steps:
            report(loop.solution * signs + 0.0)
    _refuse_breakdown(programme, loop)
    solution = Solution(programme.rows, loop.solution, [loop.bias], loop.gap, loop.steps, loop.history)
    warn_of_gap(solution.gap, tol, max_iter, solution.steps)
    log = solution.history.reshape(-1, 5 if trace else 1)
    steps_taken = SMOTrace(log[:, :2].astype(np.intp), log[:, 2].copy(), -np.cumsum(log[:, 3])) if trace else None
    x, gap = solution.coef * signs + 0.0, max(solution.gap, 0.0)
    return SMOResult(x, solution.steps, gap <= tol, log[:, -1].copy(), solution.biases[0], gap, steps_taken)
