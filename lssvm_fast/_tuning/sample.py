"""The rows that a search sees, and how they are held out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from lssvm_fast._validation import Floats, Indices, Rows

RARE_ROWS = 50


@dataclass(frozen=True)
class Fold:
    test: Indices
    train: Indices | None = None  # None means all the other rows; a row can repeat

    def training_rows(self, size: int) -> Indices:
        return np.delete(np.arange(size), self.test) if self.train is None else self.train


def make_fold(train: Indices, test: Indices, size: int) -> Fold:
    """Most splitters train on all that they do not test. Storing that would take n² memory for leave-one-out."""
    covers_all = len(train) + len(test) == size and np.bincount(np.concatenate([train, test]), minlength=size).all()
    return Fold(test) if covers_all else Fold(test, np.sort(train))


def restricted(folds: Iterable[Fold], place_of: Indices, size: int) -> list[Fold]:
    """The folds in another numbering of the rows, where -1 is absent. Folds left with nothing to do are dropped."""
    kept = []
    for fold in folds:
        test, train = (
            None if rows is None else (moved := place_of[rows])[moved >= 0] for rows in (fold.test, fold.train)
        )
        assert test is not None
        if len(test) and (size > len(test) if train is None else len(train)):
            kept.append(Fold(np.sort(test)) if train is None else make_fold(train, np.sort(test), size))
    return kept


@dataclass(frozen=True)
class Sample:
    """Distinct rows with summed weights, in an order that looks random but depends only on their content."""

    X: Rows
    targets: Floats
    weights: Floats
    sample_weights: Floats  # without the class weights
    folds: list[Fold] | None  # None means leave-one-out
    is_matrix: bool  # X is a precomputed kernel
    copies: Floats  # how many separate observations a row stands for; leave-one-out holds out one of them
    codes: Indices | None = None  # each row's class

    @property
    def size(self) -> int:
        return len(self.weights)

    def rows(self, index: Indices) -> Rows:
        return self.X[np.ix_(index, index)] if self.is_matrix else self.X[index]

    def subset(self, index: Indices) -> "Sample":
        place_of = np.full(self.size, -1)
        place_of[index] = np.arange(len(index))
        folds = None if self.folds is None else restricted(self.folds, place_of, len(index))
        parts = self.targets[:, index], self.weights[index], self.sample_weights[index], folds, self.is_matrix
        return Sample(self.rows(index), *parts, self.copies[index], None if self.codes is None else self.codes[index])

    def spread_rows(self, size: int, most_of_a_class: float = 1.0) -> Indices:
        """About `size` rows, evenly spaced. A rare class gets more than its share, so that it is not missed."""
        if self.codes is None:
            return np.arange(size) * self.size // size
        classes = [np.flatnonzero(self.codes == code) for code in np.unique(self.codes)]
        least, chosen = min(RARE_ROWS, size // (4 * len(classes)) + 1), []
        for rows in classes:
            count = min(max(len(rows) * size // self.size, least), int(most_of_a_class * len(rows)))
            chosen.append(rows[np.arange(count) * len(rows) // max(count, 1)])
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
        if size >= self.size:
            return self
        smaller = replace(self.subset(rows := self.spread_rows(size)), weights=self.weights_for(rows))
        return self if smaller.folds == [] else smaller
