"""scikit-learn's scorers, applied to outputs that are already known."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from lssvm_fast._estimators.targets import codes_of, labels_of
from lssvm_fast._tuning import HeldOut, Sample, Scorer, calibrate, probabilities
from lssvm_fast._validation import Floats

MOST_REPEATS = 100  # of a row on average, so that repeating rows takes bounded memory


class _Echo(RegressorMixin, BaseEstimator):
    """A scorer's X is the predictions themselves."""

    def predict(self, X: Floats) -> Floats:
        return X


class _EchoClassifier(ClassifierMixin, BaseEstimator):
    """A scorer's X is the decision values."""

    classes_: Any

    def decision_function(self, X: Floats) -> Floats:
        return X

    def predict(self, X: Floats) -> Any:
        return labels_of(X, self.classes_)

    def predict_proba(self, X: Floats) -> Floats:
        return probabilities(X)


def make_scorer(scoring: Any, classes: Any, flat: bool) -> Scorer | None:
    """It scores the outputs of all folds together."""
    if scoring is None:
        return None
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be None, a scorer's name or a callable, not {scoring!r}.")
    scorer = get_scorer(scoring)

    def score(sample: Sample, held: HeldOut) -> float:
        targets, weights = sample.targets[:, held.rows], held.weights
        truth, outputs = (targets[0], held.outputs[0]) if flat else (targets.T, held.outputs.T)
        echo: Any = _Echo()
        if classes is not None:  # score the classifier that would be returned
            echo = _EchoClassifier()
            echo.classes_ = classes
            slope, offsets = calibrate(sample, held)
            truth, outputs = classes[codes_of(targets)], slope * outputs + offsets
        if np.ptp(weights) == 0:
            return float(scorer(echo, outputs, truth))
        if not (weights % 1).any() and weights.mean() <= MOST_REPEATS:  # merged rows suit any scorer as repeats
            repeats = weights.astype(np.intp)
            return float(scorer(echo, outputs.repeat(repeats, axis=0), truth.repeat(repeats, axis=0)))
        return float(scorer(echo, outputs, truth, sample_weight=weights))

    return score
