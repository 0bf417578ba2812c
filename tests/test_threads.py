"""How many threads run, and whose limits they obey."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from joblib import cpu_count
from numpy.testing import assert_allclose, assert_array_equal
from oracles import gram, problem, thirds
from sklearn.base import clone
from threadpoolctl import threadpool_info, threadpool_limits

from lssvm_fast import SVC, SVR, LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor, _core, kernel_matrix, solvers
from lssvm_fast._kernels import robust_transform
from lssvm_fast._machine import thread_count

CORES = min(cpu_count(), psutil.cpu_count(logical=False) or cpu_count())
MANY = 4 * cpu_count() + 1
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="asks for threads' affinity")

REPORT = """
import json, os, sys
import psutil
from threadpoolctl import threadpool_limits
import lssvm_fast
from lssvm_fast._machine import thread_count
from oracles import problem

threads = lambda: {thread.id for thread in psutil.Process().threads()}
before = threads()
with threadpool_limits(json.loads(sys.argv[1]), user_api="openmp"):
    lssvm_fast.LSSVMRegressor().fit(*problem(2000)[:2])
    print(json.dumps([thread_count(), [sorted(os.sched_getaffinity(helper)) for helper in threads() - before]]))
"""


@on_linux
@pytest.mark.parametrize(
    ("environment", "limit", "expected"),
    [
        ({}, None, CORES),
        ({"OMP_PROC_BIND": "true"}, None, CORES),
        ({"OMP_PLACES": "cores"}, None, CORES),
        ({"OPENBLAS_NUM_THREADS": "1"}, None, CORES),
        ({"OMP_NUM_THREADS": "5,2"}, None, 5),
        ({"OMP_NUM_THREADS": "many"}, None, CORES),
        ({"OMP_NUM_THREADS": "1"}, 3, 3),
        ({"OMP_THREAD_LIMIT": "1"}, None, 1),
        ({"OMP_THREAD_LIMIT": "1", "OMP_NUM_THREADS": "4"}, 8, 1),
    ],
)
def test_the_environment_sets_the_count(python, monkeypatch, environment, limit, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    count, helpers = json.loads(python("-c", REPORT, json.dumps(limit), **environment))
    assert count == expected
    assert helpers == [sorted(os.sched_getaffinity(0))] * (expected - 1)


def test_limits_for_blas_leave_ours_alone_and_those_for_openmp_reach_them():
    before = thread_count()
    with threadpool_limits(1, user_api="blas"):
        assert thread_count() == before
    for api in ("openmp", None):
        with threadpool_limits(before + 1, user_api=api):
            assert thread_count() == before + 1
    assert thread_count() == before
    assert [pool["num_threads"] for pool in threadpool_info() if pool["internal_api"] == "lssvm_fast"] == [before]


def test_a_limit_belongs_to_the_thread_that_set_it():
    def count_under(limit):
        with threadpool_limits(limit, user_api="openmp"):
            barrier.wait(60)
            count = thread_count()
            barrier.wait(60)
        return count

    barrier, before = threading.Barrier(3), thread_count()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count_under, [1, 3, 7])) == [1, 3, 7]
    assert thread_count() == before


def test_overlapping_tuned_fits_leave_the_limits_alone_throughout():
    """The first to begin ends first. Meanwhile, and afterwards, the caller's own limits work."""
    X, y, _ = problem(100)
    limits, seen = threadpool_info(), []
    began, may_end = [[threading.Event() for _ in range(2)] for _ in range(2)]

    def fit(index):
        def scoring(model, X, y):
            seen.append([pool["num_threads"] for pool in threadpool_info()])
            began[index].set()
            assert may_end[index].wait(60)
            return 0.0

        LSSVMRegressorCV([1], [1], scoring=scoring).fit(X, y)

    def own_limit_works():
        with threadpool_limits(1):
            return {pool["num_threads"] for pool in threadpool_info()} == {1}

    with ThreadPoolExecutor(2) as pool:
        fits = []
        for index in range(2):
            fits.append(pool.submit(fit, index))
            assert began[index].wait(60)
        assert own_limit_works()
        for index in range(2):
            may_end[index].set()
            fits[index].result()
        assert pool.submit(own_limit_works).result()
    assert own_limit_works() and threadpool_info() == limits
    assert seen == [[pool["num_threads"] for pool in limits]] * 2


def jobs():
    X, y, signs = problem(1500, 20)
    labels, K = thirds(y), gram(X[:700], X[:700], gamma=0.05) + np.eye(700)
    return {
        "pcg": (lambda: LSSVMRegressor(C=3).fit(X, np.column_stack([y, signs])).predict(X), 1e-6),
        "cholesky": (lambda: LSSVMRegressor(solver="cholesky").fit(X, y).predict(X), 1e-9),
        "svr": (lambda: SVR(tol=1e-7).fit(X, y).predict(X), 1e-5),
        "svc": (lambda: SVC(tol=1e-7).fit(np.tile(X, 6), labels).decision_function(np.tile(X, 6)), 1e-5),
        "pairs": (lambda: SVC(tol=1e-7).fit(X, np.arange(1500) % 30).decision_function(X), 1e-5),
        "labels": (lambda: SVC().fit(X, labels).predict(X), 0),
        "tuned": (lambda: LSSVMRegressorCV([3], [0.05], cv=5).fit(X, y).cv_predictions_, 1e-9),
        "sparse": (lambda: SparseLSSVMRegressor(60).fit(X, y).predict(X), 1e-7),
        "flr": (lambda: solvers.flr(K, y[:700]).x, 1e-9),
        "kernel": (lambda: kernel_matrix(X, X[:700], "matern"), 0),
    }


@pytest.mark.parametrize("name", jobs())
def test_more_threads_than_cores_give_the_same_answer_each_time(name):
    job, tolerance = jobs()[name]
    with threadpool_limits(1, user_api="openmp"):
        expected = job()
    with threadpool_limits(MANY, user_api="openmp"):
        found = job()
        assert_array_equal(job(), found)
    assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("threads", [2, 3, 7, 16])
def test_threads_find_the_same_distinct_rows_and_the_same_gamma(threads):
    random = np.random.default_rng(threads)
    X = random.integers(4, size=(6001, 7)) * np.geomspace(1, 1e4, 7)
    tiny = X * 5e-324  # which a task would take for zeros
    with threadpool_limits(1):
        alone = robust_transform(X, absolute=False)
    with threadpool_limits(threads):
        assert robust_transform(X, absolute=False) == alone
        for rows in (X, tiny):
            expected = np.unique(rows, axis=0, return_index=True)[1]
            assert _core.distinct_rows(rows.shape, rows).tolist() == expected.tolist()
        with pytest.raises(ValueError, match="underflows"):
            robust_transform(tiny, absolute=False)


def test_python_threads_share_the_helpers():
    X, y, _ = problem(1500)
    models = [LSSVMRegressor(), SVR(), SparseLSSVMRegressor(50), LSSVMRegressorCV(1, 1)]

    def predictions(model):
        with threadpool_limits(MANY, user_api="openmp"):
            return clone(model).fit(X, y).predict(X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(predictions, 3 * models)), 3 * list(map(predictions, models)))
