"""Routes that exist only for speed give the answers of the plain ones."""

import tracemalloc

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DISTANCES, KERNELS, dense, gram, lssvm_residual, model_gram, problem, svm_gap
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lssvm_fast import SVC, SVR, LSSVMClassifier, LSSVMRegressor, OneClassSVM, _core
from lssvm_fast._kernels import column_moments, make_kernel
from lssvm_fast._kernels.features import FeatureOperator
from lssvm_fast._svm import pairs, primal

containers = pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])


def many_classes(classes, features=8, offset=0.0):
    """Of 1 to 12 rows each, in no order."""
    random = np.random.default_rng(classes)
    y = random.permutation(np.arange(classes).repeat(random.integers(1, 13, classes)))
    return random.normal(size=(classes, features))[y] + random.normal(size=(len(y), features)) + offset, y


@containers
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_small_pairs_give_libsvms_model(kernel, container):
    X, y = many_classes(30)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"kernel": kernel, "coef0": 1, "tol": 1e-8, "decision_function_shape": "ovo", "class_weight": {3: 2}}
    ours, theirs = (m(**options).fit(container(X), y, sample_weight=weights) for m in (SVC, sklearn.svm.SVC))
    assert_array_equal(ours.support_, theirs.support_)
    assert_array_equal(ours.n_support_, theirs.n_support_)
    assert_allclose(dense(ours.dual_coef_), dense(theirs.dual_coef_), atol=1e-4)
    assert_allclose(ours.decision_function(X), theirs.decision_function(container(X)), atol=1e-4)


@pytest.mark.parametrize("threads", [1, 7])
def test_small_pairs_are_solved_as_large_ones_are(monkeypatch, threads):
    X, y, _ = problem(1500, 4)
    labels, weights = np.digitize(y, np.quantile(y, [0.02, 0.3, 0.35, 0.6, 0.8])), np.arange(1500) % 5
    with threadpool_limits(threads, user_api="openmp"):
        small = SVC(C=10, tol=1e-9).fit(X, labels, weights)
        monkeypatch.setattr(pairs, "SMALL_PAIR", 0)
        large = SVC(C=10, tol=1e-9).fit(X, labels, weights)
    assert_array_equal(small.support_, large.support_)
    assert_allclose(small.decision_function(X), large.decision_function(X), atol=1e-7)
    assert small.kkt_gap_ <= 1e-9 and small.n_iter_.shape == (15,)


def test_small_pairs_report_their_failures():
    X, y = many_classes(6)
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        assert SVC(max_iter=2).fit(X, y).fit_status_ == 1
    with pytest.raises(ValueError, match="unbounded"):
        SVC(C=np.inf).fit(np.ones_like(X), y)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_linear_model_of_many_classes_predicts_without_its_weights(offset):
    X, y = many_classes(60, 400, offset)
    tracemalloc.start()
    model = SVC(kernel="linear", decision_function_shape="ovo", tol=1e-8).fit(X, y)
    decisions = model.decision_function(X[:5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * 59 * 400 * 8
    assert_allclose(decisions, X[:5] @ model.coef_.T + model.intercept_, atol=1e-7)
    peer = sklearn.svm.SVC(kernel="linear", decision_function_shape="ovo", tol=1e-8).fit(X - offset, y)
    assert_allclose(decisions, peer.decision_function(X[:5] - offset), atol=1e-4)


@containers
@pytest.mark.parametrize("model", [SVC(kernel="linear", C=3), SVR(kernel="linear"), OneClassSVM(kernel="linear")])
def test_a_primal_start_leaves_smo_little_to_do(monkeypatch, model, container):
    X, y, signs = problem(3000, 40)
    X = container(np.maximum(X - 1, 0))
    y, weights = signs if isinstance(model, SVC) else y, 1.0 + np.arange(3000) % 3
    outputs = getattr(model, "decision_function", model.predict)
    model.set_params(tol=1e-5).fit(X, y, weights)
    quick, quick_steps = outputs(X), np.sum(model.n_iter_)
    assert model.fit_status_ == 0
    monkeypatch.setattr(primal, "LEAST_ROWS", np.inf)
    model.fit(X, y, weights)
    assert_allclose(quick, outputs(X), atol=2e-3)
    assert 5 * quick_steps < np.sum(model.n_iter_)


def test_a_primal_start_does_not_add_support_vectors():
    X, labels = problem(1600, 5)[0], np.arange(1600) % 10 == 0  # w = 0 is best, which puts most rows on the margin
    ours, theirs = (m(kernel="linear").fit(X, labels) for m in (SVC, sklearn.svm.SVC))
    assert len(ours.support_) < 1.3 * len(theirs.support_)
    assert len(SVR(kernel="linear", epsilon=0).fit(X, X[:, 0]).support_) < 50


@containers
def test_a_huge_row_of_almost_no_weight_leaves_the_means(container):
    table, weights = np.maximum(problem(1000, 50)[0] - 1.5, 0), np.append(1e-60, np.ones(999))
    table[0] = 1e20
    assert_allclose(column_moments(container(table), weights)[0], table[1:].mean(axis=0))


@pytest.mark.parametrize("scale", [1e-6, 1, 30])
def test_a_primal_start_keeps_the_promise_at_any_scale(scale):
    X, _, signs = problem(2000, 5)
    X = scale * np.vstack([X, X[:500]])
    signs = np.append(signs, -signs[:500])
    assert svm_gap(SVC(kernel="linear").fit(X, signs), X, signs) <= 1e-3


@pytest.mark.parametrize("kernel", DISTANCES)
@pytest.mark.parametrize("features", [3, 70])
def test_float32_sums_stay_within_their_bound(kernel, features):
    X, coef = problem(900, features)[0], np.random.default_rng(0).normal(size=(2, 600))
    operator = make_kernel(X, kernel, 1 / features).operator(X[:600])
    rough = operator.rough_cross_product(X[600:], coef, np.array([0, 600]), most_error=1)
    if rough is None:
        assert not operator.allows_single
    else:
        errors = np.abs(rough.sums[0] - coef @ gram(X[:600], X[600:], kernel, gamma=1 / features))
        assert errors.max() > 0 and (rough.error * np.abs(coef).sum(axis=1) >= errors.T).all()


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("model", [SVC(), SVC(break_ties=True), LSSVMClassifier(C=0.3)], ids=repr)
def test_labels_are_float64s_even_on_the_boundary(monkeypatch, model, classes):
    X, y, _ = problem(1500, 4, noise=0.5)
    model.fit(X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)))

    def exact_labels(rows):
        with monkeypatch.context() as patch:
            patch.setattr(FeatureOperator, "rough_cross_product", lambda *arguments: None)
            return model.predict(rows)

    # Bisection brings pairs of rows within 1e-9 of each other, on either side of a boundary.
    near, far = X[:400].copy(), X[400:800].copy()
    labels = exact_labels(near)
    for _ in range(32):
        middle = (near + far) / 2
        is_same = (exact_labels(middle) == labels)[:, None]
        near, far = np.where(is_same, middle, near), np.where(is_same, far, middle)
    rows, calls, rough = np.vstack([near, far, X]), [], FeatureOperator.rough_cross_product
    expected = exact_labels(rows)
    monkeypatch.setattr(FeatureOperator, "rough_cross_product", lambda *given: calls.append(rough(*given)) or calls[-1])
    assert_array_equal(model.predict(rows), expected)
    assert calls[0] is not None and (expected[:400] != expected[400:800]).sum() > 100


def test_a_sure_winner_is_one_that_no_error_can_unseat():
    # Class 0 beats both others by 1. The pair (1, 2) is a tie, which cannot matter.
    sums, intercepts = np.zeros((3, 2, 1)), np.array([1.0, 1.0, 0.0])
    assert _core.has_sure_winner(sums, intercepts, np.full((3, 2), 0.4)).all()
    assert not _core.has_sure_winner(sums, intercepts, np.full((3, 2), 0.6)).any()


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("rows", [1, 2, 3, 9])
def test_few_wide_rows(kernel, rows):
    X, coef = problem(2000, 301)[0], np.random.default_rng(0).normal(size=(3, 2000))
    parameters = {"gamma": 0.003, "degree": 2, "coef0": 0.1}
    operator, K = make_kernel(X, kernel, **parameters).operator(X), gram(X[:rows] + 0.1, X, kernel, **parameters)
    bounds = np.array([0, 700, 700, 2000])
    expected = [coef[:, :700] @ K[:, :700].T, np.zeros((3, rows)), coef[:, 700:] @ K[:, 700:].T]
    assert_allclose(operator.cross_product(X[:rows] + 0.1, coef, bounds), expected, atol=1e-9)
    assert_allclose(operator.cross(X[:rows] + 0.1, single=True), K, atol=1e-5 * np.abs(K).max())


@containers
def test_split_sums_do_not_depend_on_the_threads(container):
    X, y, _ = problem(40_000, 40)
    table = np.maximum(X - 1, 0)
    table[:, 0], weights = 0.1, 1.0 + np.arange(40_000) % 3
    X, results = container(table), []
    for threads in (1, 7):
        with threadpool_limits(threads, user_api="openmp"):
            linear, rbf = (make_kernel(X, name, 0.1).operator(X) for name in ("linear", "rbf"))
            results.append(
                (linear.product()(y[None])[0], *column_moments(X, weights), rbf.cross_product(X[:3], y[None]))
            )
    for first, second in zip(*results, strict=True):
        assert_array_equal(first, second)
    product, means, variances, _ = results[0]
    assert_allclose(product, table @ (y @ table), atol=1e-7)
    assert_allclose(means, np.average(table, 0, weights))
    assert_allclose(variances, np.average((table - means) ** 2, 0, weights))
    assert means[0] == 0.1 and variances[0] == 0


@pytest.mark.parametrize(("kernel", "features", "C"), [("rbf", 10, 10), ("linear", 70, 1), ("linear", 900, 0.1)])
@pytest.mark.parametrize("targets", [1, 70])
def test_many_targets_and_wide_linear_models(kernel, features, C, targets):
    X = problem(2500, features)[0]
    Y = np.sin(X[:, :10] @ np.random.default_rng(0).normal(size=(10, targets)))
    model = LSSVMRegressor(C, kernel=kernel).fit(X, Y)
    assert lssvm_residual(model, X, Y) <= 1.2e-8
    assert_allclose(
        model.predict(X[:50]), model_gram(model, X[:50], X) @ model.dual_coef_ + model.intercept_, atol=1e-8
    )
