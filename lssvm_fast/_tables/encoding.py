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

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._tables.columns import Column
from lssvm_fast._tables.identifiers import IdentifierSearch, has_identifiers_name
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


class Layout(NamedTuple):
    """Of the features."""

    columns: Indices  # that each comes from
    groups: Indices  # features of one group share a relevance: a column's levels


def _places_in(cycle: float, days: Floats) -> Floats:
    return ((days - FIRST_MONDAY) % cycle).round(CYCLE_DECIMALS)


def _fit_levels(levels: list[str], codes: Indices, weights: Floats) -> Encoding:
    counts = np.bincount(codes, observations(weights, np.arange(len(weights))), len(levels))
    are_many = bool(np.count_nonzero(counts >= LEAST_LEVEL_ROWS) > MOST_LEVELS)
    least_rows = COMMON_LEVEL_ROWS if are_many else LEAST_LEVEL_ROWS
    commonest = sorted(range(len(levels)), key=lambda code: (-counts[code], levels[code]))[:MOST_LEVELS]
    kept = sorted(levels[code] for code in commonest if least_rows <= counts[code] < counts.sum())
    return {"kind": "level", "levels": kept, "are_many": are_many} if kept or are_many else {"kind": "ignored"}


def _fit_quantities(values: Floats, weights: Floats, notation: str, words: list[str]) -> Encoding:
    is_present = ~np.isnan(values)
    present, has_gaps = values[is_present], not is_present.all()
    if not len(present) or (present.min() == present.max() and not has_gaps):
        return {"kind": "ignored"}
    fill = float(np.quantile(present, 0.5, weights=weights[is_present], method="inverted_cdf"))
    kind = NOTATIONS[notation].kind
    encoding = {"kind": kind, "notation": notation, "fill": fill, "has_gaps": has_gaps, "words": words, "cycles": []}
    if kind == "time":
        spanned = (cycle for cycle in CYCLES if np.ptp(present) >= LEAST_CYCLES * cycle)
        encoding["cycles"] = [cycle for cycle in spanned if np.ptp(_places_in(cycle, present)) > 0]
    return encoding


def _fit_column(column: Column, kept: Indices, weights: Floats) -> tuple[Encoding, Floats]:
    """With numbers that are equal where the kept rows' values are."""
    notation, words = column.best_notation()
    if notation is not None:
        values = column.quantities(notation, words)[kept]
        may_be_codes = NOTATIONS[notation].kind == "number" and has_identifiers_name(column.name)
        if not (may_be_codes and (np.nan_to_num(values) % 1 == 0).all()):
            return _fit_quantities(values, weights, notation, words), np.nan_to_num(values)
    levels, codes = column.levels
    return _fit_levels(levels, codes[kept], weights), codes[kept].astype(float)


def fit_encoding(columns: Iterable[Column], kept: Indices, y: Floats, weights: Floats) -> list[Encoding]:
    """From the `kept` rows, which have these targets and weights."""
    encodings, identifiers = [], IdentifierSearch(y, weights)
    for number, column in enumerate(columns):
        encoding, values = _fit_column(column, kept, weights)
        encodings.append(encoding)
        if encoding["kind"] != "ignored":
            identifiers.add(number, values, are_levels=encoding["kind"] == "level")
    for number in identifiers.found():
        encodings[number] = {"kind": "ignored"}
    return encodings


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
