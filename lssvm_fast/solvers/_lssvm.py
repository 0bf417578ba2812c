"""Solve an exact LS-SVM with a named solver, and hold the answer to what "converged" promises."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import _core
from lssvm_fast._progress import SILENT, Progress
from lssvm_fast._resources import require_memory
from lssvm_fast._validation import Floats
from lssvm_fast.solvers._costs import Costs, triangle_bytes
from lssvm_fast.solvers._direct import direct_corrector, factor_of, flr_corrector
from lssvm_fast.solvers._plans import Planner, Workspace
from lssvm_fast.solvers._programmes import lssvm_programme
from lssvm_fast.solvers._refinement import UNLIMITED, Corrector, Refinement
from lssvm_fast.solvers._smo import solve_programmes
from lssvm_fast.solvers._system import LSSVMSystem, not_definite

SOLVERS = ("auto", "cholesky", "cg", "pcg", "flr", "smo")
LOOSEST_FLOOR = 1e-4
ADVICE = 'solver="auto" needs far less, and so do the sparse models; or raise max_memory.'


@dataclass(frozen=True)
class LSSVMSolution:
    coef: Floats  # a row for each target
    intercepts: Floats
    solver: str
    steps: int
    products: int
    history: Floats
    residual: float
    shortfall: str  # why it has not converged, or ""

    def warn(self) -> None:
        if self.shortfall:
            warnings.warn(self.shortfall, ConvergenceWarning, stacklevel=4)


def _cholesky(system: LSSVMSystem, workspace: Workspace, costs: Costs) -> Corrector:
    needed = triangle_bytes(system.size, False) + costs.vector_bytes
    require_memory(needed, costs.memory + costs.vector_bytes, f'solver="cholesky" on {system.size:,} rows', ADVICE)
    factor, workspace.stored, workspace.low_rank = workspace.factor, None, None
    if factor is None or factor.array.itemsize == 4 or not np.array_equal(workspace.factor_ridge, system.ridge):
        factor = workspace.factor = None
        factor = workspace.factor = factor_of(system, False)
        workspace.factor_ridge = system.ridge
    if factor is None:
        raise not_definite("cholesky")
    return direct_corrector(system, _core.CholeskySolve(factor))


def _plain_cg(system: LSSVMSystem, state: Refinement, costs: Costs) -> Corrector:
    """The paper's CG in float64. A free bias takes its two solves, eqs. 16 and 17, which share each pass over K."""
    require_memory(
        costs.vector_bytes, costs.memory + costs.vector_bytes, f"CG on {system.size:,} rows", "Raise max_memory."
    )
    if costs.iterating(50, 0, costs.memory, singles=False)[1].stored:
        system.kernel_product = system.operator.triangle()
    if system.bias != "free":
        matrix = system.with_bias(system.kernel_product)
        return lambda residual, goals: state.run_cg(matrix, residual, goals)
    matrix, ones = _core.Modified(system.kernel_product, system.ridge), system.ones[None]
    eta: list[Floats] = []

    def correct(residual: Floats, goals: Floats) -> Floats | None:
        scales = state.figure_scales
        if not eta:
            length = system.norms(ones)
            residual, goals = np.vstack([residual, ones]), np.append(goals, min(state.tol, 1e-3) * length)
            scales = np.append(scales, 1 / length)
        if (solved := state.run_cg(matrix, residual, goals, figure_scales=scales)) is None:
            return None
        if not eta:
            eta.append(solved[-1])
        v = solved[: system.count]
        return v - v.sum(axis=1, keepdims=True) / eta[0].sum() * eta[0]

    return correct


def _smo(system: LSSVMSystem, state: Refinement) -> Corrector:
    def correct(residual: Floats, goals: Floats) -> Floats:
        correction = np.zeros_like(residual)
        for target in np.flatnonzero(system.norms(residual) > goals).tolist():
            # Residuals that all lie within this gap of each other have a norm below the goal.
            gap = float(goals[target] / np.sqrt(system.size))
            limit = None if state.max_iter == UNLIMITED else (state.max_iter - state.steps) // (len(goals) - target)
            programme = lssvm_programme(residual[target], system.ridge)
            (solution,) = solve_programmes(system.operator, [programme], 1, gap, limit, state.progress)
            correction[target] = solution.coef
            state.record(solution.steps, np.append(solution.history, solution.gap) * system.scales[target])
        return correction

    return correct


def _plans(
    solver: str, system: LSSVMSystem, state: Refinement, workspace: Workspace, memory: float
) -> Iterator[tuple[str, Corrector]]:
    if solver in ("auto", "pcg"):
        yield from Planner(system, state, workspace, memory).plans(direct=solver == "auto")
        return
    costs = Costs(system, state.tol, memory)
    if solver == "cholesky":
        yield solver, _cholesky(system, workspace, costs)
        return
    workspace.stored = workspace.low_rank = workspace.factor = None  # a warm start's, which the rest cannot use
    if solver == "flr":
        require_memory(
            48 * system.size**2 + costs.vector_bytes, memory, f'solver="flr" on {system.size:,} rows', ADVICE
        )
        yield solver, flr_corrector(system, state)
    elif solver == "smo":
        stored = 8 * system.size**2 * (system.operator.kernel.name == "callable")
        require_memory(stored + costs.vector_bytes, memory, f'solver="smo" on {system.size:,} rows', ADVICE)
        yield solver, _smo(system, state)
    else:
        yield solver, _plain_cg(system, state, costs)
        if state.broke_down and not system.operator.kernel.is_definite:
            raise not_definite("cg")


def _is_settled(system: LSSVMSystem, state: Refinement) -> bool:
    if state.converged or state.figure >= LOOSEST_FLOOR:
        return state.converged
    return bool((state.norms <= np.maximum(state.goals, system.rounding_floor(state.x))).all())


@np.errstate(all="ignore")  # a plan that overflows fails the residual's check
def solve_lssvm(
    system: LSSVMSystem,
    workspace: Workspace,
    solver: str,
    tol: float,
    max_iter: int | None,
    memory: float,
    start: Floats | None = None,
    progress: Progress = SILENT,
) -> LSSVMSolution:
    state = Refinement(system, tol, max_iter, start, progress)
    used, settled = "none" if solver == "auto" else solver, state.converged
    plans = _plans(solver, system, state, workspace, memory)
    while not settled and state.steps < state.max_iter and (plan := next(plans, None)):
        used = plan[0]
        state.attempt(plan[1])
        settled = _is_settled(system, state)
        del plan  # its matrices must go before the next plan's are built
    shortfall = ""
    if not settled:
        cause = "the system is too ill-conditioned for this solver. Scaling the features, or a lower C, usually helps"
        if state.steps >= state.max_iter:
            cause = f"max_iter={max_iter} was reached"
        shortfall = f"The LS-SVM stopped at a relative residual of {state.figure:.2g}, above tol={tol:g}: {cause}."
    intercepts = system.intercepts(state.x)
    coef = state.x * system.scales[:, None]
    if not (_core.all_finite(coef) and _core.all_finite(intercepts)):
        raise ValueError("The model's coefficients overflow. Scale y, or lower C.")
    return LSSVMSolution(coef, intercepts, used, state.steps, state.products, state.history, state.figure, shortfall)
