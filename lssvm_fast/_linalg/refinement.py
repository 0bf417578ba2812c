"""Iterative refinement: corrections come from any method, and only the true float64 residual judges them.

repeat
    r = b − A x, in float64
    x = x + (an approximate solution d of A d = r)
until ‖r‖ ≤ tol · ‖b‖, or r stops halving
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lssvm_fast import _core
from lssvm_fast._core import Operator
from lssvm_fast._linalg.history import History
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._validation import UNLIMITED, Floats, Indices

REVIEWS = 6  # of CG's rate within its patience, so that a hopeless plan wastes only a small part of that
LEAST_STEPS_BETWEEN_REVIEWS = 10  # a rate means little over fewer
SMOOTHING_STEPS = 3  # CG's residual is jagged, so each end of a rate is the best of so many steps

# Takes residuals (a row each) and the norms that they should fall to. Returns corrections, or None if it cannot.
Corrector: TypeAlias = Callable[[Floats, Floats], Floats | None]


class LinearSystem:
    """matrix · x = each row of `targets`. The rows are scaled to about 1, so that float32 can hold them."""

    weights: Floats | None = None  # of the squares in a norm

    def __init__(self, matrix: Operator, targets: Floats, shares: Floats | None = None) -> None:
        """With `shares`, the rows are centred on their means under those weights."""
        self.matrix = matrix
        self.targets, self.means, self.scales = _core.normalize_rows(targets, shares)

    def norms(self, vectors: Floats) -> Floats:
        return _core.row_norms(vectors, self.weights)

    def residual(self, x: Floats) -> Floats:
        return self.targets - self.matrix(x)


def _steps_to_go(history: Floats, goal: float) -> float:
    """If the figure goes on falling at the rate of the history's second half."""
    half = len(history) // 2
    earlier = history[max(half - SMOOTHING_STEPS, 0) : half].min()
    recent = history[-SMOOTHING_STEPS:].min()
    if not 0 < recent < earlier:
        return math.inf
    fall_per_step = math.log(earlier / recent) / (len(history) - half)
    return math.log(recent / goal) / fall_per_step


class Refinement:
    """The best answer so far, in the system's scale, and the record of the work. Figures are relative residuals."""

    def __init__(
        self, system: LinearSystem, tol: float, max_iter: int | None, start: Floats | None, progress: Progress = SILENT
    ) -> None:
        self.system = system
        self.tol = tol
        self.max_iter = UNLIMITED if max_iter is None else max_iter
        self.progress = progress
        self.on_step: Callable[[Floats], object] | None = None

        self.x = np.zeros(system.targets.shape)
        self.residual = system.targets
        self.norms = system.norms(system.targets)
        self.sizes = self.norms + (self.norms == 0)  # what residuals are relative to; 1 for a target of zeros
        self.goals = tol * self.sizes
        self.figure_scales = 1 / self.sizes
        self.figure = self._worst_figure()

        self.steps = self.products = 0
        self.work = 0.0  # as `History` counts it
        self.inverse_work = 0.0  # of applying the present factor or preconditioner to one vector
        self.broke_down = False  # the last CG did
        self.steps_to_go: float | None = None  # if it gave up
        self._history: list[History] = []
        self._has_moved = False
        if start is not None:
            self._consider(np.divide(start, system.scales[:, None], order="C"), only_if_better=True)

    @property
    def converged(self) -> bool:
        return self.figure <= self.tol

    @property
    def history(self) -> History:
        return History.joined(self._history)

    def record(self, figures: Floats, work: Floats, steps: Indices | None = None) -> None:
        """The work and the steps count from the last record. No `steps` means that each figure is after one more."""
        steps = np.arange(self.steps + 1, self.steps + 1 + len(figures)) if steps is None else self.steps + steps
        if len(steps):
            self._history.append(latest := History(steps, self.work + work, figures))
            self.steps, self.work = int(latest.steps[-1]), float(latest.work[-1])

    def _worst_figure(self) -> float:
        return max((self.norms / self.sizes).tolist())  # for a few numbers, lists are quicker than NumPy

    def _consider(self, x: Floats, only_if_better: bool) -> None:
        """Take x for each target where its true residual is finite, or smaller than the present one."""
        residual = self.system.residual(x)
        norms = self.system.norms(residual)
        self.products += len(x)
        self.work += len(x)
        taken = norms < (self.norms if only_if_better else np.inf)
        if not all(taken.tolist()):
            x = np.where(taken[:, None], x, self.x)
            residual = np.where(taken[:, None], residual, self.residual)
            norms = np.where(taken, norms, self.norms)
        self.x, self.residual, self.norms = x, residual, norms
        self.figure = self._worst_figure()

    def attempt(self, corrector: Corrector) -> None:
        """Apply corrections until they succeed, run out of steps, or stop halving the residual."""
        self.broke_down, self.steps_to_go = False, None
        while not self.converged and self.steps < self.max_iter:
            figure_before, steps_before = self.figure, self.steps
            correction = corrector(self.residual, self.goals)
            if correction is None:
                return
            # CG that was cut short has a better model than 0, even where its residual is larger.
            is_all_there_is = not self._has_moved and self.steps >= self.max_iter
            self._consider(self.x + correction, only_if_better=not is_all_there_is)
            del correction
            self._has_moved = True
            if self.steps == steps_before:  # a direct solve counts as one step
                self.record(np.array([self.figure]), np.array([self.inverse_work * len(self.x)]))
            self.progress.approach("residual", self.figure, self.tol)
            if self.broke_down or self.steps_to_go is not None or not self.figure < figure_before / 2:
                return

    def run_cg(
        self,
        matrix: Operator,
        right_sides: Floats,
        goals: Floats,
        preconditioner: Operator | None = None,
        patience: float = math.inf,
        figure_scales: Floats | None = None,
    ) -> Floats | None:
        """Corrections by CG. It gives up if, at its recent rate, it would not converge in `patience` more steps."""
        budget = self.max_iter - self.steps
        if budget <= 0:
            return None
        if figure_scales is None:
            figure_scales = self.figure_scales
        loop = _core.ConjugateGradient(matrix, right_sides, goals, figure_scales, preconditioner, self.system.weights)
        review_every = UNLIMITED
        if patience < math.inf:
            review_every = max(LEAST_STEPS_BETWEEN_REVIEWS, int(patience / REVIEWS))
        is_watched = self.on_step is not None or self.progress.shown

        while loop.running and loop.steps < budget:
            is_review = loop.steps > 0 and loop.steps % review_every == 0
            if is_review and (steps_to_go := _steps_to_go(loop.history, self.tol)) > patience:
                self.steps_to_go = steps_to_go
                break
            loop.advance(1 if is_watched else min(review_every, budget - loop.steps))
            self.progress.approach("residual", loop.figure, self.tol)
            if self.on_step and not loop.broke_down:
                self.on_step(self.x + loop.solution)

        self.products += loop.products
        step_work = loop.products * (1 + self.inverse_work) / max(loop.steps, 1)
        self.record(loop.history, step_work * np.arange(1, loop.steps + 1, dtype=np.float64))
        self.broke_down = loop.broke_down
        return loop.solution if loop.steps else None
