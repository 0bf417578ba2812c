"""What the five SVMs share: scikit-learn's parameters and its layout of the fitted attributes."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from sklearn import get_config

from lssvm_fast._estimators.base import KernelModel
from lssvm_fast._estimators.docstrings import MODEL
from lssvm_fast._kernels import Kernel, KernelOperator, make_kernel, make_operator, with_origin
from lssvm_fast._progress import Progress
from lssvm_fast._resources import MEGABYTE, usable_memory
from lssvm_fast._validation import Floats, Indices, Rows, check_choice, check_count, check_flag, check_number, same_rows
from lssvm_fast.solvers._programmes import Programme, Solution, resumed
from lssvm_fast.solvers._smo import solve_programmes, warn_of_gap

PARAMETERS = {
    "C: float": "The weight of the errors against the smoothness of the model.",
    "nu: float": "In (0, 1]: at most this share of the rows are margin errors, and at least it are support vectors.",
    'gamma: float or {"scale", "auto"}': '"scale" is 1 / (n_features · variance of X), and "auto" is 1 / n_features.',
    "shrinking: bool": "Set aside rows that are far from the margin. They are all checked at the end.",
    "tol: float": "Stop when no pair of rows violates optimality by more than this, in float64.",
    "cache_size: float": "The most megabytes for keeping kernel columns, which only costly kernels do.",
    "max_iter: int": "The most steps for each problem. -1 means until converged, stalled or at the cap on work.",
    "epsilon: float": "Errors up to this size cost nothing.",
    'decision_function_shape: {"ovr", "ovo"}': "A column for each class, or for each pair of classes.",
    "break_ties: bool": "Break ties in the vote by the decision values, not by the order of the classes.",
    "random_state: int or RandomState": "Not used: the fit is deterministic.",
    "warm_start: bool": "Start from the last fit's solution, if that had `warm_start` and as many rows in each class.",
}
ATTRIBUTES = MODEL | {
    "dual_coef_: ndarray of shape (1, n_support) or (n_classes - 1, n_support)": (
        "In scikit-learn's layout; sparse if X was."
    ),
    "intercept_: ndarray of shape (n_problems,)": "One for each pair of classes, or just one.",
    "n_support_: ndarray": "The number of support vectors, for each class if there are classes.",
    "kkt_gap_: float": "The largest violation of optimality by a pair of rows, in float64, over all the problems.",
    "n_iter_: int or ndarray": "Two-variable steps, for each pair of classes if there are classes.",
    "fit_status_: int": "0 if `kkt_gap_` is at most `tol`, and 1 if not.",
    "shape_fit_: tuple": "The shape of the training X.",
}


def as_sparse(values: Any) -> Any:
    """In the sparse class that scikit-learn is set to return."""
    return (sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix)(values)


def _as_objects(X: Any) -> Any:
    """Strings, graphs and the like, which only a callable kernel understands; or None for a table of numbers."""
    if sparse.issparse(X) or len(getattr(X, "shape", ())) == 2:
        return None
    try:
        if (numbers := np.asarray(X)).dtype.kind in "biuf":
            return None if numbers.ndim == 2 else numbers
    except ValueError:  # ragged
        pass
    return np.fromiter(X, object, len(X))


class _Past(NamedTuple):
    """What a warm start needs of the last fit."""

    operator: KernelOperator
    X: Rows
    solutions: list[Solution]


_pasts: WeakKeyDictionary["SupportVectorModel", _Past] = WeakKeyDictionary()


class SupportVectorModel(KernelModel):
    gamma: Any
    degree: int
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    verbose: bool
    warm_start: bool
    n_iter_: Any
    _sums_to_zero = True  # the coefficients of each problem

    def _training_rows(self, X: Any) -> Rows:
        if callable(self.kernel) and (objects := _as_objects(X)) is not None:
            return objects
        return super()._training_rows(X)

    def _evaluate(self, X: Any, finish: Any) -> Any:
        if self.__sklearn_is_fitted__() and len(self.shape_fit_) != 2 and (objects := _as_objects(X)) is not None:
            return self._expansion()(objects, finish)
        return super()._evaluate(X, finish)

    def _solve(
        self, X: Rows, weights: Floats, programmes: Iterable[Programme], count: int = 1
    ) -> tuple[Kernel, list[Solution]]:
        if isinstance(self.gamma, str):
            check_choice(self.gamma, "gamma, unless a number,", ("scale", "auto"))
        else:
            check_number(self.gamma, "gamma", 0, closed=True)
        tol, shrinking = check_number(self.tol, "tol", 0), check_flag(self.shrinking, "shrinking")
        cache_bytes = min(check_number(self.cache_size, "cache_size", 0) * MEGABYTE, usable_memory() / 4)
        limit = None if check_count(self.max_iter, "max_iter", -1) == -1 else int(self.max_iter)
        counted = X if self._is_precomputed or weights.all() else X[weights.nonzero()[0]]
        kernel = make_kernel(counted, self.kernel, self.gamma, self.degree, self.coef0)
        kernel = with_origin(kernel, counted) if self._sums_to_zero else kernel
        warm, past = check_flag(self.warm_start, "warm_start"), _pasts.pop(self, None)
        same = past is not None and past.operator.kernel.same_as(kernel) and same_rows(past.X, X)
        rows = X.copy() if warm and kernel.gamma is not None and not same else X
        operator = past.operator if past and same else make_operator(kernel, rows)
        if warm and past and len(past.solutions) == count:
            programmes = map(partial(resumed, same_kernel=same), programmes, past.solutions)
        with Progress(check_flag(self.verbose, "verbose"), type(self).__name__) as progress:
            solved = solve_programmes(operator, programmes, count, tol, limit, progress, shrinking, cache_bytes)
            if warm:
                _pasts[self] = past = _Past(operator, past.X if past and same else rows, list(solved))
            solutions = [solution.compact() for solution in (past.solutions if warm and past else solved)]
        worst = max(solutions, key=lambda solution: solution.gap)
        warn_of_gap(worst.gap, tol, limit, worst.steps)
        self.kkt_gap_, self.fit_status_ = max(worst.gap, 0.0), int(worst.gap > tol)
        return kernel, solutions

    def _set_model(self, kernel: Kernel, X: Rows, support: Indices, coef: Floats, intercepts: Any) -> None:
        self._set_kernel(kernel)
        self.support_, self.shape_fit_ = support.astype(np.int32), X.shape
        self.support_vectors_ = np.empty((0, 0)) if self._is_precomputed else X[support]
        self.dual_coef_, self.intercept_ = coef, np.array(intercepts, np.float64)
        if not (np.isfinite(coef).all() and np.isfinite(self.intercept_).all()):
            raise ValueError("The dual coefficients or intercepts are not finite. Scale X, or change the parameters.")
        if sparse.issparse(X):
            self.support_vectors_ = as_sparse(self.support_vectors_)
            self.dual_coef_ = coef if callable(self.kernel) else as_sparse(coef)

    def _set_single_problem(self, kernel: Kernel, X: Rows, solution: Solution, intercept: float) -> None:
        coef = np.bincount(solution.rows, solution.coef, X.shape[0]).astype(np.float64)
        support = np.flatnonzero(coef)
        self._set_model(kernel, X, support, coef[None, support], [intercept])
        self.n_support_, self.n_iter_ = np.array([len(support)], np.int32), solution.steps
        self._return_to_origin(kernel)

    def _dense_dual_coef(self) -> Floats:
        return self.dual_coef_.toarray() if sparse.issparse(self.dual_coef_) else self.dual_coef_

    def _coefficient_rows(self) -> tuple[Floats, Indices | None]:
        return self._dense_dual_coef(), None

    def _problem_values(self, rows: Any) -> Any:
        """From a row for each segment and output to a row for each problem."""
        return rows

    def _outputs_from(self, sums: Floats) -> Floats:
        return sums[0, 0] + self.intercept_[0]

    @property
    def coef_(self) -> Any:
        """The weight of each feature in each problem, for the linear kernel. Read-only."""
        weights = self._problem_values(self._linear_weights())
        if sparse.issparse(self.support_vectors_):
            weights = as_sparse(weights)
        (weights.data if sparse.issparse(weights) else weights).flags.writeable = False
        return weights
