"""What the exact, tuned, robust and sparse LS-SVMs share: their targets and their outputs."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from lssvm_fast._estimators.base import KernelModel
from lssvm_fast._estimators.targets import check_labels, check_targets, labels_of
from lssvm_fast._kernels import Kernel
from lssvm_fast._validation import Floats, Indices, Rows, check_weights


@dataclass
class TrainingSet:
    """The rows of positive weight."""

    X: Rows
    targets: Floats  # a row for each
    weights: Floats
    sample_weights: Floats  # without the class weights
    kept: Indices  # their places in the caller's X
    flat: bool  # there is one output, and no axis for it
    given_rows: int


class LeastSquaresModel(KernelModel):
    gamma: Any
    degree: int
    coef0: float
    kernel_params: Any
    classes_: Any
    _is_classifier: ClassVar[bool]

    def _read_targets(self, y: Any, sample_weights: Floats) -> tuple[Floats, Floats, bool]:
        """Targets (a row each), weights, and whether the output is flat."""
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        rows = self._training_rows(X)
        sample_weights = check_weights(sample_weight, rows.shape[0])
        targets, weights, flat = self._read_targets(y, sample_weights)
        kept = weights.nonzero()[0]
        if len(kept) == len(weights):
            return TrainingSet(rows, targets, weights, sample_weights, kept, flat, len(weights))
        rows = rows[np.ix_(kept, kept)] if self._is_precomputed else rows[kept]
        return TrainingSet(rows, targets[:, kept], weights[kept], sample_weights[kept], kept, flat, len(weights))

    def _set_model(
        self, kernel: Kernel, support: Indices, vectors: Rows, coef: Floats, intercepts: Floats, flat: bool
    ) -> None:
        self._set_kernel(kernel)
        self.support_, self.support_vectors_ = support, vectors
        self.dual_coef_, self.intercept_ = (coef[0], float(intercepts[0])) if flat else (coef.T.copy(), intercepts)

    def _outputs_from(self, sums: Floats) -> Floats:
        return (sums[0, 0] if self.dual_coef_.ndim == 1 else sums[0].T) + self.intercept_

    @property
    def coef_(self) -> Floats:
        """The weight of each feature, for the linear kernel: shape (n_features,) or (n_targets, n_features)."""
        weights = self._linear_weights()
        return weights[0] if self.dual_coef_.ndim == 1 else weights


class LeastSquaresRegressor(MultiOutputMixin, RegressorMixin, LeastSquaresModel):
    _is_classifier = False

    def _read_targets(self, y: Any, sample_weights: Floats) -> tuple[Floats, Floats, bool]:
        y = check_targets(y, len(sample_weights))
        return y.reshape(len(y), -1).T, sample_weights, y.ndim == 1

    def predict(self, X: Any) -> Floats:
        """`K @ dual_coef_ + intercept_` for each row of X."""
        return self._evaluate(X, self._outputs_from)


class LeastSquaresClassifier(ClassifierMixin, LeastSquaresModel):
    class_weight: Any
    _is_classifier = True

    def _read_targets(self, y: Any, sample_weights: Floats) -> tuple[Floats, Floats, bool]:
        labels = check_labels(y, sample_weights, self.class_weight)
        self.classes_ = labels.classes
        return labels.signs(), labels.weights, len(labels.classes) == 2

    def _decisions_from(self, sums: Floats) -> Floats:
        return self._outputs_from(sums)

    def decision_function(self, X: Any) -> Floats:
        """For two classes, one value a row that is positive for `classes_[1]`; otherwise a column for each class."""
        return self._evaluate(X, self._decisions_from)

    def predict(self, X: Any) -> Any:
        """The class with the largest decision value."""
        return self._evaluate(X, lambda sums: labels_of(self._decisions_from(sums), self.classes_))
