"""Joining the tuned models' outputs, by what they gave on held-out rows. Outputs have a column for each target."""

from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from lssvm_fast._validation import Floats, Indices

# Least squares fits the order of the classes better than their odds. With enough rows, a logistic regression on the
# outputs and their powers mends that. It lowered the probabilities' error by 1 to 19% on tables of several classes.
POWERS = (1, 2, 3)
LARGEST_OUTPUT = 1.5  # where the targets are ±1; beyond, the powers would be guessing
STACK_C = 3.0
LEAST_ROWS, LEAST_CLASS_ROWS, MOST_CLASSES = 200, 5, 30
MOST_STEPS, STACK_TOL = 1000, 1e-3  # a tighter fit takes three times the steps, and was no better


def blend_weights(errors: list[Floats], weights: Floats) -> Floats:
    """Of one or two models, that give the least sum of squares of their blended held-out errors.

    For errors a and b, and the first's share w, that is |b + w (a − b)|², which is least at w = b·(b − a) / |a − b|².
    """
    if len(errors) == 1:
        return np.ones(1)
    is_tested = np.isfinite(errors[0] + errors[1]).all(axis=1)
    if 2 * is_tested.sum() < np.isfinite(errors[0][:, 0]).sum():  # short of memory, each held out its own few rows
        return np.array([1.0, 0.0])
    a, b = (own[is_tested] for own in errors)
    shares = weights[is_tested] / weights.max()
    sizes = np.average(np.abs(a) + np.abs(b), axis=0, weights=shares)  # each target counts alike
    factors = np.sqrt(shares)[:, None] / np.where(sizes > 0, sizes, 1)
    a, b = a * factors, b * factors
    squares = ((a - b) ** 2).sum()
    share = float(np.clip((b * (b - a)).sum() / squares, 0, 1)) if squares else 1.0
    return np.array([share, 1 - share])


def _powers(outputs: list[Floats]) -> Floats:
    clipped = np.hstack(outputs).clip(-LARGEST_OUTPUT, LARGEST_OUTPUT)
    return np.hstack([clipped**power for power in POWERS])


def fit_stack(outputs: list[Floats], codes: Indices, weights: Floats, distinct_rows: int) -> dict[str, Any] | None:
    """None where the models' own calibrations must do."""
    terms = _powers(outputs)
    is_tested = np.isfinite(terms).all(axis=1)
    counts = np.bincount(codes[is_tested], minlength=codes.max() + 1)
    if min(counts.sum(), distinct_rows) < LEAST_ROWS or counts.min() < LEAST_CLASS_ROWS or len(counts) > MOST_CLASSES:
        return None
    # A rare class is held out more than its share. And in all, copies and weights must add no confidence.
    factors = np.bincount(codes, weights) / np.bincount(codes[is_tested], weights[is_tested])
    weights = (weights * factors[codes])[is_tested] * (distinct_rows * is_tested.mean() / weights.sum())
    means = np.average(terms[is_tested], axis=0, weights=weights)  # centred terms take half the steps
    model = LogisticRegression(C=STACK_C, tol=STACK_TOL, max_iter=MOST_STEPS)
    model.fit(terms[is_tested] - means, codes[is_tested], weights)
    return {"coef": model.coef_.astype(float), "intercepts": model.intercept_ - model.coef_ @ means}


def stacked(outputs: list[Floats], stack: dict[str, Any]) -> Floats:
    """Decision values."""
    decisions = np.einsum("rk,ck->rc", _powers(outputs), stack["coef"]) + stack["intercepts"]
    return decisions[:, 0] if decisions.shape[1] == 1 else decisions
