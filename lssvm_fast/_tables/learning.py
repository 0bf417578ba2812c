"""The kernels that suit a table, learned on some of its rows by the evidence: see `_tuning/relevance.py`.

A Laplacian kernel on warped features suits thresholds and mixed tables. A Matérn kernel suits smooth functions.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import InputTransform, Laplacian, Matern, robust_transform
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tables.encoding import Layout
from lssvm_fast._tables.warps import Ramps, straight_warps, warped
from lssvm_fast._tuning import Relevance, Sample, learn_gammas, rows_to_learn_on
from lssvm_fast._validation import Floats

# More rows teach little more, at the cube of their number.
LEAST_LEARNING_ROWS, LEARNING_SHARE, MOST_LEARNING_ROWS = 1500, 1 / 8, 2400
# Where it starts: the mean measure between two rows, and C as in a position.
LAPLACIAN_MEASURE, LAPLACIAN_LOG_C = 0.5, 1.0
MATERN_MEASURE, MATERN_LOG_C = 0.6, 1.5
FAR_APART = 1.0  # in one warped feature. A stray counts for no more, since the kernel is already small

HOPELESS = 1.5  # times the other's leave-one-out error: such a model adds too little to a blend to repay its fit

# On many rows, one model is fitted. The Laplacian gains more from further rows, so it may have erred a little more.
MANY_ROWS, LAPLACIAN_ALLOWANCE = 8000, 1.15
# C is then not searched. Past these values it hardly changes the model, and makes its solve far slower.
MOST_LOG_C = {Laplacian.name: 2.5, Matern.name: 4.5}


class Candidate(NamedTuple):
    kernel: str  # of the warped features, with a gamma of 1
    warps: list[Floats]
    Cs: list[float] | None  # as a tuned model takes them
    gammas: list[float] | None
    error: float  # leave-one-out, on the rows that it was learned on
    parameters: float  # that those rows determined
    spreads: Floats  # each feature's part of the mean distance between two rows


def _mean_distances(X: Floats) -> Floats:
    """In each column, between two of the rows."""
    ranks = 2 * np.arange(len(X)) - (len(X) - 1)
    return 2 * np.einsum("i,ij->j", ranks, np.sort(X, axis=0)) / len(X) ** 2


def _candidate(found: Relevance, warps: list[Floats], sample: Sample, has_many_rows: bool) -> Candidate:
    error = np.inf if found.errors is None else float(found.errors.sum())
    rows = warped(sample.X, warps)  # in random order, so each is paired with the one before
    spreads = np.minimum(np.abs(rows - np.roll(rows, 1, axis=0)), FAR_APART).mean(axis=0)
    name = found.kernel.name
    if not has_many_rows:
        return Candidate(name, warps, None, None, error, found.determined, spreads)
    C = sample.C_at(min(found.log_C, MOST_LOG_C[name]))
    return Candidate(name, warps, [C], [1.0], error, found.determined, spreads)


def _laplacian(sample: Sample, ramps: Ramps, layout: Layout, progress: Progress) -> tuple[Relevance, list[Floats]]:
    X, heights = ramps.at(sample.X), ramps.first_heights()
    heights *= LAPLACIAN_MEASURE / ((_mean_distances(X) * heights).sum() or 1.0)
    start = Laplacian(InputTransform(heights)), LAPLACIAN_LOG_C
    found = learn_gammas(replace(sample, X=X), [start], "free", progress, layout.groups[ramps.features])
    return found, ramps.warps(found.kernel.gamma)


def _matern(sample: Sample, X: Floats, layout: Layout, progress: Progress) -> tuple[Relevance, list[Floats]]:
    """X has all of the rows."""
    units = robust_transform(X, absolute=False)  # in which the features' variances sum to 1
    start = Matern(replace(units, gamma=units.gamma * MATERN_MEASURE / 2)), MATERN_LOG_C
    found = learn_gammas(sample, [start], "free", progress, layout.groups)
    return found, straight_warps(X, found.kernel.root)


@np.errstate(all="ignore")
def learn_kernels(sample: Sample, layout: Layout, budget: Budget, progress: Progress) -> list[Candidate]:
    """Those that are worth a fit, the best first."""
    ramps = Ramps.of(sample.X)
    rows = int(np.clip(LEARNING_SHARE * sample.size, LEAST_LEARNING_ROWS, MOST_LEARNING_ROWS))
    fewer = rows_to_learn_on(replace(sample, folds=None), len(ramps.features), rows, budget, "Learning the kernel")
    learned = _laplacian(fewer, ramps, layout, progress), _matern(fewer, sample.X, layout, progress)
    has_many_rows = sample.size > MANY_ROWS
    laplacian, matern = (_candidate(*each, fewer, has_many_rows) for each in learned)
    if has_many_rows:
        return [laplacian if laplacian.error <= LAPLACIAN_ALLOWANCE * matern.error else matern]
    best, other = sorted([laplacian, matern], key=lambda candidate: candidate.error)
    return [best, other] if other.error <= HOPELESS * best.error else [best]


def importances_of(candidates: list[Candidate], shares: Floats, layout: Layout, columns: int) -> Floats:
    """Each column's share of the distance between two rows."""
    parts = [share * own.spreads / (own.spreads.sum() or 1.0) for own, share in zip(candidates, shares, strict=True)]
    return np.bincount(layout.columns, np.sum(parts, axis=0), columns).astype(float)
