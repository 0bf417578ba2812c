"""Guessing from a small sample how well a low-rank factor F will precondition CG, and how more rank would help.

With the remainder E = K − F Fᵀ in units of the ridge, the preconditioned matrix has eigenvalues near those of I + E.
These are rules of thumb. Their powers and factors were fitted to CG's steps: see costs.py.
"""

import math
from typing import NamedTuple

import numpy as np

from lssvm_fast._linalg import RANK_UNIT, LowRank, SymmetricMatrix, shifted_cholesky
from lssvm_fast._validation import Floats

LARGE_SYSTEM = 2500  # rows, from which a sample of two units of rank repays its cost
LEAST_SAMPLE = 16
SAMPLE_SHIFT = 1e-5  # float32's noise in the sample
LEAST_LEFT = 1e-6  # of the remainder: below, the sample's pivots show only its shift
DIAGONAL_POWER = 4  # of the least pivot, gives the share of E that is diagonal: it must be very near 1 to count
LARGEST_OVER_MEAN = 3  # of the eigenvalues of the rest of E
SPREAD_OVER_REMAINDER = 1.5  # the ratio of the powers of the rank with which those two fall
LEAST_RANK = 8  # stands for rank 0 in the power law
POWERS_FROM_SAMPLE = (1.5, 8.0)  # the ranges that were seen, from rough kernels to smooth ones
POWERS_FROM_GROWTH = (1.0, 6.0)


class Sketch(NamedTuple):
    """What was measured of a low-rank factor."""

    rank: int
    single: bool
    spread: float  # about how far the preconditioned matrix's eigenvalues spread above 1
    power: float  # the spread falls as the rank to this power
    remainder: float = 0.0  # the mean of E's diagonal
    cancelling: float = 0.0  # Σ 1 / (ridge + E's diagonal): how many times Woodbury's identity enlarges rounding
    can_grow: bool = True

    def spread_at(self, rank: int) -> float:
        return self.spread * (max(self.rank, LEAST_RANK) / max(rank, LEAST_RANK)) ** self.power

    def cancelling_at(self, rank: int) -> float:
        """It grows as the remainder falls, and at least with the pivots, whose own remainder is 0."""
        power = max(self.power / SPREAD_OVER_REMAINDER, 1)
        return self.cancelling * (max(rank, LEAST_RANK) / max(self.rank, LEAST_RANK)) ** power


def _probe(low_rank: LowRank, ridge: Floats) -> tuple[float, float]:
    """The spread, and the share of the remainder that one more unit of rank would leave."""
    trace = float((low_rank.remainder / ridge).sum())
    correlations = low_rank.sample_correlations(RANK_UNIT * (2 if len(ridge) > LARGE_SYSTEM else 1), ridge)
    count = len(correlations)
    if count < LEAST_SAMPLE or not trace > 0:
        return trace, 1.0
    # Each pivot of the sample's own factor is the share of a row's remainder that the rows before it leave.
    factor = shifted_cholesky(lambda: SymmetricMatrix.from_array(correlations), np.ones(count), [SAMPLE_SHIFT])
    pivots = factor.pivots() if factor else np.zeros(count)
    left = 1.0
    if count >= RANK_UNIT:
        left = max(float(pivots[RANK_UNIT - LEAST_SAMPLE : RANK_UNIT].mean()), LEAST_LEFT)

    # ‖E‖²_F / trace(E) is a typical large eigenvalue, and is the trace times the mean squared correlation. The largest
    # of all, from the correlations' mean, costs CG only one step, so this takes their variance.
    pairs = count * (count - 1)
    np.fill_diagonal(correlations, (correlations.sum() - count) / pairs)
    variance = float(correlations.var()) * count**2 / pairs
    large = trace * min(variance, 1)
    # Where no row is much like the others, E is nearly diagonal, and acts as more ridge instead of spreading.
    as_ridge = min(float(pivots.min()), 1) ** DIAGONAL_POWER
    # But a sample misses the closest pairs, which that ridge does not reach. So only its root is counted.
    mean = trace / len(ridge)
    return (large + LARGEST_OVER_MEAN * mean * (1 - as_ridge)) / math.sqrt(1 + as_ridge * mean), left


def _clipped(value: float, limits: tuple[float, float]) -> float:
    return min(max(value, limits[0]), limits[1])


def sketch_of(low_rank: LowRank, ridge: Floats, earlier: Sketch | None) -> Sketch:
    """`earlier` is of the same factor at a lower rank, which shows the power better than a sample does."""
    rank = low_rank.rank
    spread, left = _probe(low_rank, ridge)
    if earlier and 0 < earlier.rank < rank and min(spread, earlier.spread) > 0:
        power = _clipped(math.log(earlier.spread / spread) / math.log(rank / earlier.rank), POWERS_FROM_GROWTH)
    else:
        remainder_power = math.log(left) / math.log(max(rank, LEAST_RANK) / (rank + RANK_UNIT))
        power = _clipped(SPREAD_OVER_REMAINDER * remainder_power, POWERS_FROM_SAMPLE)
    cancelling = float((1 / (ridge + low_rank.remainder)).sum())
    return Sketch(rank, low_rank.single, spread, power, float(low_rank.remainder.mean()), cancelling)
