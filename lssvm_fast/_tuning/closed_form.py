"""An exact LS-SVM's held-out outputs, from one factorisation where the folds allow. See `_exact/inverse.py`."""

from dataclasses import dataclass, replace

import numpy as np

from lssvm_fast._exact import Inverse, one_out_divisors, whole_factor
from lssvm_fast._kernels import Kernel, KernelOperator
from lssvm_fast._linalg import Factor, Matrix
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut, OperatorValidator
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats

SINGLE_ROWS = 160  # with fewer, float32 saves less than the last trial in float64 costs
DOUBLE_ROWS = 4500  # with more, float64 would be most of a tuned fit's time, for digits that nothing depends on
SINGLE_CONDITION = 2e3  # up to this C · weight · |K|, float32's errors are well below the search's least gain
LEAST_FOLDS = 5  # with fewer, fitting each fold is cheaper than the whole inverse and its blocks


def suits_single(sample: Sample, operator: KernelOperator, C: float) -> bool:
    """Whether a float32 factor of Z is quicker, and good enough to steer by."""
    if sample.size < SINGLE_ROWS or not operator.is_definite:
        return False
    return C * sample.mean_vote * operator.bound <= SINGLE_CONDITION and operator.allows_single


class _Folds:
    """Each fold by the cheapest way that suits it. The whole inverse is made only if some fold wants it."""

    def __init__(self, operator: KernelOperator, targets: Floats, ridge: Floats, bias: str) -> None:
        self.operator = operator
        self.targets = targets
        self.ridge = ridge
        self.bias = bias
        self.whole: Inverse | None = None

    def inverse(self) -> Inverse:
        if self.whole is None:
            self.whole = Inverse(whole_factor(self.operator, self.ridge), self.bias, self.targets)
        return self.whole

    def _model(self, fold: Fold) -> tuple[Floats, Floats]:
        """α, with zeros for the rows that the fold does not train on, and b."""
        train = fold.training_rows(self.operator.size)
        is_the_past = fold.test.min() >= len(train) and np.array_equal(train, np.arange(len(train)))
        if is_the_past and self.inverse().is_definite:
            return self.inverse().solve_leading(len(train), self.targets)
        own = Inverse(whole_factor(self.operator, self.ridge[train], index=train), self.bias, self.targets[:, train])
        coef = np.zeros(self.targets.shape)
        np.add.at(coef.T, train, own.coef.T)  # a row may be there twice
        return coef, own.intercepts

    def outputs(self, fold: Fold) -> Floats:
        if fold.train is None and len(fold.test) <= self.operator.size / LEAST_FOLDS + 1:
            return self.targets[:, fold.test] - self.inverse().errors_without(fold.test)
        coef, intercepts = self._model(fold)
        K = Matrix(self.operator.size, len(fold.test))
        self.operator.fill(K, fold.test, 0)
        return K.product(coef, transposed=True) + intercepts[:, None]


@dataclass
class ClosedForm(OperatorValidator):
    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        operator = self._operator(kernel)
        is_large = self.sample.size > DOUBLE_ROWS
        if (may_be_rough or is_large) and self.sample.folds is None and suits_single(self.sample, operator, C):
            try:
                held = self._held_out(operator, C, single=True)
                return replace(held, is_exact=True) if is_large else held
            except np.linalg.LinAlgError:
                pass
        return self._held_out(operator, C, single=False)

    def _factor(self, operator: KernelOperator, ridge: Floats, single: bool) -> Factor:
        return whole_factor(operator, ridge, single)

    def _held_out(self, operator: KernelOperator, C: float, single: bool) -> HeldOut:
        sample, targets = self.sample, self._targets.values
        ridge = 1 / (C * sample.weights)
        if sample.folds is None:
            inverse = Inverse(self._factor(operator, ridge, single), self.bias, targets)
            outputs = targets - inverse.coef / one_out_divisors(inverse.diagonal(), ridge, sample.copies)
            return self._result(operator, C, outputs, inverse.coef, is_exact=not single)
        folds = _Folds(operator, targets, ridge, self.bias)
        outputs = np.hstack([folds.outputs(fold) for fold in sample.folds])
        coef = folds.inverse().coef if folds.whole or self._is_delicate(operator, C) else None
        return self._result(operator, C, outputs, coef)
