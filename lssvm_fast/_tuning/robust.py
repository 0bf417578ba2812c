"""Tuning a robust fit.

    repeat
        fit robustly at the present C and gamma, and tell the gross outliers from the tail of the noise
        choose C and gamma without those

So the criterion is the held-out error of the rows that are not gross outliers. Those would otherwise call for the
stiffest model, since no model predicts them and each spoils its neighbours. They stay out of the final fit too: a
bounded pull from a tenth of the rows raised the squared error by half on data with little noise.

The weighting also takes weight from the other rows' large errors. That helps where the noise has long tails, and harms
where those rows are only hard to fit. So the criterion chooses its strength too.

Rows that are left out cannot call for the model that would explain them, as at a step or on a steep tail. So in the end
the result is compared with the plain tuned model, on all rows, by a loss that gross outliers do not decide.
"""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from lssvm_fast._exact import WEIGHTINGS, Reweighted, Settings, reweight
from lssvm_fast._kernels import DistanceKernel, KernelOperator
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.job import Job, Tuned
from lssvm_fast._tuning.ladder import search_exact
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import NoUsableTrialError, Space
from lssvm_fast._tuning.tuning import tune
from lssvm_fast._validation import ALMOST_ZERO, Floats

FIRST_LOG_C = 1.0  # as in a position: stiff enough that no outlier is fitted
MOST_ROUNDS = 4
SETTLED_SHARE = 0.005  # of the rows, that may change sides in the last round
ROUGH_REWEIGHTS, ROUGH_TOL = 10, 1e-6  # which are enough to tell the outliers
DISCARDING = "hampel"  # the weighting that finds them. Under the others, they still pull the fit off their neighbours
STRENGTHS = (0.5, 1.0)  # powers of the weighting's weights that are tried, after 0

# Errors are taken for a mixture. The noise's follow Student's t, and are larger where a row has few neighbours. The
# gross outliers' are of one size wherever they are, give or take a factor: their logarithms follow Student's t too.
NOISE_MEDIANS = {2: 0.816, 4: 0.741, 30: 0.683}  # of the size of t, for each of the degrees of freedom that are tried
OUTLIER_FREEDOM = 4
LEAST_LOG_SPREAD = 0.4
LEAST_OUTLIER_SIZE = 10.0  # of a typical one, in robust standard deviations
LARGEST_SURE_NOISE, FIRST_OUTLIER_SIZE = 3.0, 5.0  # likewise
MIXTURE_ROUNDS = 10
LEAST_CHANCE = 0.5  # of being noise, below which a row is left out
LEAST_WEIGHT = 0.01  # of the other rows
OUTLIER_WEIGHT = 1e-8  # which still keeps the row in the system
LEAST_SCALE = 1e-9  # of the spread of all targets, for where the other rows have none


class RobustChoice(NamedTuple):
    tuned: Tuned
    sample: Sample  # as it was searched: the outliers have next to no weight, and harmless targets
    job: Job  # whose criterion is for that sample
    trust: Floats  # multiplies each row's weight in the final fit
    is_outlier: Any


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _log_density(values: Floats, scale: float, freedom: int) -> Floats:
    """Of Student's t."""
    constant = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - math.log(scale * math.sqrt(freedom * math.pi))
    return constant - (freedom + 1) / 2 * np.log1p((values / scale) ** 2 / freedom)


def _chances_of_noise(sizes: Floats, inflation: Floats, votes: Floats) -> Floats:
    """For each error, by expectation and maximisation. Both densities are of the error's logarithm."""
    sizes = np.maximum(sizes, ALMOST_ZERO)
    logs = np.log(sizes * np.sqrt(inflation))
    chances = np.where(sizes < FIRST_OUTLIER_SIZE, 1.0, 0.0)
    for _ in range(MIXTURE_ROUNDS):
        outlier_votes = votes * (1 - chances)
        share = float(outlier_votes.sum() / votes.sum())
        if not 0 < share < 1:
            return np.ones(len(sizes))
        offsets = logs - max(_median(logs, outlier_votes), math.log(LEAST_OUTLIER_SIZE))
        spread = max(_median(np.abs(offsets), outlier_votes) / NOISE_MEDIANS[OUTLIER_FREEDOM], LEAST_LOG_SPREAD)
        # An error beyond the typical outlier's is no less likely to be one.
        of_outlier = math.log(share) + _log_density(np.minimum(offsets, 0), spread, OUTLIER_FREEDOM)

        typical = _median(sizes, votes * chances)
        candidates = [
            np.log(2 * (1 - share) * sizes) + _log_density(sizes, typical / median, freedom)
            for freedom, median in NOISE_MEDIANS.items()
        ]
        of_noise = max(candidates, key=lambda own: float((np.logaddexp(own, of_outlier) * votes).sum()))
        chances = np.where(sizes < LARGEST_SURE_NOISE, 1.0, np.exp(of_noise - np.logaddexp(of_noise, of_outlier)))
    return chances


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


def _at_best_strength(tuned: Tuned, weights: Floats, job: Job) -> tuple[Tuned, Floats]:
    """With the power of the weighting's weights that does best. The rows keep their votes."""
    validator, sample, chosen = tuned.validator, tuned.validator.sample, np.ones(len(weights))
    for strength in STRENGTHS:
        factors = weights**strength
        weighted = replace(sample, weights=sample.weights * factors, voice=1 / factors)
        try:
            held = validator.on(weighted).held_out(tuned.best.kernel, tuned.C)
        except np.linalg.LinAlgError:
            break
        score = job.criterion.score(sample, held, job.criterion.error(sample, held))
        if not score > tuned.score:
            break
        tuned, chosen = replace(tuned, held=held, score=score), factors
    return tuned, chosen


def _is_better_on_all_rows(first: Tuned, second: Tuned, sample: Sample, scales: Floats) -> bool:
    """By Huber's loss: the square of an error up to its target's scale, and linear beyond."""

    def losses(tuned: Tuned) -> Floats:
        sizes = np.abs(tuned.held.by_row(sample.size) - sample.targets.T) / scales
        return np.where(sizes < 1, sizes * sizes / 2, sizes - 1 / 2).sum(axis=1)

    return bool(np.nansum((losses(first) - losses(second)) * sample.votes) < 0)


def _without_outliers(sample: Sample, spaces: list[Space], job: Job, weighting: str) -> RobustChoice:
    first = max(spaces, key=lambda space: isinstance(space.base, DistanceKernel))  # which can follow any shape
    kernel = (first.kernels or [first.base])[0]
    C = sample.C_at(FIRST_LOG_C, float(np.abs(kernel.operator(sample.X, brief=True).diagonal).mean()))
    settings = job.settings._replace(solver="auto", tol=ROUGH_TOL, max_iter=None)
    is_outlier = None
    for _ in range(MOST_ROUNDS):
        fit = fit_robustly(sample, kernel.operator(sample.X), C, DISCARDING, ROUGH_REWEIGHTS, settings, SILENT)
        verdicts = _chances_of_noise(fit.sizes, fit.inflation, sample.votes) < LEAST_CHANCE
        if is_outlier is not None and (verdicts != is_outlier).mean() <= SETTLED_SHARE:
            break  # the last search stands, with the verdicts that it was made with
        is_outlier = verdicts
        kept = np.where(is_outlier, OUTLIER_WEIGHT, 1.0)
        searched = replace(
            sample, targets=np.where(is_outlier, fit.fitted, sample.targets), weights=sample.weights * kept
        )
        job = job._replace(criterion=Criterion.of(searched, job.criterion.scorer))
        tuned = tune(searched, spaces, job, search_exact)
        kernel, C = tuned.best.kernel, tuned.C
    weights = np.maximum(WEIGHTINGS[weighting](np.maximum(fit.sizes, ALMOST_ZERO)), LEAST_WEIGHT)
    tuned, factors = _at_best_strength(tuned, np.where(kept < 1, 1, weights), job)
    return RobustChoice(tuned, searched, job, kept * factors, is_outlier)


@np.errstate(all="ignore")
def tune_robustly(sample: Sample, spaces: list[Space], job: Job, weighting: str) -> RobustChoice:
    robust = _without_outliers(sample, spaces, job, weighting)
    if robust.is_outlier.any():
        with suppress(NoUsableTrialError):  # an outlier's square may overflow
            plain = tune(sample, spaces, job, search_exact)
            scales = np.maximum(robust.sample.spreads, LEAST_SCALE * sample.spreads) + ALMOST_ZERO
            if _is_better_on_all_rows(plain, robust.tuned, sample, scales):
                return RobustChoice(plain, sample, job, np.ones(sample.size), np.zeros(sample.size, bool))
    return robust
