"""The exact LS-SVMs."""

from typing import Any, Self
from weakref import WeakKeyDictionary

from lssvm_fast._estimators.base import all_or_nothing
from lssvm_fast._estimators.docstrings import EXACT, documented
from lssvm_fast._estimators.exact import ExactModel
from lssvm_fast._estimators.least_squares import LeastSquaresClassifier, LeastSquaresRegressor, TrainingSet
from lssvm_fast._kernels import Kernel, make_operator, warn_if_identity
from lssvm_fast._progress import Progress
from lssvm_fast._validation import Floats, check_flag, check_number, same_rows
from lssvm_fast.solvers._plans import Workspace

_workspaces: WeakKeyDictionary["_LSSVM", Workspace] = WeakKeyDictionary()


class _LSSVM(ExactModel):
    C: float
    warm_start: bool

    def __init__(
        self,
        C: float = 1.0,
        *,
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
        warm_start: bool = False,
        verbose: bool = False,
    ) -> None:
        self._set_parameters(locals())

    def _last_solution(self, data: TrainingSet) -> Floats | None:
        if not self.__sklearn_is_fitted__():
            return None
        coef = self._coefficient_rows()[0]
        return coef if coef.shape == data.targets.shape else None

    def _last_workspace(self, kernel: Kernel, data: TrainingSet) -> Workspace | None:
        workspace = _workspaces.pop(self, None)
        if workspace and workspace.operator.kernel.same_as(kernel) and same_rows(self.support_vectors_, data.X):
            return workspace
        return None

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row's weight multiplies C for that row, and rows of weight 0 are left out."""
        self._check_solver_parameters()
        C, warm = check_number(self.C, "C", 0), check_flag(self.warm_start, "warm_start")
        data = self._training_set(X, y, sample_weight)
        kernel = self._make_kernel(data.X, data.sample_weights, self.gamma)
        rows = self._own_rows(data)
        workspace = self._last_workspace(kernel, data) or Workspace(make_operator(kernel, rows))
        if not isinstance(self.gamma, str):
            warn_if_identity(workspace.operator, rows)
        with Progress(self.verbose, type(self).__name__) as progress:
            start = self._last_solution(data) if warm else None
            solution = self._solve(workspace, data.targets, data.weights, C, start, progress)
        self._set_solution(kernel, rows, data, solution)
        if warm and not self._is_precomputed:
            _workspaces[self] = workspace
        return self


@documented(EXACT)
class LSSVMRegressor(LeastSquaresRegressor, _LSSVM):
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
        gamma: Any = "standard",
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
