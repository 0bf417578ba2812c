"""A table's columns, read as numbers, times or levels. It needs neither pandas nor polars, and takes both."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from lssvm_fast._lazy import lazy
from lssvm_fast._tables.notations import DAY, EPOCH, NOTATIONS
from lssvm_fast._validation import Floats, Indices
from lssvm_fast._warn import warn

CATEGORICAL_TYPES = ("category", "Categorical", "Enum")  # how pandas and polars begin those types' names
MISSING_TYPES = ("NoneType", "NAType", "NaTType")
MISSING = ""  # the level of a missing value
TRUTH_VALUES = {"false": "0", "true": "1"}
MISSING_WORDS = (MISSING, "?", "na", "n/a", "nan", "nat", "none", "null")  # among numbers or times; not among levels
LEAST_READABLE = 0.9  # of a column's distinct texts. The others are then further words for "missing", such as "-"
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,30}")  # no reader makes a longer one an integer
DECIMAL_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?")  # a longer exponent could overflow


def _plain(value: Any) -> Any:
    """Durations and times of day as numbers of days, a period as its start, and bytes as text."""
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return value / np.timedelta64(DAY)
    if isinstance(value, datetime.time):
        return (datetime.datetime.combine(EPOCH, value, tzinfo=None) - EPOCH) / DAY
    return value.decode(errors="replace") if isinstance(value, bytes) else getattr(value, "start_time", value)


def _level_of(value: Any) -> str:
    """The same for 1, 1.0, True, "1" and "true", since a gap or a file can turn one of those into another."""
    if not isinstance(value, str):
        if type(value).__name__ in MISSING_TYPES:
            return MISSING
        value = _plain(value)
        if isinstance(value, float | np.floating):
            return MISSING if math.isnan(value) else str(int(value) if float(value).is_integer() else value)
    text = str(value).strip()
    return TRUTH_VALUES.get(text.lower(), text)


def _as_number(level: str) -> str:
    """The level that it would be, if it were read as a number. Whole numbers keep all of their digits."""
    if WHOLE_NUMBER.fullmatch(level):
        return str(int(level))
    return _level_of(float(level)) if DECIMAL_NUMBER.fullmatch(level) else level


@dataclass
class Column:
    name: Any  # its name or its number, for messages
    values: Any  # a 1-D array of any type
    is_categorical: bool = False  # by its type, whatever its values are

    @lazy
    def levels(self) -> tuple[list[str], Indices]:
        """The distinct ones, and each row's place among those."""
        places: dict[str, int] = {}
        codes = [places.setdefault(_level_of(value), len(places)) for value in self.values]
        return list(places), np.array(codes, np.intp)

    def places_among(self, known: list[str]) -> Indices:
        """Each row's, or −1."""
        levels, codes = self.levels
        place_of = {level: place for place, level in enumerate(known)}
        return np.array([place_of.get(level, -1) for level in levels], np.intp)[codes]

    def _numbers_as_codes(self, known: list[str]) -> list[str]:
        """The levels, with 1 as the known "01". Text is left as it is, since no reader has changed it."""
        spellings: dict[str, list[str]] = {}
        for level in known:
            spellings.setdefault(_as_number(level), []).append(level)
        levels, codes = self.levels
        is_text = np.array([isinstance(value, str | bytes) for value in self.values])
        spelled = list(levels)
        for code in np.unique(codes[~is_text]):
            matches = spellings.get(levels[code], [])
            if len(matches) == 1:
                spelled[code] = matches[0]
            elif matches and not is_text.any():
                raise ValueError(
                    f"Column {self.name!r} of X now holds numbers, which cannot tell its levels {matches[0]!r} and "
                    f"{matches[1]!r} apart. Read it as text."
                )
        return spelled

    def spelled_as(self, known: list[str]) -> "Column":
        """With the fit's levels. A reader turns "01" into 1 where it can, and so in one file but not in another."""
        levels, codes = self.levels
        may_have_been_turned = all(_as_number(level) == level for level in known)
        spelled = [_as_number(level) for level in levels] if may_have_been_turned else self._numbers_as_codes(known)
        return self if spelled == levels else Column(self.name, np.array(spelled, object)[codes])

    def _read_levels(self, notation: str, most_unreadable: float = math.inf) -> tuple[Floats, list[str]]:
        """Each level's value, NaN if it has none; and those that could not be read. With too many, it gives up."""
        values, unreadable = np.full(len(self.levels[0]), np.nan), []
        for code, level in enumerate(self.levels[0]):
            try:
                values[code] = math.nan if level.lower() in MISSING_WORDS else NOTATIONS[notation].read(level)
            except ValueError:
                unreadable.append(level)
                if len(unreadable) > most_unreadable:
                    break
        return values, unreadable

    def best_notation(self) -> tuple[str | None, list[str]]:
        """None for levels. With the texts that are then to be taken for missing."""
        if self.is_categorical:
            return None, []
        if self.values.dtype.kind in "biufmM":
            return "time" if self.values.dtype.kind == "M" else "number", []
        texts = sum(level.lower() not in MISSING_WORDS for level in self.levels[0])
        most_unreadable = texts - math.ceil(LEAST_READABLE * texts)
        unreadable = {}
        for notation in NOTATIONS:
            unreadable[notation] = self._read_levels(notation, most_unreadable)[1]
            if not unreadable[notation]:
                break
        best = min(unreadable, key=lambda notation: len(unreadable[notation]))
        if len(unreadable[best]) > most_unreadable:
            return None, []
        if best == "day first" and self._read_levels("month first")[1] == unreadable[best]:
            warn(
                f"The dates in column {self.name!r} of X could have the day or the month first, so they are taken for "
                "levels. Convert them to dates first."
            )
            return None, []
        return best, unreadable[best]

    def quantities(self, notation: str, missing_words: list[str]) -> Floats:
        """NaN where one is missing. Durations are in days, and times in days since 1970."""
        kind = NOTATIONS[notation].kind
        type_code = self.values.dtype.kind
        if (kind, type_code) == ("time", "M"):
            return (self.values.astype("datetime64[us]") - np.datetime64(EPOCH)) / np.timedelta64(DAY)
        if kind == "number" and type_code in "biufm":
            values = self.values / np.timedelta64(DAY) if type_code == "m" else self.values.astype(float)
        else:
            of_levels, unreadable = self._read_levels(notation)
            if strange := sorted(set(unreadable) - set(missing_words)):
                raise ValueError(f"Column {self.name!r} of X held {kind}s in the fit, and now has {strange[0]!r}.")
            values = of_levels[self.levels[1]]
        if np.isinf(values).any():
            raise ValueError(f"Column {self.name!r} of X contains infinity. Replace it with a number, or with NaN.")
        return values


def _column_of_frame(name: Any, series: Any) -> Column:
    values = series.to_numpy()
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} of X has several values in a row.")
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r} of X.")
    return Column(name, values, str(series.dtype).startswith(CATEGORICAL_TYPES))


def columns_of(X: Any) -> tuple[tuple[int, int], Iterator[Column]]:
    """With the table's shape."""
    if hasattr(type(X), "collect"):  # a pandas frame would answer for a column of that name
        raise ValueError("X is a lazy frame. Call collect() on it first.")
    if hasattr(X, "columns") and hasattr(X, "to_numpy") and 0 not in X.shape:
        if repeated := [name for name, count in Counter(X.columns).items() if count > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}.")
        return X.shape, (_column_of_frame(name, X[name]) for name in X.columns)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # or its None and NaN would become text
    X = check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False, input_name="X")
    if sparse.issparse(X):
        return X.shape, (Column(number, X[:, [number]].toarray()[:, 0]) for number in range(X.shape[1]))
    return X.shape, (Column(number, values) for number, values in enumerate(X.T))
