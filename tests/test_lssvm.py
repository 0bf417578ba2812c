import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DEFINITE, dense_lssvm, gram, lssvm_residual, model_gram, problem, thirds
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.class_weight import compute_sample_weight

from lssvm_fast import LSSVMClassifier, LSSVMRegressor
from lssvm_fast.datasets import two_spirals

METHODS = [(s, b) for s in ("auto", "cholesky", "cg", "pcg", "flr") for b in ("free", "penalized", "none")]


@pytest.mark.parametrize("kernel", DEFINITE)
@pytest.mark.parametrize(("solver", "bias"), [*METHODS, ("smo", "free")])
def test_agrees_with_a_dense_solve(solver, bias, kernel):
    X, y, signs = problem(140)
    Y, weights = np.column_stack([y + 3, 1e4 * signs]), np.random.default_rng(0).uniform(0.2, 3, 140)
    model = LSSVMRegressor(C=2, kernel=kernel, coef0=1, solver=solver, bias=bias).fit(X, Y, weights)
    alpha, intercept = dense_lssvm(model_gram(model, X, X), Y, 2, bias, weights)
    assert_allclose(model.dual_coef_ / [1, 1e4], alpha / [1, 1e4], atol=1e-6)
    assert_allclose(model.intercept_ / [1, 1e4], intercept / [1, 1e4], atol=1e-6)
    assert_allclose(model.residual_, lssvm_residual(model, X, Y, weights), atol=1e-11)
    assert model.residual_ <= 1e-8 and (solver == "auto" or model.solver_.startswith(solver))
    assert_allclose(model.predict(X + 1), model_gram(model, X + 1, X) @ model.dual_coef_ + model.intercept_, atol=1e-7)


def test_no_bias_is_kernel_ridge():
    X, y, _ = problem()
    model = LSSVMRegressor(C=4, gamma=0.3, bias="none").fit(X, y)
    assert_allclose(model.dual_coef_, KernelRidge(alpha=0.25, kernel="rbf", gamma=0.3).fit(X, y).dual_coef_, atol=1e-9)


def test_classes_are_columns_of_signs():
    X, y, signs = problem()
    binary = LSSVMClassifier().fit(X, np.where(signs > 0, "yes", "no"))
    assert_allclose(binary.dual_coef_, LSSVMRegressor().fit(X, signs).dual_coef_)
    assert_array_equal(binary.predict(X) == "yes", binary.decision_function(X) > 0)
    columns = np.where(thirds(y)[:, None] == np.arange(3), 1.0, -1.0)
    assert_allclose(LSSVMClassifier().fit(X, thirds(y)).dual_coef_, LSSVMRegressor().fit(X, columns).dual_coef_)


@pytest.mark.parametrize("class_weight", ["balanced", {True: 5}])
def test_class_weights_are_sample_weights(class_weight):
    X, y, _ = problem()
    weighted = LSSVMClassifier(gamma=0.3).fit(X, y > 1, compute_sample_weight(class_weight, y > 1))
    assert_allclose(LSSVMClassifier(gamma=0.3, class_weight=class_weight).fit(X, y > 1).dual_coef_, weighted.dual_coef_)


@pytest.mark.parametrize("rows", [100, 1300])
@pytest.mark.parametrize("solver", ["auto", "cg", "cholesky", "smo"])
def test_every_form_of_the_kernel_gives_one_model(solver, rows):
    X, y, _ = problem(rows)
    expected = LSSVMRegressor(gamma=0.3).fit(X, y).predict(X[:9] + 1)
    by_function = LSSVMRegressor(kernel=gram, kernel_params={"gamma": 0.3}, solver=solver).fit(X, y)
    by_matrix = LSSVMRegressor(kernel="precomputed", solver=solver).fit(gram(X, X, gamma=0.3), y)
    by_sparse = LSSVMRegressor(gamma=0.3, solver=solver).fit(sparse.csr_array(X), y)
    assert_allclose(by_function.predict(X[:9] + 1), expected, atol=1e-6)
    assert_allclose(by_matrix.predict(gram(X[:9] + 1, X, gamma=0.3)), expected, atol=1e-6)
    assert_allclose(by_sparse.predict(X[:9] + 1), expected, atol=1e-6)


def test_linear_coefficients():
    X, y, _ = problem()
    model = LSSVMRegressor(kernel="linear").fit(X, y)
    assert_allclose(X @ model.coef_ + model.intercept_, model.predict(X))
    assert not hasattr(LSSVMRegressor().fit(X, y), "coef_")


def test_the_variant_halves_the_papers_products():
    options = {"C": 11.33, "gamma": 1 / (2 * 0.1603), "solver": "cg", "tol": 1e-10}
    classical, variant = (LSSVMClassifier(bias=b, **options).fit(*two_spirals()) for b in ("free", "penalized"))
    assert abs(classical.n_products_ - 107) <= 6 and abs(variant.n_products_ - 63) <= 4


@pytest.mark.parametrize("solver", ["cg", "flr", "smo"])
def test_max_iter_warns_with_the_true_residual(solver):
    X, y, _ = problem()
    with pytest.warns(ConvergenceWarning, match="max_iter=4"):
        model = LSSVMRegressor(C=100, solver=solver, max_iter=4).fit(X, y)
    assert model.n_iter_ == 4 and model.dual_coef_.any()
    assert_allclose(model.residual_, lssvm_residual(model, X, y))


def test_set_params_does_not_change_a_fitted_model():
    X, y, _ = problem()
    expected = LSSVMRegressor().fit(X, y).predict(X)
    assert_array_equal(LSSVMRegressor().fit(X, y).set_params(kernel="poly", gamma=5).predict(X), expected)
    model = LSSVMRegressor(kernel=gram, kernel_params={"gamma": 1}).fit(X, y).set_params(kernel_params={"gamma": 9})
    assert_allclose(model.predict(X), LSSVMRegressor(gamma=1).fit(X, y).predict(X))


@pytest.mark.parametrize(
    "parameters",
    [{"C": 0}, {"C": "1"}, {"bias": "yes"}, {"solver": "lu"}, {"tol": -1}, {"max_iter": 0}, {"max_memory": "all"}],
)
def test_bad_parameters_are_named(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        LSSVMRegressor(**parameters).fit(*problem()[:2])


def test_smo_needs_a_free_bias():
    with pytest.raises(ValueError, match='needs bias="free"'):
        LSSVMRegressor(solver="smo", bias="none").fit(*problem()[:2])


@pytest.mark.parametrize("solver", ["auto", "cholesky", "cg", "pcg", "flr", "smo"])
@pytest.mark.parametrize(("rows", "targets"), [(150, 1), (150, 3), (1300, 1)])
def test_history_means_the_same_for_every_solver(solver, rows, targets):
    X, y, _ = problem(rows)
    Y, weights = np.column_stack([y, y**2, np.sin(y)][:targets]), 1 + np.arange(rows) % 3
    model, scaled = (LSSVMRegressor(C=5, solver=solver).fit(X, Y * factor, weights) for factor in (1, 1024))
    assert len(model.history_) == model.n_iter_ and model.history_[-1] == model.residual_
    assert_allclose(scaled.history_, model.history_)


@pytest.mark.filterwarnings("ignore:The LS-SVM stopped")
@pytest.mark.parametrize("rows", [150, 1300])
def test_smos_history_is_the_residual_of_a_fit_that_stops_there(rows):
    X, y, _ = problem(rows)
    weights = 1 + np.arange(rows) % 3
    history = LSSVMRegressor(C=5, solver="smo").fit(X, y, weights).history_
    for place in 1 + np.flatnonzero(np.diff(history))[[2, 8]]:
        stopped = LSSVMRegressor(C=5, solver="smo", max_iter=int(place) + 1).fit(X, y, weights)
        assert history[place] == pytest.approx(stopped.residual_, rel=1e-4)
