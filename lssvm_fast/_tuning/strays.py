"""Keeping rows with a stray value, such as −9999 for "missing", from choosing the model for all the others.

The default gamma puts such rows far from the rest, so they do not disturb the fit. But they cannot be predicted well,
and their errors would call for a smoother model than the other rows want.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lssvm_fast._kernels import stray_rows
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut
from lssvm_fast._tuning.sample import Sample

MOST_STRAYS = 0.8  # of the rows; with more, too few are left to choose by
LEAST_SHARE = 0.05  # of the error: with less, they have not moved the choice
LEAST_EXCESS = 3  # times the other rows' mean error
UNUSUAL = 3  # standard deviations of the other rows' targets
MUTED = 1e-9  # of a vote: as good as none, but no class is left without


def _have_unusual_targets(sample: Sample, is_stray: Any, criterion: Criterion) -> bool:
    """Then the values are real ones, such as the largest country's, and not a code."""
    targets = sample.targets / criterion.target_scales[:, None]
    squares = ((targets - targets[:, ~is_stray].mean(axis=1, keepdims=True)) ** 2).sum(axis=0)
    return bool(squares[is_stray].mean() > UNUSUAL**2 * squares[~is_stray].mean())


def with_strays_muted(sample: Sample, held: HeldOut, criterion: Criterion) -> Sample | None:
    """None, unless there are such rows and they have had a say in the choice that `held` is of."""
    is_stray = stray_rows(sample.X)
    is_held_stray = is_stray[held.rows]
    weight_share = held.weights[is_held_stray].sum() / held.weights.sum()
    if not 0 < weight_share <= MOST_STRAYS:
        return None
    if _have_unusual_targets(sample, is_stray, criterion):
        return None
    theirs = criterion.error(sample, replace(held, weights=held.weights * is_held_stray))
    others = criterion.error(sample, replace(held, weights=held.weights * ~is_held_stray))
    if theirs < LEAST_EXCESS * others or weight_share * theirs < LEAST_SHARE * criterion.error(sample, held):
        return None
    return replace(sample, voice=np.where(is_stray, MUTED, 1.0))
