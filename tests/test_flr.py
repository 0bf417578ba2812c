import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, with_condition
from scipy.linalg import lstsq

from lssvm_fast._linalg import regression
from lssvm_fast.datasets import two_spirals
from lssvm_fast.solvers import flr


@pytest.fixture(autouse=True, scope="module", params=[regression.SMALL_WORK, 0], ids=["as shipped", "never small"])
def small_work(request):
    """Most matrices here are small, and the general code must be tested on them too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regression, "SMALL_WORK", request.param)
        yield


def assert_greedy(A, b, result):
    """Replay the picks with explicit projections, in extended precision."""
    A, residual = A.astype(np.longdouble), b.reshape(len(b), -1).astype(np.longdouble)
    lengths, total = (A * A).sum(0), float((residual**2).sum())
    for step, column in enumerate(result.order):
        norms = (A * A).sum(0)
        drops = ((A.T @ residual) ** 2).sum(1) / np.maximum(norms, 1e-300) * (norms > 1e-20 * lengths)
        if norms[column] > 1e-20 * lengths[column]:
            assert drops[column] >= drops.max() * (1 - 1e-4) - 1e-13 * total
        q = A[:, [column]] / np.sqrt(norms[column])
        for _ in range(2):
            A, residual = A - q * (q.T @ A), residual - q * (q.T @ residual)
        assert_allclose(result.history[step], float(np.sqrt((residual**2).sum())), 1e-3, 1e-4 * total**0.5)


@pytest.mark.parametrize("condition", [1, 1e3, 1e6, 1e9, 1e12])
@pytest.mark.parametrize("n", [1, 7, 130, 330])
def test_solves_as_accurately_as_pivoted_qr(n, condition):
    A, x = with_condition(n, n, condition), np.random.default_rng(0).normal(size=n)
    for b in (A @ x, x):
        result, peer = flr(A, b), lstsq(A, b, lapack_driver="gelsy", cond=1e-17)[0]
        assert sorted(result.order) == list(range(n)) and result.converged
        assert np.linalg.norm(A @ result.x - b) <= 5 * np.linalg.norm(A @ peer - b) + 1e-15 * np.linalg.norm(peer)


@given(st.integers(1, 70), st.integers(1, 150), st.sampled_from([1, 1e4, 1e9]), st.integers(1, 3), st.integers(0, 99))
def test_each_pick_is_the_best(rows, columns, condition, targets, seed):
    random = np.random.default_rng(seed)
    A = with_condition(rows, columns, condition, seed) * 10.0 ** random.integers(-3, 4, columns)
    b, terms = random.normal(size=(rows, targets)), int(random.integers(1, 80))
    result = flr(A, b, max_terms=terms)
    assert result.n_iter == min(terms, rows, columns) == np.count_nonzero(result.x[:, 0])
    assert_greedy(A, b, result)
    assert_allclose(np.linalg.norm(A @ result.x - b), result.history[-1], 1e-6, 1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_dependent_columns_are_skipped(seed):
    random = np.random.default_rng(seed)
    A = random.normal(size=(90, 25)) @ random.normal(size=(25, 60))
    A[:, 3], A[:, 4] = 0, A[:, 5]
    b = random.normal(size=90)
    result = flr(A, b)
    assert result.n_iter == 25 and 3 not in result.order
    assert_allclose(A @ result.x, A @ lstsq(A, b, cond=1e-10)[0], atol=1e-9)


def test_columns_that_all_repeat():
    half, b = with_condition(300, 120, 100), np.cos(np.arange(300))
    result = flr(np.tile(half, 3), b)
    assert sorted(result.order % 120) == list(range(120))
    assert_allclose(result.x.reshape(3, 120).sum(axis=0), lstsq(half, b)[0], atol=1e-9)


def test_degenerate_and_extreme_input():
    assert flr(np.zeros((3, 2)), np.ones(3)).n_iter == 0
    assert not flr(np.eye(3), np.zeros(3)).x.any()
    A, scales = with_condition(3, 3, 10), np.array([1e-200, 1, 1e200])
    assert_allclose(flr(A * scales, A @ np.ones(3)).x * scales, 1)


def test_the_corrected_score_on_the_two_spirals():
    X, y = two_spirals()
    result = flr(gram(X, X, gamma=1.0) + np.eye(194) / 50 + 1, y, max_terms=80)
    assert result.history[-1] ** 2 < 15  # the score as printed leaves 190


@pytest.mark.parametrize("condition", [10, 1e10])
def test_callback_sees_each_least_squares_fit(condition):
    A, b, seen = with_condition(2400, 30, condition), np.arange(2400.0), []
    result = flr(A, b, callback=seen.append)
    assert [np.count_nonzero(x) for x in seen] == list(range(1, 31))
    assert_allclose([np.linalg.norm(A @ x - b) for x in seen], result.history, rtol=1e-4)
    assert_array_equal(result.x, flr(A, b).x)


def test_refining_ends_where_no_single_swap_helps():
    X = np.linspace(0, 10, 80)[:, None]
    A, b = gram(X, X), np.sin(X[:, 0] ** 1.5)
    greedy, refined = flr(A, b, 8), flr(A, b, 8, refine=True)
    assert np.count_nonzero(refined.x) == 8 and refined.history[-1] < 0.95 * greedy.history[-1]
    assert_allclose(np.linalg.norm(A @ refined.x - b), refined.history[-1])
    for place in range(8):
        for column in range(80):
            swapped = A[:, [*np.delete(refined.order, place), column]]
            assert np.linalg.norm(swapped @ lstsq(swapped, b)[0] - b) > refined.history[-1] * (1 - 1e-5)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [({"A": [[np.inf]]}, "A"), ({"A": [1.0]}, "A"), ({"b": [1, 2]}, "b and A"), ({"max_terms": 0}, "max_terms")],
)
def test_bad_arguments_are_named(arguments, name):
    with pytest.raises(ValueError, match=name):
        flr(**{"A": [[1.0]], "b": [1.0]} | arguments)
