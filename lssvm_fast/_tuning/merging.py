"""Rows that repeat.

Copies of a row are merged into one, with their summed weight. The model is the same, but the copies are now held out
together: one at a time, each would be predicted from its twin, and the search would choose to interpolate.

On discrete features, though, copies are real observations, and new rows will repeat them too. Holding out all of a
cell's "yes" rows while its "no" rows stay would make every model look wrong. Such replicates are held out one by one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lssvm_fast._tuning.folds import Fold
from lssvm_fast._tuning.near_copies import groups_of_near_copies
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Hashes, Indices, Rows, row_hashes

MANY_COPIES = 4  # accidents of copying make twins, and seldom more than three of a row
FEW_LEVELS = 10
TELLING_PLACES = 10  # the counts of so many distinct rows share a factor by chance once in a thousand times
LARGEST_COUNT = 1e12  # whose sums stay exact
MERGING_BYTES = 400  # for each row: its hashes and their sorting; or its neighbours
TARGET_COPIES = 8  # the merged targets, a part of them, and two fits' outputs, coefficients and errors


def merging_bytes(rows: int, targets: int) -> int:
    """Held throughout a tuned or a robust fit, beside what any one solve takes."""
    return rows * (MERGING_BYTES + 8 * TARGET_COPIES * targets)


class Merged(NamedTuple):
    sample: Sample
    places: Indices  # of each given row, in the sample
    given_folds: list[Fold] | None  # of the given rows

    def share_out(self, coef: Floats, weights: Floats) -> Floats:
        """Coefficients for the given rows, which have these weights, from those for the sample's."""
        return coef[:, self.places] * (weights / self.sample.weights[self.places])

    def first_given_rows(self) -> Indices:
        """For each of the sample's rows."""
        return numbered(self.places).firsts


class _Numbering(NamedTuple):
    firsts: Indices  # the first row with each key, in the keys' order
    places: Indices  # each row's place among those


def numbered(keys: Indices | Hashes) -> _Numbering:
    return _Numbering(*np.unique(keys, return_index=True, return_inverse=True)[1:])


def _roles(sample: Sample) -> tuple[Indices, Indices]:
    """For each row, a hash of its part in every fold, and how many folds train on it (less a constant)."""
    roles, trainings = np.zeros((2, sample.size), np.intp)
    if sample.folds is None:
        return roles, trainings
    random = np.random.default_rng(0)
    for fold in sample.folds:
        test_mark, train_mark = random.integers(1, 2**40, 2)
        np.add.at(roles, fold.test, test_mark)
        if fold.train is None:
            trainings[fold.test] -= 1
        else:
            np.add.at(roles, fold.train, train_mark)
            trainings[fold.train] += 1
    return roles, trainings


def observations(
    weights: Floats, places: Indices, classes: Indices | None = None, least_places: int = TELLING_PLACES
) -> Floats:
    """In each place. Whole weights count as repeats. A common factor is ignored, so doubled data is the same.

    With each row's class, so is the common factor of a class that has `least_places`: it has been weighted up.
    """
    are_whole = weights.max() < LARGEST_COUNT and not (weights % 1).any()
    counts = np.bincount(places, weights if are_whole else weights > 0).astype(np.int64)
    counts //= np.gcd.reduce(counts)
    if classes is not None and counts.max() > 1:
        class_of_place = np.empty(len(counts), np.intp)
        class_of_place[places] = classes
        factors = np.zeros(classes.max() + 1, np.int64)
        np.gcd.at(factors, class_of_place, counts)
        factors[np.bincount(class_of_place) < least_places] = 1
        counts //= factors[class_of_place]
    return counts.astype(float)


def _most_levels(X: Rows) -> int:
    """In any one column. Sparse columns are taken to have a 0 too."""
    if not sparse.issparse(X):
        return 1 + np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0).max()
    columns_and_values = np.unique(np.column_stack([X.indices, X.data]), axis=0)
    return 1 + np.bincount(columns_and_values[:, 0].astype(int), minlength=1).max()


def _replicates(sample: Sample, firsts: Indices, cells: Indices, counts: Floats) -> NDArray[np.bool_]:
    """Which distinct rows are replicates. A cell is a distinct row of features."""
    most_rows_repeat = np.median(counts) >= MANY_COPIES
    if most_rows_repeat and not sample.is_matrix and _most_levels(sample.X[firsts]) <= FEW_LEVELS:
        return np.ones(len(firsts), bool)
    has_several_targets = np.bincount(cells) > 1
    is_well_filled = np.bincount(cells, counts >= MANY_COPIES) > 0
    return (has_several_targets & is_well_filled)[cells]


def merged(given: Sample, nearly: bool) -> Merged:
    """The distinct rows. A row's copies join it in its folds. With `nearly`, so do those that differ by rounding."""
    features = row_hashes(given.X)
    firsts, places = numbered(features + row_hashes(given.targets.T, first_column=given.X.shape[1]))
    if nearly:
        outputs = given.targets.T if given.codes is None else given.codes[:, None]
        leaders = groups_of_near_copies(given.X, np.ascontiguousarray(outputs, float), firsts)
        firsts, places = numbered(leaders[places])
    counts = observations(given.sample_weights, places, given.codes)
    copies = np.ones(len(firsts))
    roles, trainings = _roles(given)
    if counts.max() >= MANY_COPIES:
        cells = numbered(features[firsts]).places
        is_replicate = _replicates(given, firsts, cells, counts)[places]
        if given.folds is not None:  # replicates stay in their own folds, so they merge only with those of one role
            role_numbers = numbered(roles * is_replicate).places
            firsts, places = numbered(places * given.size + role_numbers)
            counts = observations(given.sample_weights, places, given.codes)
        copies = np.where(is_replicate[firsts], counts, 1.0)

    # Nested training sets, as of a time series, become the first rows.
    order = np.argsort(-trainings[firsts], kind="stable")
    places = np.argsort(order)[places]
    sample = replace(
        given.subset(firsts[order]),
        weights=np.bincount(places, given.weights).astype(float),
        sample_weights=np.bincount(places, given.sample_weights).astype(float),
        copies=copies[order],
        repeats=np.bincount(places),
    )
    return Merged(sample, places, given.folds)
