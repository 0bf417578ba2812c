"""Tuning a sparse LS-SVM, on the rows that its fit draws anyway.

1. Random vectors on a part of the draw show roughly where gamma and C lie.
2. From there, gamma moves in coarse steps. At each, FLR chooses vectors without the held-out rows, since rows that had
   a say in that choice would look too well predicted.
3. One pass sums all of the source's rows. If the held-out rows are few beside those, they are in the sums too, and C
   is chosen again by their leave-one-out errors: those of the very model that is returned.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._sparse import Summed, Trainer, features_of, sums_over, whitener_of
from lssvm_fast._tuning.axes import levelled
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._tuning.job import Job, Tuned
from lssvm_fast._tuning.ladder import search_exact
from lssvm_fast._tuning.merging import Merged
from lssvm_fast._tuning.nested import inflated
from lssvm_fast._tuning.primal import FEATURE_COPIES, GRAM_COPIES, FeatureFolds
from lssvm_fast._tuning.refits import affordable_folds
from lssvm_fast._tuning.ridge_path import RidgePath
from lssvm_fast._tuning.sample import Sample, evenly_spaced
from lssvm_fast._tuning.search import Search, Space
from lssvm_fast._tuning.tuning import tune, vouching_outputs, with_plain_score
from lssvm_fast._validation import Floats, Indices

PARTS = 5  # of the draw, some of which are held out in turn
ENOUGH_HELD = 2000  # rows, which give a 90% quantile to under one percent
MOST_HELD = 8000
LEAST_HELD = 100
THINNED_FROM = 1.5  # times its share of the held rows. Whole groups seldom add up to just that, and are kept whole
LEAST_DRAWN = 2 * PARTS * ENOUGH_HELD
DRAW_COPIES = 4  # in order, the distinct rows, a fold's training rows, and a smaller sample

MOST_RANDOM_VECTORS = 384
ROWS_PER_RANDOM_VECTOR, LEAST_ROUGH_ROWS = 10, 3000  # at which the errors are a tenth above those on endless rows
SUMMED_ROWS = 1024  # at a time


@dataclass
class _RandomVectors(Validator):
    bias: str
    count: int
    is_quick_over_C = True

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        sample = self.sample
        targets = self._once(kernel, "targets", lambda: sample.normalized_targets(centred=self.bias == "free"))

        def build() -> FeatureFolds:
            operator = kernel.operator(sample.X[evenly_spaced(min(self.count, sample.size), sample.size)])
            return FeatureFolds(
                sample, features_of(sample.X, operator, whitener_of(operator)).to_array(), targets.values, self.bias
            )

        outputs, _ = self._once(kernel, "folds", build).outputs_and_residuals(C)
        return HeldOut.of_some(sample, targets.restored(outputs))


@dataclass
class _ChosenVectors(Validator):
    """Each fold has its own."""

    trainer: Trainer
    places: Indices  # of each drawn row, in the sample
    guess_at_C: float  # for choosing them, which hardly depends on C
    terms: int = 0
    validation_path: Floats | None = None
    choices: list[tuple[Kernel, Indices]] = field(default_factory=list)  # as places in the draw
    is_quick_over_C = True

    def _path(self, kernel: Kernel, fold: Fold) -> RidgePath:
        sample, trainer = self.sample, self.trainer
        train = fold.training_rows(sample.size)
        among = np.flatnonzero(np.isin(self.places, train))
        if not self.terms:
            self.terms, self.validation_path = trainer.count(kernel, self.guess_at_C, among)
        chosen = trainer.choose(kernel, self.guess_at_C, min(self.terms, len(among)), among)
        self.choices.append((kernel, chosen))

        operator = kernel.operator(trainer.draw.X[chosen])
        whitener = whitener_of(operator)
        targets = trainer.normalized.applied(sample.targets)
        blocks = np.array_split(train, 1 + len(train) // SUMMED_ROWS)
        sums = sums_over(
            ((sample.X[rows], targets[:, rows], sample.weights[rows]) for rows in blocks), operator, whitener
        )
        return RidgePath(sums, features_of(sample.X[fold.test], operator, whitener).to_array(), trainer.request.bias)

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        paths = self._once(kernel, "paths", lambda: [self._path(kernel, fold) for fold in self.sample.folds or ()])
        return HeldOut.of_some(
            self.sample, self.trainer.normalized.restored(np.hstack([path.outputs(C) for path in paths]))
        )


@dataclass
class _AllRows(Validator):
    """For one kernel. The tested rows are among those of its sums, with these weights."""

    trainer: Trainer
    path: RidgePath
    own_weights: Floats
    is_quick_over_C = True

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        normalized = self.trainer.normalized
        targets = normalized.applied(self.sample.targets[:, self.sample.tested_rows])
        errors = self.path.one_out_errors(C, targets - self.path.outputs(C), self.own_weights)
        return HeldOut.of_some(self.sample, normalized.restored(targets - errors))


class SparseChoice(NamedTuple):
    tuned: Tuned
    vouching: HeldOut  # to calibrate on
    summed: Summed
    validation_path: Floats | None


def _rows_that_fit(job: Job, terms: int, folds: int) -> int:
    """Whose features can be held at once."""
    each_row = 8 * FEATURE_COPIES * terms
    least = 8 * GRAM_COPIES * terms**2 + LEAST_HELD * folds * each_row
    left = job.settings.budget.less(
        least, f"Tuning {terms:,} support vectors", "Lower max_support, or raise max_memory."
    ).left
    return LEAST_HELD * folds + int(left / each_row)


def _held_folds(sample: Sample, most_rows: int) -> list[Fold]:
    part_rows = math.ceil(sample.size / PARTS)
    parts = min(math.ceil(ENOUGH_HELD / part_rows), PARTS)
    folds = affordable_folds(sample, parts, min(part_rows, most_rows // parts), most_folds=PARTS)
    most_tested = most_rows // len(folds)

    def thinned(fold: Fold) -> Fold:
        return Fold(fold.test[evenly_spaced(most_tested, len(fold.test))], fold.training_rows(sample.size))

    return [thinned(fold) if len(fold.test) > THINNED_FROM * most_tested else fold for fold in folds]


def tune_sparse(trainer: Trainer, merged: Merged, spaces: list[Space], job: Job) -> SparseChoice:
    """`merged` is of the trainer's draw."""
    bias, terms = trainer.request.bias, trainer.sizes.terms
    if trainer.request.max_support is not None and trainer.draw.is_complete and merged.sample.size <= terms:
        # Every row can be a vector, so this is the exact model, whose leave-one-out errors are known.
        spaces = [space._replace(may_go_far=False) for space in spaces]
        tuned = tune(merged.sample, spaces, job, search_exact)
        held = vouching_outputs(tuned, merged.sample, spaces, job, search_exact)
        kernel = tuned.best.kernel
        return SparseChoice(tuned, held, trainer.sum_rows(kernel, trainer.choose(kernel, tuned.C, terms)), None)
    folds = _held_folds(merged.sample, min(MOST_HELD, _rows_that_fit(job, terms, PARTS)))

    def method(sample: Sample, space: Space, job: Job) -> Tuned:
        space = space._replace(may_go_far=False)
        count = min(terms, MOST_RANDOM_VECTORS)
        rows = min(max(ROWS_PER_RANDOM_VECTOR * count, LEAST_ROUGH_ROWS), _rows_that_fit(job, count, 1))
        fewer = sample if sample.folds is None else replace(sample, folds=folds)
        rough_validator = _RandomVectors(fewer.at_most(rows), bias, count)
        rough = Search(rough_validator, replace(job.criterion, scorer=None), space, job.progress)
        rough.explore()
        rough.require_success()
        rough_validator.forget()

        validator = _ChosenVectors(replace(sample, folds=folds), trainer, merged.places, rough.best.C)
        search = Search(validator, job.criterion, space, job.progress)
        search.explore(rough.leads)
        return Tuned.of(search)

    tuned = tune(merged.sample, spaces, job, method)
    kernel, validator = tuned.best.kernel, tuned.validator
    assert isinstance(validator, _ChosenVectors)
    if merged.sample.folds is not None or len(folds) > 1:
        summed = trainer.sum_rows(kernel, trainer.choose(kernel, tuned.C, validator.terms))
    else:
        summed = trainer.sum_rows(kernel, next(chosen for own, chosen in validator.choices if own == kernel))
        tuned = _at_full_size(tuned, summed, trainer, merged, spaces[0], job)
    return SparseChoice(tuned, inflated(merged.sample, tuned.held, tuned.parameters), summed, validator.validation_path)


@np.errstate(all="ignore")
def _at_full_size(tuned: Tuned, summed: Summed, trainer: Trainer, merged: Merged, space: Space, job: Job) -> Tuned:
    sample = tuned.validator.sample
    rows = sample.tested_rows
    operator = summed.kernel.operator(trainer.draw.X[summed.chosen])
    path = RidgePath(
        summed.sums, features_of(sample.X[rows], operator, summed.whitener).to_array(), trainer.request.bias
    )
    own_weights = (np.bincount(merged.places, trainer.draw.weights) / sample.copies)[rows]
    space = space._replace(base=tuned.best.family, may_go_far=False)
    search = Search(_AllRows(sample, trainer, path, own_weights), job.criterion, space, job.progress)
    search.explore_C(tuned.best)
    final = Tuned.of(search)
    for trial in final.trials:
        trial.rows = trainer.survey.count
    trials = [*levelled(tuned.trials, tuned.best, final.best), *final.trials]
    held = replace(final.held, weights=tuned.held.weights)  # in which no strays are muted
    return with_plain_score(replace(final, held=held, trials=trials), merged.sample, job)
