"""Fitting an exact LS-SVM, for the plain, the tuned and the robust estimators."""

from typing import Any

import numpy as np

from lssvm_fast._estimators.least_squares import LeastSquaresModel, TrainingSet
from lssvm_fast._estimators.targets import codes_of
from lssvm_fast._kernels import Kernel, make_kernel, with_origin
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._resources import memory_limit
from lssvm_fast._tuning.merging import merged
from lssvm_fast._tuning.sample import Fold, Sample
from lssvm_fast._validation import Floats, Indices, Rows, check_choice, check_count, check_flag, check_number
from lssvm_fast.solvers._lssvm import SOLVERS, LSSVMSolution, solve_lssvm
from lssvm_fast.solvers._plans import Workspace
from lssvm_fast.solvers._system import BIASES, LSSVMSystem


class ExactModel(LeastSquaresModel):
    bias: str
    solver: str
    tol: float
    max_iter: int | None
    max_memory: Any
    verbose: bool

    def _check_solver_parameters(self) -> None:
        check_choice(self.bias, "bias", BIASES)
        check_choice(self.solver, "solver", SOLVERS)
        check_number(self.tol, "tol", 0)
        check_flag(self.verbose, "verbose")
        if self.max_iter is not None:
            check_count(self.max_iter, "max_iter")
        if self.solver == "smo" and self.bias != "free":
            raise ValueError(f'solver="smo" needs bias="free", not {self.bias!r}.')

    def _make_kernel(self, X: Rows, sample_weights: Floats, gamma: Any) -> Kernel:
        kernel = make_kernel(X, self.kernel, gamma, self.degree, self.coef0, self.kernel_params, sample_weights)
        return with_origin(kernel, X) if self.bias == "free" else kernel

    def _distinct_rows(self, data: TrainingSet, folds: list[Fold] | None = None) -> tuple[Sample, Indices]:
        codes = codes_of(data.targets) if self._is_classifier else None
        parts = data.X, data.targets, data.weights, data.sample_weights, folds, self._is_precomputed
        return merged(Sample(*parts, np.ones(len(data.kept)), codes))

    def _own_rows(self, data: TrainingSet) -> Rows:
        """Rows that the caller cannot change later. A precomputed matrix is not kept, so it needs no copy."""
        return data.X if len(data.kept) < data.given_rows or self._is_precomputed else data.X.copy()

    def _solve(
        self,
        workspace: Workspace,
        targets: Floats,
        weights: Floats,
        C: float,
        start: Floats | None = None,
        progress: Progress = SILENT,
    ) -> LSSVMSolution:
        system = LSSVMSystem(workspace.operator, targets, weights, C, self.bias)
        memory = memory_limit(self.max_memory)
        return solve_lssvm(system, workspace, self.solver, self.tol, self.max_iter, memory, start, progress)

    def _set_solution(self, kernel: Kernel, rows: Rows, data: TrainingSet, solution: LSSVMSolution) -> None:
        vectors = np.empty((0, 0)) if self._is_precomputed else rows
        self._set_model(kernel, data.kept, vectors, solution.coef, solution.intercepts, data.flat)
        self._return_to_origin(kernel)
        self.n_iter_, self.n_products_, self.history_ = solution.steps, solution.products, solution.history
        self.solver_, self.residual_ = solution.solver, solution.residual
        solution.warn()
