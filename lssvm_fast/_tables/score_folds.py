"""The folds that keep a row's own target out of its scores.

Rows that agree in every column are a cell. Those of a cell that have the same target too are a kind. A kind shares a
fold, since its rows may be copies of one observation. Where targets repeat, as classes do, so does the whole cell: a
level's "yes" would otherwise get the score of its "no".

But where a cell is most of its level, that leaves the level's score nothing to go on. If the table shows that its cells
hold real observations, those are dealt to the folds at random. In a table of counts, a row stands for many
observations, and is cut into a piece for each fold that gets any.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._tuning import Fold, Merged, numbered, observations
from lssvm_fast._validation import Floats, Indices, row_hashes
from lssvm_fast._warn import warn

FOLDS = 10
LARGE_SHARE = 0.8  # of a level. Beside an even 0/1 column a cell has less, and the other cell gives a fair score
MIXED_SHARE = 0.2  # of the cells. Copying never gives a cell several targets, and wrong labels do so far less often
FEW_COMBINATIONS = 50  # of the other features. Where there are more, equal rows seldom arise by chance
CELLS_PER_DEALT = 4  # where in doubt. Dealing more made models timid about the new rows of an identifier
COUNTED_SHARE = 0.9  # of the rows are a kind of their own in a table of counts, to which a few may have been added


class Pieces(NamedTuple):
    rows: Indices  # that each is of, in rising order
    folds: Indices
    weights: Floats
    counts: Floats  # of observations


def _totals(groups: Indices, counts: Floats) -> Floats:
    """For each member, that of its group."""
    return np.bincount(groups, counts).astype(float)[groups]


class _Kinds(NamedTuple):
    """Each array but the first numbers the kinds by something that they may share."""

    of_rows: Indices
    cells: Indices
    others: Indices  # the features, which leave out the scored levels
    targets: Indices
    level_codes: Indices  # a column for each scored one

    @staticmethod
    def of(merged: Merged, level_codes: Indices) -> "_Kinds":
        """The numbers depend on the rows' content, and not on their order."""
        sample = merged.sample
        width = sample.X.shape[1]
        others = row_hashes(sample.X)[merged.places]
        cells = others + row_hashes(level_codes + 1.0, first_column=width)
        targets = row_hashes(sample.targets.T, first_column=width + level_codes.shape[1])[merged.places]
        firsts, of_rows = numbered(cells + targets)
        return _Kinds(
            of_rows=of_rows,
            cells=numbered(cells[firsts]).places,
            others=numbered(others[firsts]).places,
            targets=numbered(targets[firsts]).places,
            level_codes=level_codes[firsts],
        )

    def counts(self, weights: Floats) -> Floats:
        """Of observations. A quantity that only one kind has is one observation, whatever its weight."""
        return observations(weights, self.of_rows, self.targets[self.of_rows], least_places=1)

    @property
    def targets_repeat(self) -> bool:
        """Whether a target has two kinds or more on average, as classes and ratings do."""
        distinct_targets = self.targets.max() + 1
        return bool(len(self.targets) >= 2 * distinct_targets)

    def are_counted(self, weights: Floats) -> bool:
        """Whether this looks like a table of counts: the targets repeat, the rows do not, and the weights are whole."""
        repeats = observations(weights, np.arange(len(weights)))
        rows_differ = len(self.targets) >= COUNTED_SHARE * len(self.of_rows)
        return bool(self.targets_repeat and rows_differ and repeats.max() > 1)

    def _cells_fill_levels(self, counts: Floats) -> bool:
        in_cell = _totals(self.cells, counts)
        in_smallest_level = np.min([_totals(codes, counts) for codes in self.level_codes.T], axis=0)
        return bool(np.average(in_cell / in_smallest_level, weights=counts) >= LARGE_SHARE)

    def _cells_are_mixed(self) -> bool:
        """Whether enough have several targets. A rare class mixes few, so those of just the commonest are left out."""
        commonest = np.bincount(self.targets).argmax()
        telling_cells = np.unique(self.cells[self.targets != commonest])
        is_mixed = np.bincount(self.cells)[telling_cells] > 1
        return bool(is_mixed.any() and is_mixed.mean() >= MIXED_SHARE)

    def _rows_repeat_by_chance(self) -> bool:
        """Weights are no sign of this, since an identifier's rows can have them too."""
        most_rows_repeat = np.median(np.bincount(self.of_rows)) > 1
        return bool(most_rows_repeat and self.others.max() < FEW_COMBINATIONS)

    def are_dealt(self, weights: Floats) -> NDArray[np.bool_]:
        """For each kind, whether its observations go to the folds one by one."""
        counts = self.counts(weights)
        none = np.zeros(len(counts), bool)
        if not self._cells_fill_levels(counts):
            return none
        if self._cells_are_mixed():
            return ~none
        if not self._rows_repeat_by_chance():
            return none
        # Either the level decides the target, or it identifies a row that was copied. Dealing only some cells serves
        # both: those show what a score is worth, and the rest, which have none, what to do with a new level.
        return self.cells % CELLS_PER_DEALT == 0


def _cut(kinds: Indices, weights: Floats, in_folds: Indices) -> Pieces:
    """`in_folds` has each kind's observations in each fold.

    Lay all repeats in a line, kind by kind. Each row is a stretch of it, and so is each fold of each kind. A piece is
    where two such stretches overlap.
    """
    repeats = observations(weights, np.arange(len(weights))).astype(np.int64)
    order = np.argsort(kinds, kind="stable")
    row_ends = np.empty(len(kinds), np.int64)
    row_ends[order] = repeats[order].cumsum()
    row_starts = row_ends - repeats

    repeats_per_observation = np.bincount(kinds, repeats).astype(np.int64) // in_folds.sum(axis=1)
    fold_lengths = in_folds * repeats_per_observation[:, None]
    fold_ends = fold_lengths.cumsum().reshape(in_folds.shape)
    fold_starts = fold_ends - fold_lengths

    overlaps = np.minimum(row_ends[:, None], fold_ends[kinds]) - np.maximum(row_starts[:, None], fold_starts[kinds])
    rows, folds = (overlaps > 0).nonzero()
    lengths = overlaps[rows, folds]
    return Pieces(rows, folds, lengths * (weights / repeats)[rows], lengths / repeats_per_observation[kinds[rows]])


def _by_given_folds(given: list[Fold], bundles: Indices, is_dealt: NDArray[np.bool_]) -> Indices:
    """Each row's fold. Rows that the caller tests together stay together, and a bundle goes with its first row."""
    folds = np.random.default_rng(0).integers(FOLDS, size=len(bundles))  # for those that are never tested
    for number, fold in enumerate(given):
        folds[fold.test] = number % FOLDS
    first_of_bundle = numbered(bundles).firsts[bundles]
    return np.where(is_dealt, folds, folds[first_of_bundle])


def _pieces(kinds: _Kinds, is_dealt: NDArray[np.bool_], weights: Floats, given: list[Fold] | None) -> Pieces:
    """The kinds that are not dealt go to the folds in bundles."""
    counts = kinds.counts(weights).astype(np.int64)
    bundles = kinds.cells if kinds.targets_repeat else np.arange(len(counts))
    fold_of_bundle = np.random.default_rng(1).integers(FOLDS, size=bundles.max() + 1)
    in_folds = np.zeros((len(counts), FOLDS), np.int64)
    in_folds[np.arange(len(counts)), fold_of_bundle[bundles]] = counts
    if given is None:
        in_folds[is_dealt] = np.random.default_rng(0).multinomial(counts[is_dealt], [1 / FOLDS] * FOLDS)
        return _cut(kinds.of_rows, weights, in_folds)
    folds = _by_given_folds(given, bundles[kinds.of_rows], is_dealt[kinds.of_rows])
    return _cut(kinds.of_rows, weights, in_folds)._replace(folds=folds)


def _whole_rows(kinds: _Kinds, is_dealt: NDArray[np.bool_], weights: Floats, given: list[Fold] | None) -> Pieces:
    """For weights that need not be counts. A row that was cut would be scored from its own other pieces."""
    relative_weights = weights / weights.mean()  # these are whole only if equal, so the fit too sees no repeats
    pieces = _pieces(kinds, is_dealt, relative_weights, given)
    if kinds.targets_repeat:  # they may be counts after all, as of each day, and then they alone tell the levels apart
        return pieces._replace(counts=pieces.counts * pieces.weights)
    return pieces


def pieces_in_folds(merged: Merged, level_codes: Indices, weights: Floats, given: list[Fold] | None) -> Pieces:
    """Of the rows that `merged` was made from. The `given` folds number those rows, so under them none is cut."""
    kinds = _Kinds.of(merged, level_codes)
    is_dealt = kinds.are_dealt(weights)
    if not is_dealt.any():
        return _pieces(kinds, is_dealt, weights, given)
    if not kinds.are_counted(weights):
        return _whole_rows(kinds, is_dealt, weights, given)
    if given is not None:
        warn(
            "X looks like a table of counts. Its rows cannot be split under this cv or these groups, so little is "
            "learned from its columns of many levels. Pass the rows that it stands for."
        )
        is_dealt[:] = False  # or a level's row of "yes" would get the score of its row of "no"
    return _pieces(kinds, is_dealt, weights, given)
