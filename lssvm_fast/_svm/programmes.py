"""Each SVM, and the LS-SVM, as a way of filling in the one quadratic programme. Scales are LIBSVM's."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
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
    split: int | None = None  # variables from here on are a second group
    ridge: Floats | None = None
    known: Floats | None = None  # a state of the loop from which the start's gradient is quick to reach
    is_warm: bool = False  # the start comes from an earlier solution
    offset: float = 0.0  # was taken out of `linear`, and belongs to the bias


@dataclass
class Solution:
    rows: Indices
    coef: Floats
    biases: list[float]  # the equality constraint's multiplier, for each group
    gap: float
    steps: int
    history: Floats  # `PaperSMO` and `SMO` say what theirs hold
    sigmoid: tuple[float, float] | None = None  # Platt's A and B
    # For a warm start.
    programme: Programme | None = None
    state: Floats | None = None
    operator: KernelOperator | None = None  # the only one for which the state's gradient holds

    def compact(self) -> "Solution":
        """Only what a model needs."""
        used = self.coef.nonzero()[0]
        return Solution(self.rows[used], self.coef[used], self.biases, self.gap, self.steps, self.history, self.sigmoid)

    @property
    def intercept(self) -> float:
        return sum(self.biases) / len(self.biases)

    def by_row(self, rows: int) -> tuple[Indices, Floats]:
        """The support vectors among so many rows, and their coefficients. A row may have had two variables."""
        coef = np.bincount(self.rows, self.coef, rows).astype(np.float64)
        support = np.flatnonzero(coef)
        return support, coef[support]


def resumed(programme: Programme, last: Solution, operator: KernelOperator) -> Programme:
    """With a warm start, if the last solution had the same variables."""
    old = last.programme
    assert old is not None and last.state is not None
    if programme.split != old.split or programme.rows.tobytes() != old.rows.tobytes():
        return programme
    start = _core.feasible_start(programme, old, last.state[0])
    known = _core.known_state(programme, old, last.state, start) if last.operator is operator else None
    return replace(programme, start=start, known=known, is_warm=True)


def _filled(bounds: Floats, total: float) -> Floats:
    """Values from 0 to their bounds that sum to `total`, with as few as can be non-zero.

    They are spread evenly through the rows: data is often sorted, and a start at one end of it is far from the answer.
    """
    order = np.argsort(np.arange(len(bounds)) * _core.GOLDEN_RATIO % 1)
    room = bounds[order]
    room_before = np.cumsum(room) - room
    values = np.empty(len(bounds))
    values[order] = np.clip(total - room_before, 0, room)
    return values


def _two_groups(positive: Indices, negative: Indices, linear: Floats, bounds: Floats, total: float) -> Programme:
    """The ν-SVMs' form: positive coefficients that sum to `total`, and negative ones that sum to −`total`."""
    rows = np.concatenate([positive, negative])
    low = np.concatenate([np.zeros(len(positive)), -bounds[negative]])
    high = np.concatenate([bounds[positive], np.zeros(len(negative))])
    start = np.concatenate([_filled(bounds[positive], total), -_filled(bounds[negative], total)])
    return Programme(rows, linear, low, high, start, split=len(positive))


def classification_programme(rows: Indices, signs: Floats, bounds: Floats) -> Programme:
    """Takahashi and Nishi's Problem 1, with β = y α."""
    positive = signs > 0
    return Programme(rows, signs, np.where(positive, 0.0, -bounds), np.where(positive, bounds, 0.0))


def pair_programmes(members: list[Indices], bounds: Floats) -> Iterator[Programme]:
    """For each pair of classes in order, with the first as +1. `members` has each class's rows."""
    for first, second in combinations(members, 2):
        rows = np.concatenate([first, second])
        signs = np.ones(len(rows))
        signs[len(first) :] = -1
        yield classification_programme(rows, signs, bounds[rows])


def nu_classification_programmes(members: list[Indices], weights: Floats, nu: float) -> Iterator[Programme]:
    """Likewise. Each class of a pair must hold ν / 2 of the pair's weight."""
    totals = [weights[rows].sum() for rows in members]
    largest_nu = 2 * min(totals) / (min(totals) + max(totals))
    if nu > largest_nu * (1 + 1e-15):
        raise ValueError(f"specified nu is infeasible: with classes of these sizes, it can be at most {largest_nu:.4g}")
    for (first, first_total), (second, second_total) in combinations(zip(members, totals, strict=True), 2):
        linear = np.zeros(len(first) + len(second))
        yield _two_groups(first, second, linear, weights, nu * (first_total + second_total) / 2)


def nu_classifier(solution: Solution) -> Solution:
    """Scaled so that the margins lie at ±1."""
    margin = abs(solution.biases[1] - solution.biases[0]) / 2
    if margin == 0:
        raise ValueError("The dual coefficients are not finite: at this nu the classes have no margin. Raise nu.")
    return replace(solution, coef=solution.coef / margin, biases=[solution.intercept / margin])


def _middle(values: Floats) -> float:
    """An offset in y only costs digits, so the programmes take this out."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def regression_programme(y: Floats, weights: Floats, C: float, epsilon: float) -> Programme:
    rows = np.flatnonzero(weights)
    bounds = C * weights[rows]
    offset = _middle(y[rows])
    return Programme(rows, y[rows] - offset, -bounds, bounds, epsilon=epsilon, offset=offset)


def nu_regression_programme(y: Floats, weights: Floats, C: float, nu: float) -> Programme:
    """Each row has two variables: the positive and the negative part of its coefficient."""
    rows = np.flatnonzero(weights)
    offset = _middle(y[rows])
    programme = _two_groups(rows, rows, np.tile(y[rows] - offset, 2), C * weights, C * nu * weights.sum() / 2)
    return replace(programme, offset=offset)


def one_class_programme(weights: Floats, nu: float) -> Programme:
    rows = np.flatnonzero(weights)
    zeros = np.zeros(len(rows))
    return Programme(rows, zeros, zeros, weights[rows], _filled(weights[rows], nu * weights.sum()))


def lssvm_programme(targets: Floats, ridge: Floats) -> Programme:
    unbounded = np.full(len(targets), np.inf)
    return Programme(np.arange(len(targets)), targets, -unbounded, unbounded, ridge=ridge)
