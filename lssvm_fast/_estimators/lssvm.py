"""The exact LS-SVMs."""

from typing import Any, Self

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.derived import derived, forget, frozen
from lssvm_fast._estimators.deviations import RegressorWithDeviations
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, TrainingSet
from lssvm_fast._exact import Workspace, solve_lssvm
from lssvm_fast._kernels import Kernel, warn_if_identity
from lssvm_fast._progress import Progress
from lssvm_fast._validation import Floats, Rows, check_flag, check_number


def _new_workspace(kernel: Kernel, rows: Rows) -> tuple[Workspace, Rows]:
    return Workspace(kernel.operator(rows)), rows


class _LSSVM(ExactModel):
    C: float
    warm_start: bool

    def __init__(
        self,
        C: float = 1.0,
        *,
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
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _last_solution(self, data: TrainingSet) -> Floats | None:
        if not self.__sklearn_is_fitted__():
            return None
        coef = self._coefficient_rows()[0]
        return coef if coef.shape == data.targets.shape else None

    def _workspace(self, kernel: Kernel, X: Rows, warm: bool) -> tuple[Workspace, Rows]:
        """With a warm start it is kept, and comes with its own copy of the rows."""
        if not (warm and kernel.has_formula):
            forget(self)
            return Workspace(kernel.operator(X)), None
        return derived(self, "workspace", _new_workspace, kernel, frozen(X.copy()))

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies C for that row, and rows of weight 0 are left out."""
        C = check_number(self.C, "C", 0)
        warm = check_flag(self.warm_start, "warm_start")
        data = self._training_set(X, y, sample_weight)
        threads, settings = self._prepare_solves(data, row_copies=warm)
        with threads:
            kernel = self._make_kernel(data.X, data.sample_weights, self.kernel, self.gamma, C)
            workspace, rows = self._workspace(kernel, data.X, warm)
            if not isinstance(self.gamma, str):
                warn_if_identity(kernel, workspace.operator, data.X)
            start = self._last_solution(data) if warm else None
            with Progress(self.verbose, type(self).__name__) as progress:
                solution = solve_lssvm(workspace, data.targets, data.weights, C, settings, start, progress)
        del workspace  # before the model copies the rows
        self._note_system(C, data)
        self._set_solution(kernel, data, solution, rows)
        return self


@documented(EXACT)
class LSSVMRegressor(RegressorWithDeviations, _LSSVM):
    """Exact least-squares support vector regression, for one target or several."""


@documented(EXACT)
class LSSVMClassifier(LeastSquaresClassifier, _LSSVM):
    """Exact least-squares support vector classification.

    It fits ±1, with `classes_[1]` as +1. More classes are one-vs-rest columns of one system.
    """

    def __init__(
        self,
        C: float = 1.0,
        *,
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
        warm_start: bool = False,
        verbose: bool = False,
        class_weight: Any = None,
    ) -> None:
        self._set_parameters(locals())
