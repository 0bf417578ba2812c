"""The plans of `solver="auto"` and `"pcg"`, as a pure function from what is known to what to do next.

The routes are looked at in order. Each passes, asks for a low-rank factor to be measured, or gives a plan. If a plan
fails, the routes after it get their turn. `executor.py` does the measuring and the solving.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from lssvm_fast._exact.costs import MOST_RANK, ON_THE_FLY, Costs, Products
from lssvm_fast._exact.spectrum import Sketch
from lssvm_fast._kernels import SINGLE_ROUNDING
from lssvm_fast._linalg import RANK_UNIT, LowRank

TINY = 200  # rows; up to here a whole factor takes less time than CG's Python, so neither CG nor float32 is tried
CACHED_ROWS = 200  # two float64 triangles of so many rows fit in a core's own 512 KB
SMALL = 512  # rows; up to here, measuring a low-rank factor costs more than a direct solve

# Where ‖K‖ is at most so many ridges, the condition number is at most 11, and CG needs about so many steps.
DOMINANT_RIDGE, DOMINANT_STEPS = 10, 8
COARSE_STEPS = 15  # at least, while the remainder is large: a sample misses the few close pairs of a narrow kernel
LEAST_PATIENCE = 20  # steps; a forecast of fewer is too rough to give up on
DOMINANT_PATIENCE = 30  # about four times DOMINANT_STEPS, so only a kernel that is not definite runs out of it
OLD_FACTOR_PATIENCE = 2  # times the forecast, which is a bound for exact arithmetic
DOUBLE_FACTOR_PATIENCE = 100  # it needs one or two steps, unless rounding has spoiled it

MOST_CANCELLATION = 0.5  # of the ridge, that float32 may get wrong: at 1, the preconditioner could turn indefinite
MEASURING_ROUNDS = 10  # of Python, that a look at a low-rank factor and its first growth take (fitted)
RANK_STEP = 1.3  # between the ranks that are compared
HOPE = 0.8  # of a rival's cost, must be beaten: forecasts of CG's steps err on the hopeful side
WORTHWHILE = 0.95  # of the best cost so far; a smaller gain is within the forecast's error
# Smooth kernels beat the forecast. So while the spread is large, a look is taken if it costs under this share.
CHEAP_LOOK, LARGE_SPREAD = 0.012, 10


class OldFactor(NamedTuple):
    """A whole factor of the same K with another ridge, which is still a preconditioner."""

    single: bool
    spread: float  # of the ratios of the two ridges, which bounds that of the preconditioned eigenvalues


class Known(NamedTuple):
    direct: bool  # whether plans other than preconditioned CG are allowed
    route: int = 0  # those before it have had their turn
    old_factor: OldFactor | None = None
    sketch: Sketch | None = None
    indefinite: bool = False


class Measure(NamedTuple):
    """Have a low-rank factor of at least this rank and precision, and sketch it."""

    rank: int
    single: bool


class Plan(NamedTuple):
    inverse: str  # of Z, exact or not: "diagonal", "low rank", "primal", "old factor", "new factor" or "ldl"
    single: bool = False  # its precision
    products: Products = ON_THE_FLY  # for CG; and for the checks, if they are in float64
    patience: float | None = None  # CG's steps, after which the next plan would have been cheaper. None is no CG

    @property
    def name(self) -> str:
        """As `solver_` gives it."""
        if self.patience is None:
            return "cholesky" if self.inverse == "new factor" else self.inverse
        if self.inverse in ("old factor", "new factor"):
            return "pcg-float32-cholesky" if self.single else "pcg-float64-cholesky"
        return "pcg-low-rank" if self.products.stored else "pcg-matrix-free"


Step: TypeAlias = Measure | Plan


def _promising_rank(costs: Costs, sketch: Sketch, rival: float) -> int:
    """The rank at which growing and then iterating is forecast to cost least; the present one if none beats it."""

    def iterating(rank: int, spread: float) -> float:
        return costs.iterating_on_low_rank(rank, costs.low_rank_steps(spread), sketch.single).cost

    without_growth = min(HOPE * rival, iterating(sketch.rank, sketch.spread))
    best_cost, best_rank, rank = without_growth, sketch.rank, sketch.rank
    has_found_gain = False
    while True:
        rank = RANK_UNIT * max(1, math.ceil(RANK_STEP * rank / RANK_UNIT))
        growing = costs.growing(sketch.rank, rank, sketch.single)
        fits = LowRank.bytes_for(costs.size, rank, sketch.single) <= costs.facts.memory
        if not fits or rank > MOST_RANK * costs.size or growing > best_cost:
            return best_rank
        cost = (growing + iterating(rank, sketch.spread_at(rank))) / WORTHWHILE  # a handicap, against the best so far
        is_cheap_look = sketch.spread > LARGE_SPREAD and growing < CHEAP_LOOK * without_growth
        if cost < best_cost:
            best_cost, best_rank, has_found_gain = cost, rank, True
        elif is_cheap_look and not has_found_gain:
            best_rank = rank


def _low_rank(costs: Costs, sketch: Sketch | None, rival: float, may_be_single: bool = True) -> Step | None:
    """Grow a low-rank factor while that is forecast to repay itself, and use it if that beats the `rival` cost."""
    # Woodbury's identity cancels, by as much as K's trace is larger than the ridge.
    cancellation = SINGLE_ROUNDING * costs.facts.trace_over_ridge
    single = may_be_single and costs.single_error < math.inf and cancellation < MOST_CANCELLATION
    if sketch is None or (sketch.single and not single):
        return Measure(0, single)
    if sketch.can_grow and (goal := _promising_rank(costs, sketch, rival)) > sketch.rank:
        farthest = 2 * max(sketch.rank, RANK_UNIT)  # the forecast is trusted for one doubling
        return Measure(min(goal, farthest), sketch.single)
    steps = costs.low_rank_steps(sketch.spread)
    cost = costs.iterating_on_low_rank(sketch.rank, steps, sketch.single).cost
    if not cost < HOPE * rival:
        return None
    patience = max(LEAST_PATIENCE, steps * rival / cost)
    if sketch.is_coarse:
        steps = max(steps, COARSE_STEPS)
    products = costs.iterating_on_low_rank(sketch.rank, steps, sketch.single, may_be_single).products
    return Plan("low rank", sketch.single, products, patience)


def _has_primal(costs: Costs, known: Known) -> bool:
    return known.direct and costs.primal < math.inf


def _is_small(costs: Costs) -> bool:
    return costs.size <= SMALL and costs.fits(single=False)


def _dominant_ridge(costs: Costs, known: Known) -> Step | None:
    facts = costs.facts
    if facts.size <= TINY or facts.bound * facts.size >= DOMINANT_RIDGE * facts.least_ridge:
        return None
    if _has_primal(costs, known):
        return None
    products = costs.iterating(DOMINANT_STEPS, 0, facts.memory).products
    return Plan("diagonal", products=products, patience=DOMINANT_PATIENCE)


def _low_rank_before_primal(costs: Costs, known: Known) -> Step | None:
    """Only where the primal costs more than a short run of CG would, with its measuring."""
    if not _has_primal(costs, known):
        return None
    short_run = LEAST_PATIENCE * costs.product(ON_THE_FLY) + MEASURING_ROUNDS * costs.rates.python_round
    return _low_rank(costs, known.sketch, costs.primal) if costs.primal > short_run else None


def _primal(costs: Costs, known: Known) -> Step | None:
    return Plan("primal") if _has_primal(costs, known) else None


def _old_factor(costs: Costs, known: Known) -> Step | None:
    old = known.old_factor
    if old is None or _is_small(costs):
        return None
    steps = costs.single_factor_steps + costs.digits * math.sqrt(old.spread)
    cost, products = costs.iterating_on_factor(steps, old.single)
    if cost >= min(costs.single_factor, costs.double_factor):
        return None
    return Plan("old factor", old.single, products, patience=OLD_FACTOR_PATIENCE * steps)


def _low_rank_before_factor(costs: Costs, known: Known) -> Step | None:
    if _is_small(costs):
        return None
    return _low_rank(costs, known.sketch, min(costs.single_factor, costs.double_factor))


def _single_factor(costs: Costs, known: Known) -> Step | None:
    if _is_small(costs) or not costs.single_factor < costs.double_factor:
        return None
    products = costs.iterating_on_factor(costs.single_factor_steps, True).products
    each_step = costs.iterating_on_factor(LEAST_PATIENCE, True).cost / LEAST_PATIENCE
    return Plan("new factor", True, products, patience=max(LEAST_PATIENCE, costs.double_factor / each_step))


def _last_resort(costs: Costs, known: Known) -> Step | None:
    """All in float64: a whole factor if it fits, and otherwise CG for as long as it takes."""
    if not costs.fits(single=False):
        return _low_rank(costs, known.sketch, math.inf, may_be_single=False)
    # While both stay in a core's own cache, copying K for the checks is quicker than computing it again.
    keeps_K = costs.size <= CACHED_ROWS and costs.fits(single=False, copies=2)
    products = Products(single=False, stored=keeps_K)
    return Plan("new factor", products=products, patience=None if known.direct else DOUBLE_FACTOR_PATIENCE)


def _indefinite(costs: Costs, known: Known) -> Step | None:
    return Plan("ldl") if known.indefinite else None


ROUTES: tuple[Callable[[Costs, Known], Step | None], ...] = (
    _dominant_ridge,
    _low_rank_before_primal,
    _primal,
    _old_factor,
    _low_rank_before_factor,
    _single_factor,
    _last_resort,
    _indefinite,
)


def next_step(costs: Costs, known: Known) -> tuple[int, Step] | None:
    """The first route that has something to do, and what that is. None means that every route has had its turn."""
    for route in range(known.route, len(ROUTES)):
        if (step := ROUTES[route](costs, known)) is not None:
            return route, step
    return None


def after_failure(known: Known, route: int, seems_indefinite: bool, old_factor: OldFactor | None) -> Known:
    """Only the last resort's breakdown shows that K is indefinite. Before it, float32 or a poor factor may be why."""
    return Known(known.direct, route + 1, old_factor, indefinite=seems_indefinite and ROUTES[route] is _last_resort)
