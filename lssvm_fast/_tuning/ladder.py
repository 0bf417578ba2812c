"""Which validators a search climbs: a cheap one to scan with, better ones to refine, and one that has the last word.

| The sample                      | Scans with         | Refines with                       | The last word          |
|---------------------------------|--------------------|------------------------------------|------------------------|
| A linear kernel, few features   | `Primal`           |                                    | The same               |
| Few rows                        | `ClosedForm`       |                                    | The same               |
| A kernel of distances, no folds | `Approximate`      | The same in finer detail, or exact | `ClosedForm`, `Refits` |
| Any other                       | A part of the rows | Larger parts                       | Likewise               |
"""

import math
from dataclasses import replace
from typing import NamedTuple

from lssvm_fast._exact import BYTES_PER_ENTRY, Settings, vector_bytes
from lssvm_fast._kernels import DistanceKernel, Kernel, Linear
from lssvm_fast._machine import Budget
from lssvm_fast._tuning import spectral
from lssvm_fast._tuning.approximate import COARSE, FINE, Approximate
from lssvm_fast._tuning.axes import Lead
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.held_out import Validator
from lssvm_fast._tuning.job import Job, Tuned
from lssvm_fast._tuning.primal import Primal, primal_bytes
from lssvm_fast._tuning.refits import Refits, refit_folds
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Search, Space

# Numbers of rows.
LEAST_ROWS = 256  # a search on fewer says little about more
SCAN_ROWS = 1200  # a larger sample is scanned approximately, or on a third of its rows at a 27th of the cost
FINE_ROWS = 2500  # from which the fine approximation takes under half of the exact time
REFINED_ROWS = 4000  # a part of the rows that refines has this many, or a third if that is more
EXACT_ROWS = 8000  # beyond, one inverse takes many seconds

MOST_FEATURES = 4000  # of the primal, whose eigendecomposition then takes as long as that inverse
MOST_WEIGHT_RATIO = 1e10  # an eigendecomposition loses as many digits
# An approximation whose error is some share too large chooses a model that is up to about a sixth of that share worse
# than the best. Exact trials mend that, but cost more with each row. So at FINE_ROWS this share is borne, and more
# as the square of the rows.
BORNE_EXCESS = 0.04
OUTPUT_COPIES = 5  # of the held-out outputs: the best trial's, the latest's, and its errors on their way to a sum


class Ladder(NamedTuple):
    rungs: list[Validator]  # which are searched in turn
    judge: Validator  # of the real model. It may be the last rung too

    @property
    def is_exact(self) -> bool:
        return not isinstance(self.judge, Refits)


def budget_for_matrices(sample: Sample, budget: Budget) -> Budget:
    outputs = sum(len(fold.test) for fold in sample.folds or ())  # leave-one-out's are among `merging_bytes`
    vectors = vector_bytes(sample.size, len(sample.targets)) + 8 * OUTPUT_COPIES * outputs * len(sample.targets)
    return budget.less(vectors, "Tuning", "Raise max_memory.")


def rows_that_fit(sample: Sample, budget: Budget, bytes_per_entry: float, most: int) -> Sample:
    budget.less(bytes_per_entry * min(sample.size, LEAST_ROWS) ** 2, "Tuning", "Raise max_memory.")
    fewer = sample.at_most(min(most, int(math.sqrt(budget.left / bytes_per_entry))))
    if fewer is sample:  # perhaps only because its folds allow no part of it
        budget.less(bytes_per_entry * sample.size**2, "Tuning with these folds", "Raise max_memory.")
    return fewer


def _for_every_C(sample: Sample, space: Space, bias: str, budget: Budget, has_many_trials: bool) -> Validator | None:
    """One that decomposes the kernel once, where that is possible and repays its cost."""
    size, features = sample.X.shape
    if sample.weights.max() > MOST_WEIGHT_RATIO * sample.weights.min():
        return None
    is_linear = isinstance(space.base, Linear)
    if is_linear and features <= min(size / 2, MOST_FEATURES) and primal_bytes(sample, features) <= budget.left:
        return Primal(sample, bias)
    is_possible = sample.folds is None and space.base.is_definite and spectral.BYTES_PER_ENTRY * size**2 <= budget.left
    is_wide = is_linear and not space.is_grid and size <= FINE_ROWS  # its K costs more than a factorisation does
    if is_possible and (is_wide or (has_many_trials and size <= EXACT_ROWS)):
        return spectral.Spectral(sample, bias)
    return None


def _approximations(sample: Sample, space: Space, bias: str, budget: Budget, is_exact: bool) -> list[Validator]:
    if sample.folds is not None or not isinstance(space.base, DistanceKernel) or sample.size <= SCAN_ROWS:
        return []
    details = [COARSE] if is_exact and sample.size <= FINE_ROWS else [COARSE, FINE]
    return [Approximate(sample, bias, detail) for detail in details if detail.bytes_for(sample.size) <= budget.left]


def _parts(largest: Sample, bias: str) -> list[Validator]:
    parts = [largest]
    while parts[0].size > SCAN_ROWS and (fewer := parts[0].at_most(parts[0].size // 3)) is not parts[0]:
        parts.insert(0, fewer)
    return [ClosedForm(part, bias) for part in parts]


def ladder_for(sample: Sample, space: Space, settings: Settings, has_many_trials: bool = False) -> Ladder:
    """`has_many_trials` says that each kernel's trials would take longer than its eigendecomposition."""
    bias, budget = settings.bias, budget_for_matrices(sample, settings.budget)
    if validator := _for_every_C(sample, space, bias, budget, has_many_trials):
        return Ladder([validator], validator)

    largest = rows_that_fit(sample, budget, BYTES_PER_ENTRY, EXACT_ROWS)
    is_exact = largest is sample
    judge: Validator = ClosedForm(sample, bias)
    if not is_exact:
        judge = Refits(replace(sample, folds=refit_folds(sample, largest.size)), settings)
    if space.is_grid and (is_exact or len(space.cells) == 1):
        return Ladder([judge], judge)

    rungs = _approximations(sample, space, bias, budget, is_exact)
    if not rungs:
        rungs = _parts(largest.at_most(max(REFINED_ROWS, sample.size // 3)), bias)
        if rungs[-1].sample is sample:
            rungs[-1] = judge
    elif is_exact and len(rungs) == 1:
        rungs.append(judge)
    return Ladder(rungs[-1:] if space.is_grid else rungs, judge)


def ladder_for_grid(sample: Sample, kernel: Kernel, settings: Settings, has_many_trials: bool) -> Ladder:
    """For any number of given Cs, at kernels of this family. It has one rung."""
    any_grid = Space(kernel, Cs=[1.0, 10.0], kernels=[kernel])  # the ladder depends only on there being several Cs
    return ladder_for(sample, any_grid, settings, has_many_trials)


def climb(ladder: Ladder, space: Space, job: Job, leads: list[Lead | None] | None = None) -> Search:
    """The search on the last rung. With `leads`, none is needed below that."""
    space = space._replace(may_go_far=space.may_go_far and ladder.is_exact)
    smooth = replace(job.criterion, scorer=None)
    for validator in ladder.rungs if leads is None else ladder.rungs[-1:]:
        search = Search(validator, job.criterion if validator is ladder.rungs[-1] else smooth, space, job.progress)
        search.explore(leads)
        leads = search.leads
        if validator is not ladder.judge:
            validator.forget()
    return search


def judged(ladder: Ladder, search: Search) -> Search:
    """The search whose conclusion stands."""
    if search.validator is ladder.judge:
        return search
    last = Search(ladder.judge, search.criterion, search.space, search.progress)
    if not ladder.is_exact:  # to search by refits would take too long
        search.require_success()
    borne = BORNE_EXCESS * (last.sample.size / FINE_ROWS) ** 2
    if not last.confirms(search, least_share=1 / (1 + borne) if ladder.is_exact else 0):
        last.explore(search.leads)
    return last


def search_exact(sample: Sample, space: Space, job: Job) -> Tuned:
    """The method for an exact LS-SVM with one C."""
    ladder = ladder_for(sample, space, job.settings)
    return Tuned.of(judged(ladder, climb(ladder, space, job)))
