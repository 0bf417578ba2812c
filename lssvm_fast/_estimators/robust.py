"""The LS-SVM regressor for data with outliers."""

from typing import Any, Self

from sklearn.exceptions import ConvergenceWarning

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.deviations import RegressorWithDeviations
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._exact import SETTLED, WEIGHTINGS
from lssvm_fast._kernels import warn_if_identity
from lssvm_fast._progress import Progress
from lssvm_fast._tuning import fit_robustly, merging_bytes
from lssvm_fast._validation import check_choice, check_count, check_number
from lssvm_fast._warn import warn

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
class RobustLSSVMRegressor(RegressorWithDeviations, ExactModel):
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
        gamma: Any = "robust",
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
        C = check_number(self.C, "C", 0)
        weighting = check_choice(self.weighting, "weighting", WEIGHTINGS)
        most_rounds = check_count(self.max_reweights, "max_reweights")
        data = self._training_set(X, y, sample_weight)
        threads, settings = self._prepare_solves(data, row_copies=1, other_bytes=merging_bytes(data.size, data.outputs))
        with threads:
            merged = self._distinct_rows(data)
            sample = merged.sample
            kernel = self._make_kernel(sample.X, sample.weights, self.kernel, self.gamma, C)
            operator = kernel.operator(sample.X)
            if not isinstance(self.gamma, str):
                warn_if_identity(kernel, operator, sample.X)
            with Progress(self.verbose, type(self).__name__) as progress:
                fit = fit_robustly(sample, operator, C, weighting, most_rounds, settings, progress)
        del operator  # before the model copies the rows
        if fit.change > SETTLED:
            message = f"The weights still changed by {fit.change:.2g} after max_reweights={most_rounds} rounds."
            warn(message, ConvergenceWarning)
        self.n_reweights_ = fit.rounds
        self._note_system(C, data, trust=fit.weights[merged.places])
        coef = merged.share_out(fit.solution.coef, data.weights)
        self._set_solution(kernel, data, fit.solution._replace(coef=coef))
        return self
