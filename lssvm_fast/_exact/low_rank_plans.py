"""The shape of a low-rank preconditioner: its rank, its precision, and the sparse factor of its remainder.

Forecasts of CG's steps are rough. So a plan also says after how many steps a larger sparse factor would have been
cheaper. If CG's rate shows that it will need more, the planner is asked again, with that rate as a fact.
"""

import math
from typing import NamedTuple

from lssvm_fast._exact.costs import MOST_RANK, Costs, Shape
from lssvm_fast._exact.spectrum import Sketch
from lssvm_fast._exact.steps import LEAST_PATIENCE, Known, Measure, Plan, Step
from lssvm_fast._kernels import SINGLE_ROUNDING
from lssvm_fast._linalg import RANK_UNIT, SINGLE_SHIFT, LowRank

COARSE_STEPS = 15  # at least, while the remainder is large: a sample misses the few close pairs of a narrow kernel
MOST_CANCELLATION = 0.5  # of the ridge, that float32 may get wrong: at 1, the preconditioner could turn indefinite
RANK_STEP = 1.3  # between the ranks that are compared
HOPE = 0.9  # of a rival's cost, must be beaten: forecasts of CG's steps err on the hopeful side
LONG_RUN, LONG_RUN_HOPE = 60, 0.65  # steps, from which they err more
WORTHWHILE = 0.95  # of the best cost so far; a smaller gain is within the forecast's error
# Smooth kernels beat the forecast. So while the spread is large, a look is taken if it costs under this share.
CHEAP_LOOK, LARGE_SPREAD = 0.012, 10

NEIGHBOURHOODS = (256, 512, 768, 1024, 1536, 2048)  # the sizes that are compared; a quarter of each is whole panels
ROWS_PER_NEIGHBOUR = 8  # at least: with fewer, the groups' factors cost more than a whole one
STIFFNESS_SHARE = 0.03  # of a low-rank factor's remainder, is a cautious guess at K's stiffness: 0.02 to 0.3 were seen
SLOWNESS_STEP, MOST_SLOWNESS_STEPS = 1.5, 7  # the misses of a forecast that are tried, in finding a plan's patience
MOST_SLOWNESS = 4  # that one run is taken to show: CG often starts slowly, or not at all, and then speeds up


class Forecast(NamedTuple):
    cost: float
    steps: float
    shape: Shape


def _neighbourhoods(costs: Costs, sketch: Sketch, least: int) -> list[int]:
    """The sizes that this system allows."""
    facts = costs.facts
    if not facts.has_distances or (sketch.single and facts.least_ridge < SINGLE_SHIFT):  # that would swamp the ridge
        return []
    return [size for size in NEIGHBOURHOODS if least <= size <= facts.size / ROWS_PER_NEIGHBOUR]


class _Forecaster:
    def __init__(self, costs: Costs, sketch: Sketch, least_neighbourhood: int) -> None:
        self.costs = costs
        self.sketch = sketch
        self._may_be_alone = not least_neighbourhood
        self._sizes = _neighbourhoods(costs, sketch, least_neighbourhood)
        self._stiff_costs = costs.given(stiffness=STIFFNESS_SHARE * sketch.remainder) if self._sizes else costs

    def _is_single_at(self, rank: int) -> bool:
        return self.sketch.single and _suits_single(self.costs, self.sketch.cancelling_at(rank))

    def of(self, rank: int, neighbourhood: int) -> Forecast:
        costs = self._stiff_costs if neighbourhood else self.costs
        shape = Shape(rank, self._is_single_at(rank), neighbourhood)
        steps = costs.low_rank_steps(self.sketch.spread_at(rank), neighbourhood)
        return Forecast(costs.iterating_on_low_rank(shape, steps).cost, steps, shape)

    def best(self, rank: int) -> Forecast:
        """At this rank: with no sparse factor, or with the best size of neighbourhood for one."""
        alone = self.of(rank, 0)
        best = alone._replace(cost=math.inf)
        if rank and (alone.steps > COARSE_STEPS or not self._may_be_alone):
            for size in self._sizes:
                forecast = self.of(rank, size)
                if not forecast.cost < best.cost:  # the cost falls, and then rises
                    break
                best = forecast
        return min(alone, best) if self._may_be_alone else best

    def promising_rank(self, rival: float) -> int:
        """The rank at which growing and then iterating is forecast to cost least; the present one if none beats it.

        Larger and larger ranks are tried. Until one gains, the largest that is a cheap look stands in for the best.
        """
        costs, sketch = self.costs, self.sketch
        without_growth = min(HOPE * rival, self.best(sketch.rank).cost)
        best_cost, best_rank, rank = without_growth, sketch.rank, sketch.rank
        has_found_gain = False
        while best_rank < _farthest_rank(sketch) or not has_found_gain:
            rank = RANK_UNIT * max(1, math.ceil(RANK_STEP * rank / RANK_UNIT))
            single = self._is_single_at(rank)
            growing = costs.growing(sketch.rank if single == sketch.single else 0, rank, single)
            fits = LowRank.bytes_for(costs.size, rank, single) <= costs.facts.memory
            if not fits or rank > MOST_RANK * costs.size or growing > best_cost:
                break
            cost = (growing + self.best(rank).cost) / WORTHWHILE  # a handicap, against the best so far
            is_cheap_look = sketch.spread > LARGE_SPREAD and growing < CHEAP_LOOK * without_growth
            if cost < best_cost:
                best_cost, best_rank, has_found_gain = cost, rank, True
            elif is_cheap_look and not has_found_gain:
                best_rank = rank
        return min(best_rank, _farthest_rank(sketch))


def _farthest_rank(sketch: Sketch) -> int:
    """A forecast is trusted for one doubling."""
    return 2 * max(sketch.rank, RANK_UNIT)


def _suits_single(costs: Costs, cancelling: float) -> bool:
    """Woodbury's identity cancels, by as much as K's trace is larger than the ridge.

    For a kernel of distances the remainder may stay large, and then counts beside the ridge: that gives `cancelling`.
    """
    facts = costs.facts
    counts_remainder = facts.has_distances and facts.least_ridge >= SINGLE_SHIFT
    ratio = min(cancelling, facts.trace_over_ridge) if counts_remainder else facts.trace_over_ridge
    return costs.single_error < math.inf and SINGLE_ROUNDING * ratio < MOST_CANCELLATION


def _patience(costs: Costs, sketch: Sketch, chosen: Forecast, rival: float) -> float:
    """The steps still to go at which starting again, with the rival or with a larger sparse factor, costs less.

    For the latter, it supposes the forecast to be too hopeful by more and more, until the larger factor wins.
    """
    rank, _, neighbourhood = chosen.shape
    spent = costs.building(chosen.shape)
    for_rival = chosen.steps * rival / (chosen.cost - spent)
    if not rank or not _neighbourhoods(costs, sketch, neighbourhood + 1):
        return for_rival
    for attempt in range(1, MOST_SLOWNESS_STEPS):
        slower = costs.given(slowness=costs.facts.slowness * SLOWNESS_STEP**attempt)
        forecaster = _Forecaster(slower, sketch, neighbourhood + 1)
        going_on = forecaster.of(rank, neighbourhood)
        if forecaster.best(rank).cost < HOPE * (going_on.cost - spent):
            return min(going_on.steps, for_rival)
    return for_rival


def low_rank_step(costs: Costs, known: Known, rival: float, is_last: bool = False) -> Step | None:
    """Grow a low-rank factor while that is forecast to repay itself, and use it if that beats the `rival` cost.

    If it `is_last`, nothing comes after it. So it keeps to float64, and never gives up.
    """
    sketch, may_be_single = known.sketch, not (is_last or known.single_failed)
    single = may_be_single and _suits_single(costs, sketch.cancelling if sketch else 0)
    if sketch is None or (sketch.single and not single):
        return Measure(0, single)
    if known.slowness != 1 or known.sparse_failed:
        costs = costs.given(
            slowness=known.slowness, has_distances=costs.facts.has_distances and not known.sparse_failed
        )
    forecaster = _Forecaster(costs, sketch, known.least_neighbourhood)
    if sketch.can_grow and (rank := forecaster.promising_rank(rival)) > sketch.rank:
        return Measure(rank, sketch.single)
    chosen = forecaster.best(sketch.rank)
    if not chosen.cost < rival * (LONG_RUN_HOPE if chosen.steps > LONG_RUN else HOPE):
        return None
    patience = math.inf if is_last else max(LEAST_PATIENCE, _patience(costs, sketch, chosen, rival))
    steps = max(chosen.steps, COARSE_STEPS) if sketch.remainder > costs.facts.least_ridge else chosen.steps
    products = costs.iterating_on_low_rank(chosen.shape, steps, may_be_single).products
    return Plan("low rank", sketch.single, products, patience, chosen.shape.neighbourhood, may_be_single)


def with_known_error(costs: Costs, sketch: Sketch, plan: Plan) -> Plan:
    """A sparse factor shows how far float32's errors really grow, which is often far less than they might."""
    steps = max(costs.low_rank_steps(sketch.spread, plan.neighbourhood), COARSE_STEPS)
    shape = Shape(sketch.rank, plan.single, plan.neighbourhood)
    return plan._replace(products=costs.iterating_on_low_rank(shape, steps, plan.may_be_single).products)


def second_chance(costs: Costs, known: Known, plan: Plan, steps_to_go: float | None) -> Known | None:
    """What is known once this plan has failed, if another low-rank plan could do better.

    With `steps_to_go`, it was only too slow. Any other failure in float32 may be its rounding.
    """
    sketch = known.sketch
    if plan.inverse != "low rank" or sketch is None:
        return None
    if steps_to_go is None and plan.single and costs.facts.has_distances:
        return known._replace(single_failed=True)
    if steps_to_go is None:
        return known._replace(sparse_failed=True, least_neighbourhood=0) if plan.neighbourhood else None
    if known.sparse_failed or not _neighbourhoods(costs, sketch, plan.neighbourhood + 1):
        return None
    slowness = steps_to_go / costs.low_rank_steps(sketch.spread, plan.neighbourhood)
    slowness = min(slowness, MOST_SLOWNESS * known.slowness)
    return known._replace(slowness=slowness, least_neighbourhood=plan.neighbourhood + 1)
