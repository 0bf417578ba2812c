"""Prediction intervals: the size of error to expect at a row, times a quantile of held-out error / expected size.

Near the data, that size is a local average of the held-out errors'. Away from it, remoteness.py adds more.

What is fitted here is kept in a model as plain arrays, its "noise", so that it can be saved:

    vectors          the rows that it needs; None for the model's support vectors
    rows             the held-out rows that the local average draws on, as places among those
    coef             for each target, their weight · size of error; and last, their weights
    gamma            of the RBF kernel that does the averaging; None for intervals of one width
    scales           of that kernel's input transform
    overall          each target's mean size of error
    ratios, levels   each target's sorted size / expected size, and the coverage that each gives
    remoteness       see remoteness.py; None for none
"""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from lssvm_fast._kernels import RBF, InputTransform, Kernel, robust_transform
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.remoteness import Reference, extra_sizes, fit_remoteness, reference_process
from lssvm_fast._tuning.sample import Sample, evenly_spaced, root_mean_squares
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


@dataclass(frozen=True)
class HeldErrors:
    """All that `fit_noise` needs of a search. Its rows are places in the sample, until they are `renumbered`."""

    rows: Indices
    sizes: Floats
    weights: Floats
    observations: float
    edges: Indices  # of the segments, in `rows`
    reference: Reference

    @staticmethod
    def of(sample: Sample, held: HeldOut, folds: list[Fold] | None, C: float, bias: str) -> "HeldErrors":
        # The errors of a single fold are no more alike than any others.
        segments = held.segments(folds if folds and len(folds) > 1 else None, SEGMENTS)
        order = np.argsort(segments, kind="stable")
        chosen = order[evenly_spaced(min(len(segments), MOST_ROWS), len(segments))]
        rows = held.rows[chosen]
        numbers, firsts = np.unique(segments[chosen], return_index=True)
        observations = float(sample.copies[rows].sum())
        weights = held.weights[chosen] * (observations / held.weights[chosen].sum())

        first_folds: list[Fold | None] = [None] * len(firsts)
        if folds:
            ends = np.cumsum([len(fold.test) for fold in folds])
            first_folds = [folds[number] for number in ends.searchsorted(chosen[firsts], side="right")]
        tested = np.split(held.rows[order], segments[order].searchsorted(numbers[1:]))
        reference = Reference.of(sample, C, bias, list(zip(tested, first_folds, strict=True)))
        sizes = np.abs(sample.targets[:, rows] - held.outputs[:, chosen])
        return HeldErrors(rows, sizes, weights, observations, np.append(firsts, len(rows)), reference)

    @property
    def typical(self) -> Floats:
        """Each target's root mean square error."""
        return root_mean_squares(self.sizes, self.weights)

    @property
    def needed_rows(self) -> Indices:
        return np.union1d(self.rows, self.reference.rows)

    def renumbered(self, places: Indices) -> "HeldErrors":
        reference = replace(self.reference, rows=places[self.reference.rows])
        return replace(self, rows=places[self.rows], reference=reference)


def _best_average(errors: HeldErrors, vectors: Rows, coef: Floats, overall: Floats) -> tuple[InputTransform, Floats]:
    """Of the kernel that does the averaging, with the held-out rows' own averages."""

    def loss(local: Floats) -> float:
        """Minus the log likelihood of Laplace errors of these mean sizes."""
        return float(((np.log(local) + errors.sizes / local) * errors.weights).sum())

    best, best_local = InputTransform(), overall[:, None] * np.ones(len(errors.rows))
    best_loss = loss(best_local) - LEAST_GAIN
    if vectors.shape[0] and len(errors.edges) > 2:
        base = RBF(robust_transform(vectors, absolute=False))
        X = vectors[errors.rows]
        for width in WIDTHS:
            kernel = base.with_gamma(base.gamma * width)
            local = _local_sizes(_sums_over_other_segments(kernel, X, coef, errors.edges), overall)
            if (local_loss := loss(local)) < best_loss:
                best, best_local, best_loss = kernel.transform, local, local_loss
    return best, best_local


def fit_noise(errors: HeldErrors, kernel: Kernel, vectors: Rows, keeps_vectors: bool) -> dict[str, Any]:
    """The errors' rows are places among the `vectors`, of which a precomputed kernel has none."""
    sizes, weights, observations = errors.sizes, errors.weights, errors.observations
    overall = np.maximum((sizes * weights).sum(axis=1) / observations, ALMOST_ZERO)
    coef = np.vstack([sizes * weights, weights])
    transform, expected = _best_average(errors, vectors, coef, overall)

    remoteness = None
    if vectors.shape[0] and (
        found := fit_remoteness(errors.reference, kernel, vectors, errors.rows, errors.edges, errors.typical)
    ):
        remoteness, doubts = found
        expected = np.hypot(expected, extra_sizes(remoteness, doubts))

    ratios = sizes / expected
    order = np.argsort(ratios, axis=1)
    return {
        "vectors": vectors if keeps_vectors else None,
        "gamma": transform.gamma,
        "scales": transform.scales,
        "rows": errors.rows,
        "coef": coef,
        "overall": overall,
        "ratios": np.take_along_axis(ratios, order, axis=1),
        "levels": np.cumsum(weights[order], axis=1) / (observations + 1),  # a new row may be the worst of all
        "remoteness": remoteness,
    }


class Intervals:
    """A model's noise, made ready for new rows."""

    def __init__(self, noise: dict[str, Any], kernel: Kernel, support_vectors: Rows) -> None:
        self._noise = noise
        vectors = support_vectors if noise["vectors"] is None else noise["vectors"]
        self._average = self._process = None
        if noise["gamma"] is not None:
            average = RBF(InputTransform(noise["gamma"], scales=noise["scales"]))
            self._average = average.expansion(vectors[noise["rows"]], noise["rows"], noise["coef"])
        if noise["remoteness"] is not None:
            self._process = reference_process(noise["remoteness"], kernel, vectors)

    def _quantiles(self, coverage: float) -> list[float]:
        levels, ratios = self._noise["levels"], self._noise["ratios"]
        if coverage > (most := float(levels[0, -1])) + LEVEL_ROUNDING:
            needed = math.ceil(coverage / (1 - coverage) - LEVEL_ROUNDING)
            warn(
                f"coverage={coverage:g} needs {needed:,} held-out rows. Those of this model support {most:.4g} at "
                "most, and the intervals are those of that coverage."
            )
        return [np.interp(coverage, *pair) for pair in zip(levels, ratios, strict=True)]

    def half_widths(self, X: Rows, coverage: float) -> Floats:
        """For each row of X and each target."""
        overall = self._noise["overall"]
        if self._average is None:
            sizes = np.tile(overall, (X.shape[0], 1))
        else:
            sizes = self._average(X, lambda sums: _local_sizes(sums[0], overall).T)
        if self._process is not None:
            sizes = np.hypot(sizes, extra_sizes(self._noise["remoteness"], self._process.variances(X)).T)
        return sizes * self._quantiles(coverage)
