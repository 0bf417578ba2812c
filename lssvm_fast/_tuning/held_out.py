"""What a search needs of a family of models: from a kernel and C to outputs on rows that were held out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Indices


@dataclass(frozen=True)
class HeldOut:
    rows: Indices  # the test rows of each fold in turn
    outputs: Floats  # a row for each target
    weights: Floats
    coef: Floats | None = None  # of the model on all rows, where that came free
    is_exact: bool = True  # or only good enough to steer by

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
