"""Prediction intervals: a local average of the held-out errors' sizes, times a quantile of error / local average."""

from typing import Any

import numpy as np

from lssvm_fast._kernels import Expansion, Kernel, make_kernel, make_operator
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Fold, Sample
from lssvm_fast._validation import Floats, Indices, Rows

MOST_ROWS = 3000
SEGMENTS = 20
WIDTHS = (1, 3, 10, 30, 100)  # the multiples of the standard gamma that are tried
PRIOR = 1.0  # the overall average counts as this many neighbours, so it takes over far from the data


def _local_sizes(sums: Floats, overall: Floats) -> Floats:
    """From kernel sums of weight · size, a row for each target, and last those of the weights."""
    return (np.maximum(sums[:-1], 0) + PRIOR * overall[:, None]) / (np.maximum(sums[-1], 0) + PRIOR)


def fit_noise(sample: Sample, held: HeldOut, folds: list[Fold] | None, has_features: bool) -> dict[str, Any]:
    """Plain arrays, so that they can be saved. "rows" are places in the sample."""
    # A fold's errors are alike, so a row's local average must come from other folds, as a new row's will.
    fold_of = (
        np.arange(len(held.rows)) if folds is None else np.repeat(np.arange(len(folds)), [len(f.test) for f in folds])
    )
    _, firsts, again = np.unique(held.rows, return_index=True, return_inverse=True)
    segments = fold_of[firsts][again] * min(SEGMENTS, fold_of[-1] + 1) // (fold_of[-1] + 1)
    count = min(len(segments), MOST_ROWS)
    chosen = np.argsort(segments, kind="stable")[np.arange(count) * len(segments) // count]
    rows, segments = held.rows[chosen], segments[chosen]
    sizes = np.abs(sample.targets[:, rows] - held.outputs[:, chosen])
    observations = sample.copies[rows].sum()
    weights = held.weights[chosen] * (observations / held.weights[chosen].sum())
    overall = np.maximum((sizes * weights).sum(axis=1) / observations, 1e-290)
    coef = np.vstack([sizes * weights, weights])

    def loss(local: Floats) -> float:
        return float(((np.log(local) + sizes / local) * weights).sum())  # of Laplace errors

    gamma, local = None, overall[:, None] * np.ones(count)
    best = loss(local) - 2  # varying widths must earn their place
    if has_features and segments[-1] > segments[0]:
        X, bounds = sample.X[rows], segments.searchsorted(np.arange(segments[-1] + 2))
        standard = make_kernel(sample.X, "rbf", "standard", 3, 0.0, weights=sample.weights).gamma
        for width in WIDTHS:
            sums = make_operator(Kernel("rbf", standard * width), X).cross_product(X, coef, bounds)
            sums[segments, :, np.arange(count)] = 0
            if (figure := loss(candidate := _local_sizes(sums.sum(axis=0), overall))) < best:
                gamma, local, best = standard * width, candidate, figure
    order = np.argsort(sizes / local, axis=1)
    ratios, levels = (
        np.take_along_axis(sizes / local, order, axis=1),
        np.cumsum(weights[order], axis=1) / (observations + 1),
    )
    return {"gamma": gamma, "rows": rows, "coef": coef, "overall": overall, "ratios": ratios, "levels": levels}


def half_widths(noise: dict[str, Any], vectors: Rows, X: Rows, count: int, coverage: float) -> Floats:
    """For each of the `count` rows of X and each target."""
    quantiles = [np.interp(coverage, *pair) for pair in zip(noise["levels"], noise["ratios"], strict=True)]
    if noise["gamma"] is None:
        return np.tile(noise["overall"] * quantiles, (count, 1))
    rows: Indices = noise["rows"]
    expansion = Expansion(Kernel("rbf", noise["gamma"]), vectors[rows], rows, noise["coef"])
    return expansion(X, lambda sums: _local_sizes(sums[0], noise["overall"]).T * quantiles)
