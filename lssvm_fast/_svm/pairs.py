"""A classifier made of one problem for each pair of classes, in LIBSVM's layout.

The support vectors are sorted by class. Each has a coefficient in its problem with each other class, and that stands in
the row given by the other class's place among those that are not the vector's own.
"""

from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator, is_sign_in_doubt
from lssvm_fast._machine import thread_count
from lssvm_fast._progress import Progress
from lssvm_fast._svm.programmes import Solution, classification_programme
from lssvm_fast._svm.smo import Settings, Shortfall, refuse_unbounded, start_smo, worst_of
from lssvm_fast._validation import Floats, Indices

SMALL_PAIR = 1000  # rows; a larger problem takes far longer than the Python that sets it up
PAIRS_AT_ONCE = 4096  # between looks at the progress bar


class Pairs(NamedTuple):
    support: Indices
    counts: list[int]  # of support vectors in each class
    coef: Floats
    intercepts: Floats
    steps: Indices
    worst: Shortfall
    sigmoids: Floats | None  # a row of Platt's A and B for each pair

    @staticmethod
    def of(solutions: list[Solution], members: list[Indices], rows: int) -> "Pairs":
        """From compact solutions, in which each pair's first class is +1."""
        steps, worst = np.array([solution.steps for solution in solutions]), worst_of(solutions)
        sigmoids = None if solutions[0].sigmoid is None else np.array([solution.sigmoid for solution in solutions])
        if len(members) == 2:  # its rows are in order already, but scikit-learn makes the second class the positive one
            (only,) = solutions
            first_count = int(np.count_nonzero(only.coef > 0))
            counts = [first_count, len(only.rows) - first_count]
            return Pairs(only.rows, counts, -only.coef[None], np.array([-only.intercept]), steps, worst, sigmoids)

        used = np.zeros(rows, bool)
        for solution in solutions:
            used[solution.rows] = True
        by_class = [own[used[own]] for own in members]
        support = np.concatenate(by_class)
        column_of = np.empty(rows, np.intp)
        column_of[support] = np.arange(len(support))

        classes = len(members)
        coef = np.zeros((classes - 1, len(support)))
        for (first, second), solution in zip(combinations(range(classes), 2), solutions, strict=True):
            coef_rows = np.where(solution.coef > 0, second - 1, first)
            coef[coef_rows, column_of[solution.rows]] = solution.coef
        intercepts = np.array([solution.intercept for solution in solutions])
        return Pairs(support, [len(own) for own in by_class], coef, intercepts, steps, worst, sigmoids)


def are_small(members: list[Indices]) -> bool:
    """Whether `solve_small_pairs` suits classes with these rows."""
    return len(members) > 2 and sum(sorted(map(len, members))[-2:]) <= SMALL_PAIR


def solve_small_pairs(
    operator: KernelOperator, members: list[Indices], bounds: Floats, settings: Settings, progress: Progress
) -> Pairs:
    """The SVC's problems, set up in compiled code. `bounds` has C times the weight for each of the operator's rows."""
    rows, sizes = np.concatenate(members), np.array([len(own) for own in members])
    starts, count = np.append(0, sizes.cumsum()), len(sizes) * (len(sizes) - 1) // 2
    largest, workers = np.sort(sizes)[-2:].sum(), min(thread_count(), count)
    settings = settings._replace(cache_bytes=settings.cache_bytes / workers)

    def new_loop() -> _core.SMO:
        """With arrays of its own, which the solver writes over."""
        programme = classification_programme(rows[:largest].copy(), np.ones(largest), np.full(largest, bounds.max()))
        return start_smo(operator.compiled, programme, settings, alone=False)

    solver = _core.PairSolver([new_loop() for _ in range(workers)], rows, starts, bounds[rows])
    for first in range(0, count, PAIRS_AT_ONCE):
        stop = min(first + PAIRS_AT_ONCE, count)
        solver.solve(first, stop)
        gap = solver.gaps[first:stop].max()
        if gap == np.inf:
            refuse_unbounded()
        progress.show(stop / count, f"gap {gap:.1e}")

    used, worst = solver.coef.any(axis=0), solver.gaps.argmax()
    counts = np.add.reduceat(used, starts[:-1], dtype=np.intp).tolist()
    shortfall = Shortfall(float(solver.gaps[worst]), int(solver.steps[worst]))
    coef = solver.coef.compress(used, axis=1)
    return Pairs(rows[used], counts, coef, solver.intercepts, solver.steps, shortfall, solver.sigmoids)


@lru_cache(4)
def _rows_of_pairs(classes: int) -> tuple[Indices, Indices]:
    first, second = np.triu_indices(classes, 1)
    return first * (classes - 1) + second - 1, second * (classes - 1) + first


def pair_values(sums: Any, classes: int) -> Any:
    """A row for each pair, from sums with a row for each class's vectors and each row of their coefficients."""
    if classes == 2:  # summed over all of the vectors already
        return sums
    from_first, from_second = _rows_of_pairs(classes)
    return sums[from_first] + sums[from_second]


def class_scores(sums: Floats, intercepts: Floats, with_confidence: bool) -> Floats:
    """Each class's votes, a column each, from the sums of an `Expansion`."""
    return _core.count_votes(sums, intercepts, with_confidence).T


def class_probabilities(decisions: Floats, A: Floats, B: Floats, classes: int) -> Floats:
    """A column for each class. `decisions` has a row for each pair, and is positive for the pair's first class."""
    log_odds = np.ascontiguousarray(-(A * decisions.T + B))
    return _core.couple_pairs(expit(log_odds), classes)


def is_vote_in_doubt(sums: Floats, intercepts: Floats, errors: Floats) -> Any:
    """For each row, whether such errors in the sums could change its class."""
    if len(sums) == 1:
        return is_sign_in_doubt(sums[0] + intercepts[0], errors)
    return ~_core.has_sure_winner(sums, intercepts, errors)
