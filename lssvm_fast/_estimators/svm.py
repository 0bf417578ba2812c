"""What the five SVMs share: scikit-learn's parameters and its layout of the fitted attributes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config

from lssvm_fast._estimators.base import KernelModel
from lssvm_fast._estimators.derived import derived, forget, frozen
from lssvm_fast._estimators.docstrings import MODEL
from lssvm_fast._kernels import Kernel, KernelOperator, make_kernel, takes_matrix
from lssvm_fast._machine import MEGABYTE, usable_memory
from lssvm_fast._progress import Progress
from lssvm_fast._svm import (
    Programme,
    Settings,
    Shortfall,
    Solution,
    pair_values,
    resumed,
    solve_programmes,
    warn_of_gap,
)
from lssvm_fast._validation import (
    Floats,
    Indices,
    Rows,
    all_finite,
    check_choice,
    check_count,
    check_flag,
    check_number,
    dense,
    rows_at,
)

CACHE_SHARE = 1 / 4  # of the machine's memory, at most: people pass a huge cache_size to mean "plenty"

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
    "probability: bool": "Give `predict_proba` too, from held-out outputs. It changes nothing else.",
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


def _new_operator(kernel: Kernel, rows: Rows) -> KernelOperator:
    return kernel.operator(rows)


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

    def _training_rows(self, X: Any) -> Rows:
        objects = _as_objects(X) if callable(self.kernel) else None
        return super()._training_rows(X) if objects is None else objects

    def _evaluate(self, X: Any, finish: Any, doubts: Any = None) -> Any:
        was_fitted_to_objects = "shape_fit_" in self.__dict__ and len(self.shape_fit_) != 2
        objects = _as_objects(X) if was_fitted_to_objects else None
        return super()._evaluate(X, finish, doubts) if objects is None else self._expansion()(objects, finish)

    def _settings(self) -> Settings:
        max_iter = check_count(self.max_iter, "max_iter", -1)
        cache_bytes = check_number(self.cache_size, "cache_size", 0) * MEGABYTE
        return Settings(
            tol=check_number(self.tol, "tol", 0),
            max_iter=None if max_iter == -1 else max_iter,
            shrinking=check_flag(self.shrinking, "shrinking"),
            cache_bytes=min(cache_bytes, CACHE_SHARE * usable_memory()),
        )

    def _progress(self) -> Progress:
        return Progress(check_flag(self.verbose, "verbose"), type(self).__name__)

    def _make_kernel(self, X: Rows, weights: Floats) -> Kernel:
        if isinstance(self.gamma, str):
            check_choice(self.gamma, "gamma, unless a number,", ("scale", "auto"))
        else:
            check_number(self.gamma, "gamma", 0, closed=True)
        counted = X if takes_matrix(self.kernel) or weights.all() else X[weights.nonzero()[0]]
        kernel = make_kernel(counted, self.kernel, self.gamma, self.degree, self.coef0)
        return kernel.with_origin(counted) if self._sums_to_zero else kernel

    def _solve_warm(
        self,
        kernel: Kernel,
        X: Rows,
        programmes: Iterable[Programme],
        count: int,
        settings: Settings,
        progress: Progress,
    ) -> list[Solution]:
        """Any last solution gives a start. Its gradient counts only while its operator is still the one in use."""
        if kernel.has_formula:
            operator = derived(self, "operator", _new_operator, kernel, frozen(X.copy()))
        else:
            operator = kernel.operator(X)
        last: list[Solution] = derived(self, "solutions", list)
        if len(last) == count:
            programmes = (resumed(*pair, operator) for pair in zip(programmes, last, strict=True))
        last[:] = list(solve_programmes(operator, programmes, count, settings, progress))
        return last

    def _solve(
        self, X: Rows, weights: Floats, programmes: Iterable[Programme], count: int = 1
    ) -> tuple[Kernel, list[Solution]]:
        settings = self._settings()
        kernel = self._make_kernel(X, weights)
        with self._progress() as progress:
            solved: Iterable[Solution]
            if check_flag(self.warm_start, "warm_start"):
                solved = self._solve_warm(kernel, X, programmes, count, settings, progress)
            else:
                forget(self)
                solved = solve_programmes(kernel.operator(X), programmes, count, settings, progress)
            solutions = [solution.compact() for solution in solved]
        return kernel, solutions

    def _set_gap(self, worst: Shortfall) -> None:
        self.kkt_gap_ = max(worst.gap, 0.0)
        self.fit_status_ = int(worst.gap > self.tol)
        if self.fit_status_:
            warn_of_gap(worst, self._settings())

    def _set_model(self, kernel: Kernel, X: Rows, support: Indices, coef: Floats, intercepts: Floats) -> None:
        if not (all_finite(coef) and all_finite(intercepts)):
            raise ValueError("The dual coefficients or intercepts are not finite. Scale X, or change the parameters.")
        self._set_kernel(kernel)
        self.shape_fit_ = X.shape
        self.support_ = support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if kernel.takes_matrix else rows_at(X, support)
        self.dual_coef_ = coef
        self.intercept_ = intercepts
        if sparse.issparse(X):
            self.support_vectors_ = as_sparse(self.support_vectors_)
            self.dual_coef_ = as_sparse(coef) if kernel.has_formula else coef

    def _set_single_problem(self, kernel: Kernel, X: Rows, solution: Solution) -> None:
        self._set_gap(Shortfall(solution.gap, solution.steps))
        support, coef = solution.by_row(X.shape[0])
        self._set_model(kernel, X, support, coef[None], np.array([solution.intercept]))
        self.n_support_ = np.array([len(support)], np.int32)
        self.n_iter_ = solution.steps
        self._return_to_origin(kernel)

    @staticmethod
    def _layout(dual_coef: Any, n_support: Any) -> tuple[Floats, Indices | None]:
        """With more than two classes, each class's vectors are a segment."""
        return dense(dual_coef), np.append(0, n_support.cumsum()) if len(n_support) > 2 else None

    def _outputs_from(self, sums: Floats) -> Floats:
        return sums[0, 0] + self.intercept_[0]

    @property
    def coef_(self) -> Any:
        """The weight of each feature in each problem, for the linear kernel. Read-only."""
        weights = pair_values(self._linear_weights(), max(len(self.n_support_), 2))
        if sparse.issparse(self.support_vectors_):
            weights = as_sparse(weights)
        return frozen(weights)
