"""Solve an exact LS-SVM, and hold the answer to what "converged" promises."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast._exact.costs import vector_bytes
from lssvm_fast._exact.executor import ADVICE, Executor, Workspace
from lssvm_fast._exact.named import NAMED_SOLVERS
from lssvm_fast._exact.system import LSSVMSystem
from lssvm_fast._linalg import Corrector, History, Refinement, cholesky_work
from lssvm_fast._machine import Budget
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._validation import Floats, all_finite
from lssvm_fast._warn import warn

SOLVERS = ("auto", "cholesky", "cg", "pcg", "flr", "smo")
LOOSEST_FLOOR = 1e-4  # a larger residual never counts as converged, even where float64 can do no better


class Settings(NamedTuple):
    bias: str
    solver: str
    tol: float
    max_iter: int | None
    budget: Budget


class LSSVMSolution(NamedTuple):
    coef: Floats  # a row for each target
    intercepts: Floats
    solver: str
    steps: int
    products: int
    history: History
    residual: float
    shortfall: str  # why it has not converged, or ""

    def as_direct(self) -> "LSSVMSolution":
        """For a start that needed no step, since it came from a whole factor."""
        history = History(np.ones(1, np.intp), np.array([cholesky_work(self.coef.shape[1])]), np.array([self.residual]))
        return self._replace(solver="cholesky", steps=1, history=history)

    def warn_if_short(self) -> None:
        if self.shortfall:
            warn(self.shortfall, ConvergenceWarning)


def _correctors(executor: Executor, solver: str) -> Iterator[tuple[str, Corrector]]:
    if solver in NAMED_SOLVERS:
        return ((solver, corrector) for corrector in NAMED_SOLVERS[solver](executor))
    return executor.correctors(direct=solver == "auto")


def _is_settled(system: LSSVMSystem, state: Refinement) -> bool:
    """Converged; or stuck at the level of float64's rounding."""
    if state.converged or state.figure >= LOOSEST_FLOOR:
        return state.converged
    return bool((state.norms <= np.maximum(state.goals, system.rounding_floor(state.x))).all())


def _shortfall(state: Refinement) -> str:
    cause = "the system is too ill-conditioned for this solver. Scale the features, or strengthen the penalty (lower C)"
    if state.steps >= state.max_iter:
        cause = f"max_iter={state.max_iter} was reached"
    return f"The LS-SVM stopped at a relative residual of {state.figure:.2g}, above tol={state.tol:g}: {cause}."


@np.errstate(all="ignore")  # a plan that overflows fails the residual's check
def solve_lssvm(
    workspace: Workspace,
    targets: Floats,
    weights: Floats,
    C: float,
    settings: Settings,
    start: Floats | None = None,
    progress: Progress = SILENT,
) -> LSSVMSolution:
    size = workspace.operator.size
    budget = settings.budget.less(vector_bytes(size, len(targets)), f"An exact LS-SVM on {size:,} rows", ADVICE)
    system = LSSVMSystem(workspace.operator, targets, weights, C, settings.bias)
    state = Refinement(system, settings.tol, settings.max_iter, start, progress)
    used = "none" if settings.solver == "auto" else settings.solver
    settled = state.converged
    if not settled:
        for name, corrector in _correctors(Executor(system, state, workspace, budget), settings.solver):
            used = name
            state.attempt(corrector)
            del corrector  # its matrices must go before the next plan's are built
            settled = _is_settled(system, state)
            if settled or state.steps >= state.max_iter:
                break

    intercepts = system.intercepts(state.x)
    coef = state.x * system.scales[:, None]
    if not (all_finite(coef) and all_finite(intercepts)):
        raise ValueError("The model's coefficients overflow. Scale y, or strengthen the penalty (lower C).")
    shortfall = "" if settled else _shortfall(state)
    history = state.history
    history.residuals[-1:], history.work[-1:] = state.figure, state.work  # it ends with the check
    return LSSVMSolution(coef, intercepts, used, state.steps, state.products, history, state.figure, shortfall)


def solve_by_target(
    workspace: Workspace, targets: Floats, weights: Floats, C: float | Floats, settings: Settings, start: Floats | None
) -> LSSVMSolution:
    """C may have a value for each target. The solver's figures are then those of the worst solve."""
    if isinstance(C, float):
        return solve_lssvm(workspace, targets, weights, C, settings, start)
    coef, intercepts, solutions = np.empty(targets.shape), np.empty(len(targets)), []
    for value in np.unique(C).tolist():
        own = value == C
        solution = solve_lssvm(workspace, targets[own], weights, value, settings, None if start is None else start[own])
        coef[own], intercepts[own] = solution.coef, solution.intercepts
        solutions.append(solution._replace(coef=coef, intercepts=intercepts))
    worst = max(solutions, key=lambda solution: (bool(solution.shortfall), solution.residual))
    return worst._replace(products=sum(solution.products for solution in solutions))
