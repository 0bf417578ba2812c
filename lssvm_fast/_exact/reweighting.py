"""Iterative reweighting against outliers.

A row with few neighbours pulls the fit to itself, so its own residual hides an outlier. Rows are therefore judged by
their leave-one-out error, against the error to be expected there. In a Gaussian process's terms, that has the variance
noise + doubt: noise is 1 / C, and doubt is how little the other rows say about this one. Where doubt is 0, this is
the usual reweighting by residuals.

A target of 10³⁰ would leave a solve no digits for the others. So the solves see it moved to a fixed distance from the
fit, with the weight that is due there. Its pull, which is weight times error, stays what the weighting asks.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._exact.costs import vector_bytes
from lssvm_fast._exact.executor import Workspace
from lssvm_fast._exact.inverse import BYTES_PER_ENTRY, Inverse, whole_factor
from lssvm_fast._exact.solve import LSSVMSolution, Settings, solve_lssvm
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._progress import Progress
from lssvm_fast._validation import ALMOST_ZERO, Floats

LEAST_WEIGHT = 1e-8  # keeps every row in the system
SETTLED = 1e-3  # a change of weight that is far below the weights' own sampling error
DOUBT_ROWS = 5000  # doubt costs a factorisation; with more rows, it is taken as 0
DOUBT_ROUNDS = (0, 2, 5, 9)  # in which it is measured anew: often while the weights move most
HUBER_ROUNDS = 4  # outliers distort the first fit, and the weightings that discard rows need a sound one
SPREAD_ROUNDS = 15  # then the spread is fixed, so that the rounds settle

# Of an error's size, in robust standard deviations. The constants give about 95% efficiency on normal noise.
WEIGHTINGS: dict[str, Callable[[Floats], Floats]] = {
    "huber": lambda size: np.minimum(1.345 / size, 1),
    "hampel": lambda size: np.interp(size, [0, 2, 4, 8], [0, 2, 2, 0]) / size,
    "logistic": lambda size: np.tanh(size / 1.205) / (size / 1.205),
    "myriad": lambda size: 1 / (1 + (size / 2.385) ** 2),
}

FIRST_REACH = 1e3  # typical deviations from the median, within which the first fit sees the targets
REACH = 1e5  # spreads from the fit, within which the later ones do

NORMAL_MEDIAN = 0.6745  # of the sizes of standard normal errors
LEAST_SPREAD = 1e-12  # of the largest target. Where most rows are fitted exactly, the spread would fall to 0


class Reweighted(NamedTuple):
    solution: LSSVMSolution
    weights: Floats  # the robust ones, from 0 to 1
    rounds: int
    change: float  # that another round would make to a weight
    fitted: Floats
    sizes: Floats  # of the rows' errors, in robust standard deviations
    inflation: Floats  # of each row's variance, which `sizes` allow for


def _spreads(sizes: Floats, weights: Floats) -> Floats:
    """Each target's weighted median size, scaled to estimate the standard deviation of normal noise."""
    order = sizes.argsort(axis=1)
    middles = (weights[order].cumsum(axis=1) >= weights.sum() / 2).argmax(axis=1)
    targets = np.arange(len(sizes))
    return sizes[targets, order[targets, middles]] / NORMAL_MEDIAN


def _within_first_reach(target: Floats) -> Floats:
    median = np.median(target)
    deviations = np.abs(target - median)
    reach = FIRST_REACH * np.median(deviations[deviations > 0]) if deviations.any() else 0
    return np.clip(target, median - reach, median + reach)


def _doubts(operator: KernelOperator, ridge: Floats, bias: str) -> Floats:
    """A row's leave-one-out variance is 1 / H[i, i], of which its ridge is the noise."""
    try:
        inverse = Inverse(whole_factor(operator, ridge), bias, targets=np.empty((0, len(ridge))))
    except np.linalg.LinAlgError:
        return np.zeros(len(ridge))
    if not inverse.is_definite:  # an indefinite kernel has no variances
        return np.zeros(len(ridge))
    return np.maximum(np.nan_to_num(1 / inverse.diagonal() - ridge, posinf=0), 0)


@np.errstate(all="ignore")
def reweight(
    operator: KernelOperator,
    targets: Floats,
    given_weights: Floats,
    votes: Floats,  # those, but that no one row dominates
    has_replicates: NDArray[np.bool_],
    C: float,
    settings: Settings,
    weighting: str,
    most_rounds: int,
    progress: Progress,
) -> Reweighted:
    size = operator.size
    doubt_bytes = BYTES_PER_ENTRY * size**2
    uses_doubt = size <= DOUBT_ROWS and 2 * doubt_bytes + vector_bytes(size, len(targets)) <= settings.budget.left
    if uses_doubt:  # the solves keep their matrices meanwhile
        settings = settings._replace(budget=settings.budget.less(doubt_bytes, "Reweighting", "Raise max_memory."))
    workspace = Workspace(operator)
    seen = np.array([_within_first_reach(target) for target in targets])
    solution = solve_lssvm(workspace, seen, given_weights, C, settings)
    weights, doubts, nearness = np.ones(size), np.zeros(size), np.ones(size)
    noise = 1 / (C * votes.mean())
    least_spreads = LEAST_SPREAD * np.abs(seen).max(axis=1) + ALMOST_ZERO

    for rounds in range(most_rounds + 1):
        ridge = 1 / (C * given_weights * weights)
        if uses_doubt and rounds in DOUBT_ROUNDS:
            doubts = np.where(has_replicates, 0, _doubts(operator, ridge, settings.bias))  # they vouch for each other
        fitted = operator.product()(solution.coef) + solution.intercepts[:, None]
        residuals = targets - fitted
        inflation = 1 + doubts / noise  # of a row's variance
        to_size = (1 + doubts / ridge) / np.sqrt(inflation)  # the first factor gives the leave-one-out error
        if rounds < SPREAD_ROUNDS:
            spreads = np.maximum(_spreads(np.abs(residuals) * to_size, votes), least_spreads)
        reached = np.clip(residuals, -REACH * spreads[:, None], REACH * spreads[:, None])
        sizes = np.abs(reached) * to_size

        # Several targets share a weight, by the root mean square of their standardised errors.
        standardised = np.sqrt(((sizes / spreads[:, None]) ** 2).mean(axis=0))
        is_early = rounds < min(HUBER_ROUNDS, most_rounds - 1)
        trust = WEIGHTINGS["huber" if is_early else weighting](np.clip(standardised, 1e-100, 1e100))
        # This weight divides the row's whole variance, noise + doubt, by its trust.
        proposed = np.clip(trust / (trust + inflation * (1 - trust)), LEAST_WEIGHT, 1)
        change = float(np.abs(proposed - weights).max())
        progress.approach("change of weights", change, SETTLED)
        if (change <= SETTLED and not is_early) or rounds == most_rounds:
            break

        weights = proposed
        is_moved = reached != residuals
        seen = np.where(is_moved, fitted + reached, targets)
        nearness = np.where(is_moved, reached / residuals, 1).min(axis=0)
        update = solve_lssvm(workspace, seen, given_weights * weights, C, settings, solution.coef)
        solution = update if update.steps else solution._replace(residual=update.residual)
    return Reweighted(solution, weights * nearness, rounds, change, fitted, standardised, inflation)
