"""What the exact, tuned, robust and sparse LS-SVMs share: their targets and their outputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin

from lssvm_fast._estimators.base import KernelModel
from lssvm_fast._estimators.targets import (
    check_indicators,
    check_labels,
    check_targets,
    has_several_labels,
    indicator_weights,
    label_totals,
    labels_of,
    one_vs_rest,
    outputs_for,
)
from lssvm_fast._kernels import Kernel, is_sign_in_doubt, takes_matrix
from lssvm_fast._lazy import lazy
from lssvm_fast._machine import Budget
from lssvm_fast._sparse import is_dask_frame
from lssvm_fast._validation import Floats, Indices, Rows, bytes_of, check_weights


@dataclass
class TrainingSet:
    """The rows of positive weight."""

    X: Rows
    y: Any  # quantities, several labels as ±1, or each row's class as a number
    classes: int  # 0 for quantities, and for several labels
    weights: Floats
    sample_weights: Floats  # without the class weights
    kept: Indices  # their places in the caller's X
    given_rows: int
    is_copy: bool  # X takes memory of its own

    @property
    def size(self) -> int:
        return len(self.kept)

    @property
    def codes(self) -> Indices | None:
        return self.y if self.classes else None

    @property
    def flat(self) -> bool:
        """Whether there is one output, and no axis for it."""
        return self.classes == 2 if self.classes else self.y.ndim == 1

    @property
    def outputs(self) -> int:
        return outputs_for(self.classes) if self.classes else self.y.size // len(self.y)

    @lazy
    def targets(self) -> Floats:
        """A row for each output. With many classes they are large, so nothing reads them before the memory's check."""
        return one_vs_rest(self.y, self.classes) if self.classes else self.y.reshape(len(self.y), -1).T


def _shares_memory(rows: Rows, given: Any) -> bool:
    if sparse.issparse(rows):
        return given.format == "csr" and np.may_share_memory(rows.data, given.data)
    return isinstance(given, np.ndarray) and np.may_share_memory(rows, given)


class LeastSquaresModel(KernelModel):
    gamma: Any
    degree: int
    coef0: float
    kernel_params: Any
    max_memory: Any
    classes_: Any

    def _read_y(self, y: Any, sample_weights: Floats) -> tuple[Any, int, Floats]:
        """A training set's `y`, `classes` and `weights`."""
        raise NotImplementedError

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        if is_dask_frame(X):
            raise ValueError("An exact model needs X in memory. Call compute() on the Dask frame, or use max_support.")
        rows = self._training_rows(X)
        given_rows = rows.shape[0]
        sample_weights = check_weights(sample_weight, given_rows)
        y, classes, weights = self._read_y(y, sample_weights)
        kept = weights.nonzero()[0]
        if len(kept) < given_rows:
            if not _shares_memory(rows, X):  # it has used up the free copy
                job = "Converting X and then leaving out its rows of weight 0"
                Budget.of(self.max_memory).less(bytes_of(rows), job, "Leave them out first, or raise max_memory.")
            rows = rows[np.ix_(kept, kept)] if takes_matrix(self.kernel) else rows[kept]
            y, weights, sample_weights = y[kept], weights[kept], sample_weights[kept]
        return TrainingSet(rows, y, classes, weights, sample_weights, kept, given_rows, not _shares_memory(rows, X))

    def _set_model(
        self, kernel: Kernel, support: Indices, vectors: Rows, coef: Floats, intercepts: Floats, flat: bool
    ) -> None:
        self._set_kernel(kernel)
        self.support_ = support
        self.support_vectors_ = vectors
        self.dual_coef_ = coef[0] if flat else coef.T.copy()
        self.intercept_ = float(intercepts[0]) if flat else intercepts

    def _outputs_from(self, sums: Floats) -> Floats:
        return (sums[0, 0] if self.dual_coef_.ndim == 1 else sums[0].T) + self.intercept_

    @property
    def coef_(self) -> Floats:
        """The weight of each feature, for the linear kernel: shape (n_features,) or (n_targets, n_features)."""
        weights = self._linear_weights()
        return weights[0] if self.dual_coef_.ndim == 1 else weights


class LeastSquaresRegressor(MultiOutputMixin, RegressorMixin, LeastSquaresModel):
    def _read_y(self, y: Any, sample_weights: Floats) -> tuple[Any, int, Floats]:
        return check_targets(y, len(sample_weights)), 0, sample_weights

    def predict(self, X: Any) -> Floats:
        """`K @ dual_coef_ + intercept_` for each row of X."""
        return self._evaluate(X, self._outputs_from)


class LeastSquaresClassifier(ClassifierMixin, LeastSquaresModel):
    class_weight: Any
    _is_multilabel: bool

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _read_y(self, y: Any, sample_weights: Floats) -> tuple[Any, int, Floats]:
        self._is_multilabel = has_several_labels(y)
        if self._is_multilabel:
            signs = check_indicators(y, len(sample_weights))
            self.classes_ = np.arange(signs.shape[1])
            factors = indicator_weights(self.class_weight, signs, label_totals(signs, sample_weights))
            return signs, 0, sample_weights * factors
        labels = check_labels(y, sample_weights, self.class_weight)
        self.classes_ = labels.classes
        return labels.codes, len(labels.classes), labels.weights

    def _decisions_from(self, sums: Floats) -> Floats:
        return self._outputs_from(sums)

    def _labels_of(self, decisions: Floats) -> Any:
        return labels_of(decisions, self.classes_, self._is_multilabel)

    def _doubts(self, sums: Floats, errors: Floats) -> Any:
        outputs = sums[0] + np.reshape(self.intercept_, (-1, 1))
        if len(outputs) == 1 or self._is_multilabel:
            return is_sign_in_doubt(outputs, errors.T)
        could_be_largest = outputs + errors.T >= (outputs - errors.T).max(axis=0)
        return could_be_largest.sum(axis=0) != 1

    def decision_function(self, X: Any) -> Floats:
        """For two classes, one value a row that is positive for `classes_[1]`; else one for each class or label."""
        return self._evaluate(X, self._decisions_from)

    def predict(self, X: Any) -> Any:
        """The class with the largest decision value. With several labels a row, 1 for each positive value."""
        return self._evaluate(X, lambda sums: self._labels_of(self._decisions_from(sums)), self._doubts)
