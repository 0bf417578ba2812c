"""The rows that a search sees, and how they are held out."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from lssvm_fast._validation import Floats, Indices, Rows, row_digests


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

    @property
    def size(self) -> int:
        return len(self.weights)

    def rows(self, index: Indices) -> Rows:
        return self.X[np.ix_(index, index)] if self.is_matrix else self.X[index]

    def subset(self, index: Indices) -> "Sample":
        place_of = np.full(self.size, -1)
        place_of[index] = np.arange(len(index))
        folds = None if self.folds is None else restricted(self.folds, place_of, len(index))
        parts = self.targets[:, index], self.weights[index], self.sample_weights[index]
        return Sample(self.rows(index), *parts, folds, self.is_matrix)

    def at_most(self, size: int) -> "Sample":
        if size >= self.size:
            return self
        smaller = self.subset(np.arange(size) * self.size // size)
        return self if smaller.folds == [] else smaller


def merged(given: Sample) -> tuple[Sample, Indices]:
    """Merge rows that are equal in features, targets and folds. Also return each given row's place in the result.

    The model is the same. But left out one at a time, each copy would be predicted from its twin.
    """
    roles, trainings = np.zeros(given.size, np.intp), np.zeros(given.size, np.intp)
    random = np.random.default_rng(0)
    for fold in given.folds or ():
        test_mark, train_mark = random.integers(1, 2**40, 2)
        np.add.at(roles, fold.test, test_mark)
        if fold.train is not None:
            np.add.at(roles, fold.train, train_mark)
            trainings[fold.train] += 1
        else:
            trainings[fold.test] -= 1
    targets = row_digests(given.targets.T)
    digests = np.array([a + b + c.tobytes() for a, b, c in zip(row_digests(given.X), targets, roles, strict=True)])
    _, firsts, places = np.unique(digests, return_index=True, return_inverse=True)
    # Nested training sets, as of a time series, become the first rows.
    order = np.argsort(-trainings[firsts], kind="stable")
    places = np.argsort(order)[places]
    distinct = given.subset(firsts[order])
    weights, sample_weights = (np.bincount(places, w).astype(float) for w in (given.weights, given.sample_weights))
    return Sample(distinct.X, distinct.targets, weights, sample_weights, distinct.folds, given.is_matrix), places
