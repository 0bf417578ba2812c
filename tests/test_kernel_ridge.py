"""`KernelRidge`, against scikit-learn's."""

import pickle

import numpy as np
import pytest
import sklearn.kernel_ridge
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense, gram, problem
from scipy import sparse
from sklearn.gaussian_process.kernels import ExpSineSquared
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import PAIRWISE_KERNEL_FUNCTIONS

from lssvm_fast import KernelRidge, load, save

X, y, _ = problem(90)
X, X_new, Y = np.abs(X), np.abs(problem(20, seed=1)[0]), np.column_stack([y, y**2, -y])
pytestmark = pytest.mark.filterwarnings("ignore:Singular matrix")  # scikit-learn's, on indefinite kernels


def assert_same_model(options, rows=X, target=y, new_rows=X_new, weights=None):
    ours = KernelRidge(**options).fit(rows, target, weights)
    theirs = sklearn.kernel_ridge.KernelRidge(**options).fit(rows, target, weights)
    assert_allclose(ours.predict(new_rows), theirs.predict(new_rows), 1e-6, 1e-6, strict=True)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, 1e-6, 1e-6, strict=True)
    assert_array_equal(dense(ours.X_fit_), dense(theirs.X_fit_))
    return ours


def test_parameters_are_scikit_learns():
    assert KernelRidge().get_params() == sklearn.kernel_ridge.KernelRidge().get_params()


@pytest.mark.parametrize("kernel", PAIRWISE_KERNEL_FUNCTIONS)
@pytest.mark.parametrize("options", [{}, {"gamma": 0.3, "degree": 2.0, "coef0": 2}, {"gamma": 0.3, "degree": 1.5}])
def test_every_named_kernel_and_its_file(kernel, options, tmp_path):
    model = assert_same_model({"kernel": kernel} | (options or ({"gamma": 1} if kernel == "chi2" else {})))
    save(model, tmp_path / "model")
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert vars(other).keys() == vars(model).keys()
        assert_array_equal(other.predict(X_new), model.predict(X_new))


@pytest.mark.parametrize("alpha", [0.1, [0.1], [0.1, 3, 0.1], np.array([0, 1, 2])])
@pytest.mark.parametrize("weights", [None, 2.0, 1 + np.arange(90) % 3])
def test_alphas_and_weights(alpha, weights):
    assert_same_model({"alpha": alpha, "kernel": "laplacian"}, target=Y, weights=weights)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "cosine"])
def test_sparse_rows_a_column_of_targets_and_rows_of_no_weight(kernel):
    assert_same_model({"kernel": kernel}, sparse.csc_matrix(X), y[:, None], sparse.csr_array(X_new), np.arange(90) % 3)


def test_a_precomputed_kernel(tmp_path):
    K, K_new = gram(X, X), gram(X_new, X)
    model = assert_same_model({"kernel": "precomputed"}, K, Y, K_new, np.arange(90) % 3)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").X_fit_, K)


def test_a_callable_takes_two_rows():
    assert_same_model({"kernel": lambda a, b, c: np.exp(-c * np.abs(a - b).sum()), "kernel_params": {"c": 0.5}})
    assert_same_model({"kernel": ExpSineSquared(), "alpha": 0.1}, X[:30, :1], y[:30], X_new[:, :1])


def test_many_rows():
    assert_same_model({"kernel": "poly", "alpha": 3}, *problem(2500)[:2])


@pytest.mark.parametrize("noise", [0, 1e-5, 1])
def test_no_penalty_on_a_singular_kernel_is_least_squares(noise):
    target, weights = X @ [1, 2, 3, 4] + noise * y, 1 + np.arange(90) % 3
    expected = LinearRegression(fit_intercept=False).fit(X, target, weights).predict(X_new)
    assert_allclose(KernelRidge(0).fit(X, target, weights).predict(X_new), expected, atol=1e-7)


@pytest.mark.parametrize(
    "options",
    [{"alpha": -1}, {"alpha": [1, 2]}, {"alpha": "a"}, {"kernel": "matern"}, {"gamma": "scale"}, {"degree": -1}],
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        KernelRidge(**options).fit(X, Y)
