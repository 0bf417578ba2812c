"""Rows that are copies of each other but for rounding, as when a table is stacked on its own float32 export.

Near copies are far closer to each other than to the next row. That also happens by chance, most often on a line, where
a ratio of distances below t has the chance t. So they count only where they outnumber the rows of a looser ratio, which
chance would make at least four times as common.

On a small column, rounding moves a row too far for that. But there one row is exactly the other one rounded.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from lssvm_fast._kernels import RBF, robust_transform, suits_sparse
from lssvm_fast._validation import Floats, Indices, Rows, dense, row_hashes

# Distances are those of gamma="robust", in which the features, and likewise the targets, have a variance of 1 in all.
RADIUS = 0.03  # at which a default kernel is still 0.999
CLOSE_RATIO, LOOSE_RATIO = 0.05, 0.25
MOST_COPIES = 8
DIRECTIONS = 4  # random ones, along which neighbours are sought: few enough for a tree to be quick
FARTHEST = 1e100  # where the tree's squares are still finite
CHECKED_VALUES = 2**18  # at a time

DECIMALS = (2, 3, 4, 5, 6, 8)
FINER_BY = 3  # decimals, that the original must have beyond its copy, which cannot be chance within one table
LEAD_COLUMNS = 4  # a look at so many clears most rows

Rounding = Callable[[Floats], Any]


def _root(X: Rows) -> Floats:
    return RBF(robust_transform(X, absolute=False)).root


def _projected(X: Rows, root: Floats, seed: int) -> Floats:
    directions = np.random.default_rng(seed).normal(size=(DIRECTIONS, X.shape[1])) * (root / np.sqrt(DIRECTIONS))
    return X @ directions.T if sparse.issparse(X) else np.einsum("ij,kj->ik", X, directions)  # BLAS's threads sleep on


def _squared_distances(X: Rows, root: Floats, rows: Indices, others: Indices) -> Floats:
    height = 1 + CHECKED_VALUES // X.shape[1]
    parts = (slice(top, top + height) for top in range(0, len(rows), height))
    return np.concatenate([((dense(X[rows[part]] - X[others[part]]) * root) ** 2).sum(axis=1) for part in parts])


def _roundings() -> Iterator[tuple[Rounding, Rounding]]:
    """Each with a finer one, that an original is not left unchanged by."""

    def to_single(values: Floats) -> Floats:
        return values.astype(np.float32).astype(float)

    yield to_single, to_single
    for decimals in DECIMALS:
        yield partial(np.round, decimals=decimals), partial(np.round, decimals=decimals + FINER_BY)


def _is_unchanged(X: Floats, rounding: Rounding) -> Any:
    """For each row."""
    answers = (rounding(X[:, :LEAD_COLUMNS]) == X[:, :LEAD_COLUMNS]).all(axis=1)
    if answers.any():
        rest = X[answers]
        answers[answers] = (rounding(rest) == rest).all(axis=1)
    return answers


def _leaders_by_rounding(X: Floats, targets: Floats, rows: Indices) -> Indices:
    """A row that is exactly another one rounded follows that one."""
    leaders = np.arange(len(rows))

    def keys(places: Indices, rounding: Rounding) -> list[int]:
        return row_hashes(rounding(np.hstack([X[rows[places]], targets[rows[places]]]))).tolist()

    for rounding, finer in _roundings():
        copies = np.flatnonzero(_is_unchanged(X, rounding)[rows])
        if 0 < len(copies) < len(rows) and len(originals := np.flatnonzero(~_is_unchanged(X, finer)[rows])):
            original_of = dict(zip(keys(originals, rounding), originals.tolist(), strict=True))
            for copy, key in zip(copies.tolist(), keys(copies, rounding), strict=True):
                leaders[copy] = original_of.get(key, leaders[copy])
    return leaders


def _leaders_by_distance(X: Rows, targets: Floats, rows: Indices) -> Indices:
    leaders = np.arange(len(rows))
    if len(rows) <= MOST_COPIES:
        return leaders
    parts = [(X, _root(X)), (targets, _root(targets))]
    points = sum(_projected(values, root, seed)[rows] for seed, (values, root) in enumerate(parts))
    tree = KDTree(np.clip(np.nan_to_num(points), -FARTHEST, FARTHEST))
    has_neighbour = np.isfinite(tree.query(tree.data, [2], distance_upper_bound=RADIUS)[0]).ravel()
    if not has_neighbour.any():
        return leaders

    # A row is its own first neighbour. Its copies end at the last wide step in the distances to the others.
    distances, neighbours = tree.query(tree.data, MOST_COPIES + 1)
    ratios = distances[:, 1:-1] / distances[:, 2:]
    is_end = (ratios < CLOSE_RATIO) & (distances[:, 1:-1] < RADIUS)
    close = np.flatnonzero(is_end.any(axis=1))
    loose_count = np.count_nonzero((ratios < LOOSE_RATIO).any(axis=1)) - len(close)
    if len(close) <= 2 * loose_count + 2:  # one pair proves nothing
        return leaders
    counts = MOST_COPIES - is_end[close, ::-1].argmax(axis=1)
    is_copy = np.arange(MOST_COPIES + 1) < counts[:, None]
    firsts = np.where(is_copy, neighbours[close], len(rows)).min(axis=1)

    # Rows can be close along the directions and far apart in truth.
    true_squares = sum(_squared_distances(values, root, rows[close], rows[firsts]) for values, root in parts)
    leaders[close] = np.where(true_squares < RADIUS**2, firsts, close)
    return leaders


@np.errstate(all="ignore")
def groups_of_near_copies(X: Rows, targets: Floats, rows: Indices) -> Indices:
    """For each of these distinct rows, the place among them of one that stands for it, which is usually itself."""
    leaders = _leaders_by_distance(X, targets, rows)
    if not suits_sparse(X):
        leaders = leaders[_leaders_by_rounding(dense(X), targets, rows)]
    return leaders
