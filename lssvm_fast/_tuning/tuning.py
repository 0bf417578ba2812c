"""The whole search: over the kernels, with what is learned for each, by any method."""

from dataclasses import replace

import numpy as np

from lssvm_fast._progress import SILENT
from lssvm_fast._tuning.ard import with_learned_gammas
from lssvm_fast._tuning.axes import LARGE_C
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.job import Job, Method, Tuned, best_of
from lssvm_fast._tuning.nested import is_flattered, unflattered
from lssvm_fast._tuning.refits import Refits
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import NoUsableTrialError, Space
from lssvm_fast._tuning.strays import with_strays_muted

ROW_COPIES = 2.5  # of X, held throughout a tuned fit: the sample, a part of it, and that in float32


def _one_family(sample: Sample, space: Space, job: Job, method: Method) -> Tuned:
    def search(rows: Sample) -> Tuned:
        return with_learned_gammas(rows, space, job, method) if space.learns_gammas else method(rows, space, job)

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
    """A kernel that cannot be solved or scored is passed over, unless all are."""
    candidates = []
    for space in spaces:
        try:
            candidates.append(_one_family(sample, space, job, method))
        except NoUsableTrialError:
            if space is spaces[-1] and not candidates:
                raise
    refitted = max(candidates, key=lambda tuned: isinstance(tuned.validator, Refits))
    return best_of(_on_rows_of(tuned, refitted, sample, job) for tuned in candidates)


@np.errstate(all="ignore")
def vouching_outputs(tuned: Tuned, sample: Sample, spaces: list[Space], job: Job, method: Method) -> HeldOut:
    """Held-out outputs of an exact LS-SVM that tell how it will do on new rows. See nested.py."""
    was_given = len(tuned.trials) == 1 and not spaces[0].learns_gammas
    if was_given or isinstance(tuned.validator, Refits) or not is_flattered(tuned.held, tuned.parameters):
        return tuned.held

    went_far = tuned.best.position[0] > LARGE_C
    spaces = [space._replace(may_go_far=went_far) for space in spaces]
    job = Job(replace(job.criterion, scorer=None), job.settings, SILENT)
    validator = ClosedForm(sample, job.settings.bias)

    def held_out_at_choice_of(others: Sample) -> HeldOut:
        choice = tune(others, spaces, job, method)
        return validator.held_out_by_target(choice.best.kernel, np.broadcast_to(choice.C, len(sample.targets)))

    return unflattered(sample, tuned.held, held_out_at_choice_of)
