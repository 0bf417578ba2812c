"""From a tuned model's `cv` and `groups`, or from the rows themselves, to folds."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, TimeSeriesSplit, check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from lssvm_fast._machine import Budget
from lssvm_fast._tuning import Fold, TimeOrder, classes_taught, folds_of_groups, make_fold
from lssvm_fast._validation import Indices

TIME_FOLDS = 5
LEAST_TRAINING_ROWS = 2
MOST_UNTAUGHT = 1 / 4  # of the held-out rows, whose class their fold never saw. Rare classes make a few such rows


def given_splitter(cv: Any, y: Any, groups: Any, is_classifier: bool) -> Any:
    """A splitter or a list of splits. None means that nothing was asked for."""
    if cv is None:
        return None if groups is None else LeaveOneGroupOut()
    if groups is not None and isinstance(cv, Integral):
        return GroupKFold(cv)
    splitter = check_cv(cv, y, classifier=is_classifier)
    return splitter if isinstance(cv, Integral) or hasattr(cv, "split") else list(splitter.split())


def with_groups_requested(routing: Any, cv: Any) -> Any:
    if routing.fit.requests["groups"] is None and get_routing_for_object(cv).consumes("split", ["groups"]):
        routing.fit.add_request(param="groups", alias=True)
    return routing


def time_splitter(order: TimeOrder, size: int) -> Any:
    before_first_test = size - TIME_FOLDS * (size // (TIME_FOLDS + 1))
    splitter = TimeSeriesSplit(TIME_FOLDS, gap=min(order.gap, before_first_test - LEAST_TRAINING_ROWS))
    if not order.is_reversed:
        return splitter
    return [(size - 1 - train, size - 1 - test) for train, test in splitter.split(np.arange(size))]


def _each_fold(splitter: Any, X: Any, y: Any, groups: Any, size: int) -> Iterator[Fold]:
    if type(splitter) is LeaveOneGroupOut and groups is not None:  # its own way takes rows × groups of time
        try:
            yield from folds_of_groups(np.unique(groups, return_inverse=True)[1].reshape(size))
        except (TypeError, ValueError):
            raise ValueError("groups must have one value a row, all of one type and none missing.") from None
        return
    index = np.arange(size)
    try:
        for train, test in splitter if isinstance(splitter, list) else splitter.split(X, y, groups):
            yield make_fold(index[train], index[test], size)
    except IndexError as error:
        raise ValueError(f"cv gave rows that X does not have: {error}") from None


def folds_within(budget: Budget, splitter: Any, X: Any, y: Any, groups: Any) -> tuple[list[Fold], Budget]:
    """With what is left beside them."""
    folds = []
    for fold in _each_fold(splitter, X, y, groups, len(y)):
        budget = budget.less(fold.bytes_to_tune, "Tuning with so many folds", "Use fewer, or raise max_memory.")
        folds.append(fold)
    return folds, budget


def untaught_class(folds: list[Fold], codes: Indices) -> int | None:
    """If the folds cannot judge a classifier, the class that is most often tested by a fold that never trains on it."""
    if not folds:
        return None
    tested = np.concatenate([codes[fold.test] for fold in folds])
    is_taught = classes_taught(folds, codes)
    untaught = tested[~is_taught & (np.bincount(codes)[tested] > 1)]  # no folds can do anything for a class of one row
    is_one_sided = len(np.unique(tested[is_taught])) < 2
    if len(untaught) > MOST_UNTAUGHT * len(tested) or (len(untaught) and is_one_sided):
        return int(np.bincount(untaught).argmax())
    return None
