"""The LS-SVM regressor for data with outliers."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresRegressor, TrainingSet
from lssvm_fast._kernels import make_operator
from lssvm_fast._progress import Progress
from lssvm_fast._validation import Floats, check_choice, check_count, check_number
from lssvm_fast.solvers._lssvm import LSSVMSolution
from lssvm_fast.solvers._plans import Workspace
from lssvm_fast.solvers._reweighting import WEIGHTINGS, robust_spreads, robust_weights

HUBER_ROUNDS = 4  # outliers distort the first fit, and the weightings that discard rows need a sound one
SPREAD_ROUNDS = 15  # then the spread is fixed, so that each round lowers one objective
SETTLED = 1e-3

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

    def _reweight(self, workspace: Workspace, data: TrainingSet, C: float, progress: Progress) -> tuple[LSSVMSolution, Floats]:
        weights, solution = np.ones(len(data.kept)), self._solve(workspace, data.targets, data.weights, C)
        # Where most rows are fitted exactly, the spread would fall to 0.
        least_spreads = 1e-12 * np.abs(data.targets).max(axis=1) + 1e-290
        for rounds in range(check_count(self.max_reweights, "max_reweights") + 1):
            residuals = data.targets - workspace.operator.product()(solution.coef) - solution.intercepts[:, None]
            if rounds < SPREAD_ROUNDS:
                spreads = np.maximum(robust_spreads(residuals, data.weights), least_spreads)
            early = rounds < min(HUBER_ROUNDS, self.max_reweights - 1)
            proposed = robust_weights("huber" if early else self.weighting, residuals, spreads)
            change, self.n_reweights_ = float(np.abs(proposed - weights).max()), rounds
            progress.approach("change of weights", change, SETTLED)
            if (change <= SETTLED and not early) or rounds == self.max_reweights:
                break
            weights = proposed
            update = self._solve(workspace, data.targets, data.weights * weights, C, solution.coef)
            solution = update if update.steps else replace(update, solver=solution.solver, steps=solution.steps, history=solution.history)
        if change > SETTLED:
            message = f"The weights still changed by {change:.2g} after max_reweights={self.max_reweights} rounds."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return solution, weights

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Each solve starts from the last."""
        self._check_solver_parameters()
        check_choice(self.weighting, "weighting", WEIGHTINGS)
        C, data = check_number(self.C, "C", 0), self._training_set(X, y, sample_weight)
        kernel, rows = self._make_kernel(data.X, data.sample_weights, self.gamma), self._own_rows(data)
        with Progress(self.verbose, type(self).__name__) as progress:
            solution, weights = self._reweight(Workspace(make_operator(kernel, rows)), data, C, progress)
        self.weights_ = np.zeros(data.given_rows)
        self.weights_[data.kept] = weights
        self._warn_if_identity(kernel, data, C * weights, solution)
        self._set_solution(kernel, rows, data, solution)
        return self
