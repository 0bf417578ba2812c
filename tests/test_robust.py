import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import problem
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast import LSSVMRegressor, RobustLSSVMRegressor


@pytest.mark.parametrize("weighting", ["huber", "hampel", "logistic", "myriad"])
def test_resists_ten_percent_of_gross_outliers(weighting):
    (X, y, _), (X_new, y_new, _) = problem(600, 2, noise=0.3), problem(3000, 2, seed=1, noise=0.3)
    spoiled = y + 30 * (np.arange(600) % 10 == 0)
    model, clean = RobustLSSVMRegressor(10, weighting=weighting).fit(X, spoiled), LSSVMRegressor(10).fit(X, y)
    assert np.mean((model.predict(X_new) - y_new) ** 2) < 1.2 * np.mean((clean.predict(X_new) - y_new) ** 2)
    assert model.weights_[::10].max() < 0.05 and np.median(model.weights_) > 0.85
    refitted = LSSVMRegressor(10, gamma=model.gamma_).fit(X, spoiled, model.weights_)
    assert_allclose(model.predict(X_new), refitted.predict(X_new), atol=1e-5)


def test_a_constant_with_one_outlier():
    X = problem(50)[0]
    assert_allclose(RobustLSSVMRegressor().fit(X, 3 + 100 * np.eye(50)[0]).predict(X), 3, atol=1e-3)


def test_clean_rows_that_repeat():
    random = np.random.default_rng(0)
    levels = random.integers(0, 3, 900)
    y = np.array([0, 10, 3.0])[levels] + (np.arange(900) < 90) * random.normal(30, 30, 900)
    assert_allclose(RobustLSSVMRegressor().fit(levels[:, None], y).predict([[0], [1], [2]]), [0, 10, 3], atol=0.1)


def test_unsettled_weights_warn():
    with pytest.warns(ConvergenceWarning, match="max_reweights=1"):
        RobustLSSVMRegressor(max_reweights=1).fit(*problem()[:2])
