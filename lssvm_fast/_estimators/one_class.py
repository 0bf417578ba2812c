"""The SVM for novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.svm import ATTRIBUTES, PARAMETERS, SupportVectorModel
from lssvm_fast._svm import one_class_programme
from lssvm_fast._validation import Floats, check_number, check_weights


@documented(ATTRIBUTES | {"offset_: ndarray of shape (1,)": "`score_samples` minus `decision_function`."}, PARAMETERS)
class OneClassSVM(OutlierMixin, SupportVectorModel):
    """Estimate where the data lies, in place of `sklearn.svm.OneClassSVM`."""

    nu: float
    _sums_to_zero = False

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model; `y` is ignored. A row's weight is its bound, and rows of weight 0 are left out."""
        X = self._training_rows(X)
        weights = check_weights(sample_weight, X.shape[0])
        programme = one_class_programme(weights, check_number(self.nu, "nu", 0, 1))
        kernel, (solution,) = self._solve(X, weights, [programme])
        self._set_single_problem(kernel, X, solution)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Floats:
        """Positive for an inlier, and negative for an outlier."""
        return self._evaluate(X, self._outputs_from)

    def score_samples(self, X: Any) -> Floats:
        """The decision value without its offset."""
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> Any:
        """+1 for an inlier, and −1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)
