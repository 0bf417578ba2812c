"""scikit-learn's scorers, applied to outputs that are already known."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from lssvm_fast._estimators.targets import labels_of
from lssvm_fast._tuning import HeldOut, Sample, Scorer, calibrate, probabilities
from lssvm_fast._validation import Floats, Indices


class _Echo(RegressorMixin, BaseEstimator):
    """A scorer's X is the predictions themselves."""

    def predict(self, X: Floats) -> Floats:
        return X


class _EchoClassifier(ClassifierMixin, BaseEstimator):
    """A scorer's X is the decision values."""

    classes_: Any
    is_multilabel: bool

    def decision_function(self, X: Floats) -> Floats:
        return X

    def predict(self, X: Floats) -> Any:
        return labels_of(X, self.classes_, self.is_multilabel)

    def predict_proba(self, X: Floats) -> Floats:
        return probabilities(X, self.is_multilabel)


def _declines_weights(scorer: Any) -> bool:
    if not get_config()["enable_metadata_routing"]:
        return False
    request = getattr(get_routing_for_object(scorer), "score", None)
    return request is not None and request.requests.get("sample_weight") is False


def _repeated(scorer: Any, echo: Any, outputs: Floats, truth: Any, repeats: Indices) -> float:
    return float(scorer(echo, outputs.repeat(repeats, axis=0), truth.repeat(repeats, axis=0)))


def _weighted(scorer: Any, echo: Any, outputs: Floats, truth: Any, weights: Floats, repeats: Indices) -> float:
    """A scorer that takes no weights sees each of the caller's rows once, as in `GridSearchCV`."""
    if _declines_weights(scorer):
        return _repeated(scorer, echo, outputs, truth, repeats)
    if np.ptp(weights) == 0:
        return float(scorer(echo, outputs, truth))
    try:
        return float(scorer(echo, outputs, truth, sample_weight=weights))
    except TypeError as error:
        if "sample_weight" not in str(error):
            raise
    return _repeated(scorer, echo, outputs, truth, repeats)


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
            echo.classes_, echo.is_multilabel = classes, sample.is_multilabel
            slope, offsets = calibrate(sample, held)
            truth, outputs = echo.predict(truth), slope * outputs + offsets
        repeats = sample.repeats[held.rows]
        try:
            return _weighted(scorer, echo, outputs, truth, weights, repeats)
        except ValueError:
            if sample.codes is None or not len(missing := np.setdiff1d(classes, truth)):
                raise
        # Scorers of probabilities read the classes off the truth. Rows of weight 0 tell them of any that is not there.
        padded = np.append(np.arange(len(truth)), np.zeros(len(missing), np.intp))
        weights = np.append(weights, np.zeros(len(missing)))
        return float(scorer(echo, outputs[padded], np.append(truth, missing), sample_weight=weights))

    return score
