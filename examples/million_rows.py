"""Fit a million rows from a memory map, with as many support vectors as they repay."""

import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_friedman1

from lssvm_fast import SparseLSSVMRegressor, plot

X, y = make_friedman1(1_000_000, 5, noise=1.0, random_state=0)
with tempfile.TemporaryDirectory() as folder:
    np.save(path := Path(folder, "X.npy"), X)
    start = time.perf_counter()
    model = SparseLSSVMRegressor(max_support="auto", C=10).fit(np.load(path, mmap_mode="r"), y)
    print(f"{len(model.support_)} vectors in {time.perf_counter() - start:.1f} s")

X_new, y_new = make_friedman1(20_000, 5, noise=1.0, random_state=1)
print(f"mean squared error on new rows: {np.mean((model.predict(X_new) - y_new) ** 2):.3f}, of which 1 is noise")
plot.error_path(model)
pyplot.savefig("million_rows.png", dpi=80)
