"""A C for each target, with one kernel for all."""

import math
from dataclasses import replace

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.axes import LOW, MOST_ROUNDING, USUAL_HIGH, Trial
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.job import Job, Tuned, best_of
from lssvm_fast._tuning.ladder import Ladder, climb, ladder_for
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import ALL_SINGULAR, Space
from lssvm_fast._validation import Floats

LOG_CS = np.arange(LOW[0], USUAL_HIGH[0] + 0.1, 1 / 2)  # as in a position; between two, an error changes by under 1%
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


def _at_kernel(ladder: Ladder, shared: Trial, kernel: Kernel, given_Cs: list[float] | None, job: Job) -> Tuned:
    """`shared` is the pattern for its trials, each of which has one C for all targets."""
    validator, criterion = ladder.rungs[-1], job.criterion
    sample = validator.sample
    unit = 1 / (sample.mean_vote * (validator.diagonal_size(kernel) or 1.0))
    Cs = np.array(given_Cs) if given_Cs else unit * 10**LOG_CS
    scores = np.full((len(Cs), len(sample.targets)), -np.inf)
    trials = [replace(shared, C=C, rows=sample.size, error=math.inf, score=-math.inf) for C in Cs.tolist()]
    for number, trial in enumerate(trials):
        job.progress.show(number / len(Cs), f"each target at C {trial.C:.3g}")
        try:
            held = validator.held_out(kernel, trial.C, may_be_rough=True)
        except np.linalg.LinAlgError:
            continue
        errors = criterion.errors(sample, held)
        if np.isfinite(errors).all() and (given_Cs or held.rounding <= MOST_ROUNDING):
            scores[number] = _scores(sample, held, criterion, errors)
            trial.error, trial.is_exact = float(errors.mean()), held.is_exact
            trial.score = criterion.score(sample, held, trial.error)

    best = min(trials, key=lambda trial: trial.loss)
    if best.error == math.inf:
        raise ValueError(ALL_SINGULAR)
    chosen = Cs[scores.argmax(axis=0)]
    held = ladder.judge.held_out_by_target(kernel, chosen)
    score = criterion.score(ladder.judge.sample, held, criterion.error(ladder.judge.sample, held))
    ladder.judge.forget()
    return Tuned(best, chosen, score, held, ladder.judge, trials)


def search_per_target(sample: Sample, space: Space, job: Job) -> Tuned:
    """A gamma that is not given is the best for one shared C."""
    patterns = [
        Trial(math.nan, kernel, math.nan, np.zeros(2), sample.size)
        for kernel, _ in space._replace(Cs=None).cells
        if kernel is not None
    ]
    if not patterns:
        search = climb(ladder_for(sample, space, job.settings), space, job)
        search.require_success()
        patterns = [replace(search.best, is_at_limit=False)]

    trials = len(space.Cs or LOG_CS)
    has_many_trials = trials / MANY_TRIALS + trials / MANY_LARGE_TRIALS * len(sample.targets) / sample.size >= 1
    grid = space._replace(kernels=[space.base], Cs=LOG_CS.tolist())  # only its shape matters to the ladder
    ladder = ladder_for(sample, grid, job.settings, has_many_trials)
    return best_of(_at_kernel(ladder, pattern, pattern.kernel, space.Cs, job) for pattern in patterns)
