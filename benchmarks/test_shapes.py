"""Jobs of unusual shapes, each beside the peer that suits that shape best."""

from functools import cache, partial

import numpy as np
import pytest
import sklearn.svm
from scipy.linalg import cho_factor, cho_solve, lstsq
from shapes import flr_system, images, small_classes, table, text, topics
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.pipeline import make_pipeline

import lssvm_fast
from lssvm_fast import LSSVMRegressor, SparseLSSVMRegressor, solvers


def by_cholesky(X, Y, C, kernel, gamma, weights=1.0):
    Z = pairwise_kernels(X, metric=kernel, gamma=gamma, coef0=0, filter_params=True).astype(float, copy=False)
    Z.flat[:: len(Z) + 1] += 1 / (C * weights)
    factor = cho_factor(Z.T, lower=True, overwrite_a=True, check_finite=False)
    solved = cho_solve(factor, np.column_stack([np.ones(len(Z)), Y]), check_finite=False)
    return solved[:, 1:] - solved[:, :1] * solved[:, 1:].sum(axis=0) / solved[:, 0].sum()


# Each of these returns our call, the peer's name, and its call.


def exact(rows, features, targets=1, C=10.0, kernel="rbf", width=1, weighted=False, dtype=float):
    X, Y = table(rows, features, targets)
    X, gamma = X.astype(dtype), width / features
    weights = np.random.default_rng(1).lognormal(size=rows) if weighted else np.ones(rows)
    ours = partial(LSSVMRegressor(C, kernel=kernel, gamma=gamma).fit, X, Y, weights)
    return ours, "SciPy Cholesky", partial(by_cholesky, X, Y, C, kernel, gamma, weights)


def linear(X, Y):
    ridge = Ridge(tol=1e-8)  # on sparse rows it runs CG, to this residual
    return partial(LSSVMRegressor(kernel="linear").fit, X, Y), "Ridge", partial(ridge.fit, X, Y)


def linear_svc(X, y):
    peer = sklearn.svm.LinearSVC(loss="hinge", max_iter=10**6)
    return partial(lssvm_fast.SVC(kernel="linear").fit, X, y > 0), "LinearSVC", partial(peer.fit, X, y > 0)


def svc(X, y, **parameters):
    ours, peer = (partial(module.SVC(**parameters).fit, X, y) for module in (lssvm_fast, sklearn.svm))
    return ours, "sklearn.svm", peer


def svc_predict(X, y, rows, **parameters):
    ours, name, peer = svc(X, y, **parameters)
    return partial(ours().predict, X[:rows]), name, partial(peer().predict, X[:rows])


def flr(rows, C=10.0):
    A, y = flr_system(rows, C)
    return partial(solvers.flr, A, y), "pivoted QR", partial(lstsq, A, y, lapack_driver="gelsy", check_finite=False)


def sparse_model(rows, terms):
    X, y = table(rows, 10)
    peer = make_pipeline(Nystroem(gamma=0.1, n_components=2 * terms, random_state=0), Ridge(0.1))
    ours = SparseLSSVMRegressor(terms, 10, gamma=0.1, random_state=0)
    return partial(ours.fit, X, y), "Nystroem, twice the vectors", partial(peer.fit, X, y)


JOBS = {
    "LS-SVM: 3,000 rows, 500 targets": lambda: exact(3000, 20, 500),
    "LS-SVM: 6,000 rows, 10 targets": lambda: exact(6000, 12, 10),
    "LS-SVM: 8,000 rows, Laplacian, C = 1,000": lambda: exact(8000, 10, C=1e3, kernel="laplacian"),
    "LS-SVM: 8,000 rows, narrow kernel, weights": lambda: exact(8000, 6, C=100, width=8, weighted=True),
    "LS-SVM: 4,000 rows of float32, polynomial": lambda: exact(4000, 30, C=1, kernel="poly", dtype=np.float32),
    "Linear LS-SVM: 5,000 × 300, 1,000 targets": lambda: linear(*table(5000, 300, 1000)),
    "Linear LS-SVM: 10,000 × 784": lambda: linear(*images(10_000)),
    "Linear LS-SVM: 200,000 × 20": lambda: linear(*table(200_000, 20)),
    "Linear LS-SVM: 15,000 texts": lambda: linear(*text(15_000)),
    "Linear SVC: 19,000 × 10": lambda: linear_svc(*table(19_000, 10)),
    "Linear SVC: 30,000 × 100": lambda: linear_svc(*table(30_000, 100)),
    "SVC: 40 classes of 8 rows": lambda: svc(*small_classes(40, 8)),
    "SVC: 500 classes of 4 rows": lambda: svc(*small_classes(500, 4)),
    "SVC predict: 100 rows, 500 classes, linear": lambda: svc_predict(*small_classes(500, 4), 100, kernel="linear"),
    "SVC predict: one text, linear": lambda: svc_predict(*text(2000), 1, kernel="linear"),
    "SVC predict: one text, linear, 20 classes": lambda: svc_predict(*topics(2000, 20), 1, kernel="linear"),
    "SVC predict: one image": lambda: svc_predict(*images(3000), 1),
    "solvers.flr: 20 rows": lambda: flr(20),
    "solvers.flr: 80 rows": lambda: flr(80),
    "solvers.flr: 1,500 rows, C = 1,000": lambda: flr(1500, C=1e3),
    "solvers.flr: 1,500 rows, C = 10⁶": lambda: flr(1500, C=1e6),
    "Sparse LS-SVM: 1,000 rows, 50 vectors": lambda: sparse_model(1000, 50),
    "Sparse LS-SVM: 3,000 rows, 100 vectors": lambda: sparse_model(3000, 100),
}


@cache
def calls_of(job):
    return JOBS[job]()


@pytest.mark.parametrize("peer", [False, True], ids=["ours", "peer"])
@pytest.mark.parametrize("job", JOBS)
def test_shape(race, job, peer):
    ours, name, theirs = calls_of(job)
    race(job, name if peer else "lssvm_fast", peer, theirs if peer else ours)
