"""The solvers that a caller can ask for by name. Each is that algorithm, never another."""

from collections.abc import Callable, Iterator

import numpy as np

from lssvm_fast import _svm
from lssvm_fast._exact.bordered import FLR_BYTES, flr_corrector
from lssvm_fast._exact.executor import Executor
from lssvm_fast._exact.steps import Plan
from lssvm_fast._kernels import not_definite
from lssvm_fast._linalg import BiasElimination, Corrector, Modified, Refinement, SymmetricMatrix
from lssvm_fast._validation import UNLIMITED, Floats

ADVICE = 'solver="auto" needs far less, and so do the sparse models; or raise max_memory.'
PLAIN_STEPS = 50  # that plain CG is taken to need, when deciding whether to store K
ETA_TOL = 1e-3  # at most: every correction uses η, so it must be good however loose tol is
SMO_BYTES = 16 * 2**20  # a working set's square in float64, with room to grow


def _require(executor: Executor, solver: str, needed: float) -> None:
    executor.budget.less(needed, f'solver="{solver}" on {executor.system.size:,} rows', ADVICE)


def _cholesky(executor: Executor) -> Iterator[Corrector]:
    _require(executor, "cholesky", SymmetricMatrix.bytes_for(executor.system.size))
    plan = Plan("old factor" if executor.has_exact_factor() else "new factor")
    corrector = executor.corrector(plan)
    if corrector is None:
        raise not_definite("cholesky")
    yield corrector


def _classical_cg(executor: Executor) -> Corrector:
    """The paper's two solves for a free bias, eqs. 16 and 17. They share each pass over K."""
    system, state = executor.system, executor.state
    Z = Modified(system.matrix, system.ridge)
    elimination: BiasElimination | None = None

    def correct(residual: Floats, goals: Floats) -> Floats | None:
        nonlocal elimination
        scales = state.figure_scales
        if elimination is None:  # the first round solves for η too
            length = system.norms(system.ones[None])
            residual = np.vstack([residual, system.ones])
            goals = np.append(goals, min(state.tol, ETA_TOL) * length)
            scales = np.append(scales, 1 / length)
        solved = state.run_cg(Z, residual, goals, figure_scales=scales)
        if solved is None:
            return None
        elimination = elimination or BiasElimination(solved[-1].copy(), "free")
        return elimination.split(solved[: system.count])[0]

    return correct


def _cg(executor: Executor) -> Iterator[Corrector]:
    system, state, costs = executor.system, executor.state, executor.costs
    products = costs.iterating(PLAIN_STEPS, 0, costs.facts.memory, may_be_single=False).products
    executor.keep_only(products)
    kernel_product = executor.kernel_product(products)
    if system.bias == "free":
        yield _classical_cg(executor)
    else:
        matrix = system.with_bias(kernel_product)
        yield lambda residual, goals: state.run_cg(matrix, residual, goals)
    if state.broke_down and not system.operator.is_definite:
        raise not_definite("cg")


def _flr(executor: Executor) -> Iterator[Corrector]:
    _require(executor, "flr", FLR_BYTES * executor.system.size**2)
    executor.keep_only()
    yield flr_corrector(executor.system, executor.state)


def _record_smo(state: Refinement, records: Floats, target_size: float, worst_other: float) -> float:
    """Returns the target's last relative residual."""
    size = state.system.targets.shape[1]
    steps, entries, spreads = records.reshape(-1, 3).T
    is_last_at_its_step = np.diff(steps, append=np.inf) > 0
    kept = is_last_at_its_step & (steps > 0)
    if not kept.any():
        return 0.0
    figures, work = spreads[kept] * np.sqrt(size) / target_size, entries[kept] / size**2
    state.record(np.maximum(figures, worst_other), work, steps[kept].astype(np.intp))
    state.products += round(work[-1])
    return float(figures[-1])


def _smo(executor: Executor) -> Iterator[Corrector]:
    system, state = executor.system, executor.state
    stored = 8 * system.size**2 if system.operator.calls_python else 0
    _require(executor, "smo", stored + min(SMO_BYTES, 8 * system.size**2))
    executor.keep_only()

    def correct(residual: Floats, goals: Floats) -> Floats:
        correction = np.zeros_like(residual)
        figures = state.norms / state.sizes
        for target in np.flatnonzero(system.norms(residual) > goals).tolist():
            # Residuals that all lie within this gap of each other have a norm below the goal.
            gap = float(goals[target] / np.sqrt(system.size))
            steps_each = (state.max_iter - state.steps) // (len(goals) - target)
            settings = _svm.Settings(gap, None if state.max_iter == UNLIMITED else steps_each)
            programme = _svm.lssvm_programme(residual[target], system.ridge)
            (solution,) = _svm.solve_programmes(system.operator, [programme], 1, settings, state.progress)
            correction[target] = solution.coef
            figures[target] = 0  # the targets take turns, and the history is of the worst
            figures[target] = _record_smo(state, solution.history, state.sizes[target], figures.max())
        return correction

    yield correct


# Each yields its one corrector. If that fails, it may go on to raise an error that says why.
NAMED_SOLVERS: dict[str, Callable[[Executor], Iterator[Corrector]]] = {
    "cholesky": _cholesky,
    "cg": _cg,
    "flr": _flr,
    "smo": _smo,
}
