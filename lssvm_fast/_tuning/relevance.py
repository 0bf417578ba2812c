"""One gamma for each feature, by the gradient of the held-out error.

With e = H[E, E]⁻¹ α[E] and u = H[E, E]⁻¹ (weights · e) for each fold, the gradient of Σ weights · e² with respect to
Z is 2 Σ (H u) (H e − α)ᵀ. See held_out.py for H.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from lssvm_fast import _core
from lssvm_fast._kernels import Kernel, make_operator
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.held_out import Solved, one_out_divisors
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import HIGH, LOW, Criterion
from lssvm_fast._validation import Floats

MOST_ROWS = 2500
BYTES_PER_ENTRY = 56
MOST_STEPS = 40
PRIOR_WIDTH = 2.0  # of each log gamma about the shared one; without it, many features fit the held-out noise


def error_and_gradient(sample: Sample, kernel: Kernel, C: float, criterion: Criterion) -> tuple[float, Floats]:
    """The sum of weighted squared errors, and its derivatives by log C and by each log gamma. X must be dense."""
    size, ridge = sample.size, 1 / (C * sample.weights)
    matrix = make_operator(kernel, sample.X).triangle()
    K = matrix.to_array()
    shares = sample.weights / sample.weights.sum() if criterion.bias == "free" else None
    targets, _, scales = _core.normalize_rows(sample.targets, shares)
    solved = Solved(matrix, ridge, targets * (scales / criterion.target_scales)[:, None], criterion.bias, True)
    H, alpha = solved.block(np.arange(size)), solved.coef
    if sample.folds is None:
        divisors = one_out_divisors(H.diagonal(), ridge, sample.copies)
        e = alpha / divisors
        u = e * sample.weights / divisors
        both = (u * e).sum(axis=0) / sample.copies
        error, by_Z = float((e * e * sample.weights).sum()), (H * both) @ H - (u @ H).T @ alpha
        by_C = -2 * float(both @ ((sample.copies - 1) / ridge))
    else:
        error, by_C, left, right = 0.0, 0.0, [], []
        for fold in sample.folds:
            train = fold.training_rows(size)
            out = np.delete(np.arange(size), train)
            if len(out) + len(train) != size or not np.isin(fold.test, out).all():
                raise ValueError("ard=True needs a cv whose training sets have no repeats and no test rows.")
            inverse, weights = np.linalg.inv(H[np.ix_(out, out)]), np.isin(out, fold.test) * sample.weights[out]
            e = alpha[:, out] @ inverse
            error += float((e * e * weights).sum())
            left.append((e * weights) @ inverse @ H[out])
            right.append(e @ H[out] - alpha)
        by_Z = np.vstack(left).T @ np.vstack(right)
    by_C -= 2 * float(by_Z.diagonal() @ ridge)
    K *= by_Z + by_Z.T
    X = (sample.X - sample.X.mean(axis=0)) * (kernel.gamma if kernel.name == "laplacian" else np.sqrt(kernel.gamma))
    if kernel.name == "laplacian":
        by_gamma = -np.array([np.vdot(K, np.abs(column[:, None] - column)) for column in X.T])
    else:
        by_gamma = 2 * ((X * (K @ X)).sum(axis=0) - K.sum(axis=0) @ (X * X))
    return error, np.append(by_C, by_gamma)


def learn_gammas(
    sample: Sample, kernel: Kernel, C: float, fixed_C: bool, criterion: Criterion, progress: Progress
) -> tuple[Kernel, float]:
    """From the best shared gamma and its C."""
    if sparse.issparse(sample.X):
        sample = replace(sample, X=sample.X.toarray())
    features, trials = sample.X.shape[1], []
    prior = 2 / (sample.size * PRIOR_WIDTH**2)

    def moved(logs: Floats) -> tuple[Kernel, float]:
        return Kernel(kernel.name, kernel.gamma * np.exp(logs[1:])), C * float(np.exp(logs[0]))

    def objective(logs: Floats) -> tuple[float, Floats]:
        error, gradient = error_and_gradient(sample, *moved(logs), criterion)
        spread = np.append(0, logs[1:] - logs[1:].mean())
        trials.append(error)
        progress.show(len(trials) / (2 * MOST_STEPS), f"one gamma a feature, {len(trials)} trials")
        return np.log(error + 1e-300) + prior / 2 * spread @ spread, gradient / (error + 1e-300) + prior * spread

    limits = np.log(10 ** np.array([LOW[0], HIGH[0]]) / (C * sample.weights.mean()))
    bounds = [(0, 0) if fixed_C else tuple(limits), *[(-14, 5)] * features]
    options = {"maxiter": MOST_STEPS, "maxfun": 2 * MOST_STEPS, "ftol": 2e-5}
    return moved(
        minimize(objective, np.zeros(features + 1), jac=True, bounds=bounds, method="L-BFGS-B", options=options).x
    )
