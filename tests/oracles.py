"""Independent answers, from NumPy, SciPy and scikit-learn."""

from collections import namedtuple

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import Matern


def dense(X):
    return np.asarray(X.toarray() if sparse.issparse(X) else X, float)


def distances(X, Z, metric, gamma):
    return gamma * cdist(X, Z, metric) if np.ndim(gamma) == 0 else cdist(X, Z, metric, w=np.asarray(gamma, float))


def rbf(X, Z, gamma, **_):
    return np.exp(-distances(X, Z, "sqeuclidean", gamma))


def laplacian(X, Z, gamma, **_):
    return np.exp(-distances(X, Z, "cityblock", gamma))


def matern(X, Z, gamma, nu=1.5, **_):
    """scikit-learn's, whose length scale of 1 / √(2 gamma) is taken into the distances."""
    lengths = np.sqrt(2 * distances(X, Z, "sqeuclidean", gamma))
    return Matern(nu=nu)(np.minimum(lengths, 1e9).reshape(-1, 1), [[0.0]]).reshape(lengths.shape)


def linear(X, Z, **_):
    return X @ Z.T


def poly(X, Z, gamma, degree, coef0, **_):
    return ((X * gamma) @ Z.T + coef0) ** degree


def sigmoid(X, Z, gamma, coef0, **_):
    return np.tanh((X * gamma) @ Z.T + coef0)


# Each kernel's formula, and the `kernel_params` to try. The tests of every solver and estimator run over these.
Oracle = namedtuple("Oracle", "formula kind variants", defaults=[[{}]])
ORACLES = {
    "rbf": Oracle(rbf, "distance"),
    "laplacian": Oracle(laplacian, "distance"),
    "matern": Oracle(matern, "distance", [{"nu": 0.5}, {}, {"nu": 2.5}]),
    "linear": Oracle(linear, "definite"),
    "poly": Oracle(poly, "definite"),
    "sigmoid": Oracle(sigmoid, "indefinite"),
}
KERNELS = list(ORACLES)
DEFINITE = [name for name in KERNELS if ORACLES[name].kind != "indefinite"]
DISTANCES = [name for name in KERNELS if ORACLES[name].kind == "distance"]


def variants(names):
    return [(name, parameters) for name in names for parameters in ORACLES[name].variants]


def gram(X, Z, kernel="rbf", gamma=1.0, degree=3, coef0=0.0, kernel_params=None):
    return ORACLES[kernel].formula(dense(X), dense(Z), gamma=gamma, degree=degree, coef0=coef0, **kernel_params or {})


def model_gram(model, X, Z):
    return gram(X, Z, model.kernel, model.gamma_, model.degree, model.coef0, getattr(model, "kernel_params", None))


def dense_lssvm(K, y, C, bias="free", weights=1.0):
    n = len(K)
    Z = K + np.diag(np.broadcast_to(1 / (C * weights), n))
    if bias == "free":
        bordered = np.block([[Z, np.ones((n, 1))], [np.ones((1, n)), np.zeros((1, 1))]])
        solved = np.linalg.solve(bordered, np.concatenate([y, np.zeros((1, *y.shape[1:]))]))
        return solved[:n], solved[n]
    alpha = np.linalg.solve(Z + (bias == "penalized"), y)
    return alpha, alpha.sum(axis=0) * (bias == "penalized")


def lssvm_residual(model, X, y, weights=None, K=None):
    """The worst weighted residual over the targets, relative to them."""
    w = np.ones(len(y)) if weights is None else weights
    K = model_gram(model, X, X) if K is None else K
    y, alpha = y.reshape(len(y), -1), model.dual_coef_.reshape(len(y), -1)
    residual = y - K @ alpha - alpha / (getattr(model, "C_", None) or model.C) / w[:, None] - model.intercept_
    centred = y - np.average(y, axis=0, weights=w) * (model.bias == "free")
    return np.sqrt((w @ residual**2) / np.maximum(w @ centred**2, 1e-300)).max()


def pair_gap(gradient, coef, low, high, epsilon=0.0):
    """Takahashi and Nishi's condition 6, in signed coefficients."""
    assert (coef >= low).all() and (coef <= high).all()
    raising = (gradient - np.where(coef < 0, -epsilon, epsilon))[coef < high]
    lowering = (gradient - np.where(coef > 0, epsilon, -epsilon))[coef > low]
    return max(0.0, raising.max(initial=-np.inf) - lowering.min(initial=np.inf))


def svm_gap(model, X, y, weights=1.0, K=None):
    """Of a binary SVC (y is ±1) or an SVR."""
    K = model_gram(model, X, X) if K is None else K
    coef, bound = np.zeros(len(y)), model.C * weights * np.ones(len(y))
    coef[model.support_] = dense(model.dual_coef_)[0]
    assert abs(coef.sum()) <= 1e-9 * np.abs(coef).sum()
    if hasattr(model, "epsilon"):
        return pair_gap(y - K @ coef, coef, -bound, bound, model.epsilon)
    return pair_gap(y - K @ coef, coef, np.where(y > 0, 0, -bound), np.where(y > 0, bound, 0))


def problem(rows=150, features=4, seed=0, noise=0.1):
    """X, a smooth noisy target, and its sign about the median."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features))
    y = np.sin(2 * X[:, 0]) + 0.5 * X[:, -1] + noise * random.normal(size=rows)
    return X, y, np.where(y > np.median(y), 1.0, -1.0)


def thirds(y):
    return np.searchsorted(np.quantile(y, [1 / 3, 2 / 3]), y)


def with_condition(rows, columns, condition, seed=0):
    random, rank = np.random.default_rng(seed), min(rows, columns)
    left, right = (np.linalg.qr(random.normal(size=(size, rank)))[0] for size in (rows, columns))
    return (left * np.geomspace(1, 1 / condition, rank)) @ right.T
