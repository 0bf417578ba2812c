"""Choosing C and gamma by held-out error."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lssvm_fast._kernels import Kernel, KernelOperator, make_operator
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.held_out import HeldOut, held_out
from lssvm_fast._tuning.minimize import compass_search, descend
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

# A position is (log₁₀ of C · mean weight · mean of K's diagonal, log₁₀ of gamma's multiple).
LOW, HIGH = np.array([-3.0, -4.0]), np.array([7.0, 7.0])
SCAN = [(0, 0), (2, 0), (1, -0.7), (3, -0.7), (1, -1.5), (3.5, -1.5), (0.5, 0.8), (2, 0.8)]
SCAN_ROWS = 1200  # a larger sample takes its start from a search on a third of its rows
SINGLE_ROWS, SINGLE_REACH = 600, 2e3  # from so many rows, and up to this C · weight · |K|, float32 can steer
# The error has a long valley, along which C falls as gamma rises, often with several dips; and a plateau at large C.
HOPS = np.array([(-0.7, 0), (0.7, -0.7), (1.4, -1.3), (-0.7, 0.7)])
NEARBY = np.array([(0, 0), (0.4, 0), (0, 0.2), (0.3, -0.25)])
GAIN = 1e-3  # a relative drop in error that is not worth another factorisation

Scorer = Callable[[Sample, HeldOut], float]


@dataclass
class Trial:
    C: float
    kernel: Kernel
    multiple: float  # of the base gamma; NaN for a given gamma
    position: Floats
    error: float = math.inf
    score: float = -math.inf
    is_exact: bool = True

    @property
    def loss(self) -> tuple[float, float]:
        return -self.score, self.error


@dataclass(frozen=True)
class Criterion:
    """The weighted mean squared error, with each target in units of its `target_scales`; and the caller's score."""

    bias: str
    target_scales: Floats
    unit: float  # of the error, as it is reported
    scorer: Scorer | None

    def judge(self, sample: Sample, held: HeldOut) -> tuple[float, float]:
        weights = held.weights
        errors = (sample.targets[:, held.rows] - held.outputs) / self.target_scales[:, None]
        error = float((errors * errors * weights).sum() / (weights.sum() * len(errors)))
        if not math.isfinite(error):
            return math.inf, -math.inf
        score = -error * self.unit * self.unit if self.scorer is None else self.scorer(sample, held)
        return error, -math.inf if math.isnan(score) else score


class Search:
    """The trials on one sample. `Cs` and `kernels`, where given, fix that axis to a grid."""

    def __init__(
        self,
        sample: Sample,
        criterion: Criterion,
        base: Kernel,
        Cs: list[float] | None,
        kernels: list[Kernel] | None,
        progress: Progress,
    ) -> None:
        self.sample, self.criterion, self.base, self.Cs, self.progress = sample, criterion, base, Cs, progress
        # Without its constant, a polynomial kernel's gamma does only what C does.
        self.kernels = kernels if base.uses_gamma and (base.name != "poly" or base.coef0 or kernels) else [base]
        self.trials: list[Trial] = []
        self.best_held: tuple[Trial, HeldOut] | None = None
        self._operator: KernelOperator | None = None
        self._refusal: ValueError | None = None
        self._mean_weight = float(sample.weights.mean())

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    def _operator_for(self, kernel: Kernel) -> KernelOperator:
        if self._operator is None or (self._operator.kernel is not kernel and kernel.name != "precomputed"):
            self._operator = make_operator(kernel, self.sample.X)
        return self._operator

    def _evaluate(self, trial: Trial, single: bool) -> None:
        try:
            held = held_out(self._operator_for(trial.kernel), self.sample, trial.C, self.criterion.bias, single)
        except np.linalg.LinAlgError:
            if single:
                self._evaluate(trial, False)
            return
        try:
            (trial.error, trial.score), trial.is_exact = self.criterion.judge(self.sample, held), not single
        except ValueError as refusal:  # a scorer may refuse some outputs, as a logarithm does negative ones
            trial.error, self._refusal = replace(self.criterion, scorer=None).judge(self.sample, held)[0], refusal
            return
        if not single and (self.best_held is None or trial.loss < self.best_held[0].loss):
            self.best_held = trial, held

    def _try(self, position: Floats, C: float | None, kernel: Kernel | None) -> Trial:
        multiple = math.nan if kernel else 10 ** float(position[1])
        searching, kernel = C is None or kernel is None, kernel or replace(self.base, gamma=self.base.gamma * multiple)
        operator = self._operator_for(kernel)
        if C is None:
            size = 1.0 if kernel.name in ("rbf", "laplacian") else float(np.abs(operator.diagonal).mean()) or 1.0
            C = 10 ** float(position[0]) / (self._mean_weight * size)
        single = searching and self.sample.folds is None and self.sample.size >= SINGLE_ROWS and kernel.is_definite
        single = single and C * self._mean_weight * operator.bound <= SINGLE_REACH and operator.allows_single
        self.trials.append(trial := Trial(C, kernel, multiple, position))
        self._evaluate(trial, single)
        if self.progress.shown:
            expected = len(self.Cs or [0]) * len(self.kernels or [0]) * (30 if searching else 1)
            note = f"{self.sample.size:,} rows, {len(self.trials)} trials, best score {self.best.score:.4g}"
            self.progress.show(min(len(self.trials) / expected, 0.95), note)
        return trial

    def _scan(self) -> Floats:
        """With few features, much narrower kernels still reach each row's neighbours."""
        narrowest = 2 * math.log10(self.sample.size) / self.sample.X.shape[1] - 0.5
        return np.array([*SCAN, *((1, multiple) for multiple in np.arange(1.8, narrowest))])

    def _search(self, C: float | None, kernel: Kernel | None, start: Floats | None) -> None:
        free = np.array([C is None, kernel is None])
        seen: dict[tuple[float, ...], Trial] = {}

        def trial_at(point: Floats) -> Trial:
            if (key := tuple(point.round(9).tolist())) not in seen:
                position = np.zeros(2)
                position[free] = point
                seen[key] = self._try(position, C, kernel)
            return seen[key]

        if not free.any():
            self._try(np.zeros(2), C, kernel)
            return
        starts = self._scan() if start is None else np.vstack([start[0] + NEARBY, start[1:]])
        low, high = LOW[free], HIGH[free]
        radius = 0.7 if start is None else 0.4

        def loss(point: Floats) -> float:
            return math.log(trial_at(point).error + 1e-300)

        best = descend(loss, starts[:, free], low, high, radius, GAIN)
        for _ in range(3):
            if min(loss(np.clip(best + hop, low, high)) for hop in HOPS[:, free]) > loss(best) - GAIN:
                break
            best = descend(loss, [trial.position[free] for trial in seen.values()], low, high, 0.5, GAIN)
        if self.criterion.scorer:
            best = min(seen.values(), key=lambda trial: trial.loss).position[free]
            compass_search(lambda point: trial_at(point).loss, best, low, high)

    def _start_from_fewer_rows(self) -> Floats | None:
        is_one_search = len(self.Cs or [0]) * len(self.kernels or [0]) == 1 and not (self.Cs and self.kernels)
        if self.sample.size <= SCAN_ROWS or not is_one_search:
            return None
        if (fewer := self.sample.at_most(self.sample.size // 3)) is self.sample:
            return None
        smaller = Search(fewer, replace(self.criterion, scorer=None), self.base, self.Cs, self.kernels, self.progress)
        smaller.explore()
        bands: dict[int, Floats] = {}  # the best trial in each decade of gamma, if it is nearly as good as any
        for trial in sorted(smaller.trials, key=lambda trial: trial.error):
            if trial.error <= 1.15 * smaller.best.error:
                bands.setdefault(round(trial.position[1]), trial.position)
        return np.array(list(bands.values()))

    def explore(self, start: Floats | None = None) -> None:
        """`start` has a row for each promising position, the best first."""
        start = self._start_from_fewer_rows() if start is None else start
        grid: Any = ((C, kernel) for kernel in self.kernels or [None] for C in self.Cs or [None])  # type: ignore[list-item]
        for C, kernel in grid:
            self._search(C, kernel, start)

    def conclude(self) -> tuple[Trial, HeldOut]:
        """The best trial and its held-out outputs, in float64."""
        while not (best := self.best).is_exact:
            best.error, best.score, best.is_exact = math.inf, -math.inf, True
            self._evaluate(best, False)
        if self.best_held is None and self._refusal:
            raise self._refusal
        if self.best_held is None or self.best_held[0].error == math.inf:
            raise ValueError("The system is singular, or overflows, at every C and gamma that was tried. Use lower Cs.")
        return self.best_held
