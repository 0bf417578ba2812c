"""Ctrl-C, forks and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import problem
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_info

from lssvm_fast import SVC, SVR, LSSVMClassifier, LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor

# Each job would run for many seconds. The script fails if one ends in any way but by the interrupt.
INTERRUPTS = """
import signal
import numpy as np
from lssvm_fast import *
from oracles import problem

signal.signal(signal.SIGALRM, signal.default_int_handler)
X, y, signs = problem(200_000, 10, noise=1)
K = kernel_matrix(X[:3000], gamma=0.01)

def interrupted(job):
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    try:
        job()
    except KeyboardInterrupt:
        return
    raise SystemExit("the job finished")

for model, target, rows in [
    (LSSVMRegressor(), y, 200_000), (LSSVMRegressor(solver="cg"), y, 200_000),
    (LSSVMRegressor(solver="cholesky"), y, 12_000), (LSSVMRegressor(solver="flr"), y, 5000),
    (LSSVMRegressor(solver="smo"), y, 50_000), (LSSVMRegressorCV(), y, 8000), (RobustLSSVMRegressor(), y, 50_000),
    (SparseLSSVMRegressor(1500), y, 200_000), (SVR(), y, 200_000), (SVC(C=1000), np.arange(200_000) % 3, 25_000),
    (OneClassSVM(), y, 200_000),
]:
    before = model.fit(X[:50], target[:50]).predict(X[:9])
    interrupted(lambda: model.fit(X[:rows], target[:rows]))
    assert (model.predict(X[:9]) == before).all()
model = LSSVMRegressor(C=1e-6, tol=0.1).fit(X[:40_000], y[:40_000])
interrupted(lambda: model.predict(np.tile(X, (5, 1))))
interrupted(lambda: solvers.smo(K, signs[:3000], 1e9, tol=1e-9))
interrupted(lambda: solvers.cg(K + 1e-11 * np.eye(3000), y[:3000], tol=1e-15))
print("done")
"""

FORK = """
import multiprocessing
import numpy as np
from lssvm_fast import *
from oracles import problem

X, y, _ = problem(2000)

def fit(model):
    return model.fit(X, y).predict(X)

models = [LSSVMRegressor(), SVR(), SparseLSSVMRegressor(50), LSSVMRegressorCV(1, 1)]
expected = list(map(fit, models))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(np.allclose(pool.map_async(fit, models).get(300), expected, atol=1e-6))
"""


@pytest.mark.parametrize(("script", "printed"), [(INTERRUPTS, "done"), (FORK, "True")], ids=["interrupts", "fork"])
def test_in_a_new_process(python, script, printed):
    assert python("-c", script).strip() == printed


def test_threads_fit_at_once_and_leave_the_limits_alone():
    X, y, _ = problem(1500)
    models, limits = [LSSVMRegressor(), SVR(), SparseLSSVMRegressor(50), LSSVMRegressorCV(1, 1)] * 3, threadpool_info()
    expected = [model.fit(X, y).predict(X) for model in models[:4]] * 3
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(lambda model: clone(model).fit(X, y).predict(X), models)), expected)
    assert threadpool_info() == limits


@pytest.mark.parametrize("model", [LSSVMClassifier(), SVC()])
def test_a_search_on_two_processes(model):
    X, _, y = problem(900)
    searches = (GridSearchCV(model, {"C": np.logspace(-1, 2, 4)}, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
