"""Tuning a robust fit: outliers are found at the present C and gamma, and those are chosen anew without them.

The criterion is the held-out error of the rows that are not outliers. Gross ones would otherwise call for the stiffest
model, since no model predicts them and each spoils its neighbours.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lssvm_fast._exact import Reweighted, Settings, reweight
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.job import Job, Tuned
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Space
from lssvm_fast._tuning.tuning import search_exact, tune

FIRST_C = 10.0  # as in a position: stiff enough that no outlier is fitted
MOST_ROUNDS = 4
SETTLED_SHARE = 0.005  # of the rows, that may change sides in the last round
INLIER_SIZE, OUTLIER_SIZE = 5, 8  # robust standard deviations, between which a row's say falls to nothing
LEAST_SAY = 1e-8
ROUGH_REWEIGHTS, ROUGH_TOL = 10, 1e-6  # which are enough to tell the outliers


class RobustChoice(NamedTuple):
    tuned: Tuned
    sample: Sample  # as it was searched, with next to no weight on the outliers
    job: Job  # whose criterion is for that sample


def fit_robustly(
    sample: Sample,
    operator: KernelOperator,
    C: float,
    weighting: str,
    most_rounds: int,
    settings: Settings,
    progress: Progress,
) -> Reweighted:
    has_replicates = sample.copies > 1
    rows = sample.targets, sample.weights, sample.votes, has_replicates
    return reweight(operator, *rows, C, settings, weighting, most_rounds, progress)


def tune_robustly(sample: Sample, spaces: list[Space], job: Job, weighting: str) -> RobustChoice:
    first = spaces[0]
    kernel = (first.kernels or [first.base])[0]
    size = float(np.abs(kernel.operator(sample.X, brief=True).diagonal).mean()) or 1.0
    C = FIRST_C / (sample.mean_vote * size)
    settings = job.settings._replace(solver="auto", tol=ROUGH_TOL, max_iter=None)
    says = np.full(sample.size, math.inf)
    for _ in range(MOST_ROUNDS):
        fit = fit_robustly(sample, kernel.operator(sample.X), C, weighting, ROUGH_REWEIGHTS, settings, SILENT)
        earlier, says = says, np.interp(fit.sizes, [INLIER_SIZE, OUTLIER_SIZE], [1, LEAST_SAY])
        if np.abs(says - earlier).mean() <= SETTLED_SHARE:
            break
        targets = np.where(says > LEAST_SAY, sample.targets, fit.fitted)  # so that none is of a size that costs digits
        searched = replace(sample, targets=targets, weights=sample.weights * says)
        job = job._replace(criterion=Criterion.of(searched, job.criterion.scorer))
        tuned = tune(searched, spaces, job, search_exact)
        kernel, C = tuned.best.kernel, tuned.C
    return RobustChoice(tuned, searched, job)
