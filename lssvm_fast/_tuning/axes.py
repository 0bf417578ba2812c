"""Moving over the axes of one search.

A position is (log₁₀ of C · mean weight · mean of K's diagonal, log₁₀ of gamma's multiple). Over those, the error has a
long valley, along which C falls as gamma rises, often with several dips; and a plateau at large C.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.minimize import curvature_at_best, descend
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import ALMOST_ZERO, Floats

LOW, USUAL_HIGH = np.array([-3.0, -6.0]), np.array([7.0, 7.0])
HOPS = np.array([(-0.7, 0), (0.7, -0.7), (1.4, -1.3), (-0.7, 0.7)])  # off the plateau, and along the valley
MOST_HOPS = 3
RADIUS_AFTER_SCAN, RADIUS_AFTER_HOP, RADIUS_AFTER_START = 0.7, 0.5, 0.4  # about the spacing of the points known by then
GAIN = 1e-3  # a relative drop in error that is not worth another factorisation

# Following another search's lead.
FIRST_MOVES = np.array([(0, 0), (0.3, 0), (0, 0.2)])  # more rows, or more detail, want more C and a narrower kernel
NEARLY_BEST = 1.05  # of that search's error: a place that may turn out the best
MOST_RIVALS = 2
# Its trials cost far more, so it stops sooner on the nearly level floor of a long valley.
FOLLOWING_GAIN, FOLLOWING_STEPS = 2e-3, 8
RIVAL_DISTANCE = 0.8  # decades of gamma, within which the descent would find the place by itself

# Data with little noise wants more C than is usual: as much as float64 can solve.
MOST_CONDITION = 1e15  # of Z, which is up to C times the rows
MOST_ROUNDING = 2e-5  # of the final model's residual, which must be under 1e-4 to count as converged
LARGE_C, SMALL_ERROR = 4.5, 0.1  # either is a reason to look there
FAR_SCAN = list(product((6, 8, 10, 12), np.arange(-3, 1.1, 1 / 3)))  # fine, since without noise the dips are narrow
CHEAP_ROWS = 300  # with more, that scan is made only if one of the probes is the best so far
FAR_PROBES = [(9, 0.9), (9, -1.5), (9, -0.3)]  # C, and gamma as a move from the best
FAR_GAIN = 0.02  # that the scan must bring, to be followed up
STILL_FALLING = 1.1  # times the error, at a decade less C: the limit then costs accuracy,
NEGLIGIBLE_ERROR = 1e-8  # unless the error is already below this share of the targets' variance


def multiplied(family: Kernel, multiple: float) -> Kernel:
    return family if math.isnan(multiple) else family.with_gamma(family.gamma * multiple)


def far_limits(sample: Sample) -> Floats:
    return np.array([math.log10(MOST_CONDITION / sample.size), USUAL_HIGH[1]])


class Lead(NamedTuple):
    """What a search hands on to one with a better validator."""

    positions: Floats  # the best, and then its rivals
    curvature: Floats | None = None


@dataclass
class Trial:
    C: float
    family: Kernel
    multiple: float  # of the family's gamma; NaN if it is used as it is
    position: Floats
    rows: int  # that its validator had
    error: float = math.inf
    score: float = -math.inf
    is_exact: bool = True
    is_at_limit: bool = False  # of C, where the error was still falling

    @property
    def kernel(self) -> Kernel:
        """Made on demand, since it may have a gamma for each of a million features."""
        return multiplied(self.family, self.multiple)

    @property
    def loss(self) -> tuple[float, float]:
        return -self.score, self.error


def levelled(trials: list[Trial], theirs: Trial, ours: Trial) -> list[Trial]:
    """An earlier search's trials, as estimates on a later one's scale: their best comes level with `ours`."""

    def moved(trial: Trial) -> Trial:
        error = ours.error + (trial.error - theirs.error)
        return replace(trial, error=error, score=ours.score + (trial.score - theirs.score), is_exact=False)

    return [moved(trial) for trial in trials if trial is not theirs]


class Axes:
    """One search's free axes, and its trials. A point has only their coordinates, and a position has both."""

    def __init__(self, free: NDArray[np.bool_], attempt: Callable[[Floats], Trial]) -> None:
        self.free = free
        self.seen: dict[tuple[float, ...], Trial] = {}
        self._attempt = attempt

    def trial_at(self, point: Floats) -> Trial:
        key = tuple(round(coordinate, 9) for coordinate in point.tolist())
        if key not in self.seen:
            position = np.zeros(2)
            position[self.free] = point
            self.seen[key] = self._attempt(position)
        return self.seen[key]

    @property
    def best(self) -> Trial:
        return min(self.seen.values(), key=lambda trial: trial.loss)

    def loss(self, point: Floats) -> float:
        return math.log(self.trial_at(point).error + ALMOST_ZERO)

    def positions(self) -> Floats:
        return np.array([trial.position for trial in self.seen.values()])

    def descend(self, starts: Floats, high: Floats, radius: float) -> Floats:
        """To a dip, and on while a hop from there finds a better one. It returns a position."""
        low, high = LOW[self.free], high[self.free]
        best = descend(self.loss, starts[:, self.free], low, high, radius, GAIN)
        for _ in range(MOST_HOPS):
            best_hop = min(self.loss(np.clip(best + hop, low, high)) for hop in HOPS[:, self.free])
            if best_hop > self.loss(best) - GAIN:
                break
            best = descend(self.loss, self.positions()[:, self.free], low, high, RADIUS_AFTER_HOP, GAIN)
        return self.trial_at(best).position

    def follow(self, lead: Lead, high: Floats) -> Floats:
        """As `descend`, but another search has done the scanning and the hopping."""
        starts = np.vstack([lead.positions[0] + FIRST_MOVES, lead.positions[1:]])
        if (
            lead.positions[0, 0] > USUAL_HIGH[0] - 1 and lead.curvature is not None
        ):  # dips are narrow there, and an approximation misplaces them
            return self.descend(starts, high, RADIUS_AFTER_START)
        starts = starts[:, self.free]
        best = descend(
            self.loss,
            starts,
            LOW[self.free],
            high[self.free],
            RADIUS_AFTER_START,
            FOLLOWING_GAIN,
            lead.curvature,
            FOLLOWING_STEPS,
        )
        return self.trial_at(best).position

    def lead(self) -> Lead:
        trials = sorted(self.seen.values(), key=lambda trial: trial.error)
        positions = [trials[0].position]
        for trial in trials:
            is_elsewhere = all(abs(trial.position[1] - other[1]) > RIVAL_DISTANCE for other in positions)
            if is_elsewhere and trial.error <= NEARLY_BEST * trials[0].error and len(positions) <= MOST_RIVALS:
                positions.append(trial.position)
        points = self.positions()[:, self.free]
        return Lead(np.array(positions), curvature_at_best(points, np.array([self.loss(point) for point in points])))

    def _error_at(self, position: Floats) -> float:
        return self.trial_at(position[self.free]).error

    def _may_have_little_noise(self, best: Floats, high: Floats, sample: Sample) -> bool:
        error = self._error_at(best)
        if sample.has_labels or (best[0] < LARGE_C and error > SMALL_ERROR):
            return False
        probes = np.clip([(C, best[1] + move) for C, move in FAR_PROBES], LOW, high)
        return sample.size <= CHEAP_ROWS or any(self._error_at(probe) < error for probe in probes)

    def go_far(self, best: Floats, sample: Sample) -> tuple[Floats, Floats]:
        """Past the usual C, if that helps. It returns the best position, and the limits that it was found within."""
        high = far_limits(sample)
        scan = np.clip(FAR_SCAN, LOW, high)
        is_on_edge = best[0] > USUAL_HIGH[0] - RADIUS_AFTER_HOP
        is_C_alone = not self.free[1]  # that scan is short, and a linear kernel's weak directions lie far down
        if not (is_on_edge or is_C_alone or self._may_have_little_noise(best, high, sample)):
            return best, USUAL_HIGH
        if is_on_edge or min(map(self._error_at, scan)) < (1 - FAR_GAIN) * self._error_at(best):
            return self.descend(np.vstack([scan, self.positions()]), high, RADIUS_AFTER_HOP), high
        return best, USUAL_HIGH

    def note_limit(self, best: Floats, high: Floats) -> None:
        """Mark the best trial if more C would have done better, and could not be had."""
        trial = self.trial_at(best[self.free])
        unsolved = [other.position[0] for other in self.seen.values() if other.error == math.inf]
        limit = min([high[0], *(C for C in unsolved if best[0] < C)])
        if best[0] < max(limit - RADIUS_AFTER_HOP, USUAL_HIGH[0] - 1) or trial.error < NEGLIGIBLE_ERROR:
            return
        with_less_C = [other.error for other in self.seen.values() if other.position[0] <= best[0] - 1]
        with_less_C.append(self._error_at(best - [1, 0]))
        trial.is_at_limit = min(with_less_C) > STILL_FALLING * trial.error
