"""scikit-learn's kernel ridge regression, which is the exact LS-SVM with no bias and C = 1 / alpha."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import MODEL, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresRegressor, TrainingSet
from lssvm_fast._exact import Settings, Workspace, solve_by_target, solve_unpenalized
from lssvm_fast._kernels import Kernel, make_kernel, pairwise_choice
from lssvm_fast._machine import Budget
from lssvm_fast._validation import Floats, check_floats, check_number, check_rows, copied

TOL = 1e-8  # the LS-SVMs' default
LEAST_ALPHA = 1e-100  # any less is taken for 0

PARAMETERS = {
    "alpha: float or array of shape (n_targets,)": "The weight of the penalty, which may be 0.",
    "kernel: str or callable": (
        'A name that `sklearn.metrics.pairwise_kernels` takes, or "precomputed". As there, a callable takes two '
        "single rows, and returns a number."
    ),
    "gamma: float": 'None is 1 / n_features, or 1 for "chi2".',
    "degree: float": "Of the polynomial kernel.",
    "kernel_params: dict": "Keyword arguments for a callable kernel.",
}
ATTRIBUTES = {
    "dual_coef_: ndarray of shape (n_rows,) or (n_rows, n_targets)": "Predictions are `K @ dual_coef_`.",
    "X_fit_: ndarray or sparse matrix": "The training X.",
    "gamma_: float or None": MODEL["gamma_: float, ndarray or None"],
    "residual_: float": "The true residual, relative to the targets; the worst over those whose alpha is not 0.",
}


@documented(ATTRIBUTES, PARAMETERS)
class KernelRidge(LeastSquaresRegressor, ExactModel):
    """Kernel ridge regression, in place of `sklearn.kernel_ridge.KernelRidge`."""

    alpha: Any
    bias, max_memory = "none", "auto"
    _sums_to_zero = False

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
    ) -> None:
        self._set_parameters(locals())

    @property
    def _kernel_choices(self) -> list[Any]:
        return [pairwise_choice(self.kernel, self.gamma, self.degree, self.coef0, self.kernel_params)]

    def _settings(self, budget: Budget) -> Settings:
        return Settings(self.bias, "auto", TOL, None, budget)

    def _alphas(self, targets: int) -> Floats:
        if np.ndim(self.alpha) == 0:
            return np.full(targets, check_number(np.asarray(self.alpha).item(), "alpha", 0, closed=True))
        alphas = check_floats(self.alpha, "alpha", (1,))
        if len(alphas) not in (1, targets) or alphas.min() < 0:
            raise ValueError(f"alpha must be a number of at least 0, or have one for each of the {targets} targets.")
        return np.broadcast_to(alphas, targets)

    def _ridge_kernel(self, data: TrainingSet, alphas: Floats) -> Kernel:
        (choice,) = self._kernel_choices
        if isinstance(choice, Kernel):
            return choice
        kernel = make_kernel(data.X, choice, "auto" if self.gamma is None else self.gamma, int(self.degree), self.coef0)
        return self._conditioned(kernel, data.X, data.sample_weights, 1 / max(alphas.max(), LEAST_ALPHA))

    def _solve(self, kernel: Kernel, data: TrainingSet, alphas: Floats, settings: Settings) -> Floats:
        """The coefficients, with a row for each target and a column for each of the caller's rows."""
        workspace, is_penalized = Workspace(kernel.operator(data.X)), alphas >= LEAST_ALPHA
        coef, self.residual_ = np.empty(data.targets.shape), 0.0
        if is_penalized.any():
            Cs = 1 / alphas[is_penalized]
            C = float(Cs[0]) if (Cs == Cs[0]).all() else Cs
            solution = solve_by_target(workspace, data.targets[is_penalized], data.weights, C, settings, None)
            solution.warn_if_short()
            coef[is_penalized], self.residual_ = solution.coef, solution.residual
        if not is_penalized.all():
            coef[~is_penalized] = solve_unpenalized(workspace, data.targets[~is_penalized], data.weights, settings)
        every_coef = np.zeros((data.outputs, data.given_rows))
        every_coef[:, data.kept] = coef
        return every_coef

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies its squared error."""
        data = self._training_set(X, y, sample_weight)
        alphas = self._alphas(data.outputs)
        threads, settings = self._prepare_solves(data)
        with threads:
            kernel = self._ridge_kernel(data, alphas)
            coef = self._solve(kernel, data, alphas, settings)
        rows = data.X if data.size == data.given_rows else check_rows(X)
        self._matrix = rows if kernel.takes_matrix else None  # predictions never read it, so it needs no copy
        vectors = np.empty((0, 0)) if kernel.takes_matrix else copied(rows)
        self._set_model(kernel, np.arange(data.given_rows), vectors, coef, np.zeros(data.outputs), data.flat)
        return self

    @property
    def X_fit_(self) -> Any:
        check_is_fitted(self)
        return self.support_vectors_ if self._matrix is None else self._matrix
