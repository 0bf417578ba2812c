"""Print each large job's speed-up from one thread to all, and the share of its work that stays on one.

The serial share is the time outside the helpers' jobs, over the time on one thread. It takes about two minutes.
An argument keeps only the jobs whose names hold it.
"""

import sys
import time
from functools import partial

import numpy as np
from shapes import flr_system, images, small_classes, table, text
from threadpoolctl import threadpool_limits

from lssvm_fast import SVC, LSSVMRegressor, SparseLSSVMRegressor, _core, solvers
from lssvm_fast._machine import thread_count


def fit(model, X, y):
    return partial(model.fit, X, y)


def predict(model, X, y, rows):
    return partial(model.fit(X, y).predict, X[:rows])


def signs(rows, features):
    X, y = table(rows, features)
    return X, np.sign(y)


JOBS = {
    "LS-SVM, low rank: 12,000 rows": lambda: fit(LSSVMRegressor(), *table(12_000, 10)),
    "LS-SVM, sparse factor: 12,000 rows": lambda: fit(LSSVMRegressor(1e3, kernel="laplacian"), *table(12_000, 10)),
    "LS-SVM, float32 factor: 7,000 rows": lambda: fit(LSSVMRegressor(1e3), *table(7000, 20)),
    "LS-SVM: 4,000 rows, 500 targets": lambda: fit(LSSVMRegressor(10), *table(4000, 20, 500)),
    "Linear LS-SVM: 30,000 × 784": lambda: fit(LSSVMRegressor(kernel="linear"), *images(30_000)),
    "Linear LS-SVM: 100,000 texts": lambda: fit(LSSVMRegressor(kernel="linear"), *text(100_000)),
    "Sparse LS-SVM: 200,000 rows, 300 vectors": lambda: fit(SparseLSSVMRegressor(300), *table(200_000, 10)),
    "SVC: 40,000 rows": lambda: fit(SVC(), *signs(40_000, 20)),
    "SVC: 500 classes of 4 rows": lambda: fit(SVC(), *small_classes(500, 4)),
    "Predict: 20,000 rows": lambda: predict(LSSVMRegressor(0.1), *table(20_000, 10), 20_000),
    "Predict: 30 images": lambda: predict(LSSVMRegressor(0.1), *images(8000), 30),
    "Predict: 2,000 rows, 200 classes": lambda: predict(SVC(), *small_classes(200, 10), 2000),
    "solvers.flr: 3,000 rows": lambda: partial(solvers.flr, *flr_system(3000)),
}


def timed(call, threads):
    """Seconds in all, and outside the helpers' jobs, of the quickest of a few runs."""
    runs = []
    with threadpool_limits(threads):
        time.sleep(0.15)  # BLAS's threads spin for a while before they sleep
        while len(runs) < 2 or sum(run[0] for run in runs) < 1:
            start, shared = time.perf_counter(), _core.shared_seconds()
            call()
            seconds = time.perf_counter() - start
            runs.append((seconds, seconds - (_core.shared_seconds() - shared)))
    return min(runs)


if __name__ == "__main__":
    threads = thread_count()
    print(f"| Job | Speed-up on {threads} threads | Serial share |\n|---|--:|--:|")
    for name, make in JOBS.items():
        if "".join(sys.argv[1:]) in name:
            call = make()
            (alone, _), (together, serial) = timed(call, 1), timed(call, threads)
            print(f"| {name} | {alone / together:.2f} | {serial / alone:.1%} |", flush=True)
