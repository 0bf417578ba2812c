"""Iterative refinement: corrections come from any method, and only the true float64 residual judges them."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lssvm_fast import _core
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._validation import Floats

UNLIMITED = 2**62

# Takes residuals (a row each) and the norms that they should fall to. Returns corrections, or None if it cannot.
Corrector: TypeAlias = Callable[[Floats, Floats], Floats | None]


class LinearSystem:
    """matrix · x = each row of `targets`. The rows are scaled to about 1, so that float32 can hold them."""

    weights: Floats | None = None  # of the squares in a norm

    def __init__(self, matrix: _core.Operator, targets: Floats, shares: Floats | None = None) -> None:
        """With `shares`, the rows are centred on their means under those weights."""
        self.matrix = matrix
        self.targets, self.means, self.scales = _core.normalize_rows(targets, shares)

    def norms(self, vectors: Floats) -> Floats:
        return _core.row_norms(vectors, self.weights)

    def residual(self, x: Floats) -> Floats:
        return self.targets - self.matrix(x)


class Refinement:
    """The best answer so far, in the system's scale, and the record of the work. Figures are relative residuals."""

    def __init__(
        self, system: LinearSystem, tol: float, max_iter: int | None, start: Floats | None, progress: Progress = SILENT
    ) -> None:
        self.system, self.tol, self.progress = system, tol, progress
        self.max_iter = UNLIMITED if max_iter is None else max_iter
        self.x, self.residual = np.zeros(system.targets.shape), system.targets
        self.norms = system.norms(system.targets)
        self.sizes = self.norms + (self.norms == 0)
        self.goals, self.figure_scales = tol * self.sizes, 1 / self.sizes
        self.figure = max((self.norms / self.sizes).tolist())  # the worst over the targets
        self.steps = self.products = 0
        self.broke_down = self.gave_up = False
        self.on_step: Callable[[Floats], object] | None = None
        self._history: list[Floats] = []
        self._moved = False
        if start is not None:
            self._consider(np.divide(start, system.scales[:, None], order="C"), only_if_better=True)

    @property
    def converged(self) -> bool:
        return self.figure <= self.tol

    @property
    def history(self) -> Floats:
        return self._history[0] if len(self._history) == 1 else np.concatenate([[], *self._history])

    def _consider(self, x: Floats, only_if_better: bool) -> None:
        residual = self.system.residual(x)
        norms = self.system.norms(residual)
        self.products += len(x)
        better = norms < (self.norms if only_if_better else np.inf)
        if all(better.tolist()):
            self.x, self.residual, self.norms = x, residual, norms
        else:
            self.x = np.where(better[:, None], x, self.x)
            self.residual = np.where(better[:, None], residual, self.residual)
            self.norms = np.where(better, norms, self.norms)
        self.figure = max((self.norms / self.sizes).tolist())

    def attempt(self, corrector: Corrector) -> None:
        """Apply corrections until they succeed, run out of steps, or stop halving the residual."""
        self.broke_down = self.gave_up = False
        while not self.converged and self.steps < self.max_iter:
            before, steps = self.figure, self.steps
            correction = corrector(self.residual, self.goals)
            if correction is None:
                return
            # CG that was cut short has a better model than 0, even where its residual is larger.
            self._consider(self.x + correction, only_if_better=self._moved or self.steps < self.max_iter)
            self._moved = True
            if self.steps == steps:  # a direct solve
                self.record(1, np.array([self.figure]))
            self.progress.approach("residual", self.figure, self.tol)
            if self.broke_down or self.gave_up or not self.figure < before / 2:
                return

    def record(self, steps: int, figures: Floats) -> None:
        self.steps += steps
        self._history.append(figures)

    def _steps_to_go(self, history: Floats) -> float:
        half = len(history) // 2
        recent, earlier = history[-3:].min(), history[max(half - 3, 0) : half].min()
        if not 0 < recent < earlier:
            return math.inf
        return (len(history) - half) * math.log(recent / self.tol) / math.log(earlier / recent)

    def run_cg(
        self,
        matrix: _core.Operator,
        right_sides: Floats,
        goals: Floats,
        preconditioner: _core.Operator | None = None,
        patience: float = math.inf,
        figure_scales: Floats | None = None,
    ) -> Floats | None:
        """Corrections by CG. It gives up if, at its recent rate, it would not converge in `patience` more steps."""
        budget = self.max_iter - self.steps
        if budget <= 0:
            return None
        scales = self.figure_scales if figure_scales is None else figure_scales
        loop = _core.ConjugateGradient(matrix, right_sides, goals, scales, preconditioner, self.system.weights)
        review = UNLIMITED if patience == math.inf else max(10, int(patience / 6))
        while loop.running and loop.steps < budget:
            if loop.steps and loop.steps % review == 0 and self._steps_to_go(loop.history) > patience:
                self.gave_up = True
                break
            loop.advance(1 if self.on_step or self.progress.shown else min(review, budget - loop.steps))
            self.progress.approach("residual", loop.figure, self.tol)
            if self.on_step and not loop.broke_down:
                self.on_step(self.x + loop.solution)
        self.products += loop.products
        self.record(loop.steps, loop.history)
        self.broke_down = loop.broke_down
        return loop.solution if loop.steps else None
