"""The rows that a search sees."""

from dataclasses import dataclass, replace

import numpy as np

from lssvm_fast._exact import shares_of
from lssvm_fast._linalg import normalize_rows
from lssvm_fast._tuning.folds import Fold, restricted
from lssvm_fast._validation import Floats, Indices, Rows

RARE_ROWS = 50  # that a subset keeps of each class, if it can: enough to tell how well the class is found
RARE_SHARE = 1 / 4  # of a subset, at most, is given over to that


def evenly_spaced(count: int, among: int) -> Indices:
    return np.arange(count) * among // max(count, 1)


@dataclass(frozen=True)
class Sample:
    """Distinct rows with summed weights, in an order that looks random but depends only on their content."""

    X: Rows
    targets: Floats  # a row for each
    weights: Floats
    sample_weights: Floats  # without the class weights
    copies: Floats  # how many separate observations a row stands for; leave-one-out holds out one of them
    folds: list[Fold] | None = None  # None means leave-one-out
    codes: Indices | None = None  # each row's class
    is_matrix: bool = False  # X is a precomputed kernel

    @property
    def size(self) -> int:
        return len(self.weights)

    def normalized_targets(self, centred: bool) -> tuple[Floats, Floats, Floats]:
        """Targets of size about 1, with their means and their scales."""
        return normalize_rows(self.targets, shares_of(self.weights) if centred else None)

    def rows(self, index: Indices, against: Indices | None = None) -> Rows:
        """As X for a model that is trained on the rows `against`, or on these themselves."""
        if self.is_matrix:
            return self.X[np.ix_(index, index if against is None else against)]
        return self.X[index]

    def subset(self, index: Indices) -> "Sample":
        return Sample(
            X=self.rows(index),
            targets=self.targets[:, index],
            weights=self.weights[index],
            sample_weights=self.sample_weights[index],
            copies=self.copies[index],
            folds=None if self.folds is None else restricted(self.folds, self.size, index),
            codes=None if self.codes is None else self.codes[index],
            is_matrix=self.is_matrix,
        )

    def spread_rows(self, size: int, most_of_a_class: float = 1.0) -> Indices:
        """About `size` rows, evenly spaced. A rare class gets more than its share, so that it is not missed."""
        if self.codes is None:
            return evenly_spaced(size, self.size)
        classes = [np.flatnonzero(self.codes == code) for code in np.unique(self.codes)]
        least = min(RARE_ROWS, int(RARE_SHARE * size / len(classes)) + 1)
        chosen = []
        for rows in classes:
            share = len(rows) * size // self.size
            count = min(max(share, least), int(most_of_a_class * len(rows)))
            chosen.append(rows[evenly_spaced(count, len(rows))])
        return np.sort(np.concatenate(chosen))

    def weights_for(self, rows: Indices) -> Floats:
        """These rows' weights, rescaled so that the classes have the same shares as among all rows."""
        weights = self.weights[rows]
        if self.codes is None:
            return weights
        codes = self.codes[rows]
        rescaled = weights * np.bincount(self.codes, self.weights)[codes] / np.bincount(codes, weights)[codes]
        return rescaled * (weights.mean() / rescaled.mean())

    def at_most(self, size: int) -> "Sample":
        """It stays whole if a part would leave no fold anything to do."""
        if size >= self.size:
            return self
        rows = self.spread_rows(size)
        smaller = replace(self.subset(rows), weights=self.weights_for(rows))
        return self if smaller.folds == [] else smaller
