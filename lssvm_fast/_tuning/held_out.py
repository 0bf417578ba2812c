"""What a search needs of a family of models: from a kernel and C to outputs on rows that were held out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from lssvm_fast._exact import rounding_floor, shares_of
from lssvm_fast._kernels import DistanceKernel, Kernel, KernelOperator
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import row_norms
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.sample import Normalized, Sample
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices

SAFE_CONDITION = 1e7  # up to this C · weight · |K|, float64's errors are too small to be worth measuring

Value = TypeVar("Value")


@dataclass(frozen=True)
class HeldOut:
    rows: Indices  # the test rows of each fold in turn
    outputs: Floats  # a row for each target
    weights: Floats
    coef: Floats | None = None  # of the model on all rows, where that came free
    is_exact: bool = True  # or only good enough to steer by
    is_taught: Any = None  # with classes and folds: whether each output's model had seen the row's class
    rounding: float = 0.0  # about the relative residual that float64 would leave in the model on all rows

    @staticmethod
    def of_some(sample: Sample, outputs: Floats) -> "HeldOut":
        """Where the folds test only some of the rows, and perhaps more than a rare class's share."""
        rows = sample.tested_rows
        return HeldOut(rows, outputs, sample.votes[rows] * sample.class_factors(rows), is_taught=sample.is_taught)

    def segments(self, folds: list[Fold] | None, most: int) -> Indices:
        """For each output, a number below `most` that is the same throughout a fold, and for all of a row's outputs."""
        if folds is None:
            return np.arange(len(self.rows)) * min(most, len(self.rows)) // len(self.rows)
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        _, firsts, places = np.unique(self.rows, return_index=True, return_inverse=True)
        return fold_of[firsts][places] * min(most, len(folds)) // len(folds)

    def by_row(self, size: int) -> Floats:
        """Each row's mean output, a column for each target; NaN if it was never held out."""
        times = np.bincount(self.rows, minlength=size)
        sums = np.array([np.bincount(self.rows, outputs, size) for outputs in self.outputs])
        return (sums / np.where(times, times, np.nan)).T


@dataclass
class Validator(ABC):
    sample: Sample
    _kernel: Kernel | None = field(default=None, init=False)
    _kept: dict[str, Any] = field(default_factory=dict, init=False)
    is_quick_over_C: ClassVar[bool] = False  # beside a new kernel, another C costs next to nothing

    @abstractmethod
    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        """On the sample's folds. Raises LinAlgError where the model cannot be fitted."""

    def _once(self, kernel: Kernel, name: str, build: Callable[[], Value]) -> Value:
        """What is built for a kernel is kept until another one comes."""
        if kernel is not self._kernel:
            self._kernel, self._kept = kernel, {}
        if name not in self._kept:
            self._kept[name] = build()
        return self._kept[name]

    def forget(self) -> None:
        self._kernel, self._kept = None, {}

    def _operator(self, kernel: Kernel) -> KernelOperator:
        return self._once(kernel, "operator", lambda: kernel.operator(self.sample.X))

    def diagonal_size(self, kernel: Kernel) -> float:
        """The mean size of K's diagonal, which C multiplies."""
        if isinstance(kernel, DistanceKernel):
            return 1.0
        return self._once(kernel, "size", lambda: float(np.abs(self._operator(kernel).diagonal).mean()))

    def held_out_by_target(self, kernel: Kernel, Cs: Floats) -> HeldOut:
        """With a C for each target."""
        outputs = np.empty((len(Cs), len(self.sample.tested_rows)))
        for C in np.unique(Cs).tolist():
            held = self.on(replace(self.sample, targets=self.sample.targets[Cs == C])).held_out(kernel, C)
            outputs[Cs == C] = held.outputs
        return replace(held, outputs=outputs, coef=None)

    def on(self, sample: Sample) -> Self:
        """The same way of validating, on other rows."""
        return replace(self, sample=sample)


@dataclass
class OperatorValidator(Validator):
    """For the exact LS-SVM, worked out from the kernel's operator on all of the sample's rows."""

    bias: str

    @lazy
    def _targets(self) -> Normalized:
        return self.sample.normalized_targets(centred=self.bias == "free")

    def _is_delicate(self, operator: KernelOperator, C: float) -> bool:
        return C * self.sample.mean_vote * operator.bound > SAFE_CONDITION

    def _result(
        self, operator: KernelOperator, C: float, outputs: Floats, coef: Floats | None, is_exact: bool = True
    ) -> HeldOut:
        """From outputs and coefficients for the normalised targets, which it uses up."""
        sample, targets = self.sample, self._targets
        rounding = 0.0
        if coef is not None:
            if self._is_delicate(operator, C):
                floors = rounding_floor(operator, self.bias, shares_of(sample.weights), coef)
                rounding = float((floors / (row_norms(targets.values, None) + ALMOST_ZERO)).max())
            coef = coef * targets.scales[:, None] if is_exact else None
        rows = sample.tested_rows
        return HeldOut(rows, targets.restored(outputs), sample.votes[rows], coef, is_exact, sample.is_taught, rounding)
