"""An exact LS-SVM's held-out outputs, from one factorisation where the folds allow. See `_exact/inverse.py`."""

from dataclasses import dataclass, field

import numpy as np

from lssvm_fast._exact import Inverse, one_out_divisors, rounding_floor, shares_of
from lssvm_fast._kernels import Kernel, KernelOperator
from lssvm_fast._linalg import Matrix, row_norms
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._validation import ALMOST_ZERO, Floats

SINGLE_ROWS = 600  # with fewer, Python's overhead hides what float32 saves
SINGLE_CONDITION = 2e3  # up to this C · weight · |K|, float32's errors are well below the search's least gain
SAFE_CONDITION = 1e7  # up to here, float64's are too small to be worth measuring
LEAST_FOLDS = 5  # with fewer, fitting each fold is cheaper than the whole inverse and its blocks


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
            self.whole = Inverse(self.operator, self.ridge, self.bias, self.targets)
        return self.whole

    def _model(self, fold: Fold) -> tuple[Floats, Floats]:
        """α, with zeros for the rows that the fold does not train on, and b."""
        train = fold.training_rows(self.operator.size)
        is_the_past = fold.test.min() >= len(train) and np.array_equal(train, np.arange(len(train)))
        if is_the_past and self.inverse().is_definite:
            return self.inverse().solve_leading(len(train), self.targets)
        own = Inverse(self.operator, self.ridge[train], self.bias, self.targets[:, train], index=train)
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
class ClosedForm(Validator):
    bias: str
    _last: tuple[Kernel, KernelOperator] | None = field(default=None, init=False)

    def _operator(self, kernel: Kernel) -> KernelOperator:
        if self._last is None or self._last[0] is not kernel:
            self._last = None  # before the next one's rows are made
            self._last = kernel, kernel.operator(self.sample.X)
        return self._last[1]

    def diagonal_size(self, kernel: Kernel) -> float:
        return float(np.abs(self._operator(kernel).diagonal).mean())

    def _suits_single(self, operator: KernelOperator, C: float) -> bool:
        if self.sample.folds is not None or self.sample.size < SINGLE_ROWS or not operator.is_definite:
            return False
        return C * self.sample.votes.mean() * operator.bound <= SINGLE_CONDITION and operator.allows_single

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        operator = self._operator(kernel)
        if may_be_rough and self._suits_single(operator, C):
            try:
                return self._held_out(operator, C, single=True)
            except np.linalg.LinAlgError:
                pass
        return self._held_out(operator, C, single=False)

    def _held_out(self, operator: KernelOperator, C: float, single: bool) -> HeldOut:
        sample = self.sample
        targets, means, scales = sample.normalized_targets(centred=self.bias == "free")
        ridge = 1 / (C * sample.weights)
        is_delicate = C * sample.votes.mean() * operator.bound > SAFE_CONDITION
        coef: Floats | None
        if sample.folds is None:
            inverse = Inverse(operator, ridge, self.bias, targets, single)
            coef = inverse.coef
            rows = np.arange(sample.size)
            outputs = targets - coef / one_out_divisors(inverse.diagonal(), ridge, sample.copies)
        else:
            folds = _Folds(operator, targets, ridge, self.bias)
            rows = np.concatenate([fold.test for fold in sample.folds])
            outputs = np.hstack([folds.outputs(fold) for fold in sample.folds])
            coef = folds.inverse().coef if folds.whole or is_delicate else None
        outputs = outputs * scales[:, None] + means[:, None]
        rounding = 0.0
        if coef is not None:
            if is_delicate:
                floors = rounding_floor(operator, self.bias, shares_of(sample.weights), coef)
                rounding = float((floors / (row_norms(targets, None) + ALMOST_ZERO)).max())
            coef *= scales[:, None]
        return HeldOut(rows, outputs, sample.votes[rows], coef, not single, sample.is_taught, rounding)
