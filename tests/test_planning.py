"""The planner, from facts alone. Nothing is solved here, and every instruction set's rates are tried."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lssvm_fast._exact.costs import Costs, Facts
from lssvm_fast._exact.planning import next_step
from lssvm_fast._exact.spectrum import Sketch
from lssvm_fast._exact.steps import Known, Measure, OldFactor, Plan
from lssvm_fast._kernels import LinearForm
from lssvm_fast._linalg import SymmetricMatrix
from lssvm_fast._machine.rates import RATE_TABLE

every_machine = pytest.mark.parametrize("rates", RATE_TABLE.values(), ids=RATE_TABLE)


def facts(size, C, **changes):
    plain = Facts(size, 1, 1e-8, 1e11, 1 / C, 1 / C, 1.0, size * C, entry_cost=20, allows_single=True)
    return plain._replace(**changes)


def plans(costs, power, direct=True, **known):
    """Each plan in turn if all fail, with the rank that it was given, for a spread that falls by this power."""
    known = Known(direct, **known)
    while chosen := next_step(costs, known):
        route, step = chosen
        if isinstance(step, Measure):
            assert known.sketch is None or step.rank > known.sketch.rank or step.single != known.sketch.single
            spread = costs.facts.trace_over_ridge / 10 * (8 / max(step.rank, 8)) ** power
            known = known._replace(route=route, sketch=Sketch(step.rank, step.single, spread, power))
        else:
            yield step, known.sketch
            known = known._replace(route=route + 1, sketch=None)


@every_machine
@pytest.mark.parametrize(
    ("given_facts", "power", "inverse", "single"),
    [
        (facts(100, 1), 3, "new factor", False),
        (facts(2000, 1e-3), 1, "diagonal", False),
        (facts(20_000, 10), 3, "low rank", True),
        (facts(20_000, 1e6), 6, "low rank", False),
        (facts(5000, 1e3), 0.2, "new factor", True),
        (facts(5000, 1e3, allows_single=False), 0.2, "new factor", False),
        (facts(5000, 1e8), 0.2, "new factor", False),
        (facts(5000, 1e3, memory=1e7), 0.2, "low rank", True),
        (facts(5000, 1, linear_form=LinearForm(20, 100_000, False)), 1, "primal", False),
    ],
)
def test_the_first_plan(rates, given_facts, power, inverse, single):
    plan = next(plans(Costs(given_facts, rates), power))[0]
    assert (plan.inverse, plan.single) == (inverse, single)


@every_machine
def test_a_rough_kernel_gets_a_sparse_factor(rates):
    plan = next(plans(Costs(facts(30_000, 100, has_distances=True), rates), 1))[0]
    assert plan.name == "pcg-sparse-factor"


@every_machine
def test_gigabytes_are_stored_only_for_a_clear_gain(rates):
    costs = Costs(facts(60_000, 1), rates)
    on_the_fly = [costs.iterating(steps, 0, memory=0) for steps in range(1, 100)]
    chosen = [costs.iterating(steps, 0, memory=1e11) for steps in range(1, 100)]
    assert chosen[-1].products.stored
    for plain, found in zip(on_the_fly, chosen, strict=True):
        assert found.cost * 1.2 < plain.cost if found.products.stored else found == plain


@every_machine
def test_an_old_factor_is_used_only_for_a_nearby_ridge(rates):
    costs = Costs(facts(4000, 1e3), rates)
    assert next(plans(costs, 0.2, old_factor=OldFactor(True, 0.05)))[0].inverse == "old factor"
    assert next(plans(costs, 0.2, old_factor=OldFactor(True, 1e4)))[0].inverse == "new factor"


@every_machine
def test_only_an_indefinite_system_gets_ldl(rates):
    costs = Costs(facts(300, 1), rates)
    assert [plan.name for plan, _ in plans(costs, 1)] == ["cholesky"]
    assert [plan.name for plan, _ in plans(costs, 1, indefinite=True)] == ["cholesky", "ldl"]


@given(
    rates=st.sampled_from(list(RATE_TABLE.values())),
    size=st.integers(1, 300_000),
    log_C=st.integers(-6, 12),
    targets=st.sampled_from([1, 10, 500]),
    log_memory=st.floats(0, 11),
    power=st.floats(0.1, 8),
    direct=st.booleans(),
    has_distances=st.booleans(),
)
def test_every_plan_fits_in_memory_and_the_last_is_in_float64(
    rates, size, log_C, targets, log_memory, power, direct, has_distances
):
    costs = Costs(facts(size, 10.0**log_C, targets=targets, memory=10**log_memory, has_distances=has_distances), rates)
    chosen = list(plans(costs, power, direct))
    assert chosen == list(plans(Costs(costs.facts, rates), power, direct))
    for plan, sketch in chosen:
        needed = plan.products.stored * SymmetricMatrix.bytes_for(size, plan.products.single)
        if plan.inverse == "new factor":
            needed += SymmetricMatrix.bytes_for(size, plan.single)
        if plan.inverse == "low rank":
            needed += (
                size * ((3 if plan.neighbourhood else 1) * sketch.rank + plan.neighbourhood) * (4 if plan.single else 8)
            )
        assert needed <= costs.facts.memory
        assert direct or plan.name.startswith("pcg")
    last: Plan = chosen[-1][0]
    assert not last.single and not last.products.single
    assert last.inverse == "new factor" or last.patience == math.inf
