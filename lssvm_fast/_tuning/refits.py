"""Held-out outputs from a real fit for each fold, for samples whose inverse is too large."""

import math
from dataclasses import dataclass

import numpy as np

from lssvm_fast._exact import Settings, Workspace, solve_lssvm
from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

MOST_REFITS = 12  # ten-fold validation stays as it was asked for
HELD_SHARE = 1 / 10  # so that the model is nearly that of all rows
MOST_HELD_ROWS = 4000  # which give a 90% quantile to half a percent
BLOCK_VALUES = 2**19  # of the held-out rows' kernel, at a time


def affordable_folds(sample: Sample) -> list[Fold]:
    """Each fold costs a fit. Of many small ones, some are held out all at once."""
    held_rows = min(math.ceil(HELD_SHARE * sample.size), MOST_HELD_ROWS)
    folds = sample.folds
    if folds is None:
        return [Fold(sample.spread_rows(held_rows, most_of_a_class=0.5))]
    if len(folds) <= MOST_REFITS:
        return folds
    if any(fold.train is not None for fold in folds):  # these cannot be joined
        return [folds[i] for i in np.linspace(0, len(folds) - 1, MOST_REFITS).astype(int)]
    tests = [folds[i].test for i in np.random.default_rng(0).permutation(len(folds))]
    enough = 1 + int(np.cumsum([len(test) for test in tests]).searchsorted(held_rows))
    return [Fold(np.unique(np.concatenate(tests[: min(enough, len(tests) - 1)])))]


@dataclass
class Refits(Validator):
    settings: Settings

    def _outputs(self, fold: Fold, kernel: Kernel, C: float) -> Floats:
        sample = self.sample
        train, repeats = np.unique(fold.training_rows(sample.size), return_counts=True)
        operator = kernel.operator(sample.rows(train))
        weights = sample.weights[train] * repeats
        fit = solve_lssvm(Workspace(operator), sample.targets[:, train], weights, C, self.settings)
        row_values = max(sample.X.size // sample.size, operator.values_per_row)
        blocks = np.array_split(fold.test, min(len(fold.test), 1 + len(fold.test) * row_values // BLOCK_VALUES))
        sums = [operator.cross_product(sample.rows(test, against=train), fit.coef)[0] for test in blocks]
        return np.hstack(sums) + fit.intercepts[:, None]

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        assert self.sample.folds is not None
        rows = np.concatenate([fold.test for fold in self.sample.folds])
        outputs = np.hstack([self._outputs(fold, kernel, C) for fold in self.sample.folds])
        return HeldOut(
            rows, outputs, self.sample.votes[rows] * self.sample.class_factors(rows), is_taught=self.sample.is_taught
        )
