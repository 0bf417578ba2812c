"""Checks of the answers, in float64, that use none of this package's numerics."""

from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from lssvm_fast._validation import Floats, Rows
from lssvm_fast.bench._cases import Case


def _kernel_product(X: Rows, Z: Rows, gamma: float, columns: Floats) -> Floats:
    if not Z.shape[0]:
        return np.zeros((X.shape[0], *columns.shape[1:]))
    if not sparse.issparse(X):
        X, Z = X - Z.mean(axis=0), Z - Z.mean(axis=0)

    def block(rows: Rows) -> Floats:
        if sparse.issparse(X) or X.shape[1] > 8:
            return rbf_kernel(rows, Z, gamma=gamma)
        return np.exp(-gamma * cdist(rows, Z, "sqeuclidean"))

    height = max(1, 2**22 // Z.shape[0])
    return np.concatenate([block(X[first : first + height]) @ columns for first in range(0, X.shape[0], height)])


def lssvm_residuals(case: Case, answers: list[tuple[Floats, Any]]) -> list[float]:
    """The worst relative residual over the targets, for each answer, from one pass over the kernel."""
    if not answers:
        return []
    coefs = [coef.reshape(case.targets.shape) for coef, _ in answers]
    products = np.hsplit(_kernel_product(case.X, case.X, case.gamma, np.hstack(coefs)), len(coefs))
    figures = []
    for coef, product, (_, biases) in zip(coefs, products, answers, strict=True):
        residual, targets = case.targets - product - coef / case.C, case.targets
        if biases is not None:
            residual, targets = np.vstack([residual - biases, coef.mean(axis=0)]), targets - targets.mean(axis=0)
        sizes = np.linalg.norm(targets, axis=0)
        figures.append(float((np.linalg.norm(residual, axis=0) / np.where(sizes > 0, sizes, 1)).max()))
    return figures


def _gap(case: Case, X: Rows, y: Floats, coef: Floats, epsilon: float) -> float:
    gradient = y - _kernel_product(X, X[coef != 0], case.gamma, coef[coef != 0])
    low, high = (-case.C, case.C) if case.regression else (np.minimum(y, 0) * case.C, np.maximum(y, 0) * case.C)
    slack = 1e-9 * case.C
    if abs(coef.sum()) > 1e-5 * case.C or (coef < low - slack).any() or (coef > high + slack).any():
        return np.inf
    raising = (gradient - np.where(coef < 0, -epsilon, epsilon))[coef < high - slack]
    lowering = (gradient - np.where(coef > 0, epsilon, -epsilon))[coef > low + slack]
    return max(0.0, float(raising.max(initial=-np.inf) - lowering.min(initial=np.inf)))


def kkt_gap(case: Case, model: Any) -> float:
    """The largest violation of optimality by a pair of rows, over all of an SVM's problems."""
    stored = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    coef = np.zeros((len(stored), case.size))
    coef[:, model.support_] = stored
    if case.regression:
        return _gap(case, case.X, case.y, coef[0], model.epsilon)
    gaps = []
    for first, second in combinations(range(len(coef) + 1), 2):
        rows = np.flatnonzero((case.y == first) | (case.y == second))
        signs = np.where(case.y[rows] == first, 1.0, -1.0)
        values = coef[np.where(signs > 0, second - 1, first), rows]
        gaps.append(_gap(case, case.X[rows], signs, -values if len(coef) == 1 else values, 0.0))
    return max(gaps)
