import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DEFINITE, DISTANCES, KERNELS, dense, gram, model_gram, problem, svm_gap, thirds
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import lssvm_fast
from lssvm_fast import SVC, SVR, NuSVC
from lssvm_fast._svm import smo

NAMES = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"]


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("name", NAMES)
def test_parameters_are_scikit_learns(name):
    theirs = getattr(sklearn.svm, name)().get_params()
    getattr(lssvm_fast, name)(**theirs).fit(*problem(30)[::2])
    theirs |= {"probability": False} if "SVC" in name else {}
    assert getattr(lssvm_fast, name)().get_params() == theirs | {"warm_start": False}


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
@pytest.mark.parametrize(("name", "classes"), [*((name, 2) for name in NAMES), ("SVC", 3), ("NuSVC", 3)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_gives_libsvms_model(name, classes, kernel, container):
    X, y, signs = problem(420, 5)
    y = y if "SVR" in name else signs if classes == 2 else thirds(y)
    X = gram(X, X, gamma=0.3) if kernel == "precomputed" else container(X + 0.5)
    weights = np.random.default_rng(0).uniform(0.5, 2, 420)
    options = {"kernel": kernel, "tol": 1e-7, "coef0": 0.5} | ({"nu": 0.85} if name == "NuSVC" else {})
    options |= {"decision_function_shape": "ovo", "class_weight": {1: 1.5}} if "SVC" in name else {}
    ours, theirs = (getattr(m, name)(**options).fit(X, y, sample_weight=weights) for m in (lssvm_fast, sklearn.svm))
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=2e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-3)
    assert ours.kkt_gap_ <= 1e-7 and ours.fit_status_ == 0 and ours.shape_fit_ == theirs.shape_fit_
    assert type(ours.dual_coef_) is type(theirs.dual_coef_) and np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    if kernel in ("rbf", "precomputed"):  # where the coefficients are unique
        assert_array_equal(ours.support_, theirs.support_)
        assert_array_equal(ours.n_support_, theirs.n_support_)
        assert_array_equal(dense(ours.support_vectors_), dense(theirs.support_vectors_))
        assert_allclose(dense(ours.dual_coef_), dense(theirs.dual_coef_), 2e-2, 2e-2)
    if kernel == "linear":
        assert_allclose(dense(ours.coef_), dense(theirs.coef_), atol=2e-3)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_follow_scikit_learn(break_ties):
    X, y, _ = problem(300, 2, noise=0.6)
    labels, grid = np.digitize(y, [-1, -0.3, 0.3, 1]), problem(3000, 2, 1)[0]
    ours, theirs = (m(tol=1e-9, break_ties=break_ties).fit(X, labels) for m in (SVC, sklearn.svm.SVC))
    assert (ours.predict(grid) == theirs.predict(grid)).mean() > 0.999
    assert np.isclose(ours.decision_function(grid), theirs.decision_function(grid), atol=1e-3).mean() > 0.999


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("shrinking", [True, False])
@pytest.mark.parametrize(("C", "tol"), [(0.01, 1e-3), (3, 1e-3), (100, 1e-3), (3, 1e-9)])
def test_kkt_gap_is_the_true_one_on_all_rows(kernel, C, tol, shrinking):
    X, y, signs = problem(1300, noise=0.3)
    for model, target in [(SVC, signs), (SVR, y)]:
        fitted = model(C=C, kernel=kernel, tol=tol, shrinking=shrinking, degree=2).fit(X, target)
        assert fitted.kkt_gap_ <= tol
        assert_allclose(svm_gap(fitted, X, target), fitted.kkt_gap_, atol=1e-10 * max(C, 1))


@pytest.mark.parametrize("kernel", DEFINITE)
def test_wide_sparse_rows(kernel):
    X = sparse.random_array((700, 5000), density=0.01, format="csr", random_state=0)
    y = np.where(X @ np.sin(np.arange(5000)) > 0, 1.0, -1.0)
    assert svm_gap(SVC(kernel=kernel, C=3).fit(X, y), X, y) <= 1e-3


@pytest.mark.parametrize("cache_size", [0.001, 0.3, 1e6])
def test_the_cache_of_columns_changes_nothing(cache_size):
    X, _, y = problem(1500, 3, noise=0.3)
    X = X @ np.random.default_rng(0).normal(size=(3, 120))
    model = SVC(C=30, cache_size=cache_size).fit(X, y)
    assert model.kkt_gap_ <= 1e-3
    assert_allclose(svm_gap(model, X, y), model.kkt_gap_, atol=1e-9)


@pytest.fixture
def loops(monkeypatch):
    """The compiled loops that fits start."""
    started, real = [], smo.start_smo

    def start(*given, **options):
        started.append(real(*given, **options))
        return started[-1]

    monkeypatch.setattr(smo, "start_smo", start)
    return started


def test_the_cache_of_columns_spares_most_entries(loops):
    X, _, y = problem(1500, 3, noise=0.3)
    X = X @ np.random.default_rng(0).normal(size=(3, 120))
    SVC(C=300).fit(X, y)
    SVC(C=300, cache_size=0.001).fit(X, y)
    with_cache, without = (loop.computed_entries for loop in loops)
    assert with_cache < 0.5 * without


@pytest.mark.parametrize("kernel", DEFINITE)
def test_each_float32_gradient_is_within_its_slack(monkeypatch, kernel):
    """After one step, rounding errors have not yet averaged out, so they come near their bound."""
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 1)) * (200 if kernel in DISTANCES else 1)
    X -= X.mean()  # so that the linear kernel's origin stays
    y, states, real = np.sin(9 * X[:, 0]) + X[:, 0] / X.max(), [], smo.start_smo

    def run_and_watch(operator, programme, *settings, **options):
        loop = real(operator, programme, *settings, **options)
        while loop.running:
            loop.advance(1)
            states.append((programme.linear, *loop.state.copy()))
        return loop

    monkeypatch.setattr(smo, "start_smo", run_and_watch)
    model = SVR(kernel=kernel, gamma=1.0, coef0=1.0, epsilon=0, max_iter=1, shrinking=False)
    with pytest.warns(ConvergenceWarning):
        K = model_gram(model.fit(X, y), X, X)
    errors = np.array([np.abs(gradient - (linear - K @ coef)) for linear, coef, gradient, _ in states])
    assert (errors <= np.array([slack for *_, slack in states]) + 1e-12).all()
    assert errors.max() > 1e-9  # so float32 was at work


@pytest.mark.parametrize("name", NAMES)
def test_warm_starts_give_the_cold_model_whatever_changes(name):
    X, y, _ = problem(500)
    y = y if "SVR" in name else thirds(y)
    warm = getattr(lssvm_fast, name)(warm_start=True, tol=1e-6)
    knob = "nu" if hasattr(warm, "nu") else "C"

    def check(X, y, weights=None, **changes):
        cold = clone(warm.set_params(**changes)).fit(X, y, sample_weight=weights)
        assert_allclose(outputs(warm.fit(X, y, sample_weight=weights), X), outputs(cold, X), atol=1e-3)
        return np.sum(warm.n_iter_) / np.sum(cold.n_iter_)

    check(X, y)
    assert check(X, y) == 0
    assert knob == "nu" or check(X, y, C=1.05) < 0.9
    check(X, y, **{knob: 0.4})
    check(X, y, np.linspace(0.1, 2, 500))
    X[:50] += 1
    check(X, y)
    check(X, y, gamma=0.5)
    check(X, np.roll(y, 1), **{knob: 0.7})
    check(X[:300], y[:300])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("tol", [3e-7, 1e-6, 1e-5])
def test_a_tol_near_float32s_rounding_costs_few_steps(name, tol):
    for seed in range(20):
        X, y, signs = problem(250, seed=seed)
        model = getattr(lssvm_fast, name)(tol=tol, gamma=0.5).fit(X, signs if "SVC" in name else y)
        assert np.sum(model.n_iter_) < 60_000


def test_a_callable_kernel_takes_any_objects():
    words = ["aab", "ab", "abb", "xxy", "xy", "xyy"]
    model = SVC(kernel=lambda a, b: [[len(set(p) & set(q)) for q in b] for p in a]).fit(words, [0, 0, 0, 1, 1, 1])
    assert_array_equal(model.predict(["ba", "yx"]), [0, 1])


def test_max_iter_warns_with_the_gap():
    X, _, y = problem(600)
    with pytest.warns(ConvergenceWarning, match="max_iter=7.*gap of"):
        model = SVC(max_iter=7).fit(X, y)
    assert model.n_iter_ == [7] and model.fit_status_ == 1
    assert_allclose(model.kkt_gap_, svm_gap(model, X, y))


def test_infeasible_nu():
    X, y, _ = problem()
    with pytest.raises(ValueError, match="nu is infeasible"):
        NuSVC(nu=0.9).fit(X, y > 1)


def test_verbose_shows_the_gap(capsys):
    SVR(verbose=True).fit(*problem()[:2])
    assert "gap" in capsys.readouterr().err
