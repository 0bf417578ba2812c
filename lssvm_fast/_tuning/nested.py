"""Held-out outputs that had no say in the choice of C and gamma.

A search favours the parameters at which the held-out errors happen to be small. With few rows for each parameter, those
errors then promise too much: 90% intervals covered 80% from 20 rows, and 44% with 400 gammas on 60. So the held-out
rows are dealt into batches, and each batch takes its outputs from a search that never saw it.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample

ROWS_PER_PARAMETER = 40  # from which the errors are too small by about 1 / 40, and coverage by under a point
BATCHES = 5
LEAST_ROWS = 6
MOST_SHARE = 0.6  # of parameters to rows, at which errors are doubled


def is_flattered(held: HeldOut, parameters: float) -> bool:
    return LEAST_ROWS <= int(np.count_nonzero(np.bincount(held.rows))) < ROWS_PER_PARAMETER * parameters


def flattery(parameters: float, rows: int) -> float:
    """The size of new rows' errors over that of the rows that chose so many parameters, by Akaike's formula."""
    share = min(parameters / rows, MOST_SHARE)
    return math.sqrt((1 + share) / (1 - share))


def inflated(sample: Sample, held: HeldOut, parameters: float) -> HeldOut:
    """For where searches cannot be repeated."""
    if not is_flattered(held, parameters):
        return held
    truth = sample.targets[:, held.rows]
    return replace(held, outputs=truth + (held.outputs - truth) * flattery(parameters, len(held.rows)))


def unflattered(sample: Sample, held: HeldOut, held_out_at_choice_of: Callable[[Sample], HeldOut]) -> HeldOut:
    """The function searches on some rows, and gives outputs in the order of `held`, from models on all of them."""
    batches = held.segments(sample.folds, BATCHES)
    outputs = held.outputs.copy()
    for batch in np.unique(batches):
        is_own = batches == batch
        others = sample.subset(np.delete(np.arange(sample.size), held.rows[is_own]))
        if others.size < 2 or others.folds == []:  # as with a single fold, which leaves nothing to search on
            continue
        try:
            outputs[:, is_own] = held_out_at_choice_of(others).outputs[:, is_own]
        except np.linalg.LinAlgError:  # on all rows, that choice is past what float64 can solve
            continue
    return replace(held, outputs=outputs)
