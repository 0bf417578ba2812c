"""The SVM regressors."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import documented
from lssvm_fast._estimators.svm import ATTRIBUTES, PARAMETERS, SupportVectorModel
from lssvm_fast._estimators.targets import check_targets
from lssvm_fast._svm import Programme, nu_regression_programme, regression_programme
from lssvm_fast._validation import Floats, check_number, check_weights


class _Regressor(RegressorMixin, SupportVectorModel):
    C: float

    def _programme(self, y: Floats, weights: Floats) -> Programme:
        raise NotImplementedError

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies C for that row, and rows of weight 0 are left out."""
        X = self._training_rows(X)
        y = check_targets(y, X.shape[0], several=False)
        weights = check_weights(sample_weight, X.shape[0])
        kernel, (solution,) = self._solve(X, weights, [self._programme(y, weights)])
        self._set_single_problem(kernel, X, solution)
        return self

    def predict(self, X: Any) -> Floats:
        """`K @ dual_coef_[0] + intercept_` for each row of X."""
        return self._evaluate(X, self._outputs_from)


@documented(ATTRIBUTES, PARAMETERS)
class SVR(_Regressor):
    """ε-support vector regression, in place of `sklearn.svm.SVR`."""

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _programme(self, y: Floats, weights: Floats) -> Programme:
        C = check_number(self.C, "C", 0, finite=False)
        epsilon = check_number(self.epsilon, "epsilon", 0, closed=True)
        return regression_programme(y, weights, C, epsilon)


@documented(ATTRIBUTES, PARAMETERS)
class NuSVR(_Regressor):
    """ν-support vector regression, in place of `sklearn.svm.NuSVR`."""

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        warm_start: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _programme(self, y: Floats, weights: Floats) -> Programme:
        return nu_regression_programme(y, weights, check_number(self.C, "C", 0), check_number(self.nu, "nu", 0, 1))
