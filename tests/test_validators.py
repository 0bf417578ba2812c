"""Each way of getting held-out outputs, against the whole inverse or a dense solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import dense_lssvm, gram, lssvm_residual, problem
from scipy import sparse
from sklearn.linear_model import RidgeCV
from test_tuned import SPLITS

from lssvm_fast import LSSVMClassifierCV, LSSVMRegressor, LSSVMRegressorCV
from lssvm_fast._kernels import make_kernel
from lssvm_fast._linalg import LowRank, neighbourhoods
from lssvm_fast._tuning import Fold, Sample, closed_form, ladder, nested
from lssvm_fast._tuning.approximate import COARSE, FINE, Approximate
from lssvm_fast._tuning.closed_form import ClosedForm
from lssvm_fast._tuning.primal import Primal
from lssvm_fast._tuning.spectral import Spectral

BIASES = ["free", "penalized", "none"]
FOLDS = [Fold(np.arange(3)), Fold(np.arange(3, 40)), Fold(np.arange(50, 60), np.arange(45) // 2)]


def sample_of(rows, features=4, folds=None):
    X, y, signs = problem(rows, features)
    weights, copies = np.linspace(0.3, 2, rows), 1.0 + (np.arange(rows) % 5 == 0)
    return Sample(X + 1, np.array([y + 2, 100 * signs]), weights, weights, copies, np.ones(rows, int), folds)


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize("C", [0.01, 1e4])
@pytest.mark.parametrize(
    ("kind", "name", "folds"),
    [(Spectral, "rbf", None), (Spectral, "linear", None), (Primal, "linear", None), (Primal, "linear", FOLDS)],
)
def test_decompositions_equal_the_inverse(kind, name, folds, C, bias):
    sample = sample_of(60, folds=folds)
    kernel = make_kernel(sample.X, name, 0.3)
    found, expected = (make(sample, bias).held_out(kernel, C) for make in (kind, ClosedForm))
    assert_allclose(found.outputs, expected.outputs, 1e-6, 1e-6)
    alpha = dense_lssvm(gram(sample.X, sample.X, name, 0.3), sample.targets.T, C, bias, sample.weights)[0].T
    assert_allclose(found.coef, alpha, atol=1e-7 * np.abs(alpha).max())


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("cv", "groups", "same"), SPLITS)
def test_a_linear_kernel_never_forms_its_matrix(monkeypatch, cv, groups, same, container):
    X, y, _ = problem(60)
    expected = LSSVMRegressorCV(cv=cv, kernel="precomputed").fit(X @ X.T, y, groups=groups)
    monkeypatch.setattr(nested, "ROWS_PER_PARAMETER", 0)  # which is only for very few rows
    monkeypatch.delattr(closed_form, "whole_factor")
    model = LSSVMRegressorCV(cv=cv, kernel="linear").fit(container(X), y, groups=groups)
    assert_allclose(model.cv_predictions_, expected.cv_predictions_, atol=1e-6)
    assert lssvm_residual(model, X, y) <= (1e-8 if model.C_ < 1e4 else 1e-4)


@pytest.mark.parametrize("shape", [(20_000, 8), (100, 300)])
def test_a_linear_kernel_does_as_well_as_ridge_on_a_fine_grid(shape):
    X, y, _ = problem(*shape)
    model, ridge = LSSVMRegressorCV(kernel="linear").fit(X, y), RidgeCV(np.logspace(-2, 6, 33)).fit(X, y)
    assert model.best_score_ == pytest.approx(ridge.best_score_, rel=2e-3)
    assert np.isfinite(model.cv_predictions_).all()


@pytest.mark.parametrize("single", [False, True])
def test_the_approximate_factor_knows_its_own_diagonal(single):
    X = problem(600)[0]
    operator, ridge = make_kernel(X, "rbf", 0.3).operator(X), np.linspace(0.05, 0.2, 600)
    low_rank = LowRank(operator, single)
    low_rank.grow(128, ridge)
    factor = low_rank.approximate_factor(ridge, neighbourhoods(operator.distances(), 256))
    inverse = factor.solve(np.eye(600))
    assert_allclose(
        inverse, low_rank.preconditioner_with_remainder(ridge, 256)(np.eye(600)), atol=1e-2 if single else 1e-9
    )
    assert_allclose(factor.inverse_diagonal(), inverse.diagonal(), 1e-3 if single else 1e-9)


@pytest.mark.parametrize(("detail", "excess"), [(COARSE, 0.2), (FINE, 0.03)])
def test_approximate_errors_are_held_out_and_nearly_exact(detail, excess):
    sample = sample_of(1500)
    kernel = make_kernel(sample.X, "rbf", 0.3)
    found, exact = (
        each.held_out(kernel, 20).outputs for each in (Approximate(sample, "free", detail), ClosedForm(sample, "free"))
    )
    errors, exact_errors = (((outputs - sample.targets) ** 2).mean(axis=1) for outputs in (found, exact))
    assert_allclose(errors, exact_errors, excess)
    sample.targets[:, 1] += 1000
    assert_allclose(Approximate(sample, "free", detail).held_out(kernel, 20).outputs[:, 1], found[:, 1], atol=0.01)


@pytest.mark.parametrize(
    "options", [{}, {"cv": 5}, {"scoring": "neg_mean_absolute_error"}, {"kernel": "poly", "coef0": 1}]
)
@pytest.mark.parametrize("exact_rows", [8000, 1400, 700])
def test_every_ladder_ends_near_the_exact_choice(monkeypatch, options, exact_rows):
    (X, y, _), (X_new, y_new, _) = problem(1500, noise=0.3), problem(3000, seed=1, noise=0.3)
    expected = LSSVMRegressorCV(**options).fit(X, y)
    for name, rows in {"SCAN_ROWS": 300, "FINE_ROWS": 1000, "REFINED_ROWS": 1000, "EXACT_ROWS": exact_rows}.items():
        monkeypatch.setattr(ladder, name, rows)
    model = LSSVMRegressorCV(**options).fit(X, y)
    assert 1 - model.score(X_new, y_new) < 1.05 * (1 - expected.score(X_new, y_new))
    results, tested = model.cv_results_, np.isfinite(model.cv_predictions_)
    assert model.best_score_ == results["mean_test_score"].max()
    assert results["is_exact"][results["rank_test_score"].argmin()]
    assert tested.mean() >= {8000: 1, 1400: 0.7, 700: 0.1}[exact_rows]
    if "scoring" not in options:
        assert model.best_score_ == pytest.approx(-np.mean((model.cv_predictions_ - y)[tested] ** 2))


def test_refits_are_real_fits_without_their_rows(monkeypatch):
    monkeypatch.setattr(ladder, "EXACT_ROWS", 300)
    X, y, _ = problem(1300)
    model = LSSVMRegressorCV().fit(X, y)
    tested = np.isfinite(model.cv_predictions_)
    refit = LSSVMRegressor(model.C_, gamma=model.gamma_).fit(X[~tested], y[~tested])
    assert_allclose(model.cv_predictions_[tested], refit.predict(X[tested]), atol=5e-3)


@pytest.mark.parametrize("exact_rows", [8000, 300])
def test_a_list_of_kernels_gives_the_best_of_them(monkeypatch, exact_rows):
    monkeypatch.setattr(ladder, "EXACT_ROWS", exact_rows)
    X, _, _ = problem(500, 3)
    noise = 0.05 * np.random.default_rng(1).normal(size=500)
    for y, expected in [(np.sin(X.sum(axis=1)), "rbf"), (np.sign(X[:, 0]) + np.sign(X[:, 1]), "laplacian")]:
        model = LSSVMRegressorCV(kernel=["linear", "rbf", "laplacian"]).fit(X, y + noise)
        alone = LSSVMRegressorCV(kernel=expected).fit(X, y + noise)
        assert model.kernel_ == alone.kernel_ == expected
        assert_allclose(model.predict(X), alone.predict(X))
        results = model.cv_results_
        assert results["param_kernel"][results["rank_test_score"].argmin()] == expected
        assert set(results["param_kernel"]) == {"linear", "rbf", "laplacian"}


def test_a_list_may_have_a_callable_and_kernels_that_ard_does_not_suit():
    X, _, signs = problem(100)
    assert LSSVMClassifierCV(kernel=["linear", gram]).fit(X, X[:, 0] ** 2 > 1).kernel_ is gram
    assert LSSVMClassifierCV(kernel=["linear", "matern"], ard=True).fit(X, signs).kernel_ == "matern"
