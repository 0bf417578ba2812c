"""Each plan of `solver="auto"` is reached, and keeps the promise."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import lssvm_residual, problem

from lssvm_fast import LSSVMRegressor
from lssvm_fast._exact import spectrum


@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
@pytest.mark.parametrize(
    ("plans", "rows", "features", "parameters"),
    [
        (["cholesky"], 200, 4, {}),
        (["cholesky"], 1200, 8, {"C": 1e7}),
        (["pcg-float32-cholesky"], 1500, 10, {"C": 1e3}),
        (["pcg-low-rank", "pcg-matrix-free"], 3000, 2, {"C": 10}),
        (["pcg-low-rank", "pcg-matrix-free"], 3000, 1, {"C": 1e5}),
        (["pcg-matrix-free"], 2000, 6, {"C": 10, "max_memory": 5}),
        (["primal"], 2000, 7, {"kernel": "linear", "C": 100}),
        (["ldl"], 500, 4, {"kernel": "sigmoid", "gamma": 2.0, "C": 10}),
        (["ldl"], 1500, 3, {"kernel": "poly", "coef0": -1.0, "C": 10}),
    ],
)
def test_plan(plans, rows, features, parameters, bias):
    X, y, signs = problem(rows, features)
    Y, weights = np.column_stack([y, signs]), np.linspace(0.5, 1.5, rows)
    model = LSSVMRegressor(bias=bias, **parameters).fit(X, Y, weights)
    assert model.solver_ in plans
    assert lssvm_residual(model, X, Y, weights) <= 1.2e-8
    assert bias != "free" or np.abs(model.dual_coef_.sum(0)).max() <= 1e-13 * np.abs(model.dual_coef_).sum()


def test_a_plan_that_stalls_gives_way(monkeypatch):
    monkeypatch.setattr(spectrum, "_probe", lambda low_rank, ridge: (0.0, 1.0))  # so a hopeless plan looks ideal
    X, y, _ = problem(1500, 8)
    model = LSSVMRegressor(C=1e3).fit(X, y)
    assert "cholesky" in model.solver_ and model.n_iter_ > 10 and lssvm_residual(model, X, y) <= 1e-8


@pytest.mark.parametrize("solver", ["auto", "pcg", "cg"])
@pytest.mark.parametrize("limit", [3, 12, 24])
def test_arrays_stay_within_max_memory(solver, limit):
    """Finer than test_memory.py can be, but blind to what C allocates."""
    X, y, _ = problem(2500, 6)
    tracemalloc.start()
    model = LSSVMRegressor(C=30, solver=solver, max_memory=limit).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= limit * 2**20 + X.nbytes and model.residual_ <= 1e-8


@pytest.mark.parametrize(
    "parameters", [{"solver": "cholesky"}, {"solver": "flr"}, {"kernel": "sigmoid", "gamma": 2.0}, {"max_memory": 0.01}]
)
def test_what_cannot_fit_is_refused(parameters):
    with pytest.raises(ValueError, match=r"needs [\d.,]+ MB of memory"):
        LSSVMRegressor(**{"max_memory": 4} | parameters).fit(*problem(2000)[:2])


@pytest.mark.parametrize(("rows", "features", "C"), [(200, 4, 1), (1500, 10, 1e3), (3000, 2, 10)])
def test_warm_starts_stay_right_whatever_changes(rows, features, C):
    X, y, signs = problem(rows, features)
    model = LSSVMRegressor(C=C, warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_ == 0
    assert lssvm_residual(model.set_params(C=1.5 * C).fit(X, y), X, y) <= 1e-8
    assert lssvm_residual(model.fit(X, signs), X, signs) <= 1e-8
    X[7] += 1
    assert lssvm_residual(model.fit(X, y), X, y) <= 1e-8
    assert lssvm_residual(model.set_params(gamma=0.2).fit(X, y), X, y) <= 1e-8
    assert lssvm_residual(model.fit(X[:-5], y[:-5]), X[:-5], y[:-5]) <= 1e-8


def test_a_warm_start_saves_steps():
    X, y, _ = problem(500)
    model = LSSVMRegressor(C=10, solver="cg", bias="none", warm_start=True).fit(X, y)
    cold = model.n_iter_
    assert model.set_params(C=10.01).fit(X, y).n_iter_ < 0.8 * cold


def test_prediction_goes_block_by_block():
    X, y, _ = problem(300, 40)
    model, many = LSSVMRegressor().fit(X, y), np.tile(X.astype(np.float32), (1000, 1))
    tracemalloc.start()
    predictions = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.nbytes
    assert_allclose(predictions, np.tile(model.predict(many[:300]), 1000), atol=1e-12)


def test_verbose_shows_the_residual(capsys):
    LSSVMRegressor(solver="cg", verbose=True).fit(*problem()[:2])
    shown = capsys.readouterr().err
    assert "100%" in shown and "residual" in shown
