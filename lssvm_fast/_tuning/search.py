"""Choosing C and gamma by one validator's held-out error. axes.py says what a position is."""

import math
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.axes import (
    LOW,
    MOST_ROUNDING,
    RADIUS_AFTER_SCAN,
    USUAL_HIGH,
    Axes,
    Lead,
    Trial,
    far_limits,
    levelled,
    multiplied,
)
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._tuning.minimize import compass_search
from lssvm_fast._validation import Floats

# Along the valley, and on both sides of it.
SCAN = [(0, 0), (1, 0), (2, 0), (1, -0.7), (3, -0.7), (1, -1.5), (3.5, -1.5), (0.5, 0.8)]
FIRST_NARROW_SCAN = 1.8  # a decade past the scan's narrowest kernel
NEIGHBOUR_MARGIN = 0.5  # decades short of the gamma at which a row reaches only its nearest neighbour
SCORER_STEPS = (1.0, 0.5, 0.25)  # decades
GAMMA_STEPS = (0.3,)  # where each gamma is costly: within half of this, the error is seldom 1% above its least
TYPICAL_TRIALS = 30  # for the progress bar
ALL_SINGULAR = "The system is singular, or overflows, at every C and gamma that was tried. Use lower Cs."
ONLY_C, ONLY_GAMMA = np.array([True, False]), np.array([False, True])


class NoUsableTrialError(ValueError):
    pass


class Space(NamedTuple):
    """What is searched. `Cs` and `kernels`, where given, fix that axis to a grid."""

    base: Kernel  # whose gamma's multiples are searched
    Cs: list[float] | None = None
    kernels: list[Kernel] | None = None
    has_strays_apart: bool = False  # the base's gamma is the robust rule's
    may_go_far: bool = True  # past the usual C. A final fit that is too large for a whole factor could not follow
    learns_gammas: bool = False  # the base first gets a gamma for each feature, from the evidence

    @property
    def C_choices(self) -> list[float | None]:
        return [*self.Cs] if self.Cs else [None]

    @property
    def cells(self) -> list[tuple[Kernel | None, float | None]]:
        """One search runs for each. None leaves that axis free."""
        kernels: list[Kernel | None] = [None] if self.base.gamma_shapes_it else [self.base]
        if self.kernels and self.base.uses_gamma:
            kernels = [*self.kernels]
        return list(product(kernels, self.C_choices))

    @property
    def is_grid(self) -> bool:
        """Whether no axis is free."""
        kernel, C = self.cells[0]
        return kernel is not None and C is not None


class Search:
    """The trials on one validator's sample."""

    def __init__(self, validator: Validator, criterion: Criterion, space: Space, progress: Progress) -> None:
        self.validator = validator
        self.sample = validator.sample
        self.criterion = criterion
        self.space = space
        self.progress = progress
        self.trials: list[Trial] = []
        self.leads: list[Lead | None] = []  # for each of the space's cells
        self._best_exact: tuple[Trial, HeldOut] | None = None
        self._refusal: ValueError | None = None

    @property
    def best(self) -> Trial:
        return min(self.trials, key=lambda trial: trial.loss)

    @property
    def least_error(self) -> float:
        return min(trial.error for trial in self.trials)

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

    def _try(self, position: Floats, kernel: Kernel | None, C: float | None, made: Kernel | None = None) -> Trial:
        """The position gives whichever of the kernel and C is None. `made` is the former, if that is at hand."""
        is_searching = kernel is None or C is None
        multiple = 10 ** float(position[1]) if kernel is None else math.nan
        trial = Trial(C or math.nan, kernel or self.space.base, multiple, position, self.sample.size)
        kernel = made or trial.kernel
        if C is None:
            trial.C = self.sample.C_at(float(position[0]), self.validator.diagonal_size(kernel))
        self.trials.append(trial)
        self._evaluate(trial, kernel, may_be_rough=is_searching)
        if self.progress.shown:
            expected = len(self.space.cells) * (TYPICAL_TRIALS if is_searching else 1)
            note = f"{self.sample.size:,} rows, {len(self.trials)} trials, best score {self.best.score:.4g}"
            self.progress.show(min(len(self.trials) / expected, 0.95), note)
        return trial

    def _scan(self) -> Floats:
        """With d features, neighbours are about n^(−1/d) apart. So with few, far narrower kernels still reach them."""
        narrowest = 2 * math.log10(self.sample.size) / self.sample.X.shape[1] - NEIGHBOUR_MARGIN
        return np.array([*SCAN, *((1, multiple) for multiple in np.arange(FIRST_NARROW_SCAN, narrowest))])

    def _descend(self, axes: Axes, lead: Lead | None) -> None:
        """By the smooth error, and then by any scorer."""
        may_go_far = axes.free[0] and self.space.may_go_far
        if lead is None:
            best, high = axes.descend(self._scan(), USUAL_HIGH, RADIUS_AFTER_SCAN), USUAL_HIGH
            if may_go_far:
                best, high = axes.go_far(best, self.sample)
        else:
            high = far_limits(self.sample) if may_go_far else USUAL_HIGH
            best = axes.follow(lead, high)
        if self.criterion.scorer:
            start = axes.best.position[axes.free]
            compass_search(
                lambda point: axes.trial_at(point).loss, start, LOW[axes.free], high[axes.free], SCORER_STEPS
            )
        elif axes.free[0]:
            axes.note_limit(best, high)

    def _best_at_kernel(self, position: Floats, kernel: Kernel | None, C: float | None) -> Trial:
        made = kernel or multiplied(self.space.base, 10 ** float(position[1]))
        if C is not None:
            return self._try(position, kernel, C, made)
        axes = Axes(ONLY_C, lambda along: self._try(np.array([along[0], position[1]]), kernel, None, made))
        self._descend(axes, None)
        return axes.best

    def _search(self, kernel: Kernel | None, C: float | None, lead: Lead | None) -> Lead | None:
        if kernel is not None and C is not None:
            self._try(np.zeros(2), kernel, C)
            return None
        if kernel is None and self.validator.is_quick_over_C:
            axes = Axes(ONLY_GAMMA, lambda position: self._best_at_kernel(position, None, C))
            if lead is None:
                axes.descend(self._scan(), USUAL_HIGH, RADIUS_AFTER_SCAN)
            else:
                start = lead.positions[0, 1:]
                compass_search(lambda point: axes.trial_at(point).loss, start, LOW[1:], USUAL_HIGH[1:], GAMMA_STEPS)
        else:
            axes = Axes(np.array([C is None, kernel is None]), lambda position: self._try(position, kernel, C))
            self._descend(axes, lead)
        return axes.lead()

    def explore(self, leads: list[Lead | None] | None = None) -> None:
        """`leads` are those of another search of the same space."""
        cells = self.space.cells
        pairs = zip(cells, leads or [None] * len(cells), strict=True)
        self.leads = [self._search(kernel, C, lead) for (kernel, C), lead in pairs]

    def explore_C(self, trial: Trial) -> None:
        """At the kernel of another search's trial."""
        kernel = trial.family if math.isnan(trial.multiple) else None
        for C in self.space.C_choices:
            self._best_at_kernel(trial.position, kernel, C)

    def confirms(self, other: "Search", least_share: float) -> bool:
        """Try the other's choice in full precision, and take it over unless that shows the other to be a poor guide.

        It is one if the true error is under `least_share` of its own, or over the inverse of that.
        """
        theirs = other.best
        ours = replace(theirs)
        self._evaluate(ours, ours.kernel, may_be_rough=False)
        smaller, larger = sorted([ours.error, theirs.error])
        if not (math.isfinite(ours.score - theirs.score) and smaller >= least_share * larger):
            self._best_exact = None
            return False
        self.trials, self.leads = [ours, *levelled(other.trials, theirs, ours)], other.leads
        return True

    def require_success(self) -> None:
        if self.best.score == -math.inf and self._refusal:
            raise NoUsableTrialError(str(self._refusal)) from self._refusal
        if self.best.error == math.inf:
            raise NoUsableTrialError(ALL_SINGULAR)

    def conclude(self) -> tuple[Trial, HeldOut]:
        """The best trial and its held-out outputs, in full precision."""
        while not self.best.is_exact:
            self._evaluate(self.best, self.best.kernel, may_be_rough=False)
        self.require_success()
        assert self._best_exact is not None
        return self._best_exact
