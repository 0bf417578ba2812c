"""The models that take a raw table."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.auto_svc import fit_partner, suits_svc
from lssvm_fast._estimators.auto_table import AutoModel
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.least_squares import TrainingSet
from lssvm_fast._estimators.svc import SVC
from lssvm_fast._estimators.tuned import PARAMETERS as TUNED_PARAMETERS
from lssvm_fast._estimators.tuned import LSSVMClassifierCV, LSSVMRegressorCV
from lssvm_fast._machine import Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tables import (
    fit_stack,
    stacked,
    warped,
)
from lssvm_fast._tuning import Merged, probabilities
from lssvm_fast._validation import Floats, check_flag

ATTRIBUTES = {
    "feature_importances_: ndarray of shape (n_features,)": (
        "Each column's share of the distance between two rows, as the learned kernels measure it. They sum to 1."
    ),
    "feature_kinds_: list of str": 'How each column is read: "number", "time", "level" or "ignored".',
    "estimators_: list": "The tuned models, of the encoded and warped columns. See their `kernel_` and `C_`.",
    "estimator_weights_: ndarray": "Their shares in the blend.",
    "cv_: splitter, list or None": "The folds that were used. None is leave-one-out.",
}


@documented(ATTRIBUTES, TUNED_PARAMETERS)
class AutoLSSVMRegressor(MultiOutputMixin, RegressorMixin, AutoModel):
    """A regressor for a raw table, with text, categories, dates and gaps. It learns its own kernel."""

    _tuned = LSSVMRegressorCV

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the deviation of the function, as `LSSVMRegressorCV` gives it."""
        if check_flag(return_std, "return_std"):
            return tuple(self._blended("predict", X, True))
        return self._blended("predict", X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Intervals that hold about the share `coverage` of new targets, with their two ends on the last axis."""
        ends = self._blended("predict_interval", X, coverage)
        centres = (ends / 2).sum(axis=-1, keepdims=True)
        return centres + self._flattery * (ends - centres)


@documented(
    ATTRIBUTES
    | {
        "svc_: SVC or None": "Where the classes hardly overlap: a further model, of the first one's features.",
        "svc_weight_: float": "Its share in the probabilities.",
    },
    TUNED_PARAMETERS,
)
class AutoLSSVMClassifier(ClassifierMixin, AutoModel):
    """A classifier for a raw table, with text, categories, dates and gaps. It learns its own kernel."""

    _tuned = LSSVMClassifierCV
    svc_: SVC | None

    def __init__(
        self, *, cv: Any = None, class_weight: Any = None, max_memory: float | str = "auto", verbose: bool = False
    ) -> None:
        self._set_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> Any:
        return self.estimators_[0].classes_

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self.svc_, self.svc_weight_ = None, 0.0

    def _calibrate(self, outputs: list[Floats], data: TrainingSet, merged: Merged, budget: Budget) -> None:
        if merged.sample.is_multilabel:  # those keep their models' own calibrations
            return
        self._stack = fit_stack(outputs, data.y, data.weights, merged.sample.size)
        if self._stack is None or not suits_svc(merged.sample):
            return
        sample = replace(merged.sample, X=warped(merged.sample.X, self._warps[0]))
        firsts = merged.first_given_rows()
        outputs = [own[firsts] for own in outputs]
        with Progress(self.verbose, "Trying an SVC") as progress:
            self.svc_, self.svc_weight_ = fit_partner(self.estimators_[0], outputs, sample, budget, progress)

    def _with_svc(self, decisions: Floats, rows: Floats) -> Floats:
        """The logarithms of the blended probabilities; for two classes, their difference."""
        assert self.svc_ is not None
        logs = np.log(
            (1 - self.svc_weight_) * probabilities(decisions) + self.svc_weight_ * self.svc_.predict_proba(rows)
        )
        return logs[:, 1] - logs[:, 0] if decisions.ndim == 1 else logs

    def decision_function(self, X: Any) -> Floats:
        """For two classes, the log-odds of `classes_[1]`; otherwise a column for each class."""
        check_is_fitted(self)
        caution = self._flattery**2  # log-odds are in inverse proportion to the errors' variance
        if self._stack is None:
            return self._blended("decision_function", X) / caution
        inputs = list(self._inputs(X))
        pairs = zip(inputs, self.estimators_, strict=True)
        outputs = [member._evaluate(rows, member._outputs_from).reshape(len(rows), -1) for rows, member in pairs]
        decisions = stacked(outputs, self._stack) / caution
        return decisions if self.svc_ is None else self._with_svc(decisions, inputs[0])

    def predict_proba(self, X: Any) -> Floats:
        """Each class's calibrated probability."""
        return probabilities(self.decision_function(X), self.estimators_[0]._is_multilabel)

    def predict(self, X: Any) -> Any:
        """The likeliest class. With several labels a row, 1 for each that is likelier than not."""
        decisions = self.decision_function(X)
        return self.estimators_[0]._labels_of(decisions)
