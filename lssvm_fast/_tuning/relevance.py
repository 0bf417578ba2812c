"""One gamma for each feature, by the gradient of the held-out error.

With e = H[E, E]⁻¹ α[E] and u = H[E, E]⁻¹ (weights · e) for each fold, the gradient of Σ weights · e² with respect to
Z is 2 Σ (H u) (H e − α)ᵀ. See `_exact/inverse.py` for H. The kernel turns that into its gradient by gamma.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from lssvm_fast._exact import Inverse, one_out_divisors
from lssvm_fast._kernels import DistanceKernel, Kernel
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.axes import LOW, USUAL_HIGH, Trial
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import ALMOST_ZERO, Floats, dense

MOST_ROWS = 2500  # a step takes about a second there
BYTES_PER_ENTRY = 72  # of K: H, the gradient by Z, the distances, their slopes, and NumPy's temporary arrays
BYTES_PER_VALUE = 48  # of X: made dense, scaled, and multiplied by the gradient
MOST_STEPS = 40
LEAST_GAIN = 2e-5  # relative, in a step
PRIOR_WIDTH = 2.0  # of each log gamma about the shared one; without it, many features fit the held-out noise
LOG_GAMMA_RANGE = (-14, 5)  # about the shared one: from a feature that is ignored to one that alone decides


class _ByZ(NamedTuple):
    error: float
    half_gradient: Floats  # Σ (H u) (H e − α)ᵀ
    by_C: float = 0.0  # any part of the derivative by log C that does not go through Z


def _leaving_one_out(H: Floats, alpha: Floats, sample: Sample, ridge: Floats) -> _ByZ:
    divisors = one_out_divisors(H.diagonal(), ridge, sample.copies)
    e = alpha / divisors
    u = e * sample.votes / divisors
    ue = (u * e).sum(axis=0) / sample.copies
    half_gradient = (H * ue) @ H - (u @ H).T @ alpha
    through_divisors = -2 * float(ue @ ((sample.copies - 1) / ridge))
    return _ByZ(float((e * e * sample.votes).sum()), half_gradient, through_divisors)


def _leaving_folds_out(H: Floats, alpha: Floats, sample: Sample) -> _ByZ:
    error, Hu, He_less_alpha = 0.0, [], []
    for fold in sample.folds or ():
        train = fold.training_rows(sample.size)
        out = np.delete(np.arange(sample.size), train)
        if len(out) + len(train) != sample.size or not np.isin(fold.test, out).all():
            raise ValueError("ard=True needs a cv whose training sets have no repeats and no test rows.")
        weights = np.isin(out, fold.test) * sample.votes[out]
        inverse = np.linalg.inv(H[np.ix_(out, out)])
        e = alpha[:, out] @ inverse
        u = (e * weights) @ inverse
        error += float((e * e * weights).sum())
        Hu.append(u @ H[out])
        He_less_alpha.append(e @ H[out] - alpha)
    return _ByZ(error, np.vstack(Hu).T @ np.vstack(He_less_alpha))


def _by_Z(sample: Sample, kernel: Kernel, ridge: Floats, criterion: Criterion, bias: str) -> _ByZ:
    targets, _, scales = sample.normalized_targets(centred=bias == "free")
    targets *= (scales / criterion.target_scales)[:, None]
    inverse = Inverse(kernel.operator(sample.X), ridge, bias, targets)
    H, alpha = inverse.block(np.arange(sample.size)), inverse.coef
    del inverse
    return _leaving_one_out(H, alpha, sample, ridge) if sample.folds is None else _leaving_folds_out(H, alpha, sample)


def error_and_gradient(
    sample: Sample, kernel: DistanceKernel, C: float, criterion: Criterion, bias: str
) -> tuple[float, Floats]:
    """The sum of weighted squared errors, and its derivatives by log C and by each log gamma. X must be dense."""
    ridge = 1 / (C * sample.weights)
    error, gradient, by_C = _by_Z(sample, kernel, ridge, criterion, bias)
    gradient = gradient + gradient.T
    by_C -= float(gradient.diagonal() @ ridge)
    return error, np.append(by_C, kernel.gradient(sample.X, gradient))


def learn_gammas(
    sample: Sample, shared: Trial, fixed_C: bool, criterion: Criterion, bias: str, progress: Progress
) -> tuple[Kernel, float]:
    """From the best shared gamma and its C. The variables are the logarithms of the changes to C and to each gamma."""
    sample = replace(sample, X=dense(sample.X))
    kernel, features, trials = shared.kernel, sample.X.shape[1], 0
    assert isinstance(kernel, DistanceKernel)
    # Minus the log likelihood is n / 2 times the log of the error. The objective is that, and the prior's, over n / 2.
    prior = 2 / (sample.size * PRIOR_WIDTH**2)

    def moved(logs: Floats) -> tuple[DistanceKernel, float]:
        return kernel.with_gamma(kernel.gamma * np.exp(logs[1:])), shared.C * float(np.exp(logs[0]))

    def objective(logs: Floats) -> tuple[float, Floats]:
        nonlocal trials
        error, gradient = error_and_gradient(sample, *moved(logs), criterion, bias)
        error += ALMOST_ZERO
        spread = np.append(0, logs[1:] - logs[1:].mean())
        trials += 1
        progress.show(trials / (2 * MOST_STEPS), f"one gamma a feature, {trials} trials")
        return np.log(error) + prior / 2 * spread @ spread, gradient / error + prior * spread

    C_limits = np.log(10 ** np.array([LOW[0], USUAL_HIGH[0]]) / (shared.C * sample.votes.mean()))
    C_limits[1] = max(C_limits[1], 0)  # the shared search may have gone further
    bounds = [(0, 0) if fixed_C else tuple(C_limits), *[LOG_GAMMA_RANGE] * features]
    options = {"maxiter": MOST_STEPS, "maxfun": 2 * MOST_STEPS, "ftol": LEAST_GAIN}
    result = minimize(objective, np.zeros(features + 1), jac=True, bounds=bounds, method="L-BFGS-B", options=options)
    return moved(result.x)
