import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DISTANCES, KERNELS, gram, variants
from scipy import sparse
from sklearn.preprocessing import scale

from lssvm_fast import kernel_matrix
from lssvm_fast._kernels import KERNEL_NAMES, make_kernel

SHAPES = [(1, 1, 1), (3, 70, 5), (65, 63, 13), (130, 17, 40), (200, 129, 150), (300, 260, 20)]


def rows(count, features, density=1.0, seed=0):
    random = np.random.default_rng([seed, count])
    return random.normal(size=(count, features)) * (random.random((count, features)) < density)


every_kernel = pytest.mark.parametrize(("kernel", "params"), variants(KERNELS))


def test_every_kernel_has_an_oracle():
    assert sorted(KERNEL_NAMES) == sorted([*KERNELS, "precomputed"])


@every_kernel
@pytest.mark.parametrize(("n", "m", "d"), SHAPES)
def test_dense_kernels_follow_their_formulas(kernel, params, n, m, d):
    X, Z = rows(n, d), rows(m, d, seed=1)
    for gamma in (0.7 / d, np.linspace(0, 2 / d, d)):
        options = {"kernel": kernel, "gamma": gamma, "degree": 4, "coef0": 0.5, "kernel_params": params}
        for other in (Z, X):
            expected = gram(X, other, **options)
            assert_allclose(kernel_matrix(X, other, **options), expected, 1e-13, 1e-13)
    rough = kernel_matrix(X, dtype=np.float32, **options)
    assert rough.dtype == np.float32
    assert_allclose(rough, expected, atol=1e-5 * np.abs(expected).max())


@every_kernel
@pytest.mark.parametrize(("d", "density"), [(8, 0.6), (200, 0.05), (3000, 0.004)])
def test_sparse_and_mostly_zero_rows_give_the_dense_result(kernel, params, d, density):
    X, Z = rows(150, d, density), rows(170, d, density, 1)
    X[5] = 0
    Z[:9] = X[:9] * (1 + 1e-9 * np.arange(9))[:, None]  # where distances cancel
    options = {"kernel": kernel, "gamma": 0.1, "coef0": 1.0, "kernel_params": params}
    for left in (X, sparse.csr_array(X)):
        for right in (Z, sparse.csc_matrix(Z)):
            assert_allclose(kernel_matrix(left, right, **options), gram(X, Z, **options), 1e-13, 1e-13)


@pytest.mark.parametrize(("kernel", "params"), variants(DISTANCES))
@pytest.mark.parametrize("d", [3, 60])
@pytest.mark.parametrize("offset", [0, 1e3, 1e8])
def test_distances_survive_offsets_and_far_clusters(kernel, params, d, offset):
    X = rows(300, d)
    X[:20] = X[20:40] + 1e-8
    clusters = X + offset * (np.arange(300) % 2)[:, None]
    one_big_column = rows(300, 100, 0.03) + offset * np.eye(100)[0]
    options = {"kernel": kernel, "gamma": 1 / d, "kernel_params": params}
    for data in (X + offset, clusters, one_big_column, sparse.csr_array(one_big_column)):
        assert_allclose(kernel_matrix(data, **options), gram(data, data, **options), 0, 1e-13)
    assert kernel_matrix([[0.0]], [[1e200]], **options) == 0


def test_exp_and_tanh_are_accurate_over_their_whole_range():
    x = np.linspace(0, 26, 5000)[:, None]
    assert_allclose(kernel_matrix(x, [[0.0]], gamma=1.0), np.exp(-(x**2)), rtol=3e-13)
    x = np.concatenate([-np.geomspace(1e-30, 1e3, 999), np.geomspace(1e-30, 1e3, 999)])[:, None]
    assert_allclose(kernel_matrix(x, [[1.0]], "sigmoid", gamma=1.0), np.tanh(x), rtol=2e-15)


@pytest.mark.parametrize("kernel", DISTANCES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_standard_gamma_equals_standardising(kernel, container):
    X = rows(90, 5, 0.2) * [1, 1e3, 1e-3, 5, 0] + [0, 0, 0, 7, 0.1]
    expected = gram(scale(X), scale(X), kernel, 1 / 5)
    assert_allclose(kernel_matrix(container(X), kernel=kernel, gamma="standard"), expected, atol=1e-12)
    assert_allclose(kernel_matrix(container(X), gamma="scale"), gram(X, X, "rbf", 1 / (5 * X.var())), atol=1e-12)


@every_kernel
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(("d", "density"), [(5, 1), (140, 1), (140, 0.1)])
def test_products_agree_and_keep_within_their_error_bound(kernel, params, single, d, density):
    X = rows(333, d, density)
    vectors = np.vstack([rows(6, 333), np.eye(333)])  # a vector of one entry has no other errors to cancel its own
    operator = make_kernel(X, kernel, 1 / d, 2, 1.0, params).operator(X)
    K = gram(X, X, kernel, 1 / d, 2, 1.0, params)
    assert_allclose(operator.diagonal, K.diagonal())
    assert np.abs(K).max() <= operator.bound * (1 + 1e-14)
    if single and not operator.allows_single:
        return
    bound = operator.product_error(single) * np.abs(vectors).sum(axis=1, keepdims=True)
    assert bound.max() < (0.1 if single else 1e-9) * np.abs(vectors @ K).max()
    for product in (operator.product(single), operator.matrix(single)):
        assert (np.abs(product(vectors) - vectors @ K) <= bound).all()


@every_kernel
@pytest.mark.parametrize(("d", "spread"), [(1, 30), (3, 1), (40, 1)])
def test_float32_entries_keep_within_their_error_bound(kernel, params, d, spread):
    X = spread * rows(400, d)
    operator = make_kernel(X, kernel, 1 / d, 2, 1.0, params).operator(X)
    errors = np.abs(operator.matrix(single=True).to_array() - gram(X, X, kernel, 1 / d, 2, 1.0, params))
    assert errors.max() <= 2**-24 * operator.entry_error(single=True)


def test_kernels_are_equal_only_with_the_same_transform():
    X = rows(50, 3) + 100
    plain = make_kernel(X, "linear", 1.0)
    assert plain == make_kernel(X, "linear", 1.0) != plain.with_origin(X)
    assert plain.with_origin(X) == plain.with_origin(X.copy()) != plain.with_origin(X[:9])
    assert make_kernel(X, "rbf", [1, 2, 3]) == make_kernel(X, "rbf", [1, 2, 3]) != make_kernel(X, "rbf", [1, 2, 4])
    assert make_kernel(X, "poly", 1.0, 2) != make_kernel(X, "poly", 1.0, 3) != make_kernel(X, "rbf", 1.0)
    assert make_kernel(X, gram, 1.0) != make_kernel(X, gram, 1.0)  # a function may have changed unseen


def test_callable_and_precomputed():
    X = rows(20, 3)
    matrix = kernel_matrix(X, X[:5], lambda a, b, power: (a @ b.T) ** power, kernel_params={"power": 2})
    assert_allclose(matrix, (X @ X[:5].T) ** 2)
    assert_array_equal(kernel_matrix(X @ X.T, kernel="precomputed"), X @ X.T)
    with pytest.raises(ValueError, match="kernel returned shape"):
        kernel_matrix(X, kernel=lambda a, b: np.ones(3))


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"kernel": "gauss"}, "kernel"),
        ({"gamma": -1}, "gamma"),
        ({"gamma": [1, 2]}, "gamma"),
        ({"degree": 1.5}, "degree"),
        ({"Z": np.ones((2, 2))}, "Z"),
        ({"Z": np.full((2, 3), np.nan)}, "Z"),
        ({"Z": np.full((2, 3), 1e200), "kernel": "poly"}, "overflows"),
        ({"dtype": int}, "dtype"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        kernel_matrix(rows(4, 3), **arguments)


@pytest.mark.parametrize(("dtype", "small"), [(np.float64, 1e-160), (np.float32, 1e-20)])
def test_the_tiles_flush_subnormals_and_leave_the_callers_mode_alone(dtype, small):
    assert kernel_matrix([[1], [small]], kernel="linear", dtype=dtype)[1, 1] == 0
    assert dtype(small) * dtype(small) > 0
