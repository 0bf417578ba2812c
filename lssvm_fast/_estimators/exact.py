"""Fitting an exact LS-SVM, for the plain, the tuned and the robust estimators."""

import math
from typing import Any

import numpy as np

from lssvm_fast._estimators.least_squares import LeastSquaresModel, TrainingSet
from lssvm_fast._exact import ADVICE, SOLVERS, LSSVMSolution, Settings, vector_bytes
from lssvm_fast._kernels import Kernel, footprint_of, make_kernel, takes_matrix
from lssvm_fast._linalg import BIASES, History
from lssvm_fast._machine import Budget, ThreadLimit
from lssvm_fast._tuning import Fold, Merged, Sample, merged
from lssvm_fast._validation import Floats, Rows, bytes_of, check_choice, check_count, check_flag, check_number, copied

MOST_COLUMN_RATIO = 1e4  # of two columns' sizes. Its square takes that many digits from xᵀz, and from the range of C
FREE_OF_PENALTY = 1e9  # C · total weight · variance: a column is scaled down only to here, which float64 can solve


class ExactModel(LeastSquaresModel):
    bias: str
    solver: str
    tol: float
    max_iter: int | None
    verbose: bool
    _history: dict[str, Any]  # a `History`. SMO's millions of steps take no room in it

    @property
    def history_(self) -> Floats:
        if "_history" not in self.__dict__:
            raise AttributeError("history_ is only available after an exact fit")
        return History(**self._history).by_step()

    @property
    def _kernel_choices(self) -> list[Any]:
        return [self.kernel]

    def _settings(self, budget: Budget) -> Settings:
        bias = check_choice(self.bias, "bias", BIASES)
        solver = check_choice(self.solver, "solver", SOLVERS)
        tol = check_number(self.tol, "tol", 0)
        max_iter = None if self.max_iter is None else check_count(self.max_iter, "max_iter")
        check_flag(self.verbose, "verbose")
        if solver == "smo" and bias != "free":
            raise ValueError(f'solver="smo" needs bias="free", not {bias!r}.')
        return Settings(bias, solver, tol, max_iter, budget)

    def _prepare_solves(
        self, data: TrainingSet, row_copies: float = 0, other_bytes: float = 0
    ) -> tuple[ThreadLimit, Settings]:
        """Refuse a fit that cannot keep to `max_memory`, before anything of its size is made.

        The solves' budget is what the rows, the threads and `other_bytes` leave. One copy of X is free: at first it is
        the kernel's, and once that has gone, the model's own.
        """
        budget = Budget.of(self.max_memory)
        settings = self._settings(budget)
        size, outputs = data.size, data.outputs
        job = f"{type(self).__name__} on {size:,} rows"
        footprint = max(footprint_of(kernel, data.X) for kernel in self._kernel_choices)
        row_bytes = footprint.held + bytes_of(data.X) * (data.is_copy + row_copies)
        held = other_bytes + max(row_bytes - bytes_of(data.X), 0)  # less the free copy
        budget.less(held + vector_bytes(size, outputs), job, ADVICE)  # each solve takes its vectors itself
        scratch = footprint.each_thread + 8 * size * outputs  # with its own sums of a product
        threads, budget = budget.less(held, job, ADVICE).for_threads(scratch, job, ADVICE)
        return threads, settings._replace(budget=budget)

    def _make_kernel(self, X: Rows, sample_weights: Floats, name: Any, gamma: Any, C: float) -> Kernel:
        kernel = make_kernel(X, name, gamma, self.degree, self.coef0, self.kernel_params, sample_weights)
        return self._conditioned(kernel, X, sample_weights, C)

    def _conditioned(self, kernel: Kernel, X: Rows, sample_weights: Floats, C: float) -> Kernel:
        """The form of it that keeps the most digits."""
        if self.bias == "free":
            kernel = kernel.with_origin(X)
        least_size = math.sqrt(FREE_OF_PENALTY / C / float(sample_weights.sum()))
        return kernel.with_even_columns(X, MOST_COLUMN_RATIO, least_size, may_move=self.bias == "free")

    def _distinct_rows(self, data: TrainingSet, folds: list[Fold] | None = None, nearly: bool = False) -> Merged:
        sample = Sample(
            X=data.X,
            targets=data.targets,
            weights=data.weights,
            sample_weights=data.sample_weights,
            copies=np.ones(data.size),
            repeats=np.ones(data.size, np.intp),
            folds=folds,
            codes=data.codes,
            is_multilabel=getattr(self, "_is_multilabel", False),
            is_matrix=takes_matrix(self.kernel),
        )
        return merged(sample, nearly)

    def _note_system(self, C: Any, data: TrainingSet, trust: Floats | None = None) -> None:
        """Keep what a regressor's deviations need. `trust` is a robust fit's weights."""

    def _set_solution(self, kernel: Kernel, data: TrainingSet, solution: LSSVMSolution, rows: Rows = None) -> None:
        """`rows` are a copy of the training rows that the model may keep, if there is one."""
        if kernel.takes_matrix:
            rows = np.empty((0, 0))
        elif rows is None:
            rows = data.X if data.size < data.given_rows else copied(data.X)
        self._set_model(kernel, data.kept, rows, solution.coef, solution.intercepts, data.flat)
        self._return_to_origin(kernel)
        self.solver_ = solution.solver
        self.residual_ = solution.residual
        self.n_iter_ = solution.steps
        self.n_products_ = solution.products
        self._history = solution.history._asdict()
        solution.warn_if_short()
