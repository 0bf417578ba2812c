"""The SVM classifiers: one problem for each pair of classes."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from lssvm_fast import _core
from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.svm import ATTRIBUTES, PARAMETERS, SupportVectorModel
from lssvm_fast._estimators.targets import Labels, check_labels
from lssvm_fast._validation import Floats, Indices, check_choice, check_flag, check_number, check_weights
from lssvm_fast.solvers._programmes import (
    Programme,
    Solution,
    classification_programme,
    nu_classification_programme,
    nu_classifier,
)

CLASSIFIER_ATTRIBUTES = ATTRIBUTES | {"class_weight_: ndarray": "The weight of each class."}


@lru_cache(4)
def _rows_of_pairs(classes: int) -> tuple[Indices, Indices]:
    first, second = np.triu_indices(classes, 1)
    return first * (classes - 1) + second - 1, second * (classes - 1) + first


class _PairwiseClassifier(ClassifierMixin, SupportVectorModel):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    def _programmes(self, labels: Labels, sample_weights: Floats, members: list[Indices]) -> Iterator[Programme]:
        """For each pair of classes in order, with the first as +1."""
        raise NotImplementedError

    def _classifier(self, solution: Solution) -> tuple[Floats, float]:
        return solution.coef, solution.biases[0]

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies its bound, and rows of weight 0 are left out."""
        check_choice(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        check_flag(self.break_ties, "break_ties")
        X = self._training_rows(X)
        sample_weights = check_weights(sample_weight, X.shape[0])
        labels = check_labels(y, sample_weights, self.class_weight, balance_weights=False)
        count, codes = len(labels.classes), np.where(labels.weights > 0, labels.codes, -1)
        members = [np.flatnonzero(codes == code) for code in range(count)]
        kernel, solutions = self._solve(
            X, labels.weights, self._programmes(labels, sample_weights, members), count * (count - 1) // 2
        )

        used = np.zeros(X.shape[0], bool)
        for solution in solutions:
            used[solution.rows] = True
        by_class = [rows[used[rows]] for rows in members]
        support, column_of = np.concatenate(by_class), np.empty(X.shape[0], np.intp)
        column_of[support] = np.arange(len(support))
        # LIBSVM's layout: a vector's row is the other class's place among the classes that are not its own.
        coef, intercepts = np.zeros((count - 1, len(support))), []
        sign = -1 if count == 2 else 1  # for two classes, scikit-learn makes the second one positive
        for (first, second), solution in zip(combinations(range(count), 2), solutions, strict=True):
            values, intercept = self._classifier(solution)
            coef[np.where(solution.coef > 0, second - 1, first), column_of[solution.rows]] = sign * values
            intercepts.append(sign * intercept)
        self._set_model(kernel, X, support, coef, intercepts)
        self.classes_, self.class_weight_ = labels.classes, labels.class_weights
        self.n_support_ = np.array([len(rows) for rows in by_class], np.int32)
        self.n_iter_ = np.array([min(solution.steps, 2**31 - 1) for solution in solutions], np.int32)
        self._return_to_origin(kernel)
        return self

    def _coefficient_rows(self) -> tuple[Floats, Indices | None]:
        return self._dense_dual_coef(), None if len(self.classes_) == 2 else np.append(0, self.n_support_.cumsum())

    def _problem_values(self, rows: Any) -> Any:
        if len(self.classes_) == 2:
            return rows
        from_first, from_second = _rows_of_pairs(len(self.classes_))
        return rows[from_first] + rows[from_second]

    def _pair_decisions(self, sums: Floats) -> Floats:
        decisions = self._problem_values(sums.reshape(-1, sums.shape[2]))
        decisions += self.intercept_[:, None]
        return decisions

    def _class_scores(self, sums: Floats, with_confidence: bool = True) -> Floats:
        # An exact 0 counts as scikit-learn counts it: one way in its scores, and the other in its plain vote.
        votes, confidence = _core.count_votes(self._pair_decisions(sums), len(self.classes_), with_confidence)
        # scikit-learn's rule: confidence moves a score by less than a third of a vote.
        return (votes + confidence / (3 * (np.abs(confidence) + 1)) if with_confidence else votes).T

    def decision_function(self, X: Any) -> Floats:
        """A value that is positive for `classes_[1]`; for more classes, see `decision_function_shape`."""

        def finish(sums: Floats) -> Floats:
            if len(self.classes_) == 2:
                return self._outputs_from(sums)
            return self._class_scores(sums) if self.decision_function_shape == "ovr" else self._pair_decisions(sums).T

        return self._evaluate(X, finish)

    def predict(self, X: Any) -> Any:
        """The class that wins the most pairs."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")

        def finish(sums: Floats) -> Any:
            if len(self.classes_) == 2:
                return self.classes_.take(self._outputs_from(sums) >= 0)
            return self.classes_[self._class_scores(sums, self.break_ties).argmax(axis=1)]

        return self._evaluate(X, finish)


@documented(CLASSIFIER_ATTRIBUTES, PARAMETERS)
class SVC(_PairwiseClassifier):
    """C-support vector classification, in place of `sklearn.svm.SVC`."""

    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _programmes(self, labels: Labels, sample_weights: Floats, members: list[Indices]) -> Iterator[Programme]:
        C = check_number(self.C, "C", 0, finite=False)
        for first, second in combinations(members, 2):
            rows = np.concatenate([first, second])
            signs = np.ones(len(rows))
            signs[len(first) :] = -1
            yield classification_programme(rows, signs, C * labels.weights[rows])


@documented(
    CLASSIFIER_ATTRIBUTES,
    PARAMETERS
    | {'class_weight: dict or "balanced"': "As in scikit-learn, it has no effect here. Use `sample_weight`."},
)
class NuSVC(_PairwiseClassifier):
    """ν-support vector classification, in place of `sklearn.svm.NuSVC`."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _programmes(self, labels: Labels, sample_weights: Floats, members: list[Indices]) -> Iterator[Programme]:
        nu = check_number(self.nu, "nu", 0, 1)
        totals = [sample_weights[rows].sum() for rows in members]
        if nu > (largest := 2 * min(totals) / (min(totals) + max(totals))) * (1 + 1e-15):
            raise ValueError(
                f"specified nu is infeasible: with classes of these sizes, it can be at most {largest:.4g}"
            )
        for first, second in combinations(members, 2):
            yield nu_classification_programme(first, second, sample_weights, nu)

    def _classifier(self, solution: Solution) -> tuple[Floats, float]:
        return nu_classifier(solution)
