import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import with_condition
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.exceptions import ConvergenceWarning

from lssvm_fast.solvers import cg


def system(n=80, condition=1e3, targets=()):
    root = with_condition(n, n, condition**0.5)
    return root @ root.T, np.random.default_rng(1).normal(size=(n, *targets))


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_array, aslinearoperator])
@pytest.mark.parametrize("targets", [(), (1,), (5,)])
def test_solves_to_the_true_residual(container, targets):
    A, b = system(targets=targets)
    result = cg(container(A), b, tol=1e-10)
    assert result.converged and result.x.shape == b.shape and len(result.history) == result.n_iter
    assert (np.linalg.norm(A @ result.x - b, axis=0) <= 1e-10 * np.linalg.norm(b, axis=0)).all()
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.n_iter = 0


def test_history_and_callback_follow_each_step():
    A, b = system(condition=30)
    seen = []
    result = cg(A, b, callback=seen.append)
    assert_allclose(result.history, [np.linalg.norm(A @ x - b) for x in seen], atol=1e-12)
    assert_array_equal(result.x, cg(A, b).x)


def test_a_start_and_a_preconditioner_save_steps():
    A, b = system()
    assert cg(A, b, x0=np.linalg.solve(A, b)).n_iter == 0
    inverse = np.linalg.inv(A)
    for preconditioner in (inverse, aslinearoperator(inverse), lambda v: inverse @ v):
        assert cg(A, b, preconditioner=preconditioner).n_iter == 1


def test_right_sides_of_any_size_converge_separately():
    A, b = system(targets=(3,))
    b *= [0, 1e-200, 1e200]
    assert_allclose(cg(A, b, tol=1e-12).x, np.linalg.solve(A, b), rtol=1e-6)


def test_needs_no_max_iter_past_ten_n_steps():
    result = cg(*system(60, 1e9), tol=1e-6)
    assert result.converged and result.n_iter > 600


def test_shortfalls_warn_with_the_figure():
    with pytest.warns(ConvergenceWarning, match="residual of .* max_iter"):
        result = cg(*system(), max_iter=3)
    assert result.n_iter == 3 and not result.converged
    with pytest.warns(ConvergenceWarning, match="ill-conditioned"):
        assert not cg(*system(), tol=1e-19).converged


def test_errors_name_their_cause():
    A, b = system()
    with pytest.raises(ValueError, match="not positive definite"):
        cg(A - 0.1 * np.eye(80), b)
    with pytest.raises(ZeroDivisionError):
        cg(A, b, preconditioner=lambda v: 1 // 0)
    for arguments, name in [
        ({"A": A[:5]}, "A must be a square"),
        ({"A": np.triu(A)}, "A must be symmetric"),
        ({"A": A * np.nan}, "A is not valid"),
        ({"b": b[:5]}, "b and A"),
        ({"x0": b[:5]}, "x0"),
        ({"preconditioner": np.eye(3)}, "preconditioner"),
        ({"tol": 0}, "tol"),
        ({"callback": 3}, "callback"),
    ]:
        with pytest.raises(ValueError, match=name):
            cg(**{"A": A, "b": b} | arguments)
