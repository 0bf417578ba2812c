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
# The residual, as a share of the noise that C implies, that makes no difference to held-out errors.
NEGLIGIBLE_RESIDUAL = 3e-3
BLOCK_VALUES = 2**19  # of the held-out rows' kernel, at a time


def affordable_folds(sample: Sample, parts: int, part_rows: int, most_folds: int = MOST_REFITS) -> list[Fold]:
    """Each fold costs a fit. Of single rows or many small folds, so many parts of about that size are held out."""
    folds = sample.folds
    if folds is None:
        rows = sample.spread_rows(parts * part_rows, most_of_a_class=min(parts / 2, 1))
        if sample.codes is not None:  # so that dealing them out shares each class among the parts
            rows = rows[np.argsort(sample.codes[rows], kind="stable")]
        return [Fold(np.sort(rows[first::parts])) for first in range(min(parts, len(rows)))]
    if len(folds) <= most_folds:
        return folds
    if any(fold.train is not None for fold in folds):  # these cannot be joined
        return [folds[i] for i in np.linspace(0, len(folds) - 1, most_folds).astype(int)]
    tests = [folds[i].test for i in np.random.default_rng(0).permutation(len(folds))]
    enough = 1 + int(np.cumsum([len(test) for test in tests]).searchsorted(parts * part_rows))
    tests = tests[: min(enough, len(tests) - (parts == 1))]  # one part must leave something to train on
    return [Fold(np.unique(np.concatenate(tests[first::parts]))) for first in range(min(parts, len(tests)))]


def refit_folds(sample: Sample, exact_rows: int) -> list[Fold]:
    """Just past `exact_rows`, fitting for every tenth takes about as long as the inverse did. Then fewer are fitted."""
    parts = max(round((exact_rows / sample.size) ** 4 / HELD_SHARE), 1)
    return affordable_folds(sample, parts, min(math.ceil(HELD_SHARE * sample.size), MOST_HELD_ROWS))


@dataclass
class Refits(Validator):
    settings: Settings

    def _outputs(self, fold: Fold, kernel: Kernel, C: float) -> Floats:
        sample = self.sample
        train, repeats = np.unique(fold.training_rows(sample.size), return_counts=True)
        operator = kernel.operator(sample.rows(train))
        weights = sample.weights[train] * repeats
        noise = (1 + C * float(weights.max()) * operator.bound) ** -0.5
        settings = self.settings._replace(tol=max(self.settings.tol, NEGLIGIBLE_RESIDUAL * noise))
        fit = solve_lssvm(Workspace(operator), sample.targets[:, train], weights, C, settings)
        row_values = max(sample.X.size // sample.size, operator.values_per_row)
        blocks = np.array_split(fold.test, min(len(fold.test), 1 + len(fold.test) * row_values // BLOCK_VALUES))
        sums = [operator.cross_product(sample.rows(test, against=train), fit.coef)[0] for test in blocks]
        return np.hstack(sums) + fit.intercepts[:, None]

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        assert self.sample.folds is not None
        outputs = np.hstack([self._outputs(fold, kernel, C) for fold in self.sample.folds])
        return HeldOut.of_some(self.sample, outputs)
