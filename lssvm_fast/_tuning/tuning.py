"""The whole search: which rows it can afford, and the held-out outputs of its choice."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lssvm_fast._exact import BYTES_PER_ENTRY, Settings, vector_bytes
from lssvm_fast._kernels import Kernel
from lssvm_fast._machine import Budget
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._tuning import relevance
from lssvm_fast._tuning.axes import LARGE_C, Trial
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.nested import is_flattered, unflattered
from lssvm_fast._tuning.refits import Refits, affordable_folds
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Search, Space
from lssvm_fast._tuning.strays import with_strays_muted
from lssvm_fast._validation import Floats

EXACT_ROWS = 8000  # beyond, a trial takes many seconds
LEAST_ROWS = 256  # a search on fewer says little about more

# Held throughout a tuned fit, beside what any one solve takes.
ROW_COPIES = 2.5  # of X: the sample, a part of it, and that in float32
OUTPUT_COPIES = 5  # of the held-out outputs: the best trial's, the latest's, and its errors on their way to a sum


@dataclass(frozen=True)
class Tuned:
    C: float
    kernel: Kernel
    score: float
    held: HeldOut
    folds: list[Fold] | None  # that `held` came from
    trials: list[Trial]
    searched_rows: int
    is_at_limit: bool  # of C, where the error was still falling


def _rows_that_fit(sample: Sample, budget: Budget, bytes_per_entry: float, most: int) -> Sample:
    outputs = sum(len(fold.test) for fold in sample.folds or ())  # leave-one-out's are among `merging_bytes`
    vectors = vector_bytes(sample.size, len(sample.targets)) + 8 * OUTPUT_COPIES * outputs * len(sample.targets)
    budget = budget.less(vectors, "Tuning", "Raise max_memory.")
    budget.less(bytes_per_entry * min(sample.size, LEAST_ROWS) ** 2, "Tuning", "Raise max_memory.")
    fewer = sample.at_most(min(most, int(math.sqrt(budget.left / bytes_per_entry))))
    if fewer is sample:  # perhaps only because its folds allow no part of it
        budget.less(bytes_per_entry * sample.size**2, "Tuning with these folds", "Raise max_memory.")
    return fewer


def _learn_gammas(
    searched: Sample, criterion: Criterion, space: Space, settings: Settings, progress: Progress
) -> tuple[Space, Floats]:
    """A space about one gamma for each feature, and the position to start from."""
    dense_bytes = relevance.BYTES_PER_VALUE * min(searched.size, relevance.MOST_ROWS) * searched.X.shape[1]
    budget = settings.budget.less(dense_bytes, "ard=True", "Use fewer features.")
    fewer = _rows_that_fit(searched, budget, relevance.BYTES_PER_ENTRY, relevance.MOST_ROWS)
    shared = Search(ClosedForm(fewer, settings.bias), criterion, space, progress)
    shared.explore()
    best = shared.best
    del shared
    kernel, C = relevance.learn_gammas(fewer, best, space.Cs is not None, criterion, settings.bias, progress)
    return space._replace(base=kernel), np.array([[math.log10(C * fewer.votes.mean()), 0]])


def _explored(
    sample: Sample, criterion: Criterion, space: Space, start: Floats | None, settings: Settings, progress: Progress
) -> tuple[list[Trial], Trial, HeldOut]:
    search = Search(ClosedForm(sample, settings.bias), criterion, space, progress)
    search.explore(start)
    return search.trials, *search.conclude()


def _search(
    sample: Sample, criterion: Criterion, space: Space, ard: bool, settings: Settings, progress: Progress
) -> Tuned:
    searched = _rows_that_fit(sample, settings.budget, BYTES_PER_ENTRY, EXACT_ROWS)
    space = space._replace(may_go_far=space.may_go_far and searched is sample)
    start = None
    if ard:
        space, start = _learn_gammas(searched, criterion, space, settings, progress)
    trials, best, held = _explored(searched, criterion, space, start, settings, progress)
    may_mute = space.has_strays_apart and len(trials) > 1 and criterion.scorer is None
    if may_mute and (muted := with_strays_muted(searched, held, criterion)):
        trials, best, held = _explored(muted, criterion, space, start, settings, progress)
        held = replace(held, weights=searched.votes[held.rows])  # new rows will have strays too
    return Tuned(best.C, best.kernel, best.score, held, searched.folds, trials, searched.size, best.is_at_limit)


@np.errstate(all="ignore")  # a trial that overflows scores as the worst
def tune(
    sample: Sample, criterion: Criterion, space: Space, ard: bool, settings: Settings, progress: Progress
) -> Tuned:
    tuned = _search(sample, criterion, space, ard, settings, progress)
    if tuned.searched_rows < sample.size:
        # A model on more rows errs less, so what is calibrated must come from fits of nearly the full size.
        folds = affordable_folds(sample)
        held = Refits(replace(sample, folds=folds), settings).held_out(tuned.kernel, tuned.C)
        tuned = replace(tuned, held=held, folds=folds if len(folds) > 1 else None)
    elif criterion.scorer and sample.votes is sample.weights:
        return tuned
    # The score is that of all the outputs at their rows' own weights, whatever votes they had in the choice.
    held = replace(tuned.held, weights=tuned.held.weights * (sample.weights / sample.votes)[tuned.held.rows])
    return replace(tuned, score=criterion.score(sample, held, criterion.error(sample, held)))


@np.errstate(all="ignore")
def vouching_outputs(
    tuned: Tuned, sample: Sample, criterion: Criterion, space: Space, ard: bool, settings: Settings
) -> HeldOut:
    """Held-out outputs that tell how the chosen model will do on new rows. See nested.py."""
    parameters = 2 + ard * sample.X.shape[1]
    if len(tuned.trials) == 1 or tuned.searched_rows < sample.size or not is_flattered(tuned.held, parameters):
        return tuned.held

    went_far = max(tuned.trials, key=lambda trial: trial.score).position[0] > LARGE_C
    space = space._replace(may_go_far=went_far)

    def choose(others: Sample) -> tuple[Kernel, float]:
        choice = _search(others, replace(criterion, scorer=None), space, ard, settings, SILENT)
        return choice.kernel, choice.C

    return unflattered(sample, tuned.held, tuned.folds, choose, ClosedForm(sample, settings.bias).held_out)
