"""Prediction intervals: a local average of the held-out errors' sizes, times a quantile of error / local average.

What is fitted here is kept in a model as plain arrays, its "noise", so that it can be saved:

    rows             the held-out rows that the local average draws on
    coef             for each target, their weight · size of error; and last, their weights
    gamma            of the RBF kernel that does the averaging; None for intervals of one width
    overall          each target's mean size of error
    ratios, levels   each target's sorted size / local average, and the coverage that each gives
"""

from itertools import pairwise
from typing import Any

import numpy as np

from lssvm_fast._kernels import RBF, InputTransform, make_kernel
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample, evenly_spaced
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices, Rows

MOST_ROWS = 3000  # each prediction sums over them, and more would hardly move a quantile
SEGMENTS = 20
WIDTHS = (1, 3, 10, 30, 100)  # the multiples of the standard gamma that are tried
PRIOR = 1.0  # the overall average counts as this many neighbours, so it takes over far from the data
LEAST_GAIN = 2  # in log likelihood, by which varying widths must earn their place; twice Akaike's price of a parameter


def _noise_kernel(gamma: Any) -> RBF:
    return RBF(InputTransform(gamma))


def _local_sizes(sums: Floats, overall: Floats) -> Floats:
    """From kernel sums of the noise's `coef`."""
    return (np.maximum(sums[:-1], 0) + PRIOR * overall[:, None]) / (np.maximum(sums[-1], 0) + PRIOR)


def _segments(held: HeldOut, folds: list[Fold] | None) -> Indices:
    """For each held-out output, a number that is the same throughout a fold, and for all of one row's outputs."""
    if folds is None:
        fold_of = np.arange(len(held.rows))
    else:
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    fold_count = fold_of[-1] + 1
    _, firsts, places = np.unique(held.rows, return_index=True, return_inverse=True)
    return fold_of[firsts][places] * min(SEGMENTS, fold_count) // fold_count


def _sums_over_other_segments(gamma: Floats, X: Rows, coef: Floats, edges: Indices) -> Floats:
    """A fold's errors are alike, so a row's local average must come from other folds, as a new row's will."""
    operator = _noise_kernel(gamma).operator(X)
    sums = np.empty(coef.shape)
    for first, stop in pairwise(edges):
        before, _, after = operator.cross_product(X[first:stop], coef, np.array([0, first, stop, X.shape[0]]))
        sums[:, first:stop] = before + after
    return sums


def fit_noise(sample: Sample, held: HeldOut, folds: list[Fold] | None) -> dict[str, Any]:
    """Its "rows" are places in the sample."""
    segments = _segments(held, folds)
    chosen = np.argsort(segments, kind="stable")[evenly_spaced(min(len(segments), MOST_ROWS), len(segments))]
    rows = held.rows[chosen]
    edges = np.append(np.unique(segments[chosen], return_index=True)[1], len(rows))
    sizes = np.abs(sample.targets[:, rows] - held.outputs[:, chosen])
    observations = sample.copies[rows].sum()
    weights = held.weights[chosen] * (observations / held.weights[chosen].sum())
    overall = np.maximum((sizes * weights).sum(axis=1) / observations, ALMOST_ZERO)
    coef = np.vstack([sizes * weights, weights])

    def loss(local: Floats) -> float:
        """Minus the log likelihood of Laplace errors of these mean sizes."""
        return float(((np.log(local) + sizes / local) * weights).sum())

    best_gamma, best_local = None, overall[:, None] * np.ones(len(rows))
    best_loss = loss(best_local) - LEAST_GAIN
    if not sample.is_matrix and len(edges) > 2:
        standard = make_kernel(sample.X, "rbf", "standard", weights=sample.weights).gamma
        X = sample.X[rows]
        for width in WIDTHS:
            local = _local_sizes(_sums_over_other_segments(standard * width, X, coef, edges), overall)
            if (local_loss := loss(local)) < best_loss:
                best_gamma, best_local, best_loss = standard * width, local, local_loss

    ratios = sizes / best_local
    order = np.argsort(ratios, axis=1)
    return {
        "gamma": best_gamma,
        "rows": rows,
        "coef": coef,
        "overall": overall,
        "ratios": np.take_along_axis(ratios, order, axis=1),
        "levels": np.cumsum(weights[order], axis=1) / (observations + 1),  # a new row may be the worst of all
    }


def half_widths(noise: dict[str, Any], vectors: Rows, X: Rows, count: int, coverage: float) -> Floats:
    """For each of the `count` rows of X and each target. The noise's rows are places among the `vectors`."""
    quantiles = [np.interp(coverage, *pair) for pair in zip(noise["levels"], noise["ratios"], strict=True)]
    if noise["gamma"] is None:
        return np.tile(noise["overall"] * quantiles, (count, 1))
    expansion = _noise_kernel(noise["gamma"]).expansion(vectors[noise["rows"]], noise["rows"], noise["coef"])
    return expansion(X, lambda sums: _local_sizes(sums[0], noise["overall"]).T * quantiles)
