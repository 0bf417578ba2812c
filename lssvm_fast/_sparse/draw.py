"""The rows that the choice of support vectors sees."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lssvm_fast._validation import Floats, Indices, Rows, row_hashes

HASHED_VALUES = 2**17  # of X at a time, when looking for distinct rows


class Sample(NamedTuple):
    rows: Indices  # places in the draw
    weights: Floats


@dataclass(frozen=True)
class Draw:
    """Rows in random order, so that any first part of them is a sample too. `survey.py` draws them."""

    X: Rows
    targets: Floats
    weights: Floats
    priorities: Floats  # falling
    total_weight: float  # of all the rows that they were drawn from
    is_complete: bool

    @property
    def size(self) -> int:
        return len(self.weights)

    def subset(self, rows: Indices) -> "Draw":
        """These rows, in rising order, stand for all."""
        X, targets = self.X[rows], self.targets[:, rows]
        return replace(self, X=X, targets=targets, weights=self.weights[rows], priorities=self.priorities[rows])

    def sample(self, size: int, emphasis: Floats | float = 1.0) -> Sample:
        """Rows as likely as weight times emphasis, with weights that stand for all of the rows.

        In priority sampling, a row stands for its own weight, or for the first priority that missed the cut if that
        is larger. Here there are two cuts: the draw's and the sample's.
        """
        priorities = self.priorities * emphasis
        order = np.argsort(-priorities, kind="stable")
        weights = self.weights
        if not self.is_complete:
            weights = np.maximum(weights, self.priorities[-1])
        if size < self.size:
            weights = np.maximum(weights, priorities[order[size]] / emphasis)
        rows = order[:size]
        return Sample(rows, weights[rows] * (self.total_weight / weights[rows].sum()))

    def distinct(self, count: int, order: Indices | None = None) -> Indices:
        """The first so many rows that differ."""
        if order is None:
            order = np.arange(self.size)
        height = min(count, 1 + HASHED_VALUES * self.size // (self.X.size + 1))
        firsts: dict[int, int] = {}
        for top in range(0, len(order), height):
            rows = order[top : top + height]
            for row, digest in zip(rows.tolist(), row_hashes(self.X[rows]).tolist(), strict=True):
                firsts.setdefault(digest, row)
                if len(firsts) == count:
                    return np.array(list(firsts.values()))
        return np.array(list(firsts.values()))
