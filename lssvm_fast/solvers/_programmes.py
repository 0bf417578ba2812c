"""Each SVM, and the LS-SVM, as a way of filling in the one quadratic programme. Scales are LIBSVM's."""

from dataclasses import dataclass, replace

import numpy as np

from lssvm_fast import _core
from lssvm_fast._validation import Floats, Indices


@dataclass
class Programme:
    """The problem at the top of `_loops/smo.pyx`. The start must be feasible; it fixes each group's sum."""

    rows: Indices
    linear: Floats
    low: Floats
    high: Floats
    start: Floats | float = 0.0
    epsilon: float = 0.0
    split: int | None = None
    ridge: Floats | None = None
    known: Floats | None = None  # see the loop's `state`


@dataclass
class Solution:
    rows: Indices
    coef: Floats
    biases: list[float]  # the equality constraint's multiplier, for each group
    gap: float
    steps: int
    history: Floats
    programme: Programme | None = None
    state: Floats | None = None

    def compact(self) -> "Solution":
        """Only what a model needs."""
        used = self.coef.nonzero()[0]
        return Solution(self.rows[used], self.coef[used], self.biases, self.gap, self.steps, self.history[-1:])


def resumed(programme: Programme, last: Solution, same_kernel: bool) -> Programme:
    """With a warm start, if the last solution had the same variables."""
    old = last.programme
    assert old is not None and last.state is not None
    if programme.split != old.split or programme.rows.tobytes() != old.rows.tobytes():
        return programme
    start = _core.feasible_start(programme, old, last.state)
    known = _core.known_state(programme, old, last.state, start) if same_kernel else None
    return replace(programme, start=start, known=known)


def _filled(bounds: Floats, total: float) -> Floats:
    """Values from 0 to their bounds that sum to `total`, with as few as can be non-zero.

    They are spread evenly through the rows: data is often sorted, and a start at one end of it is far from the answer.
    """
    order = np.argsort(np.arange(len(bounds)) * 0.6180339887498949 % 1)
    values = np.empty(len(bounds))
    values[order] = np.clip(total - (np.cumsum(bounds[order]) - bounds[order]), 0, bounds[order])
    return values


def classification_programme(rows: Indices, signs: Floats, bounds: Floats) -> Programme:
    """Takahashi and Nishi's Problem 1, with β = y α."""
    positive = signs > 0
    return Programme(rows, signs, np.where(positive, 0.0, -bounds), np.where(positive, bounds, 0.0))


def regression_programme(y: Floats, weights: Floats, C: float, epsilon: float) -> Programme:
    rows = np.flatnonzero(weights)
    bounds = C * weights[rows]
    return Programme(rows, y[rows], -bounds, bounds, epsilon=epsilon)


def _two_groups(positive: Indices, negative: Indices, linear: Floats, bounds: Floats, total: float) -> Programme:
    rows = np.concatenate([positive, negative])
    low = np.concatenate([np.zeros(len(positive)), -bounds[negative]])
    high = np.concatenate([bounds[positive], np.zeros(len(negative))])
    start = np.concatenate([_filled(bounds[positive], total), -_filled(bounds[negative], total)])
    return Programme(rows, linear, low, high, start, split=len(positive))


def nu_classification_programme(positive: Indices, negative: Indices, weights: Floats, nu: float) -> Programme:
    total = nu * (weights[positive].sum() + weights[negative].sum()) / 2
    return _two_groups(positive, negative, np.zeros(len(positive) + len(negative)), weights, total)


def nu_classifier(solution: Solution) -> tuple[Floats, float]:
    """The coefficients and the bias, scaled so that the margins lie at ±1."""
    margin = abs(solution.biases[1] - solution.biases[0]) / 2
    if margin == 0:
        raise ValueError("The dual coefficients are not finite: at this nu the classes have no margin. Raise nu.")
    return solution.coef / margin, sum(solution.biases) / 2 / margin


def nu_regression_programme(y: Floats, weights: Floats, C: float, nu: float) -> Programme:
    """Each row has two variables: the positive and the negative part of its coefficient."""
    rows = np.flatnonzero(weights)
    return _two_groups(rows, rows, np.tile(y[rows], 2), C * weights, C * nu * weights.sum() / 2)


def one_class_programme(weights: Floats, nu: float) -> Programme:
    rows = np.flatnonzero(weights)
    zeros = np.zeros(len(rows))
    return Programme(rows, zeros, zeros, weights[rows], _filled(weights[rows], nu * weights.sum()))


def lssvm_programme(targets: Floats, ridge: Floats) -> Programme:
    unbounded = np.full(len(targets), np.inf)
    return Programme(np.arange(len(targets)), targets, -unbounded, unbounded, ridge=ridge)
