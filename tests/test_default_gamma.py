"""The default gamma suits tables, one-hot columns, pixels and text, and no stray value or heavy row spoils it."""

import pickle

import numpy as np
import pytest
from models import outputs, quick, target_for
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DISTANCES, gram, problem
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfTransformer

from lssvm_fast import (
    LSSVMClassifier,
    LSSVMRegressor,
    LSSVMRegressorCV,
    RobustLSSVMRegressor,
    SparseLSSVMClassifier,
    SparseLSSVMRegressor,
    kernel_matrix,
    load,
    save,
)
from lssvm_fast._kernels import robust_transform

REGRESSORS = [LSSVMRegressor, LSSVMRegressorCV, RobustLSSVMRegressor, SparseLSSVMRegressor]


def gamma_of(X):
    return LSSVMRegressor().fit(X, np.zeros(X.shape[0])).gamma_


def error_of(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def smooth_table(rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4))
    return X, np.sin(1.5 * X[:, 0]) + 0.5 * X[:, 1] * X[:, 2] + 0.05 * random.normal(size=rows)


def texts(rows, words=4000, topics=4):
    """TF-IDF of 25 words each, from a Zipf law that each topic bends its own way."""
    random = np.random.default_rng(0)
    chances = np.exp(0.7 * random.normal(size=(topics, words)) * (np.arange(words) > 30)) / np.arange(1, words + 1)
    labels = random.integers(topics, size=rows)
    counts = random.multinomial(25, (chances / chances.sum(axis=1, keepdims=True))[labels])
    return TfidfTransformer().fit_transform(counts), labels


def mixed_table(rows, features, density, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)).round(1) * (random.random((rows, features)) < density)
    X[:, 0] = random.lognormal(size=rows) * (random.random(rows) < 0.7)
    X[:, 1] = random.random(rows) < 0.02
    X[3, 0] = -9999
    return X


@pytest.mark.parametrize("kernel", DISTANCES)
def test_on_plain_measurements_it_standardises(kernel):
    X, y, _ = problem(400, 5)
    X = X * [1, 10, 1e-3, 1e5, 7] + 100
    robust, standard = (LSSVMRegressor(kernel=kernel, gamma=rule).fit(X, y).gamma_ for rule in ("robust", "standard"))
    assert_allclose(robust, standard, rtol=1e-8)


def test_a_rare_level_counts_for_as_much_as_a_common_one():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=500), random.random((500, 2)) < [0.4, 0.01], np.full(500, 3.0)])
    X[:, 2] *= 50
    gamma = gamma_of(X)
    assert_allclose(gamma * [X[:, 0].var(), 1, 50**2, 1], np.array([1, 1, 1, 0]) * gamma[1])
    assert_allclose(gamma @ X.var(axis=0), 1)


@pytest.mark.parametrize("kernel", ["poly", "sigmoid"])
def test_other_kernels_keep_scale(kernel):
    X, y, _ = problem(50)
    assert LSSVMRegressor(kernel=kernel).fit(X, y).gamma_ == pytest.approx(1 / (X.shape[1] * X.var()))


@pytest.mark.parametrize("shape", [(40, 3, 1), (300, 20, 0.5), (900, 300, 0.6), (900, 300, 0.05), (80, 2000, 0.2)])
@pytest.mark.parametrize("seed", range(2))
def test_it_depends_only_on_the_set_of_rows(shape, seed):
    X, random = mixed_table(*shape, seed), np.random.default_rng(seed)
    gamma = gamma_of(X)
    assert_array_equal(gamma_of(sparse.csr_array(X)), gamma)
    assert_array_equal(gamma_of(random.permutation(X.repeat(random.integers(1, 4, len(X)), axis=0))), gamma)
    assert_allclose(gamma_of(X + 1024), gamma, rtol=1e-6)  # which also makes a sparse table dense
    assert_allclose(gamma_of(X * 8) * 64, gamma)


def test_a_memory_map_and_dask_give_an_arrays_gamma(tmp_path):
    import dask.array as da

    X = mixed_table(20_000, 6, 0.5, 0)
    np.save(tmp_path / "X.npy", X)
    forms = X, np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X, chunks=(3000, -1))
    gammas = [SparseLSSVMRegressor(20).fit(rows, X[:, 2]).gamma_ for rows in forms]
    assert_array_equal(gammas, [gammas[0]] * 3)
    assert_allclose(gammas[0], robust_transform(X, absolute=False).gamma, rtol=0.35)


@pytest.mark.parametrize("make", [LSSVMClassifier, SparseLSSVMClassifier])
def test_text(make):
    X, y = texts(2400)
    default, scale, standard = (
        quick(make, max_support=200, **options).fit(X[:1200], y[:1200]).score(X[1200:], y[1200:])
        for options in ({}, {"gamma": "scale"}, {"gamma": "standard"})
    )
    assert default > max(scale, standard) - 0.02 and default > standard + 0.05


def test_pixels():
    X, y = load_digits(return_X_y=True)
    targets = np.eye(10)[y]
    default, scale, standard = (
        error_of(LSSVMRegressor(**options).fit(X[::2], targets[::2]), X[1::2], targets[1::2])
        for options in ({}, {"gamma": "scale"}, {"gamma": "standard"})
    )
    assert default < scale < standard


@pytest.mark.parametrize("make", REGRESSORS)
@pytest.mark.parametrize("sentinel", [-9999, 9, 1e20, -np.finfo(float).max, [-97, -98, -99]], ids=str)
@pytest.mark.parametrize("count", [1, 120])
def test_sentinels_cost_no_more_than_their_rows(make, sentinel, count):
    (X, y), test = smooth_table(600), smooth_table(1000, 1)
    model = quick(make, C=10, max_support=300)
    without = error_of(model.fit(X[count:], y[count:]), *test)
    X[:count, 0] = np.resize(sentinel, count)
    assert error_of(model.fit(X, y), *test) < 1.2 * without


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_zero_as_the_sentinel_of_several_columns(container):
    (X, y), (new_X, new_y) = smooth_table(600), smooth_table(1000, 1)
    X, new_X = X + 1000, new_X + 1000
    without = error_of(LSSVMRegressorCV().fit(X[240:], y[240:]), new_X, new_y)
    X[:120, 0] = X[120:240, 1] = 0
    assert error_of(LSSVMRegressorCV().fit(container(X), y), new_X, new_y) < 1.2 * without


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [3, 200])
@pytest.mark.parametrize("sentinel", [99, 1e300])
def test_a_sentinel_in_a_column_of_zeros_and_ones(container, features, sentinel):
    X = (np.random.default_rng(0).random((600, features)) < 0.1).astype(float)
    X[:, 2] *= np.arange(600)
    X[:100, 0] = sentinel
    model = LSSVMRegressor().fit(container(X), X[:, 0] == 1)
    assert model.gamma_[0] == pytest.approx(model.gamma_[1])
    assert_allclose(kernel_matrix(container(X), gamma=model.gamma_), gram(X, X, gamma=model.gamma_), atol=1e-10)


@pytest.mark.parametrize("kernel", DISTANCES)
@pytest.mark.parametrize("features", [4, 40])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_huge_cell_erases_no_column(kernel, features, dtype):
    X = problem(400, features)[0]
    X[0, 1] = 1e20
    found = kernel_matrix(X, kernel=kernel, gamma=np.full(features, 0.05), dtype=dtype)
    assert_allclose(found, gram(X, X, kernel, gamma=0.05), atol=1e-6)


@pytest.mark.parametrize("make", REGRESSORS)
def test_one_heavy_row_decides_nothing_but_its_own_place(make):
    (X, y), test = smooth_table(701), smooth_table(1000, 1)
    weights = np.append(1e6, np.ones(700))
    plain = quick(make, C=10, max_support=300).fit(X, y)
    heavy = quick(make, C=10, max_support=300).fit(X, y, sample_weight=weights)
    assert error_of(heavy, *test) < 1.2 * error_of(plain, *test)
    assert heavy.predict(X[:1]) == pytest.approx(y[0], abs=1e-3)
    if make is LSSVMRegressorCV:
        low, high = heavy.predict_interval(test[0]).T
        assert np.mean((low <= test[1]) & (test[1] <= high)) == pytest.approx(0.9, abs=0.04)
        assert heavy.best_score_ == pytest.approx(-np.average((heavy.cv_predictions_ - y) ** 2, weights=weights))


@pytest.mark.parametrize("make", [*REGRESSORS, LSSVMClassifier])
@pytest.mark.parametrize("size", [1e-170, 1e170, 1e-305])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_column_of_any_size_is_scaled_like_any_other(make, size, kernel, tmp_path):
    X, y = smooth_table(150)
    y = target_for(make(), y * (1 + X[:, 0] ** 2))
    scaled = X * [size, 1, 1, 1]
    model = quick(make, kernel=kernel, Cs=[10], max_support=150).fit(X, y)
    expected = outputs(model, X)
    save(model.fit(scaled, y), tmp_path / "model")
    for same in (model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_allclose(outputs(same, scaled), expected, atol=0.05 if make is LSSVMRegressorCV else 1e-5)


@pytest.mark.parametrize(("rule", "size"), [("standard", 1e-170), ("robust", 1e-310)])
def test_a_column_that_cannot_be_scaled_is_named(rule, size):
    X, y = smooth_table(50)
    with pytest.raises(ValueError, match="column 2 of X"):
        LSSVMRegressor(gamma=rule).fit(X * [1, 1, size, 1], y)
