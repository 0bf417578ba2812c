"""The folds that keep a row's own target out of its scores.

Rows that agree in every column are a cell. A cell shares a fold, since its rows may be copies of one observation.
Those of a cell that have the same target too are a kind.

But where the columns of many levels are nearly the only ones, a cell is much of its level, and would leave the level's
score nothing to go on. Its rows are then real observations, and each is dealt to a fold at random. A row of a whole
weight stands for so many observations, and is cut into a piece for each fold that gets any.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lssvm_fast._tuning import MANY_COPIES, Fold, Merged, numbered, observations
from lssvm_fast._validation import Floats, Indices, row_hashes

FOLDS = 10
LARGE_SHARE = 0.4  # so that either half of a 0/1 column has it. Scores that miss less of their level were as good


class Pieces(NamedTuple):
    rows: Indices  # that each is of, in rising order
    folds: Indices
    weights: Floats
    counts: Floats  # of observations


def _totals(groups: Indices, counts: Floats) -> Floats:
    """For each member, that of its group."""
    return np.bincount(groups, counts).astype(float)[groups]


def _are_dealt(others: Indices, cells: Indices, level_codes: Indices, counts: Floats) -> NDArray[np.bool_]:
    """The arguments have a row for each kind. `others` numbers them by their other features alone."""
    cells_of_others = np.bincount(others[numbered(cells).firsts])
    others_say_little = cells_of_others[others] >= LARGE_SHARE * cells_of_others.sum()
    in_cell = _totals(cells, counts)
    in_smallest_level = np.min([_totals(codes, counts) for codes in level_codes.T], axis=0)
    return others_say_little & (in_cell >= MANY_COPIES) & (in_cell >= LARGE_SHARE * in_smallest_level)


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


def _by_given_folds(given: list[Fold], cells: Indices, is_dealt: NDArray[np.bool_]) -> Indices:
    """Each row's fold. Rows that the caller tests together stay together, and a cell goes with its first row."""
    folds = np.random.default_rng(0).integers(FOLDS, size=len(cells))  # for those that are never tested
    for number, fold in enumerate(given):
        folds[fold.test] = number % FOLDS
    first_of_cell = numbered(cells).firsts[cells]
    return np.where(is_dealt, folds, folds[first_of_cell])


def pieces_in_folds(merged: Merged, level_codes: Indices, weights: Floats) -> Pieces:
    """Of the rows that `merged` was made from. The caller's folds number those rows, so under them none is cut."""
    sample = merged.sample
    width = sample.X.shape[1]
    other_hashes = row_hashes(sample.X)[merged.places]
    cell_hashes = other_hashes + row_hashes(level_codes + 1.0, first_column=width)
    target_hashes = row_hashes(sample.targets.T, first_column=width + level_codes.shape[1])[merged.places]
    others, cells, targets = (numbered(hashes).places for hashes in (other_hashes, cell_hashes, target_hashes))
    firsts, kinds = numbered(cell_hashes + target_hashes)
    # A quantity that only one kind has is one observation, whatever its weight.
    counts = observations(weights, kinds, targets, least_places=1)
    is_dealt = _are_dealt(others[firsts], cells[firsts], level_codes[firsts], counts)

    in_folds = np.zeros((len(counts), FOLDS), np.int64)
    in_folds[np.arange(len(counts)), cell_hashes[firsts] % FOLDS] = counts
    if merged.given_folds is None:
        random = np.random.default_rng(0)
        in_folds[is_dealt] = random.multinomial(counts[is_dealt].astype(np.int64), [1 / FOLDS] * FOLDS)
        return _cut(kinds, weights, in_folds)
    # In a table of counts, a level's row of "yes" would get the score of its row of "no".
    is_table_of_counts = len(firsts) == len(weights) and counts.max() > 1
    folds = _by_given_folds(merged.given_folds, cells, is_dealt[kinds] & (not is_table_of_counts))
    return _cut(kinds, weights, in_folds)._replace(folds=folds)
