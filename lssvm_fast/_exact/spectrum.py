"""Guessing from a small sample how well a low-rank factor F will precondition CG, and how more rank would help.

With the remainder E = K − F Fᵀ in units of the ridge, the preconditioned matrix has eigenvalues near those of I + E.
These are rules of thumb. Their powers and factors were fitted to CG's steps: see costs.py.
"""

import math
from typing import NamedTuple

import numpy as np

from lssvm_fast._linalg import PANEL_ROWS, LowRank, SymmetricMatrix, shifted_cholesky
from lssvm_fast._validation import Floats

LARGE_SYSTEM = 2500  # rows, from which a sample of two panels repays its cost
LEAST_SAMPLE = 16
SAMPLE_SHIFT = 1e-5  # float32's noise in the sample
LEAST_RANK = 8  # stands for rank 0 in the power law
POWERS_FROM_SAMPLE = (1.5, 8.0)  # the ranges that were seen, from rough kernels to smooth ones
POWERS_FROM_GROWTH = (1.0, 6.0)


class Sketch(NamedTuple):
    """What was measured of a low-rank factor."""

    rank: int
    single: bool
    spread: float  # about how far the preconditioned matrix's eigenvalues spread above 1
    power: float  # the spread falls as the rank to this power
    is_coarse: bool = False  # the remainder's diagonal is still larger than the ridge
    can_grow: bool = True

    def spread_at(self, rank: int) -> float:
        return self.spread * (max(self.rank, LEAST_RANK) / rank) ** self.power


def _probe(low_rank: LowRank, ridge: Floats) -> tuple[float, float]:
    """The spread, and the share of the remainder that one more panel of pivots would leave."""
    trace = float((low_rank.remainder / ridge).sum())
    correlations = low_rank.sample_correlations(PANEL_ROWS * (2 if len(ridge) > LARGE_SYSTEM else 1), ridge)
    count = len(correlations)
    if count < LEAST_SAMPLE or not trace > 0:
        return trace, 1.0
    # Each pivot of the sample's own factor is the share of a row's remainder that the rows before it leave.
    factor = shifted_cholesky(lambda: SymmetricMatrix.from_array(correlations), np.ones(count), [SAMPLE_SHIFT])
    pivots = factor.pivots() if factor else np.zeros(count)
    left = 1.0
    if count >= PANEL_ROWS:
        left = max(float(pivots[PANEL_ROWS - LEAST_SAMPLE : PANEL_ROWS].mean()), 1e-6)

    # ‖E‖²_F / trace(E) is a typical large eigenvalue, and is the trace times the mean squared correlation. The largest
    # of all, from the correlations' mean, costs CG only one step, so this takes their variance.
    pairs = count * (count - 1)
    np.fill_diagonal(correlations, (correlations.sum() - count) / pairs)
    variance = float(correlations.var()) * count**2 / pairs
    large = trace * min(variance, 1)
    # Where no row is much like the others, E is nearly diagonal, and acts as more ridge instead of spreading.
    as_ridge = min(float(pivots.min()), 1) ** 4
    mean = trace / len(ridge)
    return (large + 3 * mean * (1 - as_ridge)) / (1 + as_ridge * mean), left


def _clipped(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])


def sketch_of(low_rank: LowRank, ridge: Floats, earlier: Sketch | None) -> Sketch:
    """`earlier` is of the same factor at a lower rank, which shows the power better than a sample does."""
    rank = low_rank.rank
    spread, left = _probe(low_rank, ridge)
    if earlier and 0 < earlier.rank < rank and min(spread, earlier.spread) > 0:
        power = _clipped(math.log(earlier.spread / spread) / math.log(rank / earlier.rank), POWERS_FROM_GROWTH)
    else:  # the spread falls about one and a half times as fast as the remainder does
        remainder_power = math.log(left) / math.log(max(rank, LEAST_RANK) / (rank + PANEL_ROWS))
        power = _clipped(1.5 * remainder_power, POWERS_FROM_SAMPLE)
    return Sketch(rank, low_rank.single, spread, power, is_coarse=bool(low_rank.remainder.mean() > ridge.min()))
