"""`return_std`, and intervals away from the data."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, problem
from scipy import sparse
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from test_default_tuning import coverage_of
from test_old_models import CASES

from lssvm_fast import LSSVMRegressor, LSSVMRegressorCV, RobustLSSVMRegressor, load, save
from lssvm_fast._exact import SOLVERS, posterior


def dense_deviations(kernel, X, Y, X_new, C, bias, weights):
    """By kriging's own equations: the variance of the error of the best weighted sum of the targets."""
    offset, size = float(bias == "penalized"), len(X)
    Z = gram(X, X, kernel, 0.3) + offset + np.diag(1 / (C * weights))
    k = gram(X, X_new, kernel, 0.3) + offset
    if bias == "free":
        Z = np.block([[Z, np.ones((size, 1))], [np.ones(size), 0]])
        k, Y = np.vstack([k, np.ones(len(X_new))]), np.vstack([Y, np.zeros(Y.shape[1])])
    variances = gram(X_new, X_new, kernel, 0.3).diagonal() + offset - (k * np.linalg.solve(Z, k)).sum(axis=0)
    return np.sqrt(np.outer(variances, (Y * np.linalg.solve(Z, Y)).sum(axis=0) / (size - (bias == "free"))))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern", "poly", "linear"])
@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
@pytest.mark.parametrize("is_iterative", [False, True])
def test_deviations_are_krigings(monkeypatch, kernel, bias, is_iterative):
    if is_iterative:
        monkeypatch.setattr(posterior, "ALWAYS_WHOLE", 0)
        monkeypatch.setattr(posterior, "ROWS_PER_SOLVE", 0)
    (X, y, signs), X_new = problem(80), 2 * problem(30, seed=1)[0]
    Y, weights = np.column_stack([y + 3, 50 * signs]), np.linspace(0.5, 2, 80)
    model = LSSVMRegressor(20, kernel=kernel, gamma=0.3, bias=bias).fit(X, Y, weights)
    outputs, deviations = model.set_params(C=1, bias="none").predict(X_new, return_std=True)
    assert_array_equal(outputs, model.predict(X_new))
    assert_allclose(deviations, dense_deviations(kernel, X, Y, X_new, 20, bias, weights), 1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_they_are_scikit_learns_after_any_solver_and_after_loading(solver, tmp_path):
    (X, y, _), X_new = problem(150), 2 * problem(30, seed=1)[0]
    save(LSSVMRegressor(20, gamma=0.5, solver=solver).fit(sparse.csr_array(X), y), tmp_path / "model")
    model = load(tmp_path / "model")
    scale = model.dual_coef_ @ y / 149
    prior = kernels.ConstantKernel(scale) * kernels.RBF(1.0) + kernels.ConstantKernel(1e5)  # nearly a free bias
    process = GaussianProcessRegressor(prior, alpha=scale / 20, optimizer=None).fit(X, y)
    assert_allclose(model.predict(X_new, return_std=True), process.predict(X_new, return_std=True), atol=1e-5)


def test_they_follow_the_units_of_y_and_not_the_origin_of_X():
    X, y, _ = problem(80)
    for kernel in ("rbf", "linear"):
        expected = LSSVMRegressor(kernel=kernel).fit(X, y).predict(X, return_std=True)[1]
        moved = LSSVMRegressor(kernel=kernel).fit(X + 1e6, 1e200 * (y + 5))
        assert_allclose(moved.predict(X + 1e6, return_std=True)[1], 1e200 * expected, 1e-6)


def test_outliers_hardly_change_a_robust_models():
    X, y, _ = problem(300, 2)
    clean = RobustLSSVMRegressor(50).fit(X, y).predict(X, return_std=True)[1]
    y[:10] = 1e30
    assert np.median(RobustLSSVMRegressor(50).fit(X, y).predict(X, return_std=True)[1] / clean) == pytest.approx(
        1, abs=0.2
    )


def test_a_sparse_model_with_every_vector_has_the_exact_ones_shape():
    X, y, _ = problem(60, 2, noise=0.3)
    few, exact = (LSSVMRegressorCV([5.0], [1.0], max_support=count).fit(X, y) for count in (60, None))
    ratios = few.predict(X, return_std=True)[1] / exact.predict(X, return_std=True)[1]
    assert np.ptp(ratios) < 1e-4 and 0.7 < ratios[0] < 1.5
    assert few.predict(X + 30, return_std=True)[1].min() > 0.5 * y.std()


def test_what_has_none_says_why():
    X, y, _ = problem(40)
    models = {
        "precomputed": LSSVMRegressor(kernel="precomputed").fit(gram(X, X), y),
        "positive definite": LSSVMRegressor(kernel="sigmoid").fit(X, y),
        "not positive definite": LSSVMRegressor(9, kernel=lambda a, b: -gram(a, b)).fit(X, y),
        "Fit it again": pickle.loads(CASES["v2-LSSVMRegressor"]["pickle"]),
    }
    for cause, model in models.items():
        with pytest.raises(ValueError, match=cause):
            model.predict(np.ones((2, model.n_features_in_)), return_std=True)


@pytest.mark.parametrize("options", [{}, {"cv": 5}, {"kernel": "matern"}, {"max_support": 20}, {"weighting": "huber"}])
@pytest.mark.parametrize("rows", [200, 1500])
def test_intervals_widen_in_a_gap_and_beyond_the_data(options, rows):
    def data(count, seed):
        random = np.random.default_rng(seed)
        x = random.uniform(2, 5, count) * random.choice([-1, 1], count)
        return x[:, None], np.sin(3 * x) + 0.1 * random.normal(size=count)

    model = LSSVMRegressorCV(**options).fit(*data(rows, 0))
    near, gap, far = np.ptp(model.predict_interval([[3.5], [0.0], [50.0]]), axis=1)
    assert near < 0.5 and gap > 3 * near and far > 2  # the function's own range
    assert coverage_of(model, *data(5000, 1)) == pytest.approx(0.9, abs=1 / np.sqrt(rows))


def test_a_linear_models_intervals_keep_widening():
    X, y, _ = problem(100, 2, noise=1)
    widths = np.ptp(
        LSSVMRegressorCV(kernel="linear").fit(X, y + X[:, 1]).predict_interval(np.outer([0, 100, 1000], [1, 1])), axis=1
    )
    assert widths[1] > 3 * widths[0] and widths[2] > 8 * widths[1]
