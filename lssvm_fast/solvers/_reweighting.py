"""Robust weights from residuals. The constants give about 95% efficiency on normal noise."""

from collections.abc import Callable

import numpy as np

from lssvm_fast._validation import Floats

LEAST_WEIGHT = 1e-8  # keeps every row in the system

# Of a residual's size, in robust standard deviations.
WEIGHTINGS: dict[str, Callable[[Floats], Floats]] = {
    "huber": lambda size: np.minimum(1.345 / size, 1),
    "hampel": lambda size: np.interp(size, [0, 2, 4, 8], [0, 2, 2, 0]) / size,
    "logistic": lambda size: np.tanh(size / 1.205) / (size / 1.205),
    "myriad": lambda size: 1 / (1 + np.minimum(size / 2.385, 1e100) ** 2),
}


def robust_spreads(residuals: Floats, weights: Floats) -> Floats:
    """Each row's weighted median magnitude, scaled to estimate the standard deviation of normal noise."""
    sizes = np.abs(residuals)
    order = sizes.argsort(axis=1)
    middles = (weights[order].cumsum(axis=1) >= weights.sum() / 2).argmax(axis=1)
    targets = np.arange(len(sizes))
    return sizes[targets, order[targets, middles]] / 0.6745


def robust_weights(weighting: str, residuals: Floats, spreads: Floats) -> Floats:
    """Several targets share a weight, by the root mean square of their standardised residuals."""
    standardised = np.minimum(np.abs(residuals) / spreads[:, None], 1e100)
    sizes = np.maximum(np.sqrt((standardised**2).mean(axis=0)), 1e-100)
    return np.clip(WEIGHTINGS[weighting](sizes), LEAST_WEIGHT, 1)
