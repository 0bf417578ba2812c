"""The plans of `solver="auto"` and `"pcg"`, as a pure function from what is known to what to do next.

The routes are looked at in order. Each passes, asks for a low-rank factor to be measured, or gives a plan. If a plan
fails, the routes after it get their turn. `executor.py` does the measuring and the solving.
"""

import math
from collections.abc import Callable

from lssvm_fast._exact.costs import LEAST_STEPS, ON_THE_FLY, Costs
from lssvm_fast._exact.low_rank_plans import HOPE, low_rank_step
from lssvm_fast._exact.steps import LEAST_PATIENCE, Known, OldFactor, Plan, Step

TINY = 200  # rows; up to here a whole factor takes less time than CG's Python, so neither CG nor float32 is tried
SMALL = 512  # rows; up to here, measuring a low-rank factor costs more than a direct solve

# Where ‖K‖ is at most so many ridges, the condition number is at most 11, and CG needs about so many steps.
DOMINANT_RIDGE, DOMINANT_STEPS = 10, 8
DOMINANT_PATIENCE = 30  # about four times DOMINANT_STEPS, so only a kernel that is not definite runs out of it
OLD_FACTOR_PATIENCE = 2  # times the forecast, which is a bound for exact arithmetic
DOUBLE_FACTOR_PATIENCE = 100  # it needs one or two steps, unless rounding has spoiled it
MEASURING_ROUNDS = 10  # of Python, that a look at a low-rank factor and its first growth take (fitted)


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
    rival = min(costs.primal, costs.single_primal)
    return low_rank_step(costs, known, rival) if rival > short_run else None


def _single_primal(costs: Costs, known: Known) -> Step | None:
    if not (_has_primal(costs, known) and costs.single_primal < costs.primal):
        return None
    return Plan("primal", single=True, patience=LEAST_PATIENCE)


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
    rival = min(costs.single_factor, costs.double_factor)
    if costs.iterating(LEAST_STEPS, 0, costs.facts.memory).cost > HOPE * rival:  # as with hundreds of targets
        return None
    return low_rank_step(costs, known, rival)


def _single_factor(costs: Costs, known: Known) -> Step | None:
    if _is_small(costs) or not costs.single_factor < costs.double_factor:
        return None
    products = costs.iterating_on_factor(costs.single_factor_steps, True).products
    each_step = costs.iterating_on_factor(LEAST_PATIENCE, True).cost / LEAST_PATIENCE
    return Plan("new factor", True, products, patience=max(LEAST_PATIENCE, costs.double_factor / each_step))


def _last_resort(costs: Costs, known: Known) -> Step | None:
    """All in float64: a whole factor if it fits, and otherwise CG for as long as it takes."""
    if not costs.fits(single=False):
        return low_rank_step(costs, known, math.inf, is_last=True)
    return Plan("new factor", products=costs.direct_check, patience=None if known.direct else DOUBLE_FACTOR_PATIENCE)


def _indefinite(costs: Costs, known: Known) -> Step | None:
    return Plan("ldl") if known.indefinite else None


ROUTES: tuple[Callable[[Costs, Known], Step | None], ...] = (
    _dominant_ridge,
    _low_rank_before_primal,
    _single_primal,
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
