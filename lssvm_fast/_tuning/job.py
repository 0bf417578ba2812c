"""What every way of tuning is given, and what it returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from lssvm_fast._exact import Settings
from lssvm_fast._progress import Progress
from lssvm_fast._tuning.axes import Trial
from lssvm_fast._tuning.criterion import Criterion
from lssvm_fast._tuning.held_out import HeldOut, Validator
from lssvm_fast._tuning.sample import Sample
from lssvm_fast._tuning.search import Search, Space


class Job(NamedTuple):
    criterion: Criterion
    settings: Settings
    progress: Progress


@dataclass(frozen=True)
class Tuned:
    best: Trial
    C: Any  # the best trial's, or an array with one for each target
    score: float
    held: HeldOut
    validator: Validator  # that `held` came from
    trials: list[Trial]
    parameters: float = 2  # how many were fitted to these rows, in effect

    @staticmethod
    def of(search: Search) -> "Tuned":
        best, held = search.conclude()
        search.validator.forget()
        return Tuned(best, best.C, best.score, held, search.validator, search.trials)


Method = Callable[[Sample, Space, Job], Tuned]


def best_of(candidates: Iterable[Tuned]) -> Tuned:
    """With the trials of all. The first wins a tie."""
    best, trials = None, []
    for candidate in candidates:
        trials += candidate.trials
        if best is None or candidate.score > best.score:
            best = candidate
    assert best is not None
    return replace(best, trials=trials)
