"""The whole search: over the kernels, with what is learned for each, by any method."""

from dataclasses import replace

import numpy as np

from lssvm_fast._kernels import DistanceKernel
from lssvm_fast._progress import SILENT
from lssvm_fast._tuning import relevance
from lssvm_fast._tuning.axes import LARGE_C, Lead
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.job import Job, Method, Tuned, best_of
from lssvm_fast._tuning.ladder import budget_for_matrices, climb, judged, ladder_for, rows_that_fit
from lssvm_fast._tuning.nested import is_flattered, unflattered
from lssvm_fast._tuning.refits import Refits
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Space
from lssvm_fast._tuning.strays import with_strays_muted

ROWS_PER_GAMMA = 2  # as in Akaike's criterion
ROW_COPIES = 2.5  # of X, held throughout a tuned fit: the sample, a part of it, and that in float32


def search_exact(sample: Sample, space: Space, job: Job) -> Tuned:
    """The method for an exact LS-SVM with one C."""
    ladder = ladder_for(sample, space, job.settings)
    return Tuned.of(judged(ladder, climb(ladder, space, job)))


def _with_learned_gammas(sample: Sample, space: Space, job: Job, method: Method) -> Tuned:
    """They are learned on some rows, and kept only if their held-out error there is below that of one shared gamma."""
    dense_bytes = relevance.BYTES_PER_VALUE * min(sample.size, relevance.MOST_ROWS) * sample.X.shape[1]
    budget = budget_for_matrices(sample, job.settings.budget).less(dense_bytes, "ard=True", "Use fewer features.")
    fewer = rows_that_fit(sample, budget, relevance.BYTES_PER_ENTRY, relevance.MOST_ROWS)
    is_final = fewer is sample and method is search_exact
    own_job = job if is_final else job._replace(criterion=replace(job.criterion, scorer=None))
    ladder = ladder_for(fewer, space, job.settings)

    shared = climb(ladder, space, own_job)
    shared.require_success()
    kernel, log_C = shared.best.kernel, float(np.log10(shared.best.C * fewer.mean_vote))
    assert isinstance(kernel, DistanceKernel)
    learned = relevance.learn_gammas(fewer, kernel, log_C, job.settings.bias, job.progress)

    own_space = space._replace(base=learned.kernel)
    leads: list[Lead | None] = [Lead(np.array([[learned.log_C, 0]]))] * len(space.cells)
    own = climb(ladder, own_space, own_job, leads)
    # Each gamma that was fitted to these rows makes their error smaller, and that of new rows larger, by a row's worth.
    flattery = 1 + ROWS_PER_GAMMA * learned.determined / fewer.size
    winner = own if flattery * own.least_error < shared.least_error else shared
    tuned = (
        Tuned.of(judged(ladder, winner)) if is_final else method(sample, space._replace(base=winner.space.base), job)
    )
    return replace(tuned, parameters=tuned.parameters + learned.determined)


def _one_family(sample: Sample, space: Space, job: Job, method: Method) -> Tuned:
    def search(rows: Sample) -> Tuned:
        return _with_learned_gammas(rows, space, job, method) if space.learns_gammas else method(rows, space, job)

    tuned, criterion = search(sample), job.criterion
    may_mute = space.has_strays_apart and len(tuned.trials) > 1 and criterion.scorer is None
    if may_mute and (muted := with_strays_muted(sample, tuned.held, criterion)):
        tuned = search(muted)
        unmuted = (sample.votes / muted.votes)[tuned.held.rows]  # new rows will have strays too
        tuned = replace(tuned, held=replace(tuned.held, weights=tuned.held.weights * unmuted))
    elif sample.votes is sample.weights:
        return tuned
    return with_plain_score(tuned, sample, job)


def with_plain_score(tuned: Tuned, sample: Sample, job: Job) -> Tuned:
    """That of all the outputs at their rows' own weights, whatever votes they had in the choice."""
    held = replace(tuned.held, weights=tuned.held.weights * (sample.weights / sample.votes)[tuned.held.rows])
    return replace(tuned, score=job.criterion.score(sample, held, job.criterion.error(sample, held)))


def _on_rows_of(tuned: Tuned, other: Tuned, sample: Sample, job: Job) -> Tuned:
    """Scored on the rows that the other's refits held out, where it has held out all."""
    if isinstance(tuned.validator, Refits) or not isinstance(other.validator, Refits):
        return tuned
    held = other.validator.held_out_by_target(tuned.best.kernel, np.broadcast_to(tuned.C, len(sample.targets)))
    return with_plain_score(replace(tuned, held=held, validator=other.validator), sample, job)


@np.errstate(all="ignore")  # a trial that overflows scores as the worst
def tune(sample: Sample, spaces: list[Space], job: Job, method: Method) -> Tuned:
    candidates = [_one_family(sample, space, job, method) for space in spaces]
    refitted = max(candidates, key=lambda tuned: isinstance(tuned.validator, Refits))
    return best_of(_on_rows_of(tuned, refitted, sample, job) for tuned in candidates)


@np.errstate(all="ignore")
def vouching_outputs(tuned: Tuned, sample: Sample, spaces: list[Space], job: Job, method: Method) -> HeldOut:
    """Held-out outputs of an exact LS-SVM that tell how it will do on new rows. See nested.py."""
    if len(tuned.trials) == 1 or isinstance(tuned.validator, Refits) or not is_flattered(tuned.held, tuned.parameters):
        return tuned.held

    went_far = tuned.best.position[0] > LARGE_C
    spaces = [space._replace(may_go_far=went_far) for space in spaces]
    job = Job(replace(job.criterion, scorer=None), job.settings, SILENT)
    validator = ClosedForm(sample, job.settings.bias)

    def held_out_at_choice_of(others: Sample) -> HeldOut:
        choice = tune(others, spaces, job, method)
        return validator.held_out_by_target(choice.best.kernel, np.broadcast_to(choice.C, len(sample.targets)))

    return unflattered(sample, tuned.held, held_out_at_choice_of)
