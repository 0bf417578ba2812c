"""Iterative reweighting against outliers.

A row with few neighbours pulls the fit to itself, so its own residual hides an outlier. Rows are therefore judged by
their leave-one-out error, against the error to be expected there. In a Gaussian process's terms, that has the variance
noise + doubt: noise is 1 / C, and doubt is how little the other rows say about this one. Where doubt is 0, this is
the usual reweighting by residuals.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lssvm_fast._progress import Progress
from lssvm_fast._resources import serial_blas
from lssvm_fast._tuning.held_out import BYTES_PER_ENTRY, Solved
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats
from lssvm_fast.solvers._lssvm import LSSVMSolution
from lssvm_fast.solvers._plans import Workspace

LEAST_WEIGHT = 1e-8  # keeps every row in the system
SETTLED = 1e-3
DOUBT_ROWS = 5000  # doubt costs a factorisation; with more rows, it is taken as 0
DOUBT_ROUNDS = (0, 2, 5, 9)
HUBER_ROUNDS = 4  # outliers distort the first fit, and the weightings that discard rows need a sound one
SPREAD_ROUNDS = 15  # then the spread is fixed, so that the rounds settle

# Of an error's size, in robust standard deviations. The constants give about 95% efficiency on normal noise.
WEIGHTINGS: dict[str, Callable[[Floats], Floats]] = {
    "huber": lambda size: np.minimum(1.345 / size, 1),
    "hampel": lambda size: np.interp(size, [0, 2, 4, 8], [0, 2, 2, 0]) / size,
    "logistic": lambda size: np.tanh(size / 1.205) / (size / 1.205),
    "myriad": lambda size: 1 / (1 + (size / 2.385) ** 2),
}

Solve = Callable[[Workspace, Floats, Floats, float, Floats | None], LSSVMSolution]


def _spreads(sizes: Floats, weights: Floats) -> Floats:
    """Each row's weighted median, scaled to estimate the standard deviation of normal noise."""
    order = sizes.argsort(axis=1)
    middles = (weights[order].cumsum(axis=1) >= weights.sum() / 2).argmax(axis=1)
    targets = np.arange(len(sizes))
    return sizes[targets, order[targets, middles]] / 0.6745


def _doubts(workspace: Workspace, ridge: Floats, bias: str) -> Floats:
    operator = workspace.operator
    try:
        with serial_blas():
            solved = Solved(operator.triangle(), ridge, np.empty((0, len(ridge))), bias, True)
    except np.linalg.LinAlgError:  # an indefinite kernel has no variances
        return np.zeros(len(ridge))
    return np.maximum(np.nan_to_num(1 / solved.diagonal() - ridge, posinf=0), 0)


@np.errstate(all="ignore")
def reweight(
    workspace: Workspace,
    sample: Sample,
    C: float,
    bias: str,
    weighting: str,
    most_rounds: int,
    memory: float,
    solve: Solve,
    progress: Progress,
) -> tuple[LSSVMSolution, Floats, int, float]:
    """The last solution, its robust weights, the number of rounds, and how much the weights would still change."""
    weights, doubts, noise = np.ones(sample.size), np.zeros(sample.size), 1 / (C * sample.weights.mean())
    solution = solve(workspace, sample.targets, sample.weights, C, None)
    affordable = sample.size <= DOUBT_ROWS and 2 * BYTES_PER_ENTRY * sample.size**2 <= memory
    # Where most rows are fitted exactly, the spread would fall to 0.
    least_spreads = 1e-12 * np.abs(sample.targets).max(axis=1) + 1e-290
    for rounds in range(most_rounds + 1):
        ridge = 1 / (C * sample.weights * weights)
        if affordable and rounds in DOUBT_ROUNDS:
            doubts = _doubts(workspace, ridge, bias) * (sample.copies == 1)  # replicates vouch for each other
        residuals = sample.targets - workspace.operator.product()(solution.coef) - solution.intercepts[:, None]
        inflation = 1 + doubts / noise
        sizes = np.abs(residuals) * (1 + doubts / ridge) / np.sqrt(inflation)
        if rounds < SPREAD_ROUNDS:
            spreads = np.maximum(_spreads(sizes, sample.weights), least_spreads)
        # Several targets share a weight, by the root mean square of their standardised errors.
        standardised = np.clip(np.sqrt(((sizes / spreads[:, None]) ** 2).mean(axis=0)), 1e-100, 1e100)
        early = rounds < min(HUBER_ROUNDS, most_rounds - 1)
        trust = WEIGHTINGS["huber" if early else weighting](standardised)
        # This weight divides the row's whole variance, noise + doubt, by its trust.
        proposed = np.clip(trust / (trust + inflation * (1 - trust)), LEAST_WEIGHT, 1)
        change = float(np.abs(proposed - weights).max())
        progress.approach("change of weights", change, SETTLED)
        if (change <= SETTLED and not early) or rounds == most_rounds:
            break
        weights = proposed
        update = solve(workspace, sample.targets, sample.weights * weights, C, solution.coef)
        solution = update if update.steps else replace(solution, residual=update.residual)
    return solution, weights, rounds, change
