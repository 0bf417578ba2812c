"""Time and memory on large data, and over many fits."""

import gc
import resource
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from lssvm_fast import SVC, LSSVMClassifier, LSSVMClassifierCV, SparseLSSVMClassifier, SparseLSSVMRegressor
from lssvm_fast.bench._cases import generated


def once(benchmark, name, call):
    """Also records the peak of NumPy's memory, where all large buffers come from."""
    benchmark.group = name
    tracemalloc.start()
    result = benchmark.pedantic(call, rounds=1)
    benchmark.extra_info["megabytes"] = round(tracemalloc.get_traced_memory()[1] / 2**20)
    tracemalloc.stop()
    return result


@pytest.mark.parametrize(("rows", "solver"), [(60_000, "auto"), (20_000, "cholesky")])
def test_exact(benchmark, rows, solver):
    case, model = generated(rows), LSSVMClassifier(C=10, solver=solver, max_memory=2000)
    once(benchmark, f"Exact LS-SVM, {solver}: {rows:,} rows, max_memory=2000", lambda: model.fit(case.X, case.y))
    assert model.residual_ <= 1e-8 and benchmark.extra_info["megabytes"] <= 2000


@pytest.mark.parametrize(("kernel", "C", "width"), [("laplacian", 1e3, 1), ("rbf", 100, 4)])
def test_hard_exact(benchmark, kernel, C, width):
    case = generated(24_000)
    model = LSSVMClassifier(C, kernel=kernel, gamma=width * case.gamma)
    name = f"Exact LS-SVM, {kernel}, C = {C:,.0f}, {width} × gamma: 24,000 rows"
    once(benchmark, name, lambda: model.fit(case.X, case.y))
    assert model.residual_ <= 1e-8


@pytest.mark.parametrize("rows", [200_000, 2_000_000])
def test_streaming(benchmark, rows, tmp_path):
    np.save(path := tmp_path / "X.npy", np.random.default_rng(0).normal(size=(rows, 20)))
    X = np.load(path, mmap_mode="r")
    y, model = np.sin(X[:, 0]) + X[:, 1] * X[:, 2], SparseLSSVMRegressor(1000, C=10)
    once(benchmark, f"Sparse LS-SVM, 1,000 vectors: {rows:,} rows of 20 features", lambda: model.fit(X, y))
    path.unlink()
    assert benchmark.extra_info["megabytes"] < 1000


@pytest.mark.parametrize(
    "model", [LSSVMClassifier(), SVC(), LSSVMClassifierCV(1, 0.1), SparseLSSVMClassifier(10)], ids=repr
)
def test_ten_thousand_fits_leak_nothing(model):
    case = generated(150)

    def resident_after(fits):
        for _ in range(fits):
            type(model)(**model.get_params()).fit(case.X, case.y).predict(case.X[:5])
        gc.collect()
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    before = resident_after(500)
    assert resident_after(10_000) - before < 500_000
