"""gamma="robust": a unit for each column, and one factor that makes the columns' variances, in their units, sum to 1.

Each distinct row counts once, and weights do not count, so weights equal repeats and no heavy row decides. In a column:

1. Strays are left out: a few values far beyond the rest, such as −9999. A pile at either end counts as an ordinary
   value does. Real tails count in full, since capping them cost up to 45% more error on skewed tables.
2. The unit is the standard deviation. But where many rows are at the median, as in a 0/1 column, a word or a pixel, it
   is the root mean square of the other rows' deviations. A rare level then counts for as much as a common one.
3. Many such columns of about one size are the words or the pixels of one thing, and share a unit.

A constant column says nothing, and gets a gamma of 0. `_loops/runtime/columns.pyx` has steps 1 and 2.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lssvm_fast import _core
from lssvm_fast._kernels.gamma import ROUNDING
from lssvm_fast._kernels.storage import csr_parts, suits_sparse
from lssvm_fast._kernels.transform import InputTransform
from lssvm_fast._validation import Floats, Indices, Rows, dense

# A wide table is measured on some of its rows. Sorting a value takes as long as about 500 of a fit's multiply-adds, of
# which there are at least rows² (features + 14) / 2, so this keeps the sorting to about 5% of those, or 0.1 ms.
VALUES_PER_TERM, FORMULA_TERMS, FREE_VALUES = 1 / 20_000, 14, 10_000
LEAST_ROWS = 48  # which give a unit to 10%, and over so many columns such errors average out
LEAST_UNUSUAL_ROWS = 8  # a column with fewer off its median in the sample is measured on all rows

LEAST_SHARING = 32  # columns; fewer may well be separate quantities
SHARING_RANGE = 6  # a factor about their median unit, within which words' and pixels' own units lie
NEARLY_ALL, COMMON_WORD_RANGE = 0.95, 30  # beside so many, the rest are the commonest words, which TF-IDF makes small
LONE_STRAY = 100  # units
JUST_INSIDE = 0.999  # so that rounding cannot hide the nearest stray itself
LEAST_UNIT = 1e-307  # whose inverse is finite
SAFE_UNIT = 1e100  # between this and its inverse, any multiple of gamma that a search tries is a normal number


def _sparse_spreads(X: Any, rows: Indices, columns: Indices) -> Floats:
    """X is its shape and its `csr_parts`."""
    shape, values, structure = X
    return _core.column_spreads(*_core.sorted_sparse_columns(shape, values, structure, rows, columns), len(rows))


def _spreads(X: Rows) -> tuple[Floats, Any]:
    """`column_spreads` of the distinct rows, and whether each column is at its median in most of them."""
    features = X.shape[1]
    if suits_sparse(X):
        X, measure = (X.shape, *csr_parts(X)), _sparse_spreads
        rows = _core.distinct_rows(*X)
    else:
        X, measure = dense(X), _core.dense_column_spreads
        rows = _core.distinct_rows(X.shape, X)

    # Their order depends neither on how they were given nor on the columns' units, and so the sample does not.
    affordable = FREE_VALUES + VALUES_PER_TERM * len(rows) ** 2 * (features + FORMULA_TERMS)
    size = min(max(int(affordable / features), LEAST_ROWS), len(rows))
    spreads = measure(X, rows[np.arange(size) * len(rows) // size], np.arange(features))
    unusual_rows = spreads[:, -1]
    is_mostly_median = unusual_rows < size / 2
    if size < len(rows) and len(rare := np.flatnonzero(unusual_rows < LEAST_UNUSUAL_ROWS)):
        spreads[rare] = measure(X, np.sort(rows), rare)
    return spreads, is_mostly_median


def _shared_units(units: Floats, medians: Floats, is_mostly_median: Any) -> Floats:
    members = is_mostly_median & (units > 0)
    if np.count_nonzero(members) < LEAST_SHARING:
        return units
    background = np.median(medians[members])
    members &= medians == background
    if np.count_nonzero(members) < LEAST_SHARING:
        return units
    shared = np.median(units[members])
    if np.isclose(units[members], shared, atol=0).mean() > 0.5:  # 0/1 columns, which have one unit already
        return units
    joins = members & (units > shared / SHARING_RANGE)
    if np.count_nonzero(members) > NEARLY_ALL * np.count_nonzero(units):
        joins = units > shared / COMMON_WORD_RANGE
    is_unseen = (units == 0) & (medians == background)  # such as a word that no row has yet
    return np.where((joins & (units < shared * SHARING_RANGE)) | is_unseen, shared, units)


@np.errstate(all="ignore")
def robust_transform(X: Rows, absolute: bool) -> InputTransform:
    """For squared distances, or with `absolute` for the 1-norm."""
    spreads, is_mostly_median = _spreads(X)
    medians, own_units, variances, distances, _, _ = spreads.T
    is_unusable = ~np.isfinite(own_units) | ((own_units > 0) & (own_units < LEAST_UNIT))
    if is_unusable.any():
        raise ValueError(f"The range of column {is_unusable.argmax()} of X overflows or underflows. Scale it first.")
    own_units[own_units <= ROUNDING * np.abs(medians)] = 0
    units = _shared_units(own_units, medians, is_mostly_median)
    units = np.where(units > 0, units, np.inf)

    power, sizes = (1, distances) if absolute else (2, variances)
    total = (sizes * (own_units / units) ** power).sum() or 1.0
    scales = None
    is_extreme = (units < 1 / SAFE_UNIT) | ((units > SAFE_UNIT) & (units < np.inf))
    if is_extreme.any():  # a power of two changes no digit
        scales = np.where(is_extreme, np.ldexp(1.0, -np.frexp(units)[1]), 1.0)
        units = units * scales
    return InputTransform(1 / (total * units**power), scales=scales)


@np.errstate(all="ignore")
def stray_rows(X: Rows) -> Any:
    """For each row, whether it has a stray value."""
    medians, units, _, _, strays_from, _ = _spreads(X)[0].T
    # A sample can miss a lone stray, but not the tail that a real value so far out would belong to.
    reaches = np.minimum(strays_from * JUST_INSIDE, np.where(units > 0, LONE_STRAY * units, np.inf))
    if not sparse.issparse(X):
        return np.any((medians + reaches <= X) | (medians - reaches >= X), axis=1)

    def count_in_rows(marks: Any) -> Any:
        return sparse.csr_array((marks, X.indices, X.indptr), X.shape).sum(axis=1)

    is_stray = np.abs(X.data - medians[X.indices]) >= reaches[X.indices]
    zero_is_stray = np.abs(medians) >= reaches
    return (count_in_rows(is_stray) > 0) | (count_in_rows(zero_is_stray[X.indices]) < zero_is_stray.sum())
