"""A classifier made of one problem for each pair of classes, in LIBSVM's layout.

The support vectors are sorted by class. Each has a coefficient in its problem with each other class, and that stands in
the row given by the other class's place among those that are not the vector's own.
"""

from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast import _core
from lssvm_fast._svm.programmes import Solution
from lssvm_fast._validation import Floats, Indices


class Pairs(NamedTuple):
    support: Indices
    counts: list[int]  # of support vectors in each class
    coef: Floats
    intercepts: Floats

    @staticmethod
    def of(solutions: list[Solution], members: list[Indices], rows: int) -> "Pairs":
        """From compact solutions, in which each pair's first class is +1."""
        if len(members) == 2:  # its rows are in order already, but scikit-learn makes the second class the positive one
            (only,) = solutions
            first_count = int(np.count_nonzero(only.coef > 0))
            counts = [first_count, len(only.rows) - first_count]
            return Pairs(only.rows, counts, -only.coef[None], np.array([-only.intercept]))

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
        return Pairs(support, [len(own) for own in by_class], coef, intercepts)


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


def class_scores(decisions: Floats, classes: int, with_confidence: bool) -> Floats:
    """Each class's votes, a column each, from decision values with a row for each pair."""
    # An exact 0 counts as scikit-learn counts it: one way in its scores, and the other in its plain vote.
    votes, confidence = _core.count_votes(decisions, classes, with_confidence)
    if with_confidence:  # scikit-learn's rule, which moves a score by less than a third of a vote
        votes += confidence / (3 * (np.abs(confidence) + 1))
    return votes.T
