"""Levels that are too many for a 0/1 feature each, such as postcodes. The rarer ones get their rows' mean target.

A row's own target must not show in its features. So in the fit, a row has the means of the rows outside its fold. A
level with a 0/1 feature has no score: knowing the level, a model could tell the row's target from what the mean lacks.

A column's scores are a plain dictionary, so that they can be saved:

    column    its number
    levels    those that have scores. Any other has 0, which is the mean of all rows
    means     an array, with a row for each of those levels and a column for each scored target
"""

from typing import Any

import numpy as np

from lssvm_fast._tables.columns import Column
from lssvm_fast._tables.encoding import Encoding, Layout
from lssvm_fast._tuning import Merged, observations
from lssvm_fast._validation import Floats, Indices, row_hashes

Scores = dict[str, Any]

FOLDS = 10
PRIOR_ROWS = 3  # of the overall mean, are added to each level, so that a few rows give a cautious score
DECIMALS = 4  # of targets of size 1. Equal means then stay equal, in whatever order their rows were summed
MOST_TARGETS = 4  # each costs a feature


def _level_means(codes: Indices, levels: int, targets: Floats, counts: Floats) -> Floats:
    sums = np.column_stack([np.bincount(codes, counts * target, levels) for target in targets])
    return (sums / (np.bincount(codes, counts, levels)[:, None] + PRIOR_ROWS)).round(DECIMALS)


def _score_folds(merged: Merged, codes: Indices) -> Indices:
    """Rows that the caller's folds test together stay together. Any other's fold depends on its content alone."""
    sample = merged.sample
    targets, features = sample.targets.T, sample.X.shape[1]
    hashes = row_hashes(sample.X)
    # Where targets repeat, as classes do, this would gather a level's equal targets in a fold, and so show them.
    if 2 * len(np.unique(row_hashes(targets))) > sample.size:
        hashes += row_hashes(targets, first_column=features + 1)
    hashes = hashes[merged.places] + row_hashes(codes[:, None] + 1.0, first_column=features)
    tested_in = np.full(sample.size, -1)
    for number, fold in enumerate(sample.folds or ()):
        tested_in[fold.test] = number
    tested_in = tested_in[merged.places]
    return np.where(tested_in >= 0, tested_in % FOLDS, (hashes % FOLDS).astype(np.intp))


def fit_scores(
    column: Column, encoding: Encoding, kept: Indices, weights: Floats, merged: Merged
) -> tuple[Scores, Floats]:
    """With the features of the `kept` rows, which have these weights, and which `merged` was made from."""
    used, codes = np.unique(column.levels[1][kept], return_inverse=True)
    levels, places = np.unique(np.array(column.levels[0], object)[used], return_inverse=True)
    codes = places[codes]  # now by the levels' own order, whatever the order of the rows
    sample = merged.sample
    targets = sample.normalized_targets(centred=True).values
    if sample.codes is not None:  # the commonest classes
        targets = targets[np.argsort(-np.bincount(sample.codes, sample.weights)[: len(targets)], kind="stable")]
    targets = targets[:MOST_TARGETS, merged.places]
    counts = observations(weights, np.arange(len(kept)))
    counts *= ~np.isin(levels, encoding["levels"])[codes]

    folds = _score_folds(merged, codes)
    features = np.empty((len(kept), len(targets)))
    for fold in range(FOLDS):
        is_held = folds == fold
        features[is_held] = _level_means(codes, len(levels), targets, counts * ~is_held)[codes[is_held]]
    means = _level_means(codes, len(levels), targets, counts)
    return {"levels": levels.tolist(), "means": means}, features


def scored(column: Column, scores: Scores) -> Floats:
    """The features of new rows."""
    levels, codes = column.levels
    place_of = {level: place for place, level in enumerate(scores["levels"])}
    places = np.array([place_of.get(level, -1) for level in levels])[codes]
    return np.where(places[:, None] >= 0, scores["means"][places], 0)


def with_scores(layout: Layout, all_scores: list[Scores]) -> Layout:
    """Their features come last."""
    columns = [scores["column"] for scores in all_scores for _ in range(scores["means"].shape[1])]
    groups = layout.groups[-1] + 1 + np.arange(len(columns))
    return Layout(np.append(layout.columns, np.array(columns, np.intp)), np.append(layout.groups, groups))
