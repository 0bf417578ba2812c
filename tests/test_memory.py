"""`max_memory` holds by resident memory, and what is dropped is freed."""

import gc
import json
import re
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from models import CLASSES, quick, target_for
from oracles import gram, problem

from lssvm_fast import KernelRidge, LSSVMRegressor
from lssvm_fast._machine import MEGABYTE, Budget, memory, system, usable_memory

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
FIXED_ALLOWANCE = 25  # megabytes, beside one copy of the data

MEASURE = """
import json, sys
import numpy as np
from scipy import sparse
from sklearn.model_selection import RepeatedKFold, ShuffleSplit
from threadpoolctl import threadpool_limits
from lssvm_fast import *
from oracles import problem
from resident import MEGABYTE, rise_during

def table(rows, features, targets=1, classes=0):
    X, y, _ = problem(rows, features)
    if classes:
        return X, y.argsort().argsort() * classes // rows
    return X, np.sin(y[:, None] * np.linspace(1, 2, targets))

def float32_map(rows, features):
    X = np.random.default_rng(0).standard_normal((rows, features), np.float32)
    np.save("X.npy", X)
    return np.load("X.npy", mmap_mode="r"), X[:, 0].copy()

def text(rows, features):
    X = sparse.random_array((rows, features), density=40 / features, format="csr", rng=0)
    return X, X @ np.sin(np.arange(features))

def changed(change, X, y):
    return change(X), y

def mixed_frame(X):
    import pandas
    return pandas.DataFrame(X).astype({0: "f"})

model, (X, y) = eval(sys.argv[1]), eval(sys.argv[2])
with threadpool_limits(64, user_api="openmp"):
    rise, refusal = rise_during(lambda: model.fit(X, y))
print(json.dumps([rise, refusal, np.asarray(X.data if sparse.issparse(X) else X).nbytes / MEGABYTE]))
"""


@on_linux
@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("LSSVMRegressor(max_memory=60)", "table(12_000, 4, targets=20)"),
        ("LSSVMRegressor(1000, max_memory=100)", "table(6000, 8, targets=5)"),
        ("LSSVMRegressor(1000, kernel='laplacian', max_memory=150)", "table(10_000, 3)"),
        ("LSSVMRegressor(solver='cholesky', max_memory=70)", "table(2000, 4, targets=100)"),
        ("LSSVMRegressor(kernel='linear', max_memory=150)", "table(20_000, 300)"),
        ("LSSVMRegressor(solver='cholesky', max_memory=70)", "table(3800, 4)"),
        ("LSSVMRegressor(solver='flr', C=1e9, max_memory=100)", "table(1400, 3)"),
        ("LSSVMRegressor(kernel='sigmoid', gamma=2.0, max_memory=100)", "table(2800, 4)"),
        ("LSSVMRegressor(max_memory=60)", "table(300, 50_000)"),
        ("LSSVMRegressor(warm_start=True, max_memory=50)", "table(1000, 4000)"),
        ("LSSVMRegressor(max_memory=50)", "text(3000, 50_000)"),
        ("LSSVMRegressor(kernel='linear', max_memory=20)", "changed(lambda X: X + 10, *table(500, 15_000))"),
        ("SparseLSSVMRegressor(20, max_memory=20)", "changed(mixed_frame, *table(100_000, 100))"),
        ("RobustLSSVMRegressor(max_memory=50)", "table(600, 4, targets=200)"),
        ("LSSVMRegressorCV(max_memory=50)", "table(1000, 4, targets=200)"),
        ("LSSVMRegressorCV(max_memory=50)", "table(300, 4000)"),
        ("LSSVMRegressorCV(cv=5, max_memory=50)", "table(3000, 4)"),
        ("LSSVMRegressorCV(1, 1, cv=RepeatedKFold(n_splits=2, n_repeats=30), max_memory=160)", "table(500, 4, 200)"),
        ("LSSVMRegressorCV(ard=True, kernel='matern', max_memory=30)", "table(1000, 4)"),
        ("LSSVMRegressorCV(max_memory=60)", "table(6000, 4)"),
        ("LSSVMRegressorCV(kernel='linear', max_memory=120)", "table(20_000, 100)"),
        ("LSSVMRegressorCV(gammas=[0.2], C_per_target=True, max_memory=100)", "table(1100, 4, targets=200)"),
        ("LSSVMRegressorCV(max_support=150, max_memory=60)", "table(100_000, 20)"),
        ("AutoLSSVMRegressor(max_memory=60)", "table(3000, 10)"),
        ("AutoLSSVMClassifier(max_memory=80)", "table(2000, 4, classes=3)"),
        ("AutoLSSVMRegressor(max_memory=150)", "table(300, 1500)"),
        ("SparseLSSVMRegressor(60, max_memory=150)", "float32_map(6000, 6000)"),
        ("SparseLSSVMRegressor('auto', max_memory=40)", "table(50_000, 10)"),
        ("SparseLSSVMClassifier(50, max_memory=60)", "table(50_000, 4, classes=300)"),
    ],
)
def test_a_fit_keeps_to_its_limit_on_many_threads(python, model, data):
    rise, refusal, data_size = json.loads(python("-c", MEASURE, model, data))
    assert refusal is None
    assert rise <= int(re.search(r"max_memory=(\d+)", model)[1]) + data_size + FIXED_ALLOWANCE


@on_linux
@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("SparseLSSVMRegressor(max_memory=150)", "float32_map(6000, 6000)"),
        ("LSSVMRegressorCV(max_memory=50)", "table(1000, 4, targets=5000)"),
        ("LSSVMRegressorCV(max_memory=50)", "table(300, 100_000)"),
        ("LSSVMRegressorCV(cv=ShuffleSplit(1500, train_size=0.5), max_memory=12)", "table(8000, 3)"),
        ("LSSVMClassifier(max_memory=100)", "table(100_000, 4, classes=1000)"),
        ("LSSVMClassifierCV(max_memory=100)", "table(100_000, 4, classes=1000)"),
        ("AutoLSSVMClassifier(max_memory=100)", "table(100_000, 4, classes=1000)"),
        ("AutoLSSVMRegressor(max_memory=50)", "table(1000, 4, targets=5000)"),
        ("AutoLSSVMRegressor(max_memory=50)", "table(300, 20_000)"),
        ("SparseLSSVMClassifier(max_memory=100)", "table(100_000, 4, classes=1000)"),
    ],
)
def test_a_fit_that_cannot_is_refused_before_it_allocates(python, model, data):
    rise, refusal, _ = json.loads(python("-c", MEASURE, model, data))
    assert re.search(r"needs [\d,.]+ MB of memory", refusal) and rise <= FIXED_ALLOWANCE


DEVIATIONS = """
from lssvm_fast import KernelRidge, LSSVMRegressor
from oracles import problem
from resident import rise_during

model, X = LSSVMRegressor(max_memory=40).fit(*problem({}, 2)[:2]), problem({}, 2, seed=1)[0]
print(rise_during(lambda: model.predict(X, return_std=True))[0])
"""


@on_linux
@pytest.mark.parametrize("rows", [(2500, 20_000), (6000, 100)])
def test_deviations_keep_to_the_limit(python, rows):
    assert float(python("-c", DEVIATIONS.format(*rows))) <= 40 + FIXED_ALLOWANCE


DROPPED = """
import gc
from lssvm_fast import SVR
from oracles import problem
from resident import rise_during

X, y, _ = problem(500, 3000)
gc.disable()
print(rise_during(lambda: [SVR(C=C).fit(X, y).predict(X[:5]) for C in range(1, 31)])[0])
"""


@on_linux
def test_dropped_models_do_not_pile_up(python):
    assert float(python("-c", DROPPED)) < 80  # each holds 23 MB


@pytest.mark.parametrize("make", CLASSES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", gram])
def test_a_dropped_model_is_freed_at_once(make, kernel):
    X, y, _ = problem(600)
    kernel = "cosine" if make is KernelRidge and callable(kernel) else kernel  # its callables take single rows
    model = quick(make, kernel=kernel, warm_start=True, Cs=[1], nu=0.8)
    gc.collect()
    gc.disable()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        model.fit(X, target_for(model, y)).predict(X)
        references = [weakref.ref(model), weakref.ref(getattr(model, "estimators_", [model])[0].support_vectors_)]
        del model
        assert not any(reference() is not None for reference in references)
        gc.collect()
        assert not [item for item in gc.garbage if type(item).__module__.startswith("lssvm_fast")]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


def automatic_limit():
    with pytest.raises(ValueError) as refusal:
        LSSVMRegressor(solver="flr").fit(np.arange(2e5)[:, None], np.arange(2e5))
    return float(re.search(r"the limit is ([\d,.]+) MB", str(refusal.value))[1].replace(",", "")) * MEGABYTE


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_each_parallel_worker_takes_its_share(backend):
    assert automatic_limit() == pytest.approx(usable_memory() / 2, rel=1e-3)
    limits = joblib.Parallel(5, backend=backend)(joblib.delayed(automatic_limit)() for _ in range(10))
    assert limits == pytest.approx([usable_memory() / 2 / 5] * 10, rel=1e-3)


def test_each_thread_of_an_executor_takes_its_share():
    all_started = threading.Barrier(3)

    def limit_once_all_run(_):
        all_started.wait(60)
        return automatic_limit()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(limit_once_all_run, range(3))) == pytest.approx([usable_memory() / 2 / 3] * 3, rel=1e-3)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/job/step", {"job/step/memory.max": "max\n", "job/step/memory.high": "3000000\n"}),
        ("0::/job/step", {"job/memory.max": "3000000\n", "job/step/memory.high": "max\n"}),
        ("4:memory:/job\n3:cpu:/", {"memory/job/memory.limit_in_bytes": "3000000\n", "cpu/memory.max": "1"}),
        (
            "4:memory:/unseen/job",
            {
                "memory/memory.limit_in_bytes": "9223372036854771712\n",
                "memory/memory.stat": "cache 5\nhierarchical_memory_limit 3000000\nhierarchical_memsw_limit 7\n",
            },
        ),
    ],
)
def test_a_cgroups_limit_counts(membership, files, tmp_path, monkeypatch):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(system, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(system, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_machine_memory", memory._machine_memory.__wrapped__)
    assert usable_memory() == 3_000_000 and Budget.of("auto").limit == 1_500_000
