"""Carrying out the planner's steps: building matrices and factors, and freeing those that are no longer wanted."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lssvm_fast._exact.bordered import ldl_corrector
from lssvm_fast._exact.costs import Costs, Facts, Products
from lssvm_fast._exact.low_rank_plans import second_chance, with_known_error
from lssvm_fast._exact.planning import TINY, after_failure, next_step
from lssvm_fast._exact.spectrum import Sketch, sketch_of
from lssvm_fast._exact.steps import Known, Measure, OldFactor, Plan
from lssvm_fast._exact.system import LSSVMSystem
from lssvm_fast._kernels import SINGLE_ROUNDING, KernelOperator, not_definite
from lssvm_fast._linalg import (
    GROUPS_PER_NEIGHBOURHOOD,
    Cholesky,
    Corrector,
    LowRank,
    Matrix,
    Operator,
    OuterProduct,
    Refinement,
    SymmetricMatrix,
    cholesky_work,
    shifted_cholesky,
    woodbury,
)
from lssvm_fast._machine import RATES, Budget, thread_count
from lssvm_fast._validation import Floats, dense

ADVICE = "Raise max_memory, or use SparseLSSVMClassifier or SparseLSSVMRegressor."
# Of n times K's diagonal. A definite kernel fails by rounding alone, and a slightly larger ridge then gives a factor
# to refine with.
SHIFTS = (0, 1e-15, 1e-13, 1e-11)
SINGLE_SHARE = 1 / 4  # of the memory, at most, goes to float32 rows
NOISE_MARGIN = 2  # a round must end well above its noise, or the last one just misses the goal and needs another
AIM = 0.9  # of the goal, so that the true residual passes where CG's running one does


class KeptFactor(NamedTuple):
    factor: Cholesky
    ridge: Floats


@dataclass
class Workspace:
    """What solves have built for one kernel matrix. It holds for any C, weights, targets and bias."""

    operator: KernelOperator
    stored: SymmetricMatrix | None = None  # K
    low_rank: LowRank | None = None
    whole: KeptFactor | None = None


def measure_facts(system: LSSVMSystem, tol: float, memory: float) -> Facts:
    operator = system.operator
    affords_single = system.size > TINY and operator.single_bytes <= SINGLE_SHARE * memory
    allows_single = affords_single and operator.allows_single
    trace_over_ridge = float((np.abs(operator.diagonal) / system.ridge).sum()) if allows_single else math.inf
    return Facts(
        size=system.size,
        targets=system.count,
        tol=tol,
        memory=memory - operator.single_bytes if allows_single else memory,
        least_ridge=system.least_ridge,
        most_ridge=system.most_ridge,
        bound=operator.bound,
        trace_over_ridge=trace_over_ridge,
        entry_cost=operator.entry_cost,
        allows_single=allows_single,
        linear_form=operator.linear_form,
        has_distances=operator.has_distances and allows_single,
        threads=thread_count(),
    )


class Executor:
    """Each method first frees what its plan does not use, so that the planner's counts of bytes hold."""

    def __init__(self, system: LSSVMSystem, state: Refinement, workspace: Workspace, budget: Budget) -> None:
        self.system = system
        self.state = state
        self.workspace = workspace
        self.budget = budget
        self.costs = Costs(measure_facts(system, state.tol, budget.left), RATES)

    def correctors(self, direct: bool) -> Iterator[tuple[str, Corrector]]:
        """Each with its plan's name. The next is asked for only once the one before it has failed and is let go."""
        known = Known(direct, old_factor=self._old_factor())
        while chosen := next_step(self.costs, known):
            route, step = chosen
            if isinstance(step, Measure):
                known = known._replace(route=route, sketch=self._measure(step, known.sketch))
                continue
            if step.inverse == "ldl" and not direct:
                raise not_definite("pcg")
            corrector = self.corrector(step, known.sketch)
            steps_to_go = None
            if corrector is None:
                seems_indefinite = step.inverse == "new factor"
            else:
                yield step.name, corrector
                del corrector
                seems_indefinite = self.state.broke_down and not self.system.operator.is_definite
                steps_to_go = self.state.steps_to_go
            if wiser := second_chance(self.costs, known, step, steps_to_go):
                known = wiser._replace(route=route)
                continue
            known = after_failure(known, route, seems_indefinite, self._old_factor())

    def _old_factor(self) -> OldFactor | None:
        kept = self.workspace.whole
        if kept is None or kept.factor.nbytes > self.costs.facts.memory:
            return None
        ratios = self.system.ridge / kept.ridge
        return OldFactor(kept.factor.single, max(ratios.max(), 1) / min(ratios.min(), 1) - 1)

    def has_exact_factor(self) -> bool:
        return self._old_factor() == OldFactor(single=False, spread=0)

    def keep_only(self, products: Products | None = None, low_rank: bool = False, whole: bool = False) -> None:
        workspace = self.workspace
        if workspace.stored is not None and products != Products(workspace.stored.single, stored=True):
            workspace.stored = None
        if self.system.matrix is not workspace.stored:  # it may hold an earlier plan's K, or its X
            self.system.matrix = self.system.operator.product()
        if not low_rank:
            workspace.low_rank = None
        if not whole:
            workspace.whole = None
        self.budget.make_room(SymmetricMatrix.bytes_for(self.system.size))

    def _measure(self, step: Measure, earlier: Sketch | None) -> Sketch:
        workspace, memory = self.workspace, self.costs.facts.memory

        def bytes_at(rank: int) -> float:
            assert workspace.low_rank is not None
            return LowRank.bytes_for(self.system.size, max(rank, workspace.low_rank.rank), workspace.low_rank.single)

        if workspace.low_rank is None or (workspace.low_rank.single and not step.single) or bytes_at(0) > memory:
            workspace.low_rank, earlier = LowRank(self.system.operator, step.single), None
        # A stored K may serve the plan that comes of this, so it stays while there is room.
        products = None
        if workspace.stored is not None and workspace.stored.nbytes + bytes_at(step.rank) <= memory:
            products = Products(workspace.stored.single, stored=True)
        self.keep_only(products, low_rank=True)

        if step.rank > workspace.low_rank.rank and not workspace.low_rank.grow(step.rank, self.system.ridge):
            assert earlier is not None
            return earlier._replace(can_grow=False)
        return sketch_of(workspace.low_rank, self.system.ridge, earlier)

    def kernel_product(self, products: Products) -> Operator:
        if not products.stored:
            return self.system.operator.product(products.single)
        if self.workspace.stored is None:
            self.workspace.stored = self.system.operator.matrix(products.single)
        if not products.single:  # it serves the checks too
            self.system.matrix = self.workspace.stored
        return self.workspace.stored

    def _new_factor(self, single: bool, products: Products) -> Cholesky | None:
        operator, ridge = self.system.operator, self.system.ridge
        if products.stored:
            self.kernel_product(products)
        stored = self.workspace.stored

        def build() -> SymmetricMatrix:
            if stored is None:
                return operator.with_ridge(ridge, single)
            Z = stored.copy(single)
            Z.add_diagonal(ridge)
            return Z

        shifts = SHIFTS if operator.is_definite and not single else SHIFTS[:1]
        factor = shifted_cholesky(build, operator.diagonal, (operator.size * shift for shift in shifts))
        self.workspace.whole = KeptFactor(factor, ridge) if factor else None
        return factor

    def _inverse(self, plan: Plan) -> Operator | None:
        """Of Z, or None if the plan's way of making it fails."""
        operator, ridge, workspace = self.system.operator, self.system.ridge, self.workspace
        if plan.inverse == "diagonal":
            return LowRank(operator, single=False).preconditioner(ridge)
        if plan.inverse == "low rank":
            assert workspace.low_rank is not None
            if plan.neighbourhood:
                return workspace.low_rank.preconditioner_with_remainder(ridge, plan.neighbourhood)
            return workspace.low_rank.preconditioner(ridge)
        if plan.inverse == "primal":
            X = Matrix.from_array(dense(operator.linear_rows()), plan.single)
            if not plan.single:  # it serves the checks too
                self.system.matrix = OuterProduct(X)
            return woodbury(X, ridge)
        if plan.inverse == "old factor":
            assert workspace.whole is not None
            return workspace.whole.factor.inverse
        factor = self._new_factor(plan.single, plan.products)
        return factor.inverse if factor else None

    def _single_error(self, inverse: Operator) -> float:
        """As `Costs.single_error` forecasts it. After the first round, a residual is all noise."""
        noise = np.random.default_rng(0).standard_normal((1, self.system.size)) / math.sqrt(self.system.size)
        return NOISE_MARGIN * max(self.system.operator.single_noise(inverse(noise)[0]), SINGLE_ROUNDING)

    def _count_work(self, plan: Plan) -> None:
        """Of making the plan's inverse, and of each use, as `History` counts it."""
        size, low_rank, form = self.system.size, self.workspace.low_rank, self.system.operator.linear_form
        making, each_use = 0.0, 0.0
        if plan.inverse in ("new factor", "ldl"):
            making, each_use = cholesky_work(size), 1.0
        elif plan.inverse == "old factor":
            each_use = 1.0
        elif plan.inverse == "primal" and form is not None:  # XᵀX, where a product is 2 n d
            making, each_use = form.features / 4, 1.0
        elif low_rank is not None:  # n r² / 2 for F and again for FᵀF, and a small factor for each group of rows
            groups = GROUPS_PER_NEIGHBOURHOOD * size / plan.neighbourhood if plan.neighbourhood else 0
            making = low_rank.rank**2 / size + groups * plan.neighbourhood**3 / 6 / size**2
            each_use = 2 * (low_rank.rank + plan.neighbourhood) / size
        self.state.work += making
        self.state.inverse_work = each_use

    def corrector(self, plan: Plan, sketch: Sketch | None = None) -> Corrector | None:
        self.keep_only(plan.products, low_rank=plan.inverse == "low rank", whole=plan.inverse == "old factor")
        self._count_work(plan)
        if plan.inverse == "ldl":
            return ldl_corrector(self.system, self.budget)
        inverse = self._inverse(plan)
        if inverse is None:
            return None
        costs = self.costs
        if plan.neighbourhood:
            assert sketch is not None
            costs = costs.with_single_error(self._single_error(inverse))
            plan = with_known_error(costs, sketch, plan)
            self.keep_only(plan.products, low_rank=True)
        solve = self.system.inverse_with_bias(inverse)
        patience = plan.patience
        if patience is None:
            return lambda residual, goals: solve(residual)
        matrix = self.system.with_bias(self.kernel_product(plan.products))
        in_rounds = plan.products.single

        def correct(residual: Floats, goals: Floats) -> Floats | None:
            goals = self._round_goals(residual, AIM * goals, costs.round_gain) if in_rounds else AIM * goals
            return self.state.run_cg(matrix, residual, goals, solve, patience)

        return correct

    def _round_goals(self, residual: Floats, goals: Floats, gain: float) -> Floats:
        """Go the remaining way in equal rounds, each within float32's reach."""
        norms = self.system.norms(residual)
        unfinished = norms > goals
        remaining = float(np.min(goals[unfinished] / norms[unfinished]))
        rounds = math.ceil(math.log(remaining) / math.log(gain))
        return np.maximum(goals, norms * remaining ** (1 / rounds))
