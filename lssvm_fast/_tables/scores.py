"""Levels that are too many for a 0/1 feature each, such as postcodes. The rarer ones get their rows' mean target.

A row's own target must not show in its features. So in the fit, a row has the means of the rows outside its fold:
see score_folds.py. A level with a 0/1 feature has no score: knowing the level, a model could tell the row's target from
what the mean lacks.

A column's scores are a plain dictionary, so that they can be saved:

    column    its number
    levels    those that have scores. Any other has 0, which is the mean of all rows
    means     an array, with a row for each of those levels and a column for each scored target
"""

from typing import Any

import numpy as np

from lssvm_fast._tables.columns import Column
from lssvm_fast._tables.encoding import Encoding, Layout
from lssvm_fast._tables.score_folds import FOLDS, Pieces, pieces_in_folds
from lssvm_fast._tuning import Fold, Merged
from lssvm_fast._validation import Floats, Indices

Scores = dict[str, Any]

PRIOR_ROWS = 3  # of the overall mean, are added to each level, so that a few rows give a cautious score
DECIMALS = 4  # of targets of size 1. Equal means then stay equal, in whatever order their rows were summed
SOUND_DECIMALS = 10  # past these, a sum's rounding errors would decide which way a tie goes
MOST_TARGETS = 4  # each costs a feature


def _level_means(codes: Indices, levels: int, targets: Floats, counts: Floats) -> Floats:
    sums = np.column_stack([np.bincount(codes, counts * target, levels) for target in targets])
    means = sums / (np.bincount(codes, counts, levels)[:, None] + PRIOR_ROWS)
    return means.round(SOUND_DECIMALS).round(DECIMALS)


def _sorted_levels(column: Column, kept: Indices) -> tuple[Any, Indices]:
    """Of the kept rows, with each row's place among them. Neither depends on the order of the rows."""
    used, codes = np.unique(column.levels[1][kept], return_inverse=True)
    levels, places = np.unique(np.array(column.levels[0], object)[used], return_inverse=True)
    return levels, places[codes]


def _scored_targets(merged: Merged) -> Floats:
    sample = merged.sample
    targets = sample.normalized_targets(centred=True).values
    if sample.codes is not None:  # the commonest classes
        targets = targets[np.argsort(-np.bincount(sample.codes, sample.weights)[: len(targets)], kind="stable")]
    return targets[:MOST_TARGETS, merged.places]


def _held_out_means(codes: Indices, levels: int, targets: Floats, counts: Floats, folds: Indices) -> Floats:
    features = np.empty((len(codes), len(targets)))
    for fold in range(FOLDS):
        is_held = folds == fold
        features[is_held] = _level_means(codes, levels, targets, counts * ~is_held)[codes[is_held]]
    return features


def fit_scores(
    columns: dict[int, Column],
    encodings: list[Encoding],
    kept: Indices,
    weights: Floats,
    merged: Merged,
    folds: list[Fold] | None,
) -> tuple[list[Scores], Pieces, Floats]:
    """With the pieces of the `kept` rows, and their features. Those rows have these weights, and made `merged`."""
    sorted_levels = [_sorted_levels(column, kept) for column in columns.values()]
    pieces = pieces_in_folds(merged, np.column_stack([codes for _, codes in sorted_levels]), weights, folds)
    targets = _scored_targets(merged)[:, pieces.rows]
    all_scores, features = [], []
    for number, (levels, row_codes) in zip(columns, sorted_levels, strict=True):
        codes = row_codes[pieces.rows]
        own_counts = pieces.counts * ~np.isin(levels, encodings[number]["levels"])[codes]
        features.append(_held_out_means(codes, len(levels), targets, own_counts, pieces.folds))
        means = _level_means(codes, len(levels), targets, own_counts)
        all_scores.append({"column": number, "levels": levels.tolist(), "means": means})
    return all_scores, pieces, np.hstack(features)


def scored(column: Column, scores: Scores) -> Floats:
    """The features of new rows."""
    places = column.places_among(scores["levels"])
    return np.where(places[:, None] >= 0, scores["means"][places], 0)


def with_scores(layout: Layout, all_scores: list[Scores]) -> Layout:
    """Their features come last."""
    columns = [scores["column"] for scores in all_scores for _ in range(scores["means"].shape[1])]
    groups = layout.groups[-1] + 1 + np.arange(len(columns))
    return Layout(np.append(layout.columns, np.array(columns, np.intp)), np.append(layout.groups, groups))
