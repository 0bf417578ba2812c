"""Prediction intervals: a local average of the held-out errors' sizes, times a quantile of error / local average.

What is fitted here is kept in a model as plain arrays, its "noise", so that it can be saved:

    rows             the held-out rows that the local average draws on
    coef             for each target, their weight · size of error; and last, their weights
    gamma            of the RBF kernel that does the averaging; None for intervals of one width
    scales           of that kernel's input transform
    overall          each target's mean size of error
    ratios, levels   each target's sorted size / local average, and the coverage that each gives
"""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from lssvm_fast._kernels import RBF, InputTransform, robust_transform
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample, evenly_spaced
from lssvm_fast._validation import ALMOST_ZERO, Floats, Indices, Rows
from lssvm_fast._warn import warn

MOST_ROWS = 3000  # each prediction sums over them, and more would hardly move a quantile
SEGMENTS = 20
LEVEL_ROUNDING = 1e-9
WIDTHS = (1, 3, 10, 30, 100)  # the multiples of the default gamma that are tried
PRIOR = 1.0  # the overall average counts as this many neighbours, so it takes over far from the data
LEAST_GAIN = 2  # in log likelihood, by which varying widths must earn their place; twice Akaike's price of a parameter


def _local_sizes(sums: Floats, overall: Floats) -> Floats:
    """From kernel sums of the noise's `coef`."""
    return (np.maximum(sums[:-1], 0) + PRIOR * overall[:, None]) / (np.maximum(sums[-1], 0) + PRIOR)


def _sums_over_other_segments(kernel: RBF, X: Rows, coef: Floats, edges: Indices) -> Floats:
    """A fold's errors are alike, so a row's local average must come from other folds, as a new row's will."""
    operator = kernel.operator(X)
    sums = np.empty(coef.shape)
    for first, stop in pairwise(edges):
        before, _, after = operator.cross_product(X[first:stop], coef, np.array([0, first, stop, X.shape[0]]))
        sums[:, first:stop] = before + after
    return sums


def fit_noise(sample: Sample, held: HeldOut, folds: list[Fold] | None) -> dict[str, Any]:
    """Its "rows" are places in the sample."""
    segments = held.segments(folds, SEGMENTS)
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

    best, best_local = InputTransform(), overall[:, None] * np.ones(len(rows))
    best_loss = loss(best_local) - LEAST_GAIN
    if not sample.is_matrix and len(edges) > 2:
        base = RBF(robust_transform(sample.X, absolute=False))
        X = sample.X[rows]
        for width in WIDTHS:
            kernel = base.with_gamma(base.gamma * width)
            local = _local_sizes(_sums_over_other_segments(kernel, X, coef, edges), overall)
            if (local_loss := loss(local)) < best_loss:
                best, best_local, best_loss = kernel.transform, local, local_loss

    ratios = sizes / best_local
    order = np.argsort(ratios, axis=1)
    return {
        "gamma": best.gamma,
        "scales": best.scales,
        "rows": rows,
        "coef": coef,
        "overall": overall,
        "ratios": np.take_along_axis(ratios, order, axis=1),
        "levels": np.cumsum(weights[order], axis=1) / (observations + 1),  # a new row may be the worst of all
    }


def half_widths(noise: dict[str, Any], vectors: Rows, X: Rows, count: int, coverage: float) -> Floats:
    """For each of the `count` rows of X and each target. The noise's rows are places among the `vectors`."""
    if coverage > (most := float(noise["levels"][0, -1])) + LEVEL_ROUNDING:
        needed = math.ceil(coverage / (1 - coverage) - LEVEL_ROUNDING)
        warn(
            f"coverage={coverage:g} needs {needed:,} held-out rows. Those of this model support {most:.4g} at most, "
            "and the intervals are those of that coverage."
        )
    quantiles = [np.interp(coverage, *pair) for pair in zip(noise["levels"], noise["ratios"], strict=True)]
    if noise["gamma"] is None:
        return np.tile(noise["overall"] * quantiles, (count, 1))
    kernel = RBF(InputTransform(noise["gamma"], scales=noise["scales"]))
    expansion = kernel.expansion(vectors[noise["rows"]], noise["rows"], noise["coef"])
    return expansion(X, lambda sums: _local_sizes(sums[0], noise["overall"]).T * quantiles)
