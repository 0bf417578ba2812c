"""The SVM classifiers: one problem for each pair of classes."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.derived import forget
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.svm import ATTRIBUTES, PARAMETERS, SupportVectorModel
from lssvm_fast._estimators.targets import Labels, check_labels
from lssvm_fast._kernels import Kernel
from lssvm_fast._svm import (
    Pairs,
    Programme,
    Settings,
    Solution,
    are_small,
    class_probabilities,
    class_scores,
    is_vote_in_doubt,
    nu_classification_programmes,
    nu_classifier,
    pair_programmes,
    pair_values,
    solve_small_pairs,
)
from lssvm_fast._validation import Floats, Indices, Rows, check_choice, check_flag, check_number, check_weights
from lssvm_fast._warn import warn

CLASSIFIER_ATTRIBUTES = ATTRIBUTES | {
    "class_weight_: ndarray": "The weight of each class.",
    "probA_, probB_: ndarray of shape (n_problems,)": (
        "The first class of a pair has the probability 1 / (1 + exp(A f + B)) against the second, where f is their "
        "decision value, taken as positive for the first. Empty without `probability`."
    ),
}


def _wants_probabilities(model: Any) -> bool:
    if isinstance(model.probability, str) and model.probability == "deprecated":  # scikit-learn 1.9's default
        return False
    return check_flag(model.probability, "probability")


def _offers_probabilities(model: Any) -> bool:
    if not _wants_probabilities(model):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class _PairwiseClassifier(ClassifierMixin, SupportVectorModel):
    class_weight: Any
    decision_function_shape: str
    break_ties: bool

    def _settings(self) -> Settings:
        return super()._settings()._replace(calibrated=_wants_probabilities(self))

    def _programmes(self, labels: Labels, sample_weights: Floats, members: list[Indices]) -> Iterator[Programme]:
        """For each pair of classes in order, with the first as +1."""
        raise NotImplementedError

    def _classifier(self, solution: Solution) -> Solution:
        return solution

    def _solve_pairs(
        self, X: Rows, labels: Labels, sample_weights: Floats, members: list[Indices]
    ) -> tuple[Kernel, Pairs]:
        programmes = self._programmes(labels, sample_weights, members)
        kernel, solutions = self._solve(X, labels.weights, programmes, len(members) * (len(members) - 1) // 2)
        return kernel, Pairs.of([self._classifier(solution) for solution in solutions], members, X.shape[0])

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies its bound, and rows of weight 0 are left out."""
        check_choice(self.decision_function_shape, "decision_function_shape", ("ovr", "ovo"))
        check_flag(self.break_ties, "break_ties")
        X = self._training_rows(X)
        sample_weights = check_weights(sample_weight, X.shape[0])
        labels = check_labels(y, sample_weights, self.class_weight, balance_weights=False)
        codes = np.where(labels.weights, labels.codes, -1)
        members = [(codes == code).nonzero()[0] for code in range(len(labels.classes))]
        kernel, pairs = self._solve_pairs(X, labels, sample_weights, members)
        self._set_gap(pairs.worst)
        self._set_model(kernel, X, pairs.support, pairs.coef, pairs.intercepts)
        self.classes_ = labels.classes
        self.class_weight_ = labels.class_weights
        self.n_support_ = np.array(pairs.counts, np.int32)
        self.n_iter_ = np.minimum(pairs.steps, 2**31 - 1).astype(np.int32)
        self.probA_, self.probB_ = np.empty((2, 0)) if pairs.sigmoids is None else pairs.sigmoids.T.copy()
        self._return_to_origin(kernel)
        return self

    def _return_to_origin(self, kernel: Kernel) -> None:
        """Without `coef_`, which is huge for many classes."""
        if kernel.transform.origin is not None:
            sums = self._expansion()(kernel.transform.origin[None], np.ravel)
            self.intercept_ = self.intercept_ - pair_values(sums, len(self.classes_))

    def _pair_decisions(self, sums: Floats) -> Floats:
        decisions = pair_values(sums.reshape(-1, sums.shape[2]), len(self.classes_))
        decisions += self.intercept_[:, None]
        return decisions

    def _class_scores(self, sums: Floats, with_confidence: bool = True) -> Floats:
        return class_scores(sums, self.intercept_, with_confidence)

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

        return self._evaluate(X, finish, lambda sums, errors: is_vote_in_doubt(sums, self.intercept_, errors))

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability. The likeliest is not always the one that `predict` gives."""

        def finish(sums: Floats) -> Floats:
            if not len(self.probA_):
                raise NotFittedError("predict_proba is not available when fitted with probability=False")
            decisions = self._pair_decisions(sums)
            classes = len(self.classes_)
            return class_probabilities(-decisions if classes == 2 else decisions, self.probA_, self.probB_, classes)

        return self._evaluate(X, finish)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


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
        probability: bool = False,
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
        return pair_programmes(members, self._bounds(labels))

    def _bounds(self, labels: Labels) -> Floats:
        C = check_number(self.C, "C", 0, finite=False)
        return np.full(len(labels.weights), C) if math.isinf(C) else C * labels.weights  # ∞ · 0 would give NaN

    def _solve_pairs(
        self, X: Rows, labels: Labels, sample_weights: Floats, members: list[Indices]
    ) -> tuple[Kernel, Pairs]:
        if check_flag(self.warm_start, "warm_start") or not are_small(members):
            return super()._solve_pairs(X, labels, sample_weights, members)
        bounds, settings = self._bounds(labels), self._settings()
        kernel = self._make_kernel(X, labels.weights)
        forget(self)
        with self._progress() as progress:
            return kernel, solve_small_pairs(kernel.operator(X), members, bounds, settings, progress)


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
        probability: bool = False,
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
        if self.class_weight is not None:
            warn("As in scikit-learn, class_weight has no effect on NuSVC. Use sample_weight, or SVC.")
        return nu_classification_programmes(members, sample_weights, check_number(self.nu, "nu", 0, 1))

    def _classifier(self, solution: Solution) -> Solution:
        return nu_classifier(solution)
