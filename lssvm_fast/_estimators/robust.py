"""The LS-SVM regressor for data with outliers."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresRegressor
from lssvm_fast._kernels import make_operator, warn_if_identity
from lssvm_fast._progress import Progress
from lssvm_fast._resources import memory_limit
from lssvm_fast._tuning.reweighting import SETTLED, WEIGHTINGS, reweight
from lssvm_fast._validation import check_choice, check_count, check_number
from lssvm_fast.solvers._plans import Workspace

PARAMETERS = {
    'weighting: {"huber", "hampel", "logistic", "myriad"}': "How a row's weight falls as its residual grows.",
    "max_reweights: int": "The most rounds of reweighting.",
}
ATTRIBUTES = EXACT | {
    "weights_: ndarray of shape (n_rows,)": (
        "From 0 to 1, and small for outliers. The model is the LS-SVM with these times the sample weights."
    ),
    "n_reweights_: int": "Rounds of reweighting. The solver's attributes describe the last solve.",
}


@documented(ATTRIBUTES, PARAMETERS)
class RobustLSSVMRegressor(LeastSquaresRegressor, ExactModel):
    """An exact LS-SVM regressor that refits with less weight on the rows with large residuals."""

    C: float
    weighting: str
    max_reweights: int

    def __init__(
        self,
        C: float = 1.0,
        *,
        weighting: str = "huber",
        max_reweights: int = 300,
        kernel: Any = "rbf",
        gamma: Any = "standard",
        degree: int = 3,
        coef0: float = 0.0,
        kernel_params: dict[str, Any] | None = None,
        bias: str = "free",
        solver: str = "auto",
        tol: float = 1e-8,
        max_iter: int | None = None,
        max_memory: float | str = "auto",
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Each solve starts from the last."""
        self._check_solver_parameters()
        check_choice(self.weighting, "weighting", WEIGHTINGS)
        C, data = check_number(self.C, "C", 0), self._training_set(X, y, sample_weight)
        most_rounds, memory = check_count(self.max_reweights, "max_reweights"), memory_limit(self.max_memory)
        sample, places = self._distinct_rows(data)
        kernel = self._make_kernel(sample.X, sample.weights, self.gamma)
        operator = make_operator(kernel, sample.X)
        if not isinstance(self.gamma, str):
            warn_if_identity(operator, sample.X)
        with Progress(self.verbose, type(self).__name__) as progress:
            solution, weights, self.n_reweights_, change = reweight(
                Workspace(operator), sample, C, self.bias, self.weighting, most_rounds, memory,
                self._solve, progress,
            )  # fmt: skip
        if change > SETTLED:
            message = f"The weights still changed by {change:.2g} after max_reweights={most_rounds} rounds."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        solution = replace(solution, coef=solution.coef[:, places] * (data.weights / sample.weights[places]))
        self.weights_ = np.zeros(data.given_rows)
        self.weights_[data.kept] = weights[places]
        self._set_solution(kernel, self._own_rows(data), data, solution)
        return self
