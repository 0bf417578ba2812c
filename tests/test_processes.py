"""Ctrl-C, forks and worker processes."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import problem
from sklearn.model_selection import GridSearchCV

from lssvm_fast import SVC, LSSVMClassifier

# Each job would run for many seconds. The script fails if one ends in any way but by the interrupt.
INTERRUPTS = """
import signal, threading
import numpy as np
from lssvm_fast import *
from oracles import problem

signal.signal(signal.SIGINT, signal.default_int_handler)  # a process in the background would ignore it
X, y, signs = problem(200_000, 10, noise=1)
K = kernel_matrix(X[:3000], gamma=0.01)

def interrupted(job):
    threading.Timer(0.25, signal.raise_signal, [signal.SIGINT]).start()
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
    (OneClassSVM(), y, 200_000), (LSSVMRegressorCV(kernel="sigmoid", gammas=[2.0]), y, 4000),
    (AutoLSSVMRegressor(), y, 50_000), (SVC(C=1000, probability=True), signs, 25_000),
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

models = [LSSVMRegressor(), SVR(), SparseLSSVMRegressor(50), LSSVMRegressorCV(1, 1), AutoLSSVMRegressor()]
expected = list(map(fit, models))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(np.allclose(pool.map_async(fit, models).get(300), expected, atol=1e-6))
"""


# The fork comes while the other thread is inside the making of the inverse, which is computed on first use.
FORK_WHILE_TUNING = """
import multiprocessing, threading
from threadpoolctl import threadpool_limits
from lssvm_fast import LSSVMRegressorCV, _core
from oracles import problem

X, y, _ = problem(700)
inside, forked, real = threading.Event(), threading.Event(), _core.inverse_root

def paused(factor):
    if threading.current_thread().name == "tuner":
        inside.set()
        forked.wait(600)
    return real(factor)

def tune():
    with threadpool_limits(3, user_api="openmp"):
        LSSVMRegressorCV().fit(X, y)

tune()
_core.inverse_root = paused
threading.Thread(target=tune, name="tuner").start()
assert inside.wait(60)
child = multiprocessing.get_context("fork").Process(target=tune, daemon=True)
child.start()
child.join(60)
forked.set()
print(child.exitcode)
"""

# A signal's handler runs only between pieces of compiled work. One call to LAPACK would let it run just once.
INDEFINITE_PIECES = """
import signal
import numpy as np
from lssvm_fast._linalg import Indefinite

A = np.random.default_rng(0).normal(size=(5000, 5000))
A += A.T
runs, looks = [], []
signal.signal(signal.SIGALRM, lambda *_: runs.append(1))
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
for job in (lambda: looks.append(Indefinite(A)), lambda: looks[0].solve(np.ones((1500, 5000)))):
    runs.clear()
    job()
    print(len(runs) > 4, end=" ")
signal.setitimer(signal.ITIMER_REAL, 0)
"""
SCRIPTS = {
    "interrupts": (INTERRUPTS, "done"),
    "indefinite": (INDEFINITE_PIECES, "True True"),
    "fork": (FORK, "True"),
    "fork while tuning": (FORK_WHILE_TUNING, "0"),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_in_a_new_process(python, name):
    if name != "interrupts" and sys.platform != "linux":
        pytest.skip("needs a safe fork, or a timer's signal")
    script, printed = SCRIPTS[name]
    assert python("-c", script).strip() == printed


@pytest.mark.parametrize("model", [LSSVMClassifier(), SVC()])
def test_a_search_on_two_processes(model):
    X, _, y = problem(900)
    searches = (GridSearchCV(model, {"C": np.logspace(-1, 2, 4)}, n_jobs=jobs).fit(X, y) for jobs in (1, 2))
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))
