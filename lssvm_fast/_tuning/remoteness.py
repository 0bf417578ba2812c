"""How much more a model errs at rows that lie away from its data, where no held-out error can show it.

A few reference rows stand for the training set in the model's own Gaussian process. Its variance at a row, the doubt,
is small among them and grows away from them. Only doubt beyond that of nearly all held-out rows counts, so the
intervals near the data are left to the held-out errors. As a model keeps it:

    rows, ridge, bias   the reference process; its rows are places among the noise's vectors
    usual               the doubt beyond which it counts
    scales              of the process, for each target
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._exact import WholePosterior
from lssvm_fast._kernels import Kernel
from lssvm_fast._machine import Budget
from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.sample import Sample, evenly_spaced
from lssvm_fast._validation import Floats, Indices, Rows

MOST_REFERENCE_ROWS = 512  # each prediction solves with them
USUAL_SHARE = 0.975  # of the held-out rows
MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal error
BUDGET = Budget(2.0**27)  # which only sets the size of the blocks of new rows


@dataclass(frozen=True)
class Reference:
    rows: Indices
    ridge: Floats
    bias: str
    is_known: NDArray[np.bool_]  # for each segment of the held-out rows, which of these its model was trained on
    noise: float  # the process's variance for one observation
    spreads: Floats  # of the targets

    @staticmethod
    def of(sample: Sample, C: float, bias: str, segments: list[tuple[Indices, Fold | None]]) -> "Reference":
        """Each segment is its held-out rows, and the fold of the first."""
        rows = evenly_spaced(min(sample.size, MOST_REFERENCE_ROWS), sample.size)
        weights = sample.weights[rows] * (sample.size / len(rows))
        is_trained = np.ones((len(segments), sample.size), bool)
        for own, (tested, fold) in zip(is_trained, segments, strict=True):
            if fold is not None and fold.train is not None:
                own[:] = np.bincount(fold.train, minlength=sample.size) > 0
            own[tested] = False
        return Reference(rows, 1 / (C * weights), bias, is_trained[:, rows], 1 / (C * sample.mean_vote), sample.spreads)


def reference_process(remoteness: dict[str, Any], kernel: Kernel, vectors: Rows) -> WholePosterior:
    rows = vectors[remoteness["rows"]]
    if remoteness["bias"] == "free":
        kernel = kernel.with_origin(rows)
    return WholePosterior(kernel, rows, remoteness["ridge"], remoteness["bias"], BUDGET)


def extra_sizes(remoteness: dict[str, Any], doubts: Floats) -> Floats:
    """The mean size of the error that is due to remoteness, a row for each target."""
    return np.outer(MEAN_SIZE * remoteness["scales"], np.sqrt(np.maximum(doubts - remoteness["usual"], 0)))


def fit_remoteness(
    reference: Reference, kernel: Kernel, vectors: Rows, held_rows: Indices, edges: Indices, errors: Floats
) -> tuple[dict[str, Any], Floats] | None:
    """With the held-out rows' doubts, given each target's root mean square error. None if there is no such process."""
    whole = {"rows": reference.rows, "ridge": reference.ridge, "bias": reference.bias}
    doubts = np.empty(len(held_rows))
    try:
        process = reference_process(whole, kernel, vectors)
        for (first, stop), is_known in zip(pairwise(edges), reference.is_known, strict=True):
            part = whole | {"rows": reference.rows[is_known], "ridge": reference.ridge[is_known]}
            own = reference_process(part, kernel, vectors) if is_known.any() else process
            doubts[first:stop] = own.variances(vectors[held_rows[first:stop]])
    except np.linalg.LinAlgError:
        return None

    # The scale that explains the held-out errors; but where nothing is known, all that the model explained is lost.
    prior = float(process.prior(vectors[reference.rows]).mean()) or 1.0
    explained = np.sqrt(np.maximum(reference.spreads - errors, 0)) * np.sqrt(reference.spreads + errors)
    scales = np.maximum(errors / np.sqrt(reference.noise + doubts.mean()), explained / np.sqrt(prior))
    return whole | {"usual": float(np.quantile(doubts, USUAL_SHARE)), "scales": scales}, doubts
