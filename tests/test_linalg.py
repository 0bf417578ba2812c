"""Tiles, panels and factors, each against NumPy. The sizes straddle vectors, panels and blocks of panels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense_lssvm, gram, problem, with_condition
from scipy.linalg import lstsq, solve_triangular
from threadpoolctl import threadpool_limits

from lssvm_fast import _core
from lssvm_fast._kernels import make_kernel
from lssvm_fast._linalg import (
    BIASES,
    BiasElimination,
    Indefinite,
    LowRank,
    Matrix,
    OuterProduct,
    SymmetricMatrix,
    cholesky,
    pruned,
    select_terms,
    shifted_cholesky,
    solve_symmetric,
    solve_upper,
    woodbury,
)
from lssvm_fast._machine import BLOCKS
from lssvm_fast._machine.rates import BLOCK_TABLE

SIZES = [1, 3, 17, 63, 64, 65, 130, 257, 700]
SHAPES = [(1, 1), (5, 70), (64, 64), (65, 9), (130, 129), (600, 300)]
both_precisions = pytest.mark.parametrize("single", [False, True])


@pytest.fixture(autouse=True, params=[1, 7], ids=["1 thread", "7 threads"])
def threads(request):
    with threadpool_limits(request.param, user_api="openmp"):
        yield


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def definite(size):
    root = normal(size, size + 5)
    return root @ root.T / size + np.eye(size)


def stored(array, single=False):
    return SymmetricMatrix.from_array(array).copy(single)


def assert_close(found, expected, single=False):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=(2e-5 if single else 1e-13) * np.abs(expected).max())


@both_precisions
@pytest.mark.parametrize("shape", SHAPES)
def test_a_matrix_and_its_products(shape, single):
    array, (rows, columns) = normal(*shape), shape
    matrix = Matrix.from_array(array, single)
    assert_array_equal(matrix.to_array(), array.astype(np.float32 if single else float))
    assert_array_equal(Matrix.from_array(np.asfortranarray(array), single).to_array(), matrix.to_array())
    index = np.arange(rows)[::-3]
    assert_array_equal(matrix.rows(index, left=columns // 2), matrix.to_array()[index, columns // 2 :])
    assert_close(matrix.squared_norms(columns // 2), (array[:, columns // 2 :] ** 2).sum(axis=1), single)
    for count in (1, 2, 3, 4, 7, 17, 24, 70):
        assert_close(matrix.product(normal(count, columns)), normal(count, columns) @ array.T, single)
        assert_close(matrix.product(normal(count, rows), transposed=True), normal(count, rows) @ array, single)


def test_a_matrix_is_widened_and_filled_by_blocks():
    array = normal(150, 100)
    matrix = Matrix.from_array(array[:, :64]).widened(100)
    matrix.set_block(0, 64, array[:128, 64:])
    matrix.set_block(128, 64, array[128:, 64:])
    assert_array_equal(matrix.to_array(), array)
    assert_close(matrix.product(normal(2, 150), transposed=True), normal(2, 150) @ array)
    with pytest.raises(ValueError, match="does not suit"):
        matrix.set_block(0, 64, array[:100, 64:])


@both_precisions
@pytest.mark.parametrize("size", SIZES)
def test_a_symmetric_matrix_and_its_products(size, single):
    array = definite(size)
    matrix = pickle.loads(pickle.dumps(stored(array, single)))
    assert matrix.nbytes == SymmetricMatrix.bytes_for(size, single) and matrix.is_finite()
    matrix.add_diagonal(np.arange(size, dtype=float))
    matrix.scale(2)
    matrix.add(stored(array, single))
    array = 3 * array + 2 * np.diag(np.arange(size))
    assert_close(matrix.to_array(), array, single)
    assert_close(matrix.diagonal(), array.diagonal(), single)
    for count in (1, 6, 17, 130):
        assert_close(matrix(normal(count, size)), normal(count, size) @ array, single)
    matrix.add_diagonal(np.append(np.zeros(size - 1), np.nan))
    assert not matrix.is_finite()


@both_precisions
@pytest.mark.parametrize("shape", [*SHAPES, (1100, 70), (70, 1100), (40_000, 20), (30_000, 70)])
def test_outer_and_gram_products(shape, single):
    array, scale = normal(*shape), normal(shape[0])
    factor = Matrix.from_array(array, single)
    inner = SymmetricMatrix.zeros(shape[1], single)
    inner.add_gram(factor, scale)
    assert_close(inner.to_array(), array.T * scale**2 @ array, single)
    if shape[0] < 2000:
        outer = SymmetricMatrix.zeros(shape[0], single)
        for subtract in (False, False, True):
            outer.add_outer(factor, subtract)
        assert_close(outer.to_array(), array @ array.T, single)
        assert_close(OuterProduct(factor)(normal(3, shape[0])), normal(3, shape[0]) @ array @ array.T, single)


@both_precisions
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("count", [19, 70])
def test_cholesky_and_its_verbs(size, count, single):
    array, vectors = definite(size), normal(count, size)
    factor, L, inverse = cholesky(stored(array, single)), np.linalg.cholesky(array), np.linalg.inv(array)
    assert_close(factor.pivots(), L.diagonal() ** 2, single)
    assert_close(factor.solve(vectors), vectors @ inverse, single)
    assert_close(factor.forward(vectors), solve_triangular(L, vectors.T, lower=True).T, single)
    assert_close(factor.backward(vectors), solve_triangular(L.T, vectors.T).T, single)
    assert_close(factor.inverse_diagonal(), inverse.diagonal(), single)
    assert_close(factor.inverse_matrix().to_array(), inverse, single)
    for rows in (np.arange(size)[::-50], np.arange(size // 2, size)):
        assert_close(factor.inverse_block(rows), inverse[np.ix_(rows, rows)], single)
    half = (size + 1) // 2
    leading = np.linalg.solve(array[:half, :half], vectors[:, :half].T).T
    assert_close(factor.solve_leading(half, vectors), np.pad(leading, ((0, 0), (0, size - half))), single)
    tall = Matrix.from_array(normal(150, size), single)
    factor.divide(tall)
    assert_close(tall.to_array(), solve_triangular(L, normal(150, size).T, lower=True).T, single)


@pytest.mark.parametrize("blocks", {*BLOCK_TABLE.values(), (20, 192, 3, 64)})
def test_every_row_of_block_sizes_gives_the_same_answers(blocks):
    array, X = definite(2700), normal(200, 300)
    _core.set_block_sizes(*blocks)
    try:
        assert_close(cholesky(stored(array)).solve(array[:3]), np.eye(3, 2700))
        assert_close(make_kernel(X, "rbf", 0.003).operator(X).matrix().to_array(), gram(X, X, gamma=0.003))
        inner = SymmetricMatrix.zeros(300)
        inner.add_gram(Matrix.from_array(array[:, :300]), np.ones(2700))
        assert_close(inner.to_array(), array[:, :300].T @ array[:, :300])
    finally:
        _core.set_block_sizes(*BLOCKS)


@pytest.mark.parametrize("row", [0, 63, 64, 300, 399])
@pytest.mark.parametrize("value", [-1, np.nan])
def test_cholesky_notices_a_bad_pivot_anywhere(row, value):
    array = definite(400)
    array[row, row] = value
    assert cholesky(stored(array)) is None


def test_the_least_shift_that_works_is_taken():
    build = stored(np.ones((70, 70)) - 1e-6 * np.eye(70)).copy
    assert shifted_cholesky(build, np.ones(70), [0, 1e-7]) is None
    factor = shifted_cholesky(build, np.full(70, 2.0), [0, 1e-7, 1e-3, 1])
    assert_allclose(factor.pivots()[0], 1 - 1e-6 + 2e-3)


@pytest.mark.parametrize("size", [2, 63, 65, 130, 400])
def test_indefinite_matrices(size):
    array, vectors = normal(size, size), normal(40, size)
    array += array.T
    np.fill_diagonal(array, 0)  # which calls for 2 x 2 pivots
    factor, inverse, rows = Indefinite(array.copy()), np.linalg.inv(array), np.arange(size)[::-7]
    assert_allclose(factor.solve(vectors), vectors @ inverse, atol=1e-8)
    assert_allclose(factor.inverse_diagonal(), inverse.diagonal(), atol=1e-9)
    assert_allclose(factor.inverse_block(rows), inverse[np.ix_(rows, rows)], atol=1e-9)
    for matrix in (array, definite(size)):
        assert_allclose(solve_symmetric(matrix.copy(), vectors) @ matrix, vectors, atol=1e-8)
    with pytest.raises(np.linalg.LinAlgError):
        Indefinite(np.zeros((size, size)))


@pytest.mark.parametrize("columns", [1, 3, 50])
def test_triangular_solves(columns):
    R, right = np.linalg.cholesky(definite(30)).T.copy(), normal(30, columns)
    assert_close(R @ solve_upper(R, right), right)
    assert_close(R.T @ solve_upper(R, right, transposed=True), right)
    R[4, 4] = 0
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        solve_upper(R, right)


@both_precisions
def test_woodbury(single):
    array, diagonal = normal(200, 70) / 9, np.linspace(1, 3, 200)
    expected = np.linalg.solve(array @ array.T + np.diag(diagonal), normal(3, 200).T).T
    assert_close(woodbury(Matrix.from_array(array, single), diagonal)(normal(3, 200)), expected, single)


def test_a_low_rank_factor_is_nystroms_on_its_pivots():
    X, ridge = normal(400, 8), np.full(400, 0.1)
    K, low_rank = gram(X, X, gamma=0.1), LowRank(make_kernel(X, "rbf", 0.1).operator(X), single=False)
    for rank in (64, 192):
        assert low_rank.grow(rank, ridge)
        pivots = np.flatnonzero(low_rank.remainder < 1e-9)
        approximation = K[:, pivots] @ np.linalg.solve(K[np.ix_(pivots, pivots)], K[pivots])
        assert len(pivots) == rank
        assert_allclose(low_rank.remainder, (K - approximation).diagonal(), atol=1e-9)
        shifted = approximation + (0.1 + low_rank.remainder.mean()) * np.eye(400)
        assert_allclose(low_rank.preconditioner(ridge)(shifted[:5]), np.eye(5, 400), atol=1e-7)


@pytest.mark.parametrize("bias", BIASES)
def test_bias_elimination(bias):
    X, y, signs = problem(90)
    K, Y = gram(X, X), np.array([y + 3, signs])
    factor, (alpha, b) = cholesky(stored(K + np.eye(90) / 5)), dense_lssvm(K, Y.T, 5, bias)
    elimination = BiasElimination(factor.solve(np.ones((1, 90)))[0], bias)
    assert_allclose(elimination.after(factor.inverse)(Y), alpha.T, atol=1e-11)
    assert_allclose(np.column_stack(elimination.split(factor.solve(Y))), np.column_stack([alpha.T, b]), atol=1e-11)


@pytest.mark.parametrize(("columns", "kept"), [(12, 5), (150, 30)])
def test_pruning_drops_the_least_useful_term_each_time(columns, kept):
    A, b = with_condition(200, columns, 30), normal(200, 2)
    terms = select_terms(stored(A.T @ A), (A.T @ b).T, np.zeros(columns), columns)
    assert_allclose(terms.coefficients(), lstsq(A[:, terms.order], b)[0], atol=1e-9)
    left = list(terms.order)
    while len(left) > kept:
        losses = (lstsq(A[:, left], b)[0] ** 2).sum(axis=1) / np.linalg.inv(A[:, left].T @ A[:, left]).diagonal()
        del left[losses.argmin()]
    assert_array_equal(terms.order[pruned(terms, kept)], left)
