"""Noticing rows that are windows of a series.

Leave-one-out predicts such a row from its neighbours in time, which nearly repeat it. A forecast has no such help.

Windows show as columns that are each other shifted by some rows. Short stretches of the columns' steps are compared,
each in its own scale, so a scaler before the model hides nothing. A column that repeats its own steps is no evidence:
a sorted or a designed table has those.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._validation import STRETCH, Floats, Indices, Rows, dense, matching_stretches

# A stretch's dozen steps agree by chance only in columns of a few values, and `_holds_throughout` stops those.
LEAST_ROWS = 2 * STRETCH
LEAST_MOVES = 3  # in a stretch, and not all of one size: 0/1 columns match by chance, and sorted categories hardly move
LEAST_MOVE = 0.02  # of a stretch's largest step; beside a jump, smaller ones would match anything
PLACES = (0.41, 0.73)  # where the stretches are taken, as shares of the rows; not where equal series would meet
TOLERANCE = 3e-3  # between stretches of length 1, which lets through rounding to float32 or to a few decimals
LEAST_AGREEMENT = 0.4  # of the steps; the rest may be at dropped rows, or at the joints between several series
MANY_STEPS, SURE_AGREEMENT = 100, 0.8  # of fewer, the stretch itself is a large part, and more must agree
MOST_PROBES = 12  # stretches side by side, so that some are whole where rows were dropped

# These bound the work, to a few percent of a search's.
MOST_COLUMNS, MOST_TARGETS = 128, 60
MOST_SHIFT = 400  # a year of days
LEAST_STRETCHES, STRETCHES_PER_ENTRY, MOST_STRETCHES = 8000, 1 / 16, 100_000
MOST_MATCHES, MOST_CHECKS = 100_000, 60


class TimeOrder(NamedTuple):
    gap: int  # rows between the last whose target is known when a forecast is made, and that forecast's own row
    is_reversed: bool  # the newest row comes first


class _Match(NamedTuple):
    """source[i] is the same as column[i + shift], up to the scale."""

    source: int
    column: int
    shift: int
    scale: float


def _is_lively(stretches: Floats) -> Any:
    """Whether each is too particular to match another by chance. Their steps are on the first axis."""
    centred = stretches - stretches.sum(axis=0) / STRETCH
    lengths = np.sqrt((centred * centred).sum(axis=0))
    sizes = np.abs(stretches)
    largest = sizes.max(axis=0)
    is_move = (sizes >= LEAST_MOVE * largest) & (sizes > 0)
    is_varied = np.where(is_move, sizes, np.inf).min(axis=0) < (1 - TOLERANCE) * largest
    has_shape = (lengths > TOLERANCE * largest) & (lengths < np.inf)
    return is_varied & has_shape & (is_move.sum(axis=0) >= LEAST_MOVES)


def _matches(steps: Floats, probes: Indices) -> list[_Match]:
    """Of each column's stretches at the probes, with any column's stretch elsewhere. The least shifts come first."""
    width = steps.shape[1]
    which_probes, sources = np.nonzero(_is_lively(steps[probes + np.arange(STRETCH)[:, None]]))
    if not len(sources):
        return []
    own_places, places, scales = matching_stretches(steps, probes[which_probes] * width + sources, TOLERANCE)
    (tops, sources), (rows, columns) = np.divmod(own_places, width), np.divmod(places, width)
    shifts = rows - tops
    if not shifts.any():
        return []

    # Several probes may find the same match.
    keys = np.ravel_multi_index((np.abs(shifts), shifts > 0, sources, columns), (len(steps), 2, width, width))
    kept = np.unique(keys, return_index=True)[1]
    kept = kept[shifts[kept] != 0][:MOST_MATCHES]
    return list(map(_Match, *(values[kept].tolist() for values in (sources, columns, shifts, scales))))


def _holds_throughout(steps: Floats, match: _Match, strictly: bool = False) -> bool:
    rows = np.arange(max(-match.shift, 0), len(steps) - max(match.shift, 0))
    source, shifted = steps[rows, match.source], match.scale * steps[rows + match.shift, match.column]
    sizes = (np.abs(source) + np.abs(shifted))[moving := (source != 0) | (shifted != 0)]
    agree = np.abs(source - shifted)[moving] <= TOLERANCE * (sizes + np.median(sizes))
    return bool(agree.mean() >= (SURE_AGREEMENT if strictly or len(agree) < MANY_STEPS else LEAST_AGREEMENT))


class _Evidence:
    """The matches at one place, checked only as they are needed."""

    def __init__(self, steps: Floats, probes: Indices, features: int) -> None:
        self.steps = steps
        self.with_itself: dict[int, list[_Match]] = defaultdict(list)
        self.with_features: list[_Match] = []
        for match in _matches(steps, probes):
            if match.column == match.source:
                self.with_itself[match.source].append(match)
            elif match.column < features:
                self.with_features.append(match)
        self._periodic: dict[int, bool] = {}

    def _is_periodic(self, source: int) -> bool:
        if source not in self._periodic:
            repeats = self.with_itself[source]
            is_plainly = len(repeats) > len(self.steps) / STRETCH
            checks = (_holds_throughout(self.steps, match, strictly=True) for match in repeats)
            self._periodic[source] = is_plainly or any(checks)
        return self._periodic[source]

    def first_true(self, matches: list[_Match]) -> _Match | None:
        candidates = islice((match for match in matches if not self._is_periodic(match.source)), MOST_CHECKS)
        return next((match for match in candidates if _holds_throughout(self.steps, match)), None)

    def horizon(self, target: int) -> int | None:
        """How many rows later the target first shows in X. Negative means earlier."""
        own = [match for match in self.with_features if match.source == target]
        later = [match for match in own if match.shift > 0]
        match = self.first_true(later) or self.first_true(own)
        # Dropped rows make the shift vary. Once X is known to be windows, one stretch of the target is enough.
        if later and not match and not self._is_periodic(target) and self.first_true(self.with_features):
            match = later[0]
        return match.shift if match else None


def _spaced(among: int, count: int) -> Indices:
    """With both ends, one of which is usually the newest lag."""
    if count == among:
        return np.arange(among)
    return np.linspace(0, among - 1, count).round().astype(np.intp)


@np.errstate(all="ignore")
def time_order(
    shape: tuple[int, int], targets: int, read: Callable[[slice], tuple[Rows, Floats]], entries: int
) -> TimeOrder | None:
    """None unless the rows are windows of a series.

    `read` gives some rows of X, and of the `targets`: a column for each quantity, and none for classes. The fit will
    work on about so many `entries`, which sets how far this looks.
    """
    size, width = shape
    if size < LEAST_ROWS:
        return None
    features = min(width, MOST_COLUMNS)
    columns = _spaced(width, features)
    outputs = _spaced(targets, min(targets, MOST_TARGETS))
    stretches = min(max(int(STRETCHES_PER_ENTRY * entries), LEAST_STRETCHES), MOST_STRETCHES)
    reach = min(MOST_SHIFT, size // 3, stretches // (2 * (features + len(outputs))))
    found = None
    for share in PLACES:
        middle = int(share * (size - STRETCH))
        rows = slice(max(middle - reach, 0), min(middle + reach + STRETCH + 1, size))
        X, y = read(rows)
        table = np.column_stack([dense(X if features == width else X[:, columns]), y[:, outputs]])
        steps = np.subtract(table[1:], table[:-1], order="C")
        count = min(MOST_PROBES, MOST_COLUMNS // features, size // LEAST_ROWS)
        probes = middle - rows.start + STRETCH // 2 * (np.arange(count) - count // 2)
        evidence = _Evidence(steps, probes[(probes >= 0) & (probes <= len(steps) - STRETCH)], features)
        if horizons := list(filter(None, map(evidence.horizon, range(features, steps.shape[1])))):
            farthest = max(horizons, key=abs)
            return TimeOrder(gap=abs(farthest) - 1, is_reversed=farthest < 0)
        if evidence.first_true(evidence.with_features):
            found = TimeOrder(gap=0, is_reversed=False)
    return found
