"""Print each job's time on 1, 4, 16, … threads and on all, and the share of its work that stays on one.

The serial share is the time outside the helpers' jobs, over the time on one thread. A peer gets the same rows, kernel
and tolerance, and is timed once for each number of threads. It takes about five minutes. An argument keeps only the
jobs whose names hold it.
"""

import sys
import time
from functools import partial

import numpy as np
import sklearn.svm
from scipy.linalg import cho_factor, cho_solve, lstsq
from shapes import flr_system, images, small_classes, table, text
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from lssvm_fast import SVC, LSSVMRegressor, LSSVMRegressorCV, SparseLSSVMRegressor, _core, solvers
from lssvm_fast._machine import thread_count

# Each job is our call, and then its peer's name and call, if it has one.


def scipy_cholesky(X, y, C, kernel):
    Z = pairwise_kernels(X, metric=kernel)
    Z[np.diag_indices(len(X))] += 1 / C
    factor = cho_factor(Z.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, np.column_stack([y, np.ones(len(X))]), check_finite=False)


def exact(X, y, C, kernel="rbf", has_peer=True):
    ours = partial(LSSVMRegressor(C, kernel=kernel, gamma="auto").fit, X, y)
    return ours, has_peer and ("SciPy Cholesky", partial(scipy_cholesky, X, y, C, kernel))


def linear(X, y):
    return partial(LSSVMRegressor(kernel="linear").fit, X, y), ("Ridge", partial(Ridge(tol=1e-8).fit, X, y))


def sparse(X, y, vectors, has_peer=True):
    peer = make_pipeline(Nystroem(n_components=2 * vectors, random_state=0), Ridge())
    ours = partial(SparseLSSVMRegressor(vectors, gamma="auto").fit, X, y)
    return ours, has_peer and ("Nystroem, twice the vectors", partial(peer.fit, X, y))


def svc(X, y, has_peer=True):
    y = np.sign(y) if y.dtype == float else y
    return partial(SVC().fit, X, y), has_peer and ("sklearn.svm", partial(sklearn.svm.SVC(cache_size=2000).fit, X, y))


def predict(model, X, y, rows):
    return partial(model.fit(X, y).predict, X[:rows]), None


def flr(A, b):
    return partial(solvers.flr, A, b), ("pivoted QR", partial(lstsq, A, b, lapack_driver="gelsy", check_finite=False))


JOBS = {
    "LS-SVM: 12,000 rows": lambda: exact(*table(12_000, 10), 1),
    "LS-SVM: 40,000 rows": lambda: exact(*table(40_000, 20), 1, has_peer=False),
    "LS-SVM, Laplacian, C = 1,000: 20,000 rows": lambda: exact(*table(20_000, 10), 1e3, "laplacian", has_peer=False),
    "LS-SVM, 200 features, C = 1,000: 10,000 rows": lambda: exact(*table(10_000, 200), 1e3),
    "LS-SVM, 500 targets: 4,000 rows": lambda: exact(*table(4000, 20, 500), 10),
    "Tuned LS-SVM: 8,000 rows": lambda: (partial(LSSVMRegressorCV().fit, *table(8000, 12)), None),
    "Linear LS-SVM: 30,000 × 784": lambda: linear(*images(30_000)),
    "Linear LS-SVM: 100,000 texts": lambda: linear(*text(100_000)),
    "Sparse LS-SVM, 300 vectors: 200,000 rows": lambda: sparse(*table(200_000, 10), 300),
    "Sparse LS-SVM, 1,000 vectors: 200,000 rows": lambda: sparse(*table(200_000, 20), 1000, has_peer=False),
    "SVC: 15,000 rows": lambda: svc(*table(15_000, 20)),
    "SVC: 100,000 rows": lambda: svc(*table(100_000, 20), has_peer=False),
    "SVC: 500 classes of 4 rows": lambda: svc(*small_classes(500, 4)),
    "Predict: 20,000 rows": lambda: predict(LSSVMRegressor(0.1), *table(20_000, 10), 20_000),
    "Predict: 2,000 rows, 200 classes": lambda: predict(SVC(), *small_classes(200, 10), 2000),
    "solvers.flr: 3,000 rows": lambda: flr(*flr_system(3000)),
}


def timed(call, threads, least_seconds):
    """Seconds in all, and outside the helpers' jobs, of the quickest of the runs that fill `least_seconds`."""
    runs = []
    with threadpool_limits(threads):
        time.sleep(0.15)  # BLAS's threads spin for a while before they sleep
        while not runs or sum(run[0] for run in runs) < least_seconds:
            start, shared = time.perf_counter(), _core.shared_seconds()
            call()
            seconds = time.perf_counter() - start
            runs.append((seconds, seconds - (_core.shared_seconds() - shared)))
    return min(runs)


def row_of(name, ours, peer, counts):
    ours()  # the first run pays for memory that the system has never handed out
    runs = [timed(ours, threads, 2) for threads in counts]
    (alone, _), (together, serial) = runs[0], runs[-1]
    cells = [name, *(f"{seconds:.3g}" for seconds, _ in runs), f"{alone / together:.1f}", f"{serial / alone:.1%}"]
    if not peer:
        return [*cells, "", ""]
    ratios = [timed(peer[1], threads, 0)[0] / run[0] for threads, run in zip(counts, runs, strict=True)]
    return [*cells, peer[0], ", ".join(f"{ratio:.1f}" for ratio in ratios)]


if __name__ == "__main__":
    counts = sorted({min(4**power, thread_count()) for power in range(6)})
    print("| Job | Seconds on", " | ".join(map(str, counts)), "| Speed-up | Serial share | Peer | Ratios |")
    for name, make in JOBS.items():
        if "".join(sys.argv[1:]) in name:
            print("|", " | ".join(row_of(name, *make(), counts)), "|", flush=True)
