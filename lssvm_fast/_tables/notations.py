"""The ways in which files write numbers and times. Each reader raises ValueError for any other text."""

import datetime
import math
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

DAY = datetime.timedelta(days=1)
EPOCH = datetime.datetime(1970, 1, 1)
MONTH = re.compile(r"\d{4}-\d\d")
UNITS = re.compile(r"\s*[$€£¥₹]\s*|\s*%$")
WITH_POINT = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?")  # 1,234.5
WITH_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?")  # 1.234,5
YEAR_LAST = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-](\d{4})(?: (\d\d?):(\d\d)(?::(\d\d))?)?")


def _read_number(text: str) -> float:
    number = float(text)
    if "_" in text or (math.isinf(number) and "inf" not in text.lower()):  # codes such as 1_0 and 12E999
        raise ValueError(text)
    return number


def _read_amount(pattern: re.Pattern[str], grouping: str, text: str) -> float:
    digits = UNITS.sub("", text, count=1)
    if not pattern.fullmatch(digits):
        raise ValueError(text)
    return float(digits.replace(grouping, "").replace(",", "."))


def _days(time: datetime.datetime) -> float:
    return (time.replace(tzinfo=None) - EPOCH - (time.utcoffset() or 0 * DAY)) / DAY


def _read_iso_time(text: str) -> float:
    return _days(datetime.datetime.fromisoformat(f"{text}-01" if MONTH.fullmatch(text) else text))


def _read_local_time(is_day_first: bool, text: str) -> float:
    if not (parts := YEAR_LAST.fullmatch(text)):
        raise ValueError(text)
    first, second, year, hours, minutes, seconds = map(int, parts.groups("0"))
    day, month = (first, second) if is_day_first else (second, first)
    return _days(datetime.datetime(year, month, day, hours, minutes, seconds))


class Notation(NamedTuple):
    kind: str  # of the column
    read: Callable[[str], float]  # a time gives days since 1970


# Where several read a column equally well, the first is taken.
NOTATIONS = {
    "number": Notation("number", _read_number),
    "decimal point": Notation("number", partial(_read_amount, WITH_POINT, ",")),
    "decimal comma": Notation("number", partial(_read_amount, WITH_COMMA, ".")),
    "time": Notation("time", _read_iso_time),
    "day first": Notation("time", partial(_read_local_time, True)),
    "month first": Notation("time", partial(_read_local_time, False)),
}
