"""The sparse factor of a low-rank factor's remainder, and the plans that use it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import DISTANCES, gram, lssvm_residual, problem
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from lssvm_fast import LSSVMRegressor, _core
from lssvm_fast._exact import spectrum
from lssvm_fast._kernels import make_kernel
from lssvm_fast._linalg import LowRank, Matrix, woodbury
from lssvm_fast._linalg.neighbourhoods import neighbourhoods

SIZE, HEIGHT = 256, 64


def groups_of(members, rows):
    """Each group's neighbours and own rows."""
    for number, line in enumerate(members):
        count = min(number * HEIGHT, SIZE - HEIGHT)
        yield line[:count], line[count : count + min(HEIGHT, rows - number * HEIGHT)]


@pytest.mark.parametrize("X", [problem(1000, 4)[0], problem(70, 3)[0].repeat(10, axis=0), np.zeros((641, 2))])
def test_each_row_is_in_one_group_with_its_nearest_earlier_row(X):
    members = neighbourhoods(make_kernel(X, "rbf", 1.0).operator(X).distances(), SIZE)
    earlier = np.empty(0, int)
    for neighbours, own in groups_of(members, len(X)):
        assert len(set(neighbours)) == len(neighbours) and set(neighbours) <= set(earlier)
        if len(earlier):
            assert_allclose(cdist(X[own], X[neighbours]).min(1), cdist(X[own], X[earlier]).min(1), atol=1e-5)
        earlier = np.append(earlier, own)
    assert_array_equal(np.sort(earlier), np.arange(len(X)))


@pytest.mark.parametrize("threads", [1, 7])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize(("rows", "rank"), [(50, 3), (256, 64), (650, 70)])
def test_it_is_vecchias_approximation(rows, rank, single, threads):
    X, ridge = problem(rows, 4)[0], np.linspace(0.2, 0.5, rows)
    K, operator = gram(X, X, gamma=0.3), make_kernel(X, "rbf", 0.3).operator(X)
    values, vectors = np.linalg.eigh(K)
    F = vectors[:, -rank:] * np.sqrt(values[-rank:])
    R, members = K - F @ F.T + np.diag(ridge), neighbourhoods(operator.distances(), SIZE)
    G = np.zeros((rows, rows))
    for neighbours, own in groups_of(members, rows):
        S = np.append(neighbours, own)
        G[np.ix_(own, S)] = solve_triangular(np.linalg.cholesky(R[np.ix_(S, S)]), np.eye(len(S)), lower=True)[
            -len(own) :
        ]
    expected = np.linalg.inv(np.linalg.inv(G.T @ G) + F @ F.T)

    with threadpool_limits(threads, user_api="openmp"):
        factor = _core.SparseFactor(members, rows, HEIGHT, single)
        W = factor.build(operator.tiled(single), Matrix.from_array(F, single), ridge)
        found = _core.Whitened(factor, woodbury(W, np.ones(rows)))(np.eye(rows))
    assert_allclose(found, expected, atol=1e-3 if single else 1e-10)


def test_an_indefinite_remainder_gives_no_factor():
    X = problem(300, 4)[0]
    operator = make_kernel(X, "rbf", 0.3).operator(X)
    factor = _core.SparseFactor(neighbourhoods(operator.distances(), SIZE), 300, HEIGHT, False)
    assert factor.build(operator.tiled(), Matrix.from_array(np.ones((300, 2))), np.full(300, 0.1)) is None


@pytest.mark.parametrize("kernel", DISTANCES)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_it_saves_most_of_the_steps(kernel, container):
    X, y, _ = problem(2000, 3)
    X = container(np.pad(X, ((0, 0), (0, 40))))
    operator, ridge = make_kernel(X, kernel, 3.0).operator(X), np.full(2000, 0.01)
    low_rank, Z = LowRank(operator, single=True), _core.Modified(operator.matrix(), ridge)
    low_rank.grow(64, ridge)

    def steps(preconditioner):
        loop = _core.ConjugateGradient(Z, y[None], np.array([1e-6]), np.ones(1), preconditioner)
        loop.advance()
        assert loop.converged
        return loop.steps

    assert 4 * steps(low_rank.preconditioner_with_remainder(ridge, SIZE)) < steps(low_rank.preconditioner(ridge))


def hard_fit(**parameters):
    """With too little memory for a whole factor, so that the plan is the same on every CPU."""
    X, y, signs = problem(6000, 3)
    Y, weights = np.column_stack([y, signs]), np.linspace(0.5, 1.5, 6000)
    model = LSSVMRegressor(C=1000, kernel="laplacian", max_memory=70, **parameters).fit(X, Y, weights)
    assert lssvm_residual(model, X, Y, weights) <= 1.2e-8
    return model


@pytest.mark.parametrize("bias", ["free", "penalized", "none"])
def test_a_hard_system_gets_one(bias):
    assert hard_fit(bias=bias).solver_ == "pcg-sparse-factor"


def test_a_plan_that_turns_out_slow_gets_one(monkeypatch):
    monkeypatch.setattr(spectrum, "_probe", lambda low_rank, ridge: (1.0 if low_rank.rank else 1e4, 1.0))
    model = hard_fit()
    assert model.solver_ == "pcg-sparse-factor" and model.n_iter_ < 150


def test_one_that_fails_in_float32_is_built_again_in_float64(monkeypatch):
    build = LowRank.preconditioner_with_remainder
    monkeypatch.setattr(
        LowRank,
        "preconditioner_with_remainder",
        lambda self, *arguments: None if self.single else build(self, *arguments),
    )
    assert hard_fit().solver_ == "pcg-sparse-factor"


def test_if_none_can_be_built_the_low_rank_factor_goes_alone(monkeypatch):
    monkeypatch.setattr(LowRank, "preconditioner_with_remainder", lambda *arguments: None)
    assert hard_fit().solver_ == "pcg-matrix-free"
