"""Columns that name their rows, and say nothing about new ones.

They can still seem to: files are often sorted by y, and where a class is oversampled, only its identifiers repeat.
"""

import re
from typing import Any

import numpy as np

from lssvm_fast._tuning import numbered, observations
from lssvm_fast._validation import Floats, Hashes, row_hashes

# The values alone cannot tell numeric identifiers from a quantity, such as the year. docs/tables.md lists these names.
NAMES = re.compile(
    r"""(?ix)
    id | .*[_ .-]id | id[_ .-][a-z].* | (?-i:.*[a-z]I[dD])  # as in user_id, id_user and userId
    | (account|client|customer|employee|item|member|order|passenger|patient|product|record|row|user)id  # but not "paid"
    | (row|serial|s[lr]?)[_ .]*(no|num|number)\.? | no\. | (?-i:No) | \#  # "NO" is a gas
    | (?-i:index) | rownames | unnamed:[ ]0(\.\d+)? |  # a saved frame's row numbers; polars leaves the name empty
    """
)
TIME_NAMES = re.compile(r"(?i)(.*[_ .-])?(time|date|hour|day|week|month|quarter|year|period)[_ .-]?id")  # are in order
MANY_VALUES = 50  # a column with fewer may well be a category, each of whose levels has its own target
OWN_LEVEL_SHARE = 0.9  # of the distinct rows; an identifier may have a few gaps or clashes


def has_identifiers_name(name: Any) -> bool:
    text = str(name).strip()
    return bool(NAMES.fullmatch(text)) and not TIME_NAMES.fullmatch(text)


def _distinct(hashes: Hashes) -> int:
    return len(np.unique(hashes))


class IdentifierSearch:
    """For columns whose levels repeat only where the whole row does. It is shown each column in turn."""

    def __init__(self, y: Floats, weights: Floats) -> None:
        targets = np.asarray(y.reshape(len(y), -1), float)
        self._targets = row_hashes(targets)
        self._first_column = targets.shape[1]
        self._weights = weights
        self._features = np.zeros_like(self._targets)
        self._candidates: dict[int, Hashes] = {}

    def add(self, number: int, values: Floats, are_levels: bool) -> None:
        hashes = row_hashes(values[:, None], first_column=self._first_column + number)
        self._features += hashes
        if are_levels and _distinct(hashes) > MANY_VALUES:
            self._candidates[number] = hashes

    def _could_be_a_category(self, own: Hashes) -> bool:
        """One that decides the target. Its levels then repeat, and the other columns do not tell the rows apart."""
        counts = observations(self._weights, numbered(own).places)
        return bool(np.median(counts) > 1) and _distinct(self._features - own) <= MANY_VALUES

    def found(self) -> list[int]:
        """Their numbers."""
        if not self._candidates:
            return []
        least_levels = OWN_LEVEL_SHARE * _distinct(self._features + self._targets)
        return [
            number
            for number, own in self._candidates.items()
            if _distinct(own) >= least_levels and not self._could_be_a_category(own)
        ]
