"""A C for each target, with one kernel for all."""

import math
from dataclasses import replace

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.axes import LOW, MOST_ROUNDING, USUAL_HIGH, Trial, far_limits, multiplied
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.job import Job, Tuned, best_of
from lssvm_fast._tuning.ladder import Ladder, climb, ladder_for, ladder_for_grid
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import ALL_SINGULAR, NoUsableTrialError, Space
from lssvm_fast._validation import Floats

C_STEP = 1 / 2  # decades; between two such values, an error changes by under 1%
# Trials that take as long as an eigendecomposition: with one target, and with as many targets as rows.
MANY_TRIALS, MANY_LARGE_TRIALS = 12, 4


def _scores(sample: Sample, held: HeldOut, criterion: Criterion, errors: Floats) -> Floats:
    """Of each target by itself."""
    if criterion.scorer is None:
        return -errors

    def score(target: int) -> float:
        own = slice(target, target + 1)
        own_sample, own_held = replace(sample, targets=sample.targets[own]), replace(held, outputs=held.outputs[own])
        return criterion.score(own_sample, own_held, errors[target])

    return np.array([score(target) for target in range(len(errors))])


def _at_kernel(ladder: Ladder, family: Kernel, multiple: float, given_Cs: list[float] | None, job: Job) -> Tuned:
    """Each of its trials has one C for all targets. Past the usual C, they go on while some target gains."""
    validator, criterion, kernel = ladder.rungs[-1], job.criterion, multiplied(family, multiple)
    sample = validator.sample
    highest = far_limits(sample)[0] if ladder.is_exact else USUAL_HIGH[0]
    log_Cs = np.zeros(len(given_Cs)) if given_Cs else np.append(np.arange(LOW[0], highest, C_STEP), highest)
    Cs = given_Cs or sample.C_at(log_Cs, validator.diagonal_size(kernel)).tolist()

    trials: list[Trial] = []
    chosen = np.zeros(len(sample.targets))  # each target's C; 0 until a trial succeeds
    best_scores = np.full(len(sample.targets), -np.inf)
    for C, log_C in zip(Cs, log_Cs, strict=True):
        if log_C > USUAL_HIGH[0] and chosen.max() < trials[-1].C:
            break
        job.progress.show(len(trials) / len(Cs), f"each target at C {C:.3g}")
        trials.append(trial := Trial(C, family, multiple, np.array([log_C, 0]), sample.size))
        try:
            held = validator.held_out(kernel, C, may_be_rough=True)
        except np.linalg.LinAlgError:
            continue
        errors = criterion.errors(sample, held)
        if np.isfinite(errors).all() and (given_Cs or held.rounding <= MOST_ROUNDING):
            trial.error, trial.is_exact = float(errors.mean()), held.is_exact
            trial.score = criterion.score(sample, held, trial.error)
            scores = _scores(sample, held, criterion, errors)
            gains = (scores > best_scores) | (chosen == 0)
            chosen[gains], best_scores[gains] = C, scores[gains]

    best = min(trials, key=lambda trial: trial.loss)
    if best.error == math.inf:
        raise NoUsableTrialError(ALL_SINGULAR)
    held = ladder.judge.held_out_by_target(kernel, chosen)
    score = criterion.score(ladder.judge.sample, held, criterion.error(ladder.judge.sample, held))
    ladder.judge.forget()
    return Tuned(best, chosen, score, held, ladder.judge, trials)


def search_per_target(sample: Sample, space: Space, job: Job) -> Tuned:
    """A gamma that is not given is the best for one shared C."""
    kernels = [(kernel, math.nan) for kernel, _ in space._replace(Cs=None).cells if kernel is not None]
    if not kernels:
        search = climb(ladder_for(sample, space, job.settings), space, job)
        search.require_success()
        kernels = [(search.best.family, search.best.multiple)]

    trials = len(space.Cs) if space.Cs else (USUAL_HIGH[0] - LOW[0]) / C_STEP
    has_many_trials = trials / MANY_TRIALS + trials / MANY_LARGE_TRIALS * len(sample.targets) / sample.size >= 1
    ladder = ladder_for_grid(sample, space.base, job.settings, has_many_trials)
    return best_of(_at_kernel(ladder, family, multiple, space.Cs, job) for family, multiple in kernels)
