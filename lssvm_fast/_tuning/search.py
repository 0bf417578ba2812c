"""Choosing C and gamma by held-out error. axes.py says what a position is."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.axes import LOW, MOST_ROUNDING, RADIUS_AFTER_SCAN, RADIUS_AFTER_START, USUAL_HIGH, Axes, Trial
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._tuning.minimize import compass_search
from lssvm_fast._validation import Floats

SCAN = [(0, 0), (2, 0), (1, -0.7), (3, -0.7), (1, -1.5), (3.5, -1.5), (0.5, 0.8), (2, 0.8)]  # both sides of the valley
FIRST_NARROW_SCAN = 1.8  # a decade past the scan's narrowest kernel
NEIGHBOUR_MARGIN = 0.5  # decades short of the gamma at which a row reaches only its nearest neighbour
NEARBY = np.array([(0, 0), (0.4, 0), (0, 0.2), (0.3, -0.25)])  # more rows want a little more C, and a narrower kernel

SCAN_ROWS = 1200  # a larger sample takes its start from a search on a third of its rows, at a 27th of the cost
NEARLY_BEST = 1.15  # of that search's error: a dip that may turn out the best with all of the rows
TYPICAL_TRIALS = 30  # for the progress bar


class Space(NamedTuple):
    """What is searched. `Cs` and `kernels`, where given, fix that axis to a grid."""

    base: Kernel  # whose gamma's multiples are searched
    Cs: list[float] | None = None
    kernels: list[Kernel] | None = None
    has_strays_apart: bool = False  # the base's gamma is the robust rule's
    may_go_far: bool = True  # past the usual C. A final fit that is too large for a whole factor could not follow


class Search:
    """The trials on one validator's sample."""

    def __init__(self, validator: Validator, criterion: Criterion, space: Space, progress: Progress) -> None:
        self.validator = validator
        self.sample = validator.sample
        self.criterion = criterion
        self.space = space
        self.progress = progress
        self.trials: list[Trial] = []
        self._best_exact: tuple[Trial, HeldOut] | None = None
        self._refusal: ValueError | None = None

        # One search runs for each pair of these. None leaves that axis free.
        kernels: list[Kernel | None] = [None] if space.base.gamma_shapes_it else [space.base]
        if space.kernels and space.base.uses_gamma:
            kernels = [*space.kernels]
        Cs: list[float | None] = [*space.Cs] if space.Cs else [None]
        self._grid = list(product(kernels, Cs))

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    def _evaluate(self, trial: Trial, kernel: Kernel, may_be_rough: bool) -> None:
        trial.error, trial.score, trial.is_exact = math.inf, -math.inf, True
        try:
            held = self.validator.held_out(kernel, trial.C, may_be_rough)
        except np.linalg.LinAlgError:
            return
        if self.space.Cs is None and held.rounding > MOST_ROUNDING:
            return
        trial.error = self.criterion.error(self.sample, held)
        try:
            trial.score = self.criterion.score(self.sample, held, trial.error)
        except ValueError as refusal:
            self._refusal = refusal.with_traceback(None)  # whose frames would hold this search in a cycle
            return
        trial.is_exact = held.is_exact
        if held.is_exact and (self._best_exact is None or trial.loss < self._best_exact[0].loss):
            self._best_exact = trial, held

    def _try(self, position: Floats, kernel: Kernel | None, C: float | None) -> Trial:
        """The position gives whichever of the kernel and C is None."""
        is_searching = kernel is None or C is None
        multiple = 10 ** float(position[1]) if kernel is None else math.nan
        trial = Trial(C or math.nan, kernel or self.space.base, multiple, position)
        kernel = trial.kernel
        if C is None:
            size = self.validator.diagonal_size(kernel) or 1.0
            trial.C = 10 ** float(position[0]) / (float(self.sample.votes.mean()) * size)
        self.trials.append(trial)
        self._evaluate(trial, kernel, may_be_rough=is_searching)
        if self.progress.shown:
            expected = len(self._grid) * (TYPICAL_TRIALS if is_searching else 1)
            note = f"{self.sample.size:,} rows, {len(self.trials)} trials, best score {self.best.score:.4g}"
            self.progress.show(min(len(self.trials) / expected, 0.95), note)
        return trial

    def _scan(self) -> Floats:
        """With d features, neighbours are about n^(−1/d) apart. So with few, far narrower kernels still reach them."""
        narrowest = 2 * math.log10(self.sample.size) / self.sample.X.shape[1] - NEIGHBOUR_MARGIN
        return np.array([*SCAN, *((1, multiple) for multiple in np.arange(FIRST_NARROW_SCAN, narrowest))])

    def _search(self, kernel: Kernel | None, C: float | None, start: Floats | None) -> None:
        axes = Axes(np.array([C is None, kernel is None]), lambda position: self._try(position, kernel, C))
        if not axes.free.any():
            axes.trial_at(np.empty(0))
            return
        high = USUAL_HIGH
        if start is None:
            best = axes.descend(self._scan(), high, RADIUS_AFTER_SCAN)
        else:
            best = axes.descend(np.vstack([start[0] + NEARBY, start[1:]]), high, RADIUS_AFTER_START)
        if C is None and self.space.may_go_far:
            best, high = axes.go_far(best, start, self.sample)
        if self.criterion.scorer:  # the smooth error has led close to its best
            best = min(axes.seen.values(), key=lambda trial: trial.loss).position
            compass_search(lambda point: axes.trial_at(point).loss, best[axes.free], LOW[axes.free], high[axes.free])
        elif C is None:
            axes.note_limit(best, high)

    def _start_from_fewer_rows(self) -> Floats | None:
        is_one_search = len(self._grid) == 1 and None in self._grid[0]
        if self.sample.size <= SCAN_ROWS or not is_one_search:
            return None
        fewer = self.sample.at_most(self.sample.size // 3)
        if fewer is self.sample:
            return None
        smaller = Search(self.validator.on(fewer), replace(self.criterion, scorer=None), self.space, self.progress)
        smaller.explore()
        best_in_decade: dict[int, Floats] = {}  # of gamma
        for trial in sorted(smaller.trials, key=lambda trial: trial.error):
            if trial.error <= NEARLY_BEST * smaller.best.error:
                best_in_decade.setdefault(round(trial.position[1]), trial.position)
        return np.array(list(best_in_decade.values()))

    def explore(self, start: Floats | None = None) -> None:
        """`start` has a row for each promising position, the best first."""
        if start is None:
            start = self._start_from_fewer_rows()
        for kernel, C in self._grid:
            self._search(kernel, C, start)

    def conclude(self) -> tuple[Trial, HeldOut]:
        """The best trial and its held-out outputs, in full precision."""
        while not self.best.is_exact:
            self._evaluate(self.best, self.best.kernel, may_be_rough=False)
        if self._best_exact is None and self._refusal:
            raise self._refusal
        if self._best_exact is None or self._best_exact[0].error == math.inf:
            raise ValueError("The system is singular, or overflows, at every C and gamma that was tried. Use lower Cs.")
        return self._best_exact
