"""`solvers.smo`, held to Takahashi and Nishi's paper."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import dense_lssvm, gram, problem
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from lssvm_fast.solvers import smo

ROUNDING = 1e-9


@given(
    n=st.integers(2, 40),
    kernel=st.sampled_from(["rbf", "linear", "poly"]),
    C=st.sampled_from([0.01, 1.0, 30.0]),
    tau=st.sampled_from([1e-4, 1e-2, 0.5]),
    selection=st.sampled_from(["first", "second"]),
    duplicates=st.booleans(),
    seed=st.integers(0, 999),
)
def test_every_step_obeys_lemma_1(n, kernel, C, tau, selection, duplicates, seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n, 2)), random.choice([-1.0, 1.0], n)
    if duplicates:
        X = X[random.integers(0, n // 2, n)]
    K, path = gram(X, X, kernel, 0.5, 2), [np.zeros(n)]
    result = smo(K, y, C, tol=tau, selection=selection, trace=True, callback=path.append)

    def view(alpha):
        F = K @ (alpha * y) - y
        up, low = np.where(y > 0, alpha < C, alpha > 0), np.where(y > 0, alpha > 0, alpha < C)
        gap = F[low].max(initial=-np.inf) - F[up].min(initial=np.inf)
        return F, up, low, gap, (alpha * y) @ K @ (alpha * y) / 2 - alpha.sum()

    assert len(path) - 1 == result.n_iter == len(result.history) == len(result.trace.steps)
    for k, (i, j) in enumerate(result.trace.pairs):
        before, after = path[k : k + 2]
        (F0, up0, low0, gap0, W0), (F, up, low, gap, W) = view(before), view(after)
        assert up0[i] and low0[j] and F0[j] - F0[i] > tau - ROUNDING
        assert selection == "second" or F0[j] - F0[i] > gap0 - ROUNDING
        assert after.min() >= 0 and after.max() <= C and abs(after @ y) < ROUNDING
        assert set(np.flatnonzero(after != before)) <= {i, j}
        assert_allclose((after - before)[[i, j]] * y[[i, j]], result.trace.steps[k] * np.array([1, -1]), atol=1e-12)
        assert (after != before).any()  # (a)
        assert not any(up[p] and low[q] and F[q] - F[p] > tau for p, q in [(i, j), (j, i)])  # (b)
        assert not (after[[i, j]] % C).all() or abs(F[i] - F[j]) < ROUNDING  # (c)
        assert tau / 8**0.5 * np.linalg.norm(after - before) - ROUNDING <= W0 - W  # (d)
        assert_allclose([result.trace.objective[k], result.history[k]], [W, gap], atol=1e-7)
    assert result.converged and view(result.x)[3] <= tau
    assert_array_equal(result.x, path[-1])


def test_agrees_with_libsvm():
    X, _, y = problem(200)
    K = gram(X, X, gamma=0.3)
    result, peer = smo(K, y, 5.0, tol=1e-8), SVC(C=5, kernel="precomputed", tol=1e-8).fit(K, y)
    assert_allclose(K @ (result.x * y) + result.bias, peer.decision_function(K), atol=1e-4)
    assert result.trace is None


def test_solves_the_lssvm():
    X, y, _ = problem(90)
    K = gram(X, X, gamma=0.3)
    result, (alpha, bias) = smo(K, y, 3.0, problem="lssvm", tol=1e-10), dense_lssvm(K, y, 3.0)
    assert_allclose([*result.x, result.bias], [*alpha, bias], atol=1e-8)


def test_max_iter_warns_with_the_gap():
    X, _, y = problem()
    with pytest.warns(ConvergenceWarning, match="gap of"):
        result = smo(gram(X, X), y, 1.0, max_iter=5)
    assert result.n_iter == 5 and not result.converged


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({"K": np.ones((2, 3))}, "K must be a square"),
        ({"K": [[1, 2], [0, 1]]}, "K must be symmetric"),
        ({"y": [0, 1]}, "y must hold"),
        ({"y": [1]}, "y and K"),
        ({"C": 0}, "C must"),
        ({"selection": "third"}, "selection"),
        ({"K": np.ones((2, 2)), "C": np.inf}, "unbounded"),
    ],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        smo(**{"K": np.eye(2), "y": [1, -1], "C": 1.0} | arguments)
