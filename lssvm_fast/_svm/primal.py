"""A start for SMO on a linear kernel with few features, where SMO alone takes very many steps.

Add a small ridge h to the programme. At its solution each coefficient follows from its row's gradient, as

    β = clip((g shrunk towards 0 by epsilon) / h, low, high),    where g = linear − X w − b,

and w = Xᵀβ with 1ᵀβ as at the start. Those two equations say that a convex, piecewise quadratic function of w and b is
least, and Newton's method finds that point in few steps. Its β breaks the true conditions by at most h |β|. That is the
band: the range of g in which β is not at a bound. It is narrowed in stages until it is below tol. SMO then checks the
result, and mends whatever is left.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._linalg import outer_product, solve_symmetric
from lssvm_fast._svm.programmes import Programme
from lssvm_fast._validation import Floats, Indices, Rows, dense

LEAST_ROWS = 1500  # with fewer, SMO takes less time than this Python
MOST_FEATURES, ROWS_PER_FEATURE = 300, 20  # beyond, a Newton step's matrix costs more than SMO's steps do
NARROWING = 5  # of h from stage to stage. Larger steps leave too few free rows for Newton's method to see by
LAST_BAND = 0.4  # of tol: the gap is between two rows, each of which may be off by the band
LOOSEST_TOL = 1e-3  # a wider last band would leave many rows free
# A unique solution has at most a free row for each feature and the bias, and the band adds a few. With far more, many
# solutions are equally good. The ridge then picks the one with the most support vectors, and SMO alone one with few.
FREE_PER_FEATURE, FREE_SHARE = 2, 0.005
NARROWEST = 1e-8  # of the first band; below, rounding decides which rows are free
SETTLED = 0.2  # of the band: a stage ends once no row's gradient moves by more
MOST_STEPS, MOST_LINE_STEPS = 25, 12  # for a stage, and for a line search. SMO goes on from wherever they end
LINE_GAIN = 0.05  # of the first slope: a line search ends once the slope has fallen to this
BLOCK_VALUES = 2**18  # of the free rows, that are made dense at once


def _times(X: Rows, vector: Floats) -> Floats:
    return X @ vector if sparse.issparse(X) else np.einsum("ij,j->i", X, vector)  # BLAS would wake its threads


class _SmoothedProblem:
    """`point` is w, and then b."""

    def __init__(self, X: Rows, programme: Programme) -> None:
        self.X = X
        self.programme = programme
        self.total = float(np.sum(programme.start))
        self.point = np.zeros(X.shape[1] + 1)
        self.gradient = programme.linear.copy()

    def coef(self, gradient: Floats, ridge: float, rows: Any = slice(None)) -> Floats:
        programme = self.programme
        if programme.epsilon:
            gradient = gradient - np.clip(gradient, -programme.epsilon, programme.epsilon)
        return np.minimum(np.maximum(gradient / ridge, programme.low[rows]), programme.high[rows])

    def free_rows(self, coef: Floats) -> Indices:
        return np.flatnonzero((coef > self.programme.low) & (coef < self.programme.high) & (coef != 0))

    def _curvature(self, free: Indices, ridge: float) -> Floats:
        """Σ [x 1]ᵀ [x 1] / h over the free rows, and I for w. b gets a 1 too, in case no row is free."""
        curvature = np.eye(len(self.point))
        height = BLOCK_VALUES // len(self.point)
        for top in range(0, len(free), height):
            rows = dense(self.X[free[top : top + height]])
            curvature += outer_product(np.vstack([rows.T, np.ones(len(rows))])) / ridge
        return curvature

    def _step_length(self, coef: Floats, direction: Floats, moves: Floats, slope: float, ridge: float) -> float:
        """Where the slope along the line crosses 0, by false position. Only rows that change add to the slope."""
        rows = np.flatnonzero(self.coef(self.gradient - moves, ridge) != coef)
        coef, gradient, moves = coef[rows], self.gradient[rows], moves[rows]
        own_curvature = float(direction[:-1] @ direction[:-1])

        def slope_at(length: float) -> float:
            changes = self.coef(gradient - length * moves, ridge, rows) - coef
            return slope + length * own_curvature - float((changes * moves).sum())

        short, short_slope, length = 0.0, slope, 1.0
        long, long_slope = length, slope_at(length)
        for _ in range(MOST_LINE_STEPS if long_slope > -LINE_GAIN * slope else 0):
            length = short + (long - short) * short_slope / (short_slope - long_slope)
            found = slope_at(length)
            if abs(found) < -LINE_GAIN * slope:
                break
            if found < 0:  # halving the other end's slope is the Illinois rule, which keeps both ends moving
                short, short_slope, long_slope = length, found, long_slope / 2
            else:
                long, long_slope, short_slope = length, found, short_slope / 2
        return length

    def settle(self, ridge: float, least_move: float) -> None:
        """Newton's method at one h, until no row's g moves by more than `least_move`."""
        for _ in range(MOST_STEPS):
            coef = self.coef(self.gradient, ridge)
            downhill = np.append(_times(self.X.T, coef) - self.point[:-1], coef.sum() - self.total)
            direction = solve_symmetric(self._curvature(self.free_rows(coef), ridge), downhill[None])[0]
            moves = _times(self.X, direction[:-1]) + direction[-1]
            length = self._step_length(coef, direction, moves, -float(direction @ downhill), ridge)
            self.point += length * direction
            self.gradient -= length * moves
            if not np.abs(moves).max() > least_move:
                return


def _suits(operator: KernelOperator, programme: Programme) -> bool:
    form, rows = operator.linear_form, len(programme.rows)
    if form is None or rows < max(LEAST_ROWS, ROWS_PER_FEATURE * form.features) or form.features > MOST_FEATURES:
        return False
    return programme.split is None and programme.ridge is None and not programme.is_warm


def with_primal_start(operator: KernelOperator, programme: Programme, tol: float) -> Programme:
    """Or the programme as it is, where this does not suit it."""
    return _started(operator, programme, tol) if _suits(operator, programme) else programme


@np.errstate(all="ignore")
def _started(operator: KernelOperator, programme: Programme, tol: float) -> Programme:
    largest = max(programme.high.max(), -programme.low.min())
    if largest == np.inf:
        return programme
    problem = _SmoothedProblem(operator.linear_rows(programme.rows), programme)
    band = NARROWING * max(float(np.abs(programme.linear).max()), 1.0)  # the first stage then takes in every row
    last_band = max(LAST_BAND * min(tol, LOOSEST_TOL), NARROWEST * band)
    try:
        while band > last_band:
            band = max(band / NARROWING, last_band)
            problem.settle(band / largest, SETTLED * band)
    except np.linalg.LinAlgError:
        return programme
    coef = problem.coef(problem.gradient, band / largest)
    most_free = FREE_PER_FEATURE * len(problem.point) + FREE_SHARE * len(coef)
    if not np.isfinite(coef).all() or len(problem.free_rows(coef)) > most_free:
        return programme
    # The sums are right only as far as the last stage settled.
    return replace(programme, start=_core.feasible_start(programme, programme, coef))
