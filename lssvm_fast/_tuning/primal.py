"""Held-out outputs of a model with few features, whatever the number of rows. See ridge_path.py."""

from dataclasses import dataclass

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._linalg import Matrix
from lssvm_fast._sparse import Sums
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut, OperatorValidator
from lssvm_fast._tuning.ridge_path import RidgePath
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Indices, dense

FEATURE_COPIES = 4  # as they are given, in panels, as coordinates, and squared
GRAM_COPIES = 6  # in panels and as an array, centred, and LAPACK's work


def primal_bytes(sample: Sample, features: int) -> float:
    return 8 * features * (FEATURE_COPIES * max(sample.size, len(sample.tested_rows)) + GRAM_COPIES * features)


class FeatureFolds:
    """A sample's folds, for one set of features."""

    def __init__(self, sample: Sample, features: Floats, targets: Floats, bias: str) -> None:
        self.sample = sample
        self.targets = targets
        self._one_copy = sample.weights / sample.copies  # its weight

        def sums_of(rows: Indices | slice) -> Sums:
            part = Sums.of_no_rows(features.shape[1])
            part.add_rows(Matrix.from_array(features[rows]), targets[:, rows], sample.weights[rows])
            return part

        sums = sums_of(slice(None))
        self._whole = RidgePath(sums, features, bias)

        def own_path(fold: Fold) -> RidgePath | None:
            """None where solving for the fold's own rows is less work."""
            if fold.train is None and len(fold.test) <= features.shape[1]:
                return None
            trained = sums - sums_of(fold.test) if fold.train is None else sums_of(fold.train)
            return RidgePath(trained, features[fold.test], bias)

        self._folds = [(fold.test, own_path(fold)) for fold in sample.folds or ()]

    def outputs_and_residuals(self, C: float) -> tuple[Floats, Floats]:
        """The held-out outputs, and the residuals of the model on all rows."""
        sample, whole = self.sample, self._whole
        residuals = self.targets - whole.outputs(C)
        if sample.folds is None:
            return self.targets - whole.one_out_errors(C, residuals, self._one_copy), residuals
        outputs = [
            path.outputs(C)
            if path
            else self.targets[:, rows] - whole.errors_without(rows, C, residuals, sample.weights)
            for rows, path in self._folds
        ]
        return np.hstack(outputs), residuals


@dataclass
class Primal(OperatorValidator):
    """Only for the linear kernel."""

    is_quick_over_C = True

    def held_out(self, kernel: Kernel, C: float, may_be_rough: bool = False) -> HeldOut:
        operator = self._operator(kernel)

        def build() -> FeatureFolds:
            return FeatureFolds(self.sample, dense(operator.linear_rows()), self._targets.values, self.bias)

        outputs, residuals = self._once(kernel, "folds", build).outputs_and_residuals(C)
        return self._result(operator, C, outputs, coef=residuals * (C * self.sample.weights))
