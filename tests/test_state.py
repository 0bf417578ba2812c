"""What a model keeps between calls never makes its answers stale."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from models import ESTIMATORS, outputs, quick, target_for
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, gram, problem
from scipy import sparse
from sklearn.base import clone

from lssvm_fast import SVC, LSSVMRegressor, LSSVMRegressorCV
from lssvm_fast._estimators import derived
from lssvm_fast._estimators.base import SOURCES
from lssvm_fast._exact import executor

WARM = [make for make in ESTIMATORS if hasattr(make(), "warm_start")]
X, y, signs = problem(300, 40)
X *= np.abs(X) > 1.3  # so that sparse rows stay sparse


def assert_agrees_with_its_pickle(model, rows):
    assert_array_equal(outputs(model, rows), outputs(pickle.loads(pickle.dumps(model)), rows))


@pytest.mark.parametrize("make", WARM)
@pytest.mark.parametrize("rows", [150, 900])
def test_a_warm_fit_equals_a_cold_one_after_any_change(make, rows):
    X, y, _ = problem(rows, 3)
    X += 10  # so that the linear kernel's origin moves
    warm = quick(make, warm_start=True, kernel="linear", tol=1e-8, nu=0.8, C=0.1)
    y, weights = target_for(warm, y), np.ones(rows)

    def check(**changes):
        warm.set_params(**{name: value for name, value in changes.items() if name in warm.get_params()})
        expected = outputs(clone(warm).fit(X, y, sample_weight=weights), X)
        found = outputs(warm.fit(X, y, sample_weight=weights), X)
        assert_allclose(found, expected, atol=1e-4 * max(1, np.abs(expected).max()))

    for bias in ("free", "none", "free", "penalized"):
        check(bias=bias)
    for zeros in (X[:, 0] > 11, X[:, 1] < 9):
        weights = 1.0 - zeros
        check(bias="free")
    check(kernel="rbf", gamma=0.5)
    check(kernel="matern")
    check(kernel_params={"nu": 0.5})
    check(max_memory=1.5)
    X[7] += 1
    check(max_memory="auto")
    check(kernel="poly", degree=1, gamma=0.05, C=0.3)
    check(degree=2)
    check(coef0=1.0)


@pytest.mark.parametrize("make", WARM)
def test_a_warm_fit_sees_a_change_inside_a_callable_kernel(make):
    gammas = [0.1]
    warm = quick(make, warm_start=True, tol=1e-8, kernel=lambda a, b: gram(a, b, gamma=gammas[0])).fit(X, signs)
    gammas[0] = 0.02
    assert_allclose(outputs(warm.fit(X, signs), X), outputs(clone(warm).fit(X, signs), X), atol=1e-5)


@pytest.mark.parametrize("make", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_model_agrees_with_its_pickle_or_refuses_the_change(make, kernel, container):
    model = quick(make, kernel=kernel, Cs=[1], gammas=[0.05], nu=0.7).fit(container(X), target_for(make(), y))
    before = outputs(model, X)
    for name in ("dual_coef_", "support_vectors_"):
        values = getattr(model, name)
        array = values.data if sparse.issparse(values) else values
        with pytest.raises(ValueError, match="read-only"):
            array *= 2
        with pytest.raises(ValueError, match="WRITEABLE"):
            array.flags.writeable = True
    assert_array_equal(outputs(model, X), before)

    for name in ("dual_coef_", "support_vectors_", *["gamma_"] * (kernel == "rbf")):
        setattr(model, name, mine := 0.5 * getattr(model, name))
        assert_agrees_with_its_pickle(model, X)
        assert not np.allclose(outputs(model, X), before)
        mine *= 1.5  # the caller's own array stays the caller's to change
        assert_agrees_with_its_pickle(model, X)
        before = outputs(model, X)


def test_the_parts_of_a_sparse_attribute_can_be_replaced():
    model = SVC().fit(sparse.csr_matrix(X), signs)
    before = model.decision_function(X)
    model.support_vectors_.data = 2 * model.support_vectors_.data
    assert not np.allclose(model.decision_function(X), before)
    assert_agrees_with_its_pickle(model, X)


def test_a_frame_in_place_of_an_array_may_change():
    model = LSSVMRegressor().fit(X, y)
    model.support_vectors_ = pd.DataFrame(X.copy())
    model.predict(X)
    model.support_vectors_.iloc[:, :] *= 2
    assert_agrees_with_its_pickle(model, X)


def test_cv_results_keep_the_callers_additions_until_the_next_fit():
    model = LSSVMRegressorCV([1, 2], [0.1]).fit(X, y)
    model.cv_results_["note"] = "mine"
    assert model.cv_results_["note"] == "mine"
    assert model.set_params(Cs=[3]).fit(X, y).cv_results_["param_C"].tolist() == [3]


def test_new_coefficients_of_a_linear_model_far_from_the_origin_need_not_sum_to_zero():
    far = X + 10
    model = LSSVMRegressor(kernel="linear").fit(far, y)
    model.dual_coef_ = model.dual_coef_ + 0.01
    assert_allclose(model.predict(far), far @ far.T @ model.dual_coef_ + model.intercept_)


def test_parts_that_no_longer_fit_are_named():
    model = LSSVMRegressor().fit(X, y)
    model.support_vectors_ = model.support_vectors_[:10]
    with pytest.raises(ValueError, match="dual_coef_ is for 300"):
        model.predict(X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("remake", [lambda model: model, copy.copy, copy.deepcopy])
def test_predictions_are_prepared_once_and_share_the_models_rows(container, remake):
    model = remake(SVC().fit(container(X), signs))
    assert model._expansion() is model._expansion()
    kept = derived._kept[model]["expansion"].sources[SOURCES.index("support_vectors_")]
    assert_array_equal(dense(kept), dense(model.support_vectors_))
    assert np.shares_memory(*(rows.data if sparse.issparse(rows) else rows for rows in (kept, model.support_vectors_)))


@pytest.mark.parametrize("make", WARM)
def test_copies_and_pickles_hold_no_derived_state(make):
    warm, cold = (quick(make, warm_start=flag).fit(X, signs) for flag in (True, False))
    warm.predict(X)
    assert vars(warm).keys() == vars(cold).keys()
    assert len(pickle.dumps(warm)) == len(pickle.dumps(cold))
    assert warm in derived._kept and copy.copy(warm) not in derived._kept and copy.deepcopy(warm) not in derived._kept


def test_a_failed_fit_leaves_no_half_made_state():
    model = LSSVMRegressor(warm_start=True).fit(X, y)
    with pytest.raises(ValueError, match="C"):
        model.set_params(C=1e200).fit(X, y)
    assert not derived._kept[model]


@pytest.fixture
def builds(monkeypatch):
    """The whole factors and the low-rank ones that solves begin."""
    seen = []

    def watch(owner, name):
        real = getattr(owner, name)

        def spy(*arguments, **options):
            seen.append(name)
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, spy)

    watch(executor, "shifted_cholesky")
    watch(executor.LowRank, "__init__")
    return seen


@pytest.mark.parametrize(
    ("rows", "features", "parameters", "new_C"),
    [(1500, 10, {"C": 1e3}, 1.02e3), (1500, 10, {"C": 1e3, "solver": "cholesky"}, 1e3), (3000, 2, {"C": 10}, 20)],
)
def test_a_warm_fit_reuses_the_last_factor(builds, rows, features, parameters, new_C):
    X, y, signs = problem(rows, features)
    model = LSSVMRegressor(warm_start=True, **parameters).fit(X, y)
    assert builds
    builds.clear()
    model.set_params(C=new_C).fit(X.copy(), signs)
    assert model.n_iter_ > 0 and not builds
    model.set_params(warm_start=False).fit(X, signs)
    assert builds and not derived._kept[model]
