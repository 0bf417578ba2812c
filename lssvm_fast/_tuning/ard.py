"""`ard=True`: learning a gamma for each feature on some rows, and deciding whether to use them."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lssvm_fast._kernels import DistanceKernel
from lssvm_fast._tuning import relevance
from lssvm_fast._tuning.axes import MOST_ROUNDING, Lead
from lssvm_fast._tuning.job import Job, Method, Tuned
from lssvm_fast._tuning.ladder import Ladder, climb, judged, ladder_for, search_exact
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import NoUsableTrialError, Search, Space

# A gamma that is fitted to some rows makes their error smaller, and that of new rows larger, each by about one row's
# share. That is Akaike's criterion.
ROWS_PER_GAMMA = 2
OUT_OF_REACH = 0.85  # of the error at a scan's choice, which refining that choice seldom gets below
# On so few rows with next to no noise, two or three of them make the leave-one-out error, and it can mislead.
DESIGN_ROWS, DESIGN_LOG_C = 150, 3.5
LEAST_ROWS_PER_FEATURE = 4  # with fewer, the evidence can take any noise for a function
OTHER_LOG_CS = (2.0, 8.0)  # to start from there, since the evidence may have a peak with noise and one without
LOWER_LOG_CS = (0, 0.5, 1, 2, 3)  # that are tried in turn, until float64 can solve the model


def _as_learned(sample: Sample, learned: relevance.Relevance, job: Job) -> Tuned | None:
    """The evidence's own choice of C and gammas."""
    for less in LOWER_LOG_CS:
        C = sample.C_at(learned.log_C - less)
        try:
            tuned = search_exact(sample, Space(learned.kernel, [C], [learned.kernel]), job)
        except NoUsableTrialError:
            continue
        if tuned.held.rounding <= MOST_ROUNDING:
            tuned.best.multiple, tuned.best.position = 1.0, np.array([learned.log_C - less, 0])
            return tuned
    return None


def _winner(own: Search, scan: Search, learned: relevance.Relevance, ladder: Ladder, job: Job) -> Search:
    """The learned gammas' search, or the shared one's. Of that, only the `scan` on the first rung has been made."""
    own_error = own.least_error * (1 + ROWS_PER_GAMMA * learned.determined / own.sample.size)
    shared = scan
    if scan.validator is not own.validator:
        with suppress(np.linalg.LinAlgError):
            held = own.validator.held_out(scan.best.kernel, scan.best.C, may_be_rough=True)
            if own_error < OUT_OF_REACH * job.criterion.error(own.sample, held):
                return own
        shared = climb(ladder, scan.space, job, scan.leads)
    return own if own_error < shared.least_error else shared


def with_learned_gammas(sample: Sample, space: Space, job: Job, method: Method) -> Tuned:
    """They are kept only if their held-out error is clearly below that of one shared gamma."""
    fewer = relevance.rows_to_learn_on(sample, sample.X.shape[1], relevance.MOST_ROWS, job.settings.budget, "ard=True")
    is_final = fewer is sample and method is search_exact
    own_job = job if is_final else job._replace(criterion=replace(job.criterion, scorer=None))
    ladder = ladder_for(fewer, space, job.settings)

    scan = climb(ladder._replace(rungs=ladder.rungs[:1]), space, own_job)
    scan.require_success()
    kernel, log_C = scan.best.kernel, math.log10(scan.best.C * fewer.mean_vote)
    assert isinstance(kernel, DistanceKernel) and isinstance(space.base, DistanceKernel)
    starts = [(kernel, log_C)]
    has_size_of_design = LEAST_ROWS_PER_FEATURE * sample.X.shape[1] <= sample.size <= DESIGN_ROWS
    may_be_design = has_size_of_design and not sample.has_labels
    if may_be_design:
        starts += [(space.base, other) for other in OTHER_LOG_CS]
    learned = relevance.learn_gammas(fewer, starts, job.settings.bias, job.progress)

    is_design = may_be_design and max(learned.log_C, log_C) >= DESIGN_LOG_C
    is_by_default = sample.folds is None and space.Cs is None and job.criterion.scorer is None
    tuned = _as_learned(sample, learned, job) if is_final and is_design and is_by_default else None
    if tuned is None:
        leads: list[Lead | None] = [Lead(np.array([[learned.log_C, 0]]))] * len(space.cells)
        own = climb(ladder, space._replace(base=learned.kernel), own_job, leads)
        winner = _winner(own, scan, learned, ladder, own_job)
        if is_final:
            tuned = Tuned.of(judged(ladder, winner))
        else:
            tuned = method(sample, space._replace(base=winner.space.base), job)
    return replace(tuned, parameters=tuned.parameters + learned.determined)
