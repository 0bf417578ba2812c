"""The rows that a search sees."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._exact import shares_of
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import normalize_rows, row_norms
from lssvm_fast._tuning.folds import Fold, classes_taught, restricted
from lssvm_fast._validation import Floats, Indices, Rows, rows_at

RARE_ROWS = 50  # that a subset keeps of each class, if it can: enough to tell how well the class is found
RARE_SHARE = 1 / 4  # of a subset, at most, is given over to that

# A row is heavy at so many times the weights' 90th percentile, which ordinary weights and repeats seldom reach.
HEAVY = 10
HEAVY_SHARE = 0.02  # of all votes, is left to such a row: about what moves a 90% quantile by its own sampling error
DOMINANT_SHARE = 0.05  # of the total weight, must lie beyond that before any vote is cut


def evenly_spaced(count: int, among: int) -> Indices:
    return np.arange(count) * among // max(count, 1)


def root_mean_squares(values: Floats, weights: Floats, centred: bool = False) -> Floats:
    """Of each row, whose squares may overflow."""
    shares = shares_of(weights)
    normalized, _, scales = normalize_rows(values, shares if centred else None)
    return row_norms(normalized, shares) * scales


class Normalized(NamedTuple):
    """Targets of size about 1."""

    values: Floats
    means: Floats
    scales: Floats

    def restored(self, outputs: Floats) -> Floats:
        """In the targets' own units. It works in place."""
        outputs *= self.scales[:, None]
        outputs += self.means[:, None]
        return outputs


@dataclass(frozen=True)
class Sample:
    """Distinct rows with summed weights, in an order that looks random but depends only on their content.

    A row's weight is its say in a fit, and its vote is its say in the criterion.
    """

    X: Rows
    targets: Floats  # a row for each
    weights: Floats
    sample_weights: Floats  # without the class weights
    copies: Floats  # how many separate observations a row stands for; leave-one-out holds out one of them
    repeats: Indices  # how many of the caller's rows it stands for
    folds: list[Fold] | None = None  # None means leave-one-out
    codes: Indices | None = None  # each row's class
    is_multilabel: bool = False  # each target is a label of its own, and there are no codes
    is_matrix: bool = False  # X is a precomputed kernel
    voice: Floats | None = None  # multiplies each row's vote

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def has_labels(self) -> bool:
        """The targets are then ±1."""
        return self.codes is not None or self.is_multilabel

    @lazy
    def votes(self) -> Floats:
        """The weights of the held-out errors."""
        return self._capped_weights() if self.voice is None else self._capped_weights() * self.voice

    def _capped_weights(self) -> Floats:
        """One row's error is one draw of the noise, however heavy the row is."""
        each = self.sample_weights / self.copies
        if each.max() <= HEAVY * each.min():
            return self.weights
        heavy = HEAVY * np.quantile(each, 0.9, method="lower")
        most = max(heavy, HEAVY_SHARE * (np.minimum(each, heavy) * self.copies).sum())
        votes = self.weights * np.minimum(most / each, 1)
        return votes if votes.sum() < (1 - DOMINANT_SHARE) * self.weights.sum() else self.weights

    @lazy
    def is_taught(self) -> Any:
        """As `HeldOut` has it."""
        return None if self.codes is None or not self.folds else classes_taught(self.folds, self.codes)

    @lazy
    def mean_vote(self) -> float:
        return float(self.votes.mean())

    def C_at(self, log_C: Any, diagonal_size: float = 1.0) -> Any:
        """From its coordinate in a position: see axes.py."""
        return 10**log_C / (self.mean_vote * (diagonal_size or 1.0))

    @lazy
    def every_row(self) -> Indices:
        return np.arange(self.size)

    @lazy
    def tested_rows(self) -> Indices:
        """Those of each fold in turn."""
        return self.every_row if self.folds is None else np.concatenate([fold.test for fold in self.folds])

    @lazy
    def spreads(self) -> Floats:
        """Of the targets."""
        return root_mean_squares(self.targets, self.votes, centred=True)

    def normalized_targets(self, centred: bool) -> Normalized:
        return Normalized(*normalize_rows(self.targets, shares_of(self.votes) if centred else None))

    def rows(self, index: Indices, against: Indices | None = None) -> Rows:
        """As X for a model that is trained on the rows `against`, or on these themselves."""
        if self.is_matrix:
            return self.X[np.ix_(index, index if against is None else against)]
        return rows_at(self.X, index)

    def subset(self, index: Indices) -> "Sample":
        return Sample(
            X=self.rows(index),
            targets=self.targets[:, index],
            weights=self.weights[index],
            sample_weights=self.sample_weights[index],
            copies=self.copies[index],
            repeats=self.repeats[index],
            folds=None if self.folds is None else restricted(self.folds, self.size, index),
            codes=None if self.codes is None else self.codes[index],
            is_multilabel=self.is_multilabel,
            is_matrix=self.is_matrix,
            voice=None if self.voice is None else self.voice[index],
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

    def class_factors(self, rows: Indices) -> Floats | float:
        """For these rows' weights or votes, so that the classes have the same shares as among all rows."""
        if self.codes is None:
            return 1.0
        codes, votes = self.codes[rows], self.votes[rows]
        factors = np.bincount(self.codes, self.votes)[codes] / np.bincount(codes, votes)[codes]
        return factors * (votes.sum() / (factors * votes).sum())

    def at_most(self, size: int) -> "Sample":
        """It stays whole if a part would leave no fold anything to do."""
        if size >= self.size:
            return self
        rows = self.spread_rows(size)
        smaller = replace(self.subset(rows), weights=self.weights[rows] * self.class_factors(rows))
        return self if smaller.folds == [] else smaller
