"""A table's columns, read as numbers, times or levels. It needs neither pandas nor polars, and takes both."""

import datetime
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from lssvm_fast._lazy import lazy
from lssvm_fast._validation import Floats, Indices

CATEGORICAL_TYPES = ("category", "Categorical", "Enum")  # how pandas and polars begin those types' names
MISSING_TYPES = ("NoneType", "NAType", "NaTType")
MISSING = ""  # the level of a missing value
TRUTH_VALUES = {"false": "0", "true": "1"}
MISSING_WORDS = (MISSING, "?", "na", "n/a", "nan", "nat", "none", "null")  # among numbers or times; not among levels
DAY = np.timedelta64(1, "D")
EPOCH = np.datetime64(0, "D")


def _level_of(value: Any) -> str:
    """The same for 1, 1.0, True, "1" and "true", since a gap or a file can turn one of those into another."""
    if type(value).__name__ in MISSING_TYPES:
        return MISSING
    if isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64):
        number: Any = value
        if number != number:
            return MISSING
        return str(int(number)) if float(number).is_integer() else repr(float(number))
    text = str(value).strip()
    return TRUTH_VALUES.get(text.lower(), text)


def _in_utc(text: str) -> datetime.datetime:
    time = datetime.datetime.fromisoformat(text)
    return time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time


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

    @property
    def kind(self) -> str:
        """What it is best read as."""
        if self.is_categorical:
            return "level"
        if self.values.dtype.kind in "biufm":
            return "number"
        if self.values.dtype.kind == "M":
            return "time"
        for kind, read in (("number", self.numbers), ("time", self.days)):
            try:
                read()
            except ValueError:
                continue
            return kind
        return "level"

    def _refusal(self, wanted: str, error: Exception) -> ValueError:
        return ValueError(f"Column {self.name!r} of X held {wanted} in the fit, and now does not: {error}.")

    def numbers(self) -> Floats:
        """NaN where one is missing. A duration is in days."""
        if self.values.dtype.kind == "m":
            return self.values / DAY
        if self.values.dtype.kind in "biuf":
            return self.values.astype(float)
        levels, codes = self.levels
        try:
            return np.array(["nan" if level.lower() in MISSING_WORDS else level for level in levels], float)[codes]
        except ValueError as error:
            raise self._refusal("numbers", error) from None

    def days(self) -> Floats:
        """Since 1970, in UTC where there is a time zone. Text must be as in ISO 8601."""
        if self.values.dtype.kind == "M":
            return (self.values.astype("datetime64[us]") - EPOCH) / DAY
        levels, codes = self.levels
        try:
            times = [None if level.lower() in MISSING_WORDS else _in_utc(level) for level in levels]
        except ValueError as error:
            raise self._refusal("times", error) from None
        return ((np.array(times, "datetime64[us]") - EPOCH) / DAY)[codes]


def _column_of_frame(name: Any, series: Any) -> Column:
    values = series.to_numpy()
    if values.ndim != 1:
        raise ValueError(f"Column {name!r} of X is there twice, or has several values in a row.")
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, as in column {name!r} of X.")
    return Column(name, values, str(series.dtype).startswith(CATEGORICAL_TYPES))


def columns_of(X: Any) -> tuple[tuple[int, int], Iterator[Column]]:
    """With the table's shape."""
    if hasattr(X, "columns") and hasattr(X, "to_numpy") and 0 not in X.shape:
        return X.shape, (_column_of_frame(name, X[name]) for name in X.columns)
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, object)  # or its None and NaN would become text
    X = check_array(X, accept_sparse="csc", dtype=None, ensure_all_finite=False, input_name="X")
    if sparse.issparse(X):
        return X.shape, (Column(number, X[:, [number]].toarray()[:, 0]) for number in range(X.shape[1]))
    return X.shape, (Column(number, values) for number, values in enumerate(X.T))
