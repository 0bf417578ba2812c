"""The plans of `solver="auto"` and `"pcg"`: which to try, and in which order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels import KernelOperator
from lssvm_fast._resources import require_memory, serial_blas
from lssvm_fast._validation import Floats, Rows
from lssvm_fast.solvers._costs import ON_THE_FLY, PYTHON_CALL, SINGLE_ROUNDING, Costs, Products, triangle_bytes
from lssvm_fast.solvers._direct import direct_corrector, factor_of, ldl_corrector
from lssvm_fast.solvers._low_rank import LowRank, woodbury
from lssvm_fast.solvers._refinement import Corrector, Refinement
from lssvm_fast.solvers._system import LSSVMSystem, not_definite

TINY = 200  # rows; up to here, nothing beats a direct solve
SMALL = 512  # rows; up to here, choosing a plan costs more than a direct solve


@dataclass
class Workspace:
    """What a solve built that a later one on the same kernel matrix can use."""

    operator: KernelOperator
    stored: _core.SymmetricMatrix | None = None
    low_rank: LowRank | None = None
    factor: _core.SymmetricMatrix | None = None
    factor_ridge: Floats = field(default_factory=lambda: np.empty(0))


class Planner:
    """Yields named correctors. Each is asked for only once the one before it has failed."""

    def __init__(self, system: LSSVMSystem, state: Refinement, workspace: Workspace, memory: float) -> None:
        self.system, self.state, self.workspace, self.operator = system, state, workspace, system.operator
        self.costs, self.memory = Costs(system, state.tol, memory), memory
        self.indefinite = False

    def plans(self, direct: bool) -> Iterator[tuple[str, Corrector]]:
        """Without `direct`, only forms of preconditioned CG."""
        costs, system = self.costs, self.system
        require_memory(costs.vector_bytes, self.memory, f"An exact LS-SVM on {system.size:,} rows", self.ADVICE)
        fits = triangle_bytes(system.size, False) <= costs.memory
        primal = costs.primal() if direct else math.inf
        if system.size > TINY and primal == math.inf and self.operator.bound * system.size < 10 * costs.ridge:
            # The ridge dominates, so CG needs few steps whatever the kernel.
            yield from self._with_low_rank_of(LowRank(self.operator, False), 8, 30)
        if primal < math.inf:
            if primal > 20 * costs.product(ON_THE_FLY) + 10 * PYTHON_CALL:
                yield from self._with_low_rank(primal)
            yield from self._primal()
        if not (fits and system.size <= SMALL):
            yield from self._with_old_factor()
            single, double = costs.factoring(True), costs.factoring(False)
            yield from self._with_low_rank(min(single, double))
            if single < double:
                yield from self._with_factor(True, False)
        if fits:
            yield from self._with_factor(False, direct)
        else:
            yield from self._with_low_rank(math.inf, last_resort=True)
        if self.indefinite:
            if not direct:
                raise not_definite("pcg")
            self._release()
            yield "ldl", ldl_corrector(system, costs.memory)

    ADVICE = "Raise max_memory, or use SparseLSSVMClassifier or SparseLSSVMRegressor."

    def _release(self, stored: bool = True, low_rank: bool = True) -> None:
        self.workspace.factor = None
        if stored:
            self.workspace.stored, self.system.kernel_product = None, self.operator.product()
        if low_rank:
            self.workspace.low_rank = None

    def _kernel_product(self, products: Products) -> _core.Operator:
        workspace = self.workspace
        if workspace.stored is None or not products.stored or (workspace.stored.array.itemsize == 4) != products.single:
            workspace.stored, self.system.kernel_product = None, self.operator.product()
            if not products.stored:
                return self.operator.product(products.single)
            workspace.stored = self.operator.triangle(products.single)
        if not products.single:
            self.system.kernel_product = workspace.stored
        return workspace.stored

    def _pcg(
        self, name: str, products: Products, inverse: _core.Operator, patience: float
    ) -> Iterator[tuple[str, Corrector]]:
        matrix = self.system.with_bias(self._kernel_product(products))
        preconditioner = self.system.inverse_with_bias(inverse)

        def correct(residual: Floats, goals: Floats) -> Floats | None:
            goals = 0.9 * goals
            if products.single:  # go the remaining way in equal rounds, each within float32's reach
                norms = self.system.norms(residual)
                remaining = float(np.min(goals[norms > goals] / norms[norms > goals]))
                rounds = math.ceil(math.log(remaining) / math.log(self.costs.round_gain))
                goals = np.maximum(goals, norms * remaining ** (1 / rounds))
            return self.state.run_cg(matrix, residual, goals, preconditioner, patience)

        yield name, correct

    def _primal(self) -> Iterator[tuple[str, Corrector]]:
        """With K = F Fᵀ, Woodbury's identity is the solve in the primal."""
        self._release()
        features: Rows = self.operator.features
        factor = _core.Matrix.from_array(features.toarray() if sparse.issparse(features) else features)
        if inverse := woodbury(factor, self.system.ridge):
            yield "primal", direct_corrector(self.system, inverse)

    def _with_old_factor(self) -> Iterator[tuple[str, Corrector]]:
        """A factor for another C, or other weights, is still a preconditioner."""
        factor, costs = self.workspace.factor, self.costs
        if factor is not None and factor.array.nbytes <= costs.memory:
            single, ratios = factor.array.itemsize == 4, self.system.ridge / self.workspace.factor_ridge
            spread = max(ratios.max(), 1) / min(ratios.min(), 1) - 1
            steps = costs.single_factor_steps + costs.digits * math.sqrt(spread)
            cost, products = costs.iterating_on_factor(steps, single)
            if cost < min(costs.factoring(True), costs.factoring(False)):
                name = f"pcg-float{32 if single else 64}-cholesky"
                yield from self._pcg(name, products, _core.CholeskySolve(factor), 2 * steps)
        self.workspace.factor = None

    def _with_factor(self, single: bool, direct: bool) -> Iterator[tuple[str, Corrector]]:
        workspace, system, costs = self.workspace, self.system, self.costs
        products = costs.iterating_on_factor(costs.single_factor_steps, True)[1] if single else ON_THE_FLY
        self._release(stored=not products.stored)
        source = self._kernel_product(products) if products.stored else None
        assert source is None or isinstance(source, _core.SymmetricMatrix)
        workspace.factor, workspace.factor_ridge = factor_of(system, single, source), system.ridge
        if workspace.factor is None:
            self.indefinite = not single
        elif direct:
            yield "cholesky", direct_corrector(system, _core.CholeskySolve(workspace.factor))
        else:
            # Go on for as long as a float64 factor would take.
            step = costs.iterating_on_factor(10, single)[0] / 10
            name, steps = f"pcg-float{32 if single else 64}-cholesky", max(20, costs.factoring(False) / step)
            yield from self._pcg(name, products, _core.CholeskySolve(workspace.factor), steps if single else 100)

    def _with_low_rank(self, rival: float, last_resort: bool = False) -> Iterator[tuple[str, Corrector]]:
        """Grow the factor while that is expected to repay itself, and use it if that beats the `rival` cost."""
        costs, ridge, workspace = self.costs, self.system.ridge, self.workspace
        # Woodbury's identity cancels, by as much as the trace of K is larger than the ridge.
        cancellation = SINGLE_ROUNDING * float((np.abs(self.operator.diagonal) / ridge).sum())
        single = not last_resort and costs.single_error < math.inf and cancellation < 0.5
        if workspace.low_rank is None or (workspace.low_rank.single and not single):
            self._release(stored=last_resort)
            workspace.low_rank = LowRank(self.operator, single)
        low_rank = workspace.low_rank
        if costs.low_rank_bytes(low_rank.rank, low_rank.single) > costs.memory:
            low_rank = workspace.low_rank = LowRank(self.operator, single)
        steps = self._grow(low_rank, rival)
        cost = costs.iterating_on_low_rank(low_rank.rank, steps, low_rank.single)[0]
        if cost < rival:
            plan = self._with_low_rank_of(low_rank, steps, max(20, steps * rival / cost), not last_resort)
            del low_rank
            yield from plan
            self.indefinite = last_resort and self.state.broke_down and not self.operator.kernel.is_definite

    def _with_low_rank_of(
        self, low_rank: LowRank, steps: float, patience: float, singles: bool = True
    ) -> Iterator[tuple[str, Corrector]]:
        if low_rank.remainder.mean() > self.costs.ridge:
            steps = max(steps, 15)  # a sample misses the few close pairs that slow CG on a narrow kernel
        products = self.costs.iterating_on_low_rank(low_rank.rank, steps, low_rank.single, singles)[1]
        if inverse := low_rank.preconditioner(self.system.ridge):
            yield from self._pcg("pcg-low-rank" if products.stored else "pcg-matrix-free", products, inverse, patience)

    def _grow(self, low_rank: LowRank, rival: float) -> float:
        """Returns the expected number of CG steps at the rank reached."""
        costs, ridge, single = self.costs, self.system.ridge, low_rank.single
        earlier_rank, earlier_spread = 0, 0.0
        while True:
            with serial_blas():
                rank, (spread, left) = low_rank.rank, low_rank.probe(ridge)
            # The spread falls as a power of the rank.
            power = max(1.5, 1.5 * math.log(left) / math.log(max(rank, 8) / (rank + 64)))
            if earlier_rank and min(spread, earlier_spread) > 0:
                power = min(max(math.log(earlier_spread / spread) / math.log(rank / earlier_rank), 1.0), 6.0)
            goal = self._promising_rank(rank, spread, min(power, 8), single, rival)
            stored = self.workspace.stored
            if stored is not None and stored.array.nbytes + costs.low_rank_bytes(goal, single) > costs.memory:
                del stored
                self._release(low_rank=False)
            if goal == rank or not low_rank.grow(min(goal, max(128, 2 * rank)), ridge):
                return costs.low_rank_steps(spread)
            earlier_rank, earlier_spread = rank, spread

    def _promising_rank(self, rank: int, spread: float, power: float, single: bool, rival: float) -> int:
        costs, goal, candidate = self.costs, rank, rank
        # Forecasts err on the hopeful side, and the growth is wasted if the rival wins after all.
        best = first = min(0.8 * rival, costs.iterating_on_low_rank(rank, costs.low_rank_steps(spread), single)[0])
        while (candidate := 64 * math.ceil(max(1.3 * candidate, 64) / 64)) <= costs.size / 2:
            growing = costs.growing(rank, candidate, single)
            if growing > best or costs.low_rank_bytes(candidate, single) > costs.memory:
                break
            steps = costs.low_rank_steps(spread * (max(rank, 8) / candidate) ** power)
            if (cost := growing + costs.iterating_on_low_rank(candidate, steps, single)[0]) < 0.95 * best:
                best, goal = cost / 0.95, candidate
            elif best == first and spread > 10 and growing < 0.012 * first:
                goal = candidate  # smooth kernels beat the forecast, so look further while that is cheap
        return goal
