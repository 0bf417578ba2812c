"""Columns as finite features. Each column's encoding is a plain dictionary, so that it can be saved:

    kind      "number", "time", "level", or "ignored" if it says nothing
    notation  of a number or a time: how any text is read. See notations.py
    fill      of those: the median, which stands in for a missing value
    has_gaps  of those: whether a 0/1 feature marks the missing values
    words     of those: texts that the fit could not read, and took for missing
    cycles    of a time: the lengths in days of the cycles within which its place is a feature too
    levels    of a level: those that have a 0/1 feature. Any other, seen in the fit or not, has none
    are_many  of a level: whether only the common ones have that, and the others a score: see scores.py

scikit-learn's encoders would do this too, but their state is private, and could be saved only as a pickle.
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._tables.columns import Column
from lssvm_fast._tables.notations import NOTATIONS
from lssvm_fast._tuning import observations
from lssvm_fast._validation import Floats, Indices

Encoding = dict[str, Any]

KINDS = ("number", "time", "level", "ignored")
LEAST_LEVEL_ROWS = 3  # fewer cannot show whether a level matters. So an identifier has no levels
MOST_LEVELS = 128
COMMON_LEVEL_ROWS = 50  # among more levels than that, a score serves any rarer one better than a feature of its own
CYCLES = (1.0, 7.0, 365.2425)
LEAST_CYCLES = 2  # that the times must span, or a place in the cycle says no more than the time does
CYCLE_DECIMALS = 7  # of a day. Unrounded, the same hour on different days would differ
FIRST_MONDAY = 4  # days after the start of 1970
# Whole numbers under such a name are levels. Files are often sorted by y, which their order would then give away. The
# values alone cannot tell them from a quantity, such as the year.
IDENTIFIER_NAME = re.compile(
    r"""(?ix)
    id | .*[_ .-]id | id[_ .-][a-z].* | (?-i:.*[a-z]I[dD])  # as in user_id, id_user and userId
    | (row|serial|s[lr]?)[_ .]*(no|num|number)\.? | no\.? | \#
    | index | rownames | unnamed:[ ]0 |                     # a saved frame's row numbers; polars leaves the name empty
    """
)


class Layout(NamedTuple):
    """Of the features."""

    columns: Indices  # that each comes from
    groups: Indices  # features of one group share a relevance: a column's levels


def _places_in(cycle: float, days: Floats) -> Floats:
    return ((days - FIRST_MONDAY) % cycle).round(CYCLE_DECIMALS)


def _fit_levels(column: Column, weights: Floats) -> Encoding:
    levels, codes = column.levels
    counts = np.bincount(codes, observations(weights, np.arange(len(weights))))
    are_many = bool(np.count_nonzero(counts >= LEAST_LEVEL_ROWS) > MOST_LEVELS)
    least_rows = COMMON_LEVEL_ROWS if are_many else LEAST_LEVEL_ROWS
    commonest = sorted(range(len(levels)), key=lambda code: (-counts[code], levels[code]))[:MOST_LEVELS]
    kept = sorted(levels[code] for code in commonest if least_rows <= counts[code] < counts.sum())
    return {"kind": "level", "levels": kept, "are_many": are_many} if kept or are_many else {"kind": "ignored"}


def _fit_column(column: Column, weights: Floats) -> Encoding:
    notation, words = column.best_notation()
    if notation is None:
        return _fit_levels(column, weights)
    values = column.quantities(notation, words)[weights > 0]
    is_present = ~np.isnan(values)
    present, has_gaps = values[is_present], not is_present.all()
    kind = NOTATIONS[notation].kind
    if kind == "number" and IDENTIFIER_NAME.fullmatch(str(column.name).strip()) and not (present % 1).any():
        return _fit_levels(column, weights)
    if not len(present) or (present.min() == present.max() and not has_gaps):
        return {"kind": "ignored"}
    fill = float(np.quantile(present, 0.5, weights=weights[weights > 0][is_present], method="inverted_cdf"))
    encoding = {"kind": kind, "notation": notation, "fill": fill, "has_gaps": has_gaps, "words": words, "cycles": []}
    if kind == "time":
        spanned = (cycle for cycle in CYCLES if np.ptp(present) >= LEAST_CYCLES * cycle)
        encoding["cycles"] = [cycle for cycle in spanned if np.ptp(_places_in(cycle, present)) > 0]
    return encoding


def fit_encoding(columns: Iterable[Column], weights: Floats) -> list[Encoding]:
    return [_fit_column(column, weights) for column in columns]


def _width(encoding: Encoding) -> int:
    if encoding["kind"] == "ignored":
        return 0
    return (
        len(encoding["levels"]) if encoding["kind"] == "level" else 1 + len(encoding["cycles"]) + encoding["has_gaps"]
    )


def layout_of(encodings: list[Encoding]) -> Layout:
    """A table that says nothing still has one feature, of zeros."""
    columns = np.repeat(np.arange(len(encodings)), [_width(encoding) for encoding in encodings])
    if not len(columns):
        return Layout(np.zeros(1, np.intp), np.zeros(1, np.intp))
    is_level = np.array([encoding["kind"] == "level" for encoding in encodings])[columns]
    starts_group = ~is_level | (np.diff(columns, prepend=-1) > 0)
    return Layout(columns, np.cumsum(starts_group) - 1)


def _features(column: Column, encoding: Encoding) -> list[Any]:
    if encoding["kind"] == "ignored":
        return []
    if encoding["kind"] == "level":
        places = column.places_among(encoding["levels"])
        return [places == place for place in range(len(encoding["levels"]))]
    values = column.quantities(encoding["notation"], encoding["words"])
    is_missing = np.isnan(values)
    values = np.where(is_missing, encoding["fill"], values)
    return [values, *(_places_in(cycle, values) for cycle in encoding["cycles"]), *[is_missing] * encoding["has_gaps"]]


def encode(columns: Iterable[Column], rows: int, encodings: list[Encoding]) -> tuple[Floats, dict[int, Column]]:
    """With the columns that are still to be scored, by their numbers."""
    features = np.zeros((rows, max(sum(map(_width, encodings)), 1)), order="F")
    filled, to_score = 0, {}
    for number, (column, encoding) in enumerate(zip(columns, encodings, strict=True)):
        for values in _features(column, encoding):
            features[:, filled] = values
            filled += 1
        if encoding.get("are_many"):
            to_score[number] = column
    return np.ascontiguousarray(features), to_score
