"""What a search needs of a family of models: from a kernel and C to outputs on rows that were held out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Indices


@dataclass(frozen=True)
class HeldOut:
    rows: Indices  # the test rows of each fold in turn
    outputs: Floats  # a row for each target
    weights: Floats
    coef: Floats | None = None  # of the model on all rows, where that came free
    is_exact: bool = True  # or only good enough to steer by
    is_taught: Any = None  # with classes and folds: whether each output's model had seen the row's class
    rounding: float = 0.0  # about the relative residual that float64 would leave in the model on all rows

    def segments(self, folds: list[Fold] | None, most: int) -> Indices:
        """For each output, a number below `most` that is the same throughout a fold, and for all of a row's outputs."""
        if folds is None:
            fold_of = np.arange(len(self.rows))
        else:
            fold_of = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
        fold_count = fold_of[-1] + 1
        _, firsts, places = np.unique(self.rows, return_index=True, return_inverse=True)
        return fold_of[firsts][places] * min(most, fold_count) // fold_count

    def by_row(self, size: int) -> Floats:
        """Each row's mean output, a column for each target; NaN if it was never held out."""
        times = np.bincount(self.rows, minlength=size)
        sums = np.array([np.bincount(self.rows, outputs, size) for outputs in self.outputs])
        return (sums / np.where(times, times, np.nan)).T


@dataclass
class Validator(ABC):
    sample: Sample

    @abstractmethod
    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        """On the sample's folds. Raises LinAlgError where the model cannot be fitted."""

    def diagonal_size(self, kernel: Kernel) -> float:
        """The mean size of K's diagonal, which C multiplies."""
        return float(np.abs(kernel.operator(self.sample.X, brief=True).diagonal).mean())

    def on(self, sample: Sample) -> Self:
        """The same way of validating, on other rows."""
        return replace(self, sample=sample)
