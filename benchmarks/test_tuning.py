"""What each kind of tuning costs, beside one fit at the parameters that it chooses."""

from functools import cache, partial

import numpy as np
import pytest

from lssvm_fast import LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor
from lssvm_fast.bench._cases import generated

JOBS = {
    "7,900 rows": (7900, {}),
    "8,100 rows": (8100, {}),
    "15,000 rows": (15_000, {}),
    "ard, 2,000 rows": (2000, {"ard": True}),
    "weighting, 2,000 rows": (2000, {"weighting": "huber"}),
    "200 vectors, 1,000,000 rows": (1_000_000, {"max_support": 200}),
}
both = pytest.mark.parametrize("is_one_fit", [False, True], ids=["tuned", "one fit"])


@cache
def tuned(job):
    rows, options = JOBS[job]
    case = generated(rows, regression=True)
    return LSSVMRegressorCV(**options).fit(case.X, case.y), case


@both
@pytest.mark.parametrize("job", JOBS)
def test_tuning_beside_one_fit(race, job, is_one_fit):
    model, case = tuned(job)
    if is_one_fit:
        make = partial(SparseLSSVMRegressor, model.max_support) if model.max_support else LSSVMRegressor
        model = make(model.C_, gamma=model.gamma_)
    race(f"Tuned fit: {job}", "one fit" if is_one_fit else "lssvm_fast", is_one_fit, partial(model.fit, case.X, case.y))


@pytest.mark.parametrize("is_shared", [False, True], ids=["each", "shared"])
def test_a_C_for_each_target(race, is_shared):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 30))
    Y = np.tanh(X @ random.normal(size=(30, 1000)) / 4) + random.normal(size=(2000, 1000)) * np.logspace(-1, 0.7, 1000)
    model = LSSVMRegressorCV(np.logspace(-2, 3, 10), [0.02], C_per_target=not is_shared)
    race(
        "Tuned fit: 10 Cs for each of 1,000 targets",
        "one C for all" if is_shared else "lssvm_fast",
        is_shared,
        partial(model.fit, X, Y),
    )
