"""Forward Linear Regression on any matrix.

The loop works on AᵀA, which is all matrix products but squares the condition number. So it runs in stages. A stage
ends when some candidate has lost too many digits. Householder reflections then take the stage's terms out of A and b,
and the next stage starts with full precision on what remains. A well-conditioned matrix needs one stage.
"""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
from scipy.linalg import lapack, qr

from lssvm_fast import _core
from lssvm_fast._resources import require_memory, serial_blas, usable_memory
from lssvm_fast._validation import Floats, Indices, check_callback, check_count, check_flag, check_floats, check_length
from lssvm_fast.solvers._refinement import UNLIMITED
from lssvm_fast.solvers._results import FLRResult

TRUSTED_SHARE = 1e-7  # of a candidate's aᵀa at the start of the stage; what is left then has about 9 good digits
DEPENDENT = 1e-14  # a column this close to the span of the chosen ones, relative to the terms that cancel, is in it
LAZY_BATCH = 8


def _power_of_two_above(values: Any) -> Any:
    """Dividing by this brings values near 1 without rounding them."""
    return np.ldexp(1.0, np.minimum(np.frexp(values)[1], 1023))


def solve_upper(R: Floats, right_sides: Floats, transposed: bool = False) -> Floats:
    return lapack.dtrtrs(R.T, right_sides, lower=1, trans=not transposed)[0] if len(R) else right_sides


def stored_gram(triangle: _core.SymmetricMatrix, terms: int) -> _core.StoredGram:
    """For so many forward steps. Unless they are 0, the triangle may be used up."""
    if terms > 100 and 8 * terms > triangle.size:
        return _core.ShrinkingGram(triangle, 32 if triangle.size < 1500 else 64 if triangle.size < 2500 else 128)
    return _core.StoredGram(triangle)


def revisit_terms(loop: _core.ForwardSelection, total: float, rounds: int = 100) -> None:
    """The second stage of Li, Peng and Bai's algorithm. `total` is bᵀb."""
    for _ in range(rounds):
        if not loop.revisit(1e-13 * total):
            break


class _Stage:
    """FLR on what is left of the matrix and of the targets (a row each)."""

    def __init__(self, A: Floats, targets: Floats) -> None:
        self.A, self.targets = A, targets
        self.columns = _core.Matrix.from_array(A.T)
        self.norms = self.columns.squared_norms()

    def start(self, limit: int, expected: int, dead: Any, forced: Indices | None = None) -> _core.ForwardSelection:
        size = len(self.norms)
        gram: _core.LazyGram | _core.StoredGram
        if 24 * expected < size:
            gram = _core.LazyGram(self.columns, LAZY_BATCH, min(expected, 64) + 1)
        else:
            triangle = _core.SymmetricMatrix.zeros(size)
            triangle.add_outer(self.columns)
            gram = stored_gram(triangle, limit if forced is None else 0)
        floors = np.where(dead, np.inf, TRUSTED_SHARE * self.norms)
        dots = self.columns.product(self.targets)
        return _core.ForwardSelection(
            gram, self.norms, dots, floors, limit, forced is None, () if forced is None else forced
        )

    def polish(self, order: Indices, R: Floats, projections: Floats) -> tuple[Floats, float] | None:
        """Coefficients and squared error by the corrected semi-normal equations; None if those do not settle."""
        x = np.zeros((len(self.targets), len(self.norms)))
        size = _core.row_norms(self.targets, None)
        for attempt in range(5):
            x[:, order] += solve_upper(R, projections).T
            residual = self.targets - self.columns.product(x, True)
            projections = solve_upper(R, self.columns.product(residual)[:, order].T, transposed=True)
            errors = _core.row_norms(residual, None)
            noise = 5e-16 * (size + _core.row_norms(x, self.norms)) * (1 + attempt) + 1e-13 * errors
            if all(_core.row_norms(projections.T, None) <= noise):
                return x[:, order].T, float(errors @ errors)
        return None


class _Factorization:
    """The chosen terms so far. Finished stages are kept as rows of R over all columns, and of Qᵀb."""

    def __init__(self, A: Floats, targets: Floats) -> None:
        self.stage = _Stage(A, targets)
        self.lengths = np.sqrt(self.stage.norms)
        self.live, self.repeated = np.arange(A.shape[1]), np.zeros(A.shape[1], bool)
        self.order = np.empty(0, np.intp)
        self.R, self.projections = np.empty((0, A.shape[1])), np.empty((0, len(targets)))

    def coefficients(self, order: Indices, latest: Floats) -> Floats:
        """x, given the coefficients of the current stage's terms."""
        x = np.zeros((len(self.lengths), latest.shape[1]))
        x[self.live[order]] = latest
        if len(self.order):
            x[self.order] = solve_upper(self.R[:, self.order], self.projections - self.R @ x)
        return x

    def dependent(self) -> Any:
        remainders, lengths = np.sqrt(self.stage.norms), self.lengths[self.live]
        dead = (remainders <= DEPENDENT * lengths) | self.repeated[self.live]
        suspects = np.flatnonzero(~dead & (remainders < 1e-8 * lengths))
        if len(suspects):
            combinations = solve_upper(self.R[:, self.order], self.R[:, self.live[suspects]])
            cancelled = np.linalg.norm(combinations * self.lengths[self.order, None], axis=0)
            dead[suspects] = remainders[suspects] <= DEPENDENT * cancelled
        return dead

    def mark_repeated_columns(self) -> bool:
        """Each copy of a chosen column would end a stage. Return whether there are any."""
        A, key = self.stage.A, self.stage.columns.product(np.cos(np.arange(len(self.stage.A)))[None])[0]
        _, firsts, places = np.unique(key, return_index=True, return_inverse=True)
        copies = np.flatnonzero(firsts[places] != self.live)
        self.repeated[copies] = (A[:, copies] == A[:, firsts[places[copies]]]).all(axis=0)
        return bool(self.repeated.any())

    def deflate(self, order: Indices, diagonal: Floats, dead: Any) -> None:
        """Finish the stage by an orthogonal factorisation, up to any term whose length the loop misjudged."""
        A, count = self.stage.A, len(order)
        (reflectors, factors), R = qr(A[:, order], mode="raw", overwrite_a=True, check_finite=False)
        misjudged = np.abs(R.diagonal()) < np.abs(diagonal) / 2
        if misjudged[1:].any():
            count = 1 + int(misjudged[1:].argmax())
        order, others = order[:count], ~dead
        others[order] = False
        rest = np.vstack([A.T[others], self.stage.targets]).T
        rest = lapack.dormqr("L", "T", reflectors[:, :count], factors[:count], rest, 64 * rest.shape[1] + 4160, 1)[0]
        rows, width = np.zeros((count, len(self.lengths))), np.count_nonzero(others)
        rows[:, self.live[order]], rows[:, self.live[others]] = R[:count, :count], rest[:count, :width]
        self.R, self.projections = np.vstack([self.R, rows]), np.vstack([self.projections, rest[:count, width:]])
        self.order, self.live = np.concatenate([self.order, self.live[order]]), self.live[others]
        self.stage = _Stage(rest[count:, :width], np.ascontiguousarray(rest[count:, width:].T))


def terms_of(loop: _core.ForwardSelection) -> tuple[Indices, Floats, Floats]:
    """The chosen columns, their triangle of R, and Qᵀb."""
    order, rows, projections = loop.terms()
    return order, np.ascontiguousarray(rows[:, : len(order)]), projections


def _finish(state: _Factorization, order: Indices, x: Floats, projections: Floats, error: float) -> FLRResult:
    drops = (np.vstack([state.projections, projections]) ** 2).sum(axis=1)
    # Summed from the end, small errors keep their digits.
    history = np.sqrt(np.cumsum(np.append(drops, error)[:0:-1])[::-1])
    order_of_all = np.concatenate([state.order, state.live[order]])
    return FLRResult(state.coefficients(order, x), len(order_of_all), True, history, order_of_all)


def forward_regression(
    A: Floats, targets: Floats, limit: int, report: Callable[[Floats], object] | None = None
) -> FLRResult:
    """For a matrix and targets (a row each) whose squares stay in range. x has a column for each target."""
    state, expected = _Factorization(A, targets), limit
    while len(state.order) < limit and not (dead := state.dependent()).all():
        left = limit - len(state.order)
        loop = state.stage.start(left, min(expected, left), dead)
        with serial_blas() if report or len(targets) > 1 else nullcontext():
            while loop.running:
                loop.advance(1 if report else UNLIMITED)
                if report:
                    order, R, projections = terms_of(loop)
                    report(state.coefficients(order, solve_upper(R, projections)))
            order, R, projections = terms_of(loop)
            if loop.converged and (polished := state.stage.polish(order, R, projections)):
                return _finish(state, order, polished[0], projections, polished[1])
        has_copies = not len(state.order) and state.mark_repeated_columns()
        expected = limit if has_copies else 4 * loop.steps  # after a short stage, a whole Gram matrix would be wasted
        del loop
        state.deflate(order, R.diagonal(), dead)
    nothing = np.empty((0, len(targets)))
    return _finish(state, np.empty(0, np.intp), nothing, nothing, float((state.stage.targets**2).sum()))


def _refined(A: Floats, targets: Floats, greedy: FLRResult) -> FLRResult:
    stage = _Stage(A, targets)
    with serial_blas():
        loop = stage.start(greedy.n_iter, 4 * greedy.n_iter, stage.norms == 0, greedy.order)
        loop.advance(UNLIMITED)
        revisit_terms(loop, float((targets**2).sum()))
    chosen = loop.terms()[0]
    fit = forward_regression(A[:, chosen], targets, len(chosen))
    if not fit.history[-1] < greedy.history[-1]:
        return greedy
    x = np.zeros_like(greedy.x)
    x[chosen] = fit.x
    return FLRResult(x, fit.n_iter, True, fit.history, chosen[fit.order])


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
    A, b = check_floats(A, "A", (2,)), check_floats(b, "b")
    check_length(b, "b", len(A), "A")
    limit = min(*A.shape, UNLIMITED if max_terms is None else check_count(max_terms, "max_terms"))
    refine, report = check_flag(refine, "refine"), check_callback(callback)
    work = A.size + A.shape[1] * (limit + min(A.shape[1] // 2, 12 * limit)) + limit**2
    require_memory(8 * work, usable_memory(), "FLR on this A", "Lower max_terms.")
    squares = np.einsum("ij,ij->j", A, A)
    column_scales: Any = 1.0
    if not 1e-100 < squares.min() <= squares.max() < 1e100:
        column_scales = _power_of_two_above(np.maximum(A.max(axis=0), -A.min(axis=0)))[:, None]
        A = A / column_scales.T
    scale = float(_power_of_two_above(np.abs(b).max()))
    targets = np.divide(b.reshape(len(b), -1).T, scale, order="C")

    def unscaled(x: Floats) -> Floats:
        return (x * scale / column_scales).reshape(A.shape[1], *b.shape[1:])

    fit = forward_regression(A, targets, limit, report and (lambda x: report(unscaled(x))))
    if refine and 0 < fit.n_iter < min(A.shape):
        fit = _refined(A, targets, fit)
    return FLRResult(unscaled(fit.x), fit.n_iter, True, fit.history * scale, fit.order)
