"""The first pass over the rows: their moments, and a random sample of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from lssvm_fast._kernels import column_moments
from lssvm_fast._sparse.sources import Block, total_of
from lssvm_fast._validation import Floats, Indices

# A block's targets (a row each) and weights, class weights included.
Encode = Callable[[Block], tuple[Floats, Floats]]


@dataclass
class Moments:
    weight: float
    means: Floats
    variances: Floats

    @staticmethod
    def of(columns: Floats, weights: Floats) -> "Moments":
        weight = float(weights.sum())
        if not weight:
            return Moments(0.0, np.zeros(columns.shape[1]), np.zeros(columns.shape[1]))
        if not weights.all():
            columns, weights = columns[weights > 0], weights[weights > 0]
        return Moments(weight, *column_moments(columns, weights))

    def __add__(self, other: "Moments") -> "Moments":
        if not (self.weight and other.weight):
            return self if self.weight else other
        share = other.weight / (self.weight + other.weight)
        shift = other.means - self.means
        variances = (1 - share) * (self.variances + share * shift * shift) + share * other.variances
        return Moments(self.weight + other.weight, self.means + share * shift, variances)


def _uniform(numbers: Indices, seed: int) -> Floats:
    """In (0, 1), by the SplitMix64 hash of each row's number: the same however the rows are cut into blocks."""
    bits = (numbers.astype(np.uint64) + np.uint64(seed * 2**32 + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


@dataclass
class Survey:
    """`rows` are the `room` with the highest priorities, weight / uniform: Duffield, Lund and Thorup's sampling."""

    features: Moments
    targets: Moments
    count: int  # of rows with positive weight
    rows: Indices
    priorities: Floats
    room: int

    def __post_init__(self) -> None:
        if len(self.rows) > self.room:
            highest = np.argpartition(-self.priorities, self.room)[: self.room]
            self.rows, self.priorities = self.rows[highest], self.priorities[highest]

    def __add__(self, other: "Survey") -> "Survey":
        rows, priorities = np.append(self.rows, other.rows), np.append(self.priorities, other.priorities)
        moments = self.features + other.features, self.targets + other.targets
        return Survey(*moments, self.count + other.count, rows, priorities, self.room)


@np.errstate(over="ignore", invalid="ignore")  # whoever uses the moments checks them
def survey(blocks: Iterator[Block], encode: Encode, room: int, seed: int) -> Survey:
    def of(block: Block) -> Survey:
        targets, weights = encode(block)
        used = weights.nonzero()[0]
        rows = block.first + used
        return Survey(
            features=Moments.of(block.X, block.sample_weights * (weights > 0)),
            targets=Moments.of(targets.T.copy(), weights),
            count=len(rows),
            rows=rows,
            priorities=weights[used] / _uniform(rows, seed),
            room=room,
        )

    return total_of(map(of, blocks))
