"""Rows that repeat.

Copies of a row are merged into one, with their summed weight. The model is the same, but the copies are now held out
together: one at a time, each would be predicted from its twin, and the search would choose to interpolate.

On discrete features, though, copies are real observations, and new rows will repeat them too. Holding out all of a
cell's "yes" rows while its "no" rows stay would make every model look wrong. Such replicates are held out one by one.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from lssvm_fast._tuning.sample import Sample
from lssvm_fast._validation import Floats, Indices, row_digests

MANY_COPIES = 4
FEW_LEVELS = 10


def _numbered(keys: Indices | list[bytes]) -> tuple[Indices, Indices]:
    """The first row with each key, in the keys' order; and each row's place among those."""
    return np.unique(np.array(keys), return_index=True, return_inverse=True)[1:]


def _roles(sample: Sample) -> tuple[Indices, Indices]:
    """For each row, a hash of its part in every fold, and how many folds train on it (less a constant)."""
    roles, trainings = np.zeros((2, sample.size), np.intp)
    random = np.random.default_rng(0)
    for fold in sample.folds or ():
        test_mark, train_mark = random.integers(1, 2**40, 2)
        np.add.at(roles, fold.test, test_mark)
        if fold.train is None:
            trainings[fold.test] -= 1
        else:
            np.add.at(roles, fold.train, train_mark)
            trainings[fold.train] += 1
    return roles, trainings


def _observations(sample: Sample, places: Indices) -> Floats:
    """Whole weights count as repeats. Dividing by the counts' common factor makes a doubled data set the same."""
    whole = sample.sample_weights.max() < 1e12 and not (sample.sample_weights % 1).any()
    counts = np.bincount(places, sample.sample_weights if whole else None).astype(np.int64)
    return (counts // np.gcd.reduce(counts)).astype(float)


def _replicates(sample: Sample, firsts: Indices, cells: Indices, counts: Floats) -> NDArray[np.bool_]:
    """Which distinct rows are replicates: those in a well-filled cell that has several targets, or all of them if the
    features have few levels and most rows repeat."""
    if np.median(counts) >= MANY_COPIES and not sample.is_matrix:
        X = sample.X[firsts]
        if sparse.issparse(X):
            levels = np.bincount(np.unique(np.column_stack([X.indices, X.data]), axis=0)[:, 0].astype(int), minlength=1)
        else:
            levels = np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0)
        if levels.max() < FEW_LEVELS:
            return np.ones(len(firsts), bool)
    return ((np.bincount(cells) > 1) & (np.bincount(cells, counts >= MANY_COPIES) > 0))[cells]


def merged(given: Sample) -> tuple[Sample, Indices]:
    """The distinct rows, and each given row's place among them. A row's copies join it in its folds."""
    features = list(row_digests(given.X))
    firsts, places = _numbered([a + b for a, b in zip(features, row_digests(given.targets.T), strict=True)])
    counts, copies = _observations(given, places), np.ones(len(firsts))
    roles, trainings = _roles(given)
    if counts.max() >= MANY_COPIES:
        replicate = _replicates(given, firsts, _numbered([features[row] for row in firsts])[1], counts)[places]
        if given.folds is not None:  # replicates stay in their own folds
            firsts, places = _numbered(places * given.size + _numbered(roles * replicate)[1])
            counts = _observations(given, places)
        copies = np.where(replicate[firsts], counts, 1.0)
    # Nested training sets, as of a time series, become the first rows.
    order = np.argsort(-trainings[firsts], kind="stable")
    places = np.argsort(order)[places]
    weights, sample_weights = (np.bincount(places, w).astype(float) for w in (given.weights, given.sample_weights))
    return replace(
        given.subset(firsts[order]), weights=weights, sample_weights=sample_weights, copies=copies[order]
    ), places
