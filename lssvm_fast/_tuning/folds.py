"""Which rows are held out together, and which are trained on meanwhile."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._validation import Indices

FOLD_COPIES = 5  # as given, on the rows that have weight, on the distinct rows, and on two smaller samples
FOLD_OVERHEAD = 400  # bytes of Python's objects


@dataclass(frozen=True)
class Fold:
    test: Indices
    train: Indices | None = None  # None means all the other rows; a row can repeat

    @property
    def bytes_to_tune(self) -> int:
        return FOLD_COPIES * (FOLD_OVERHEAD + self.test.nbytes + (0 if self.train is None else self.train.nbytes))

    def training_rows(self, size: int) -> Indices:
        return np.delete(np.arange(size), self.test) if self.train is None else self.train


def make_fold(train: Indices, test: Indices, size: int) -> Fold:
    """Most splitters train on all that they do not test. Storing that would take n² memory for leave-one-out."""
    covers_all = len(train) + len(test) == size and np.bincount(np.concatenate([train, test]), minlength=size).all()
    return Fold(test) if covers_all else Fold(test, np.sort(train))


def folds_of_groups(codes: Indices) -> list[Fold]:
    """One group at a time. `codes` numbers each row's group from 0."""
    ends = np.bincount(codes).cumsum()
    return [Fold(rows) for rows in np.split(np.argsort(codes), ends[:-1])]


def classes_taught(folds: list[Fold], codes: Indices) -> NDArray[np.bool_]:
    """For the test rows of each fold in turn, whether that fold trains on any row of the same class."""
    totals = np.bincount(codes)
    answers = []
    for fold in folds:
        if fold.train is None:
            trained = totals - np.bincount(codes[fold.test], minlength=len(totals))
        else:
            trained = np.bincount(codes[fold.train], minlength=len(totals))
        answers.append(trained[codes[fold.test]] > 0)
    return np.concatenate(answers)


def restricted(folds: Iterable[Fold], size: int, kept: Indices) -> list[Fold]:
    """Folds of `size` rows, as folds of the `kept` ones, in that order. Those left with nothing to do are dropped."""
    place_of = np.full(size, -1)
    place_of[kept] = np.arange(len(kept))

    def renumbered(rows: Indices) -> Indices:
        places = place_of[rows]
        return np.sort(places[places >= 0])

    result = []
    for fold in folds:
        test = renumbered(fold.test)
        if not len(test):
            continue
        if fold.train is None:
            if len(test) < len(kept):
                result.append(Fold(test))
        elif len(train := renumbered(fold.train)):
            result.append(make_fold(train, test, len(kept)))
    return result
