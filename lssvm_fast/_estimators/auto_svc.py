"""An SVC to go with the automatic classifier's LS-SVMs, where the classes hardly overlap.

Least squares must bend its function to stay near ±1 on every row. A hinge asks only for the right side of a margin, so
a smoother kernel will do, and that carries a rule much further from the rows that taught it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lssvm_fast._estimators.svc import SVC
from lssvm_fast._estimators.tuned import LSSVMClassifierCV
from lssvm_fast._machine import MEGABYTE, Budget
from lssvm_fast._progress import Progress
from lssvm_fast._tables import blend_weights, fit_stack, stacked
from lssvm_fast._tuning import Sample, probabilities
from lssvm_fast._validation import Floats, Indices

MOST_ERROR_RATE = 0.12  # of the LS-SVMs. With more, an SVC is slow, and gained nothing on any table that was tried
MOST_ROWS = 8000
# Ever smoother kernels, with ever harder margins: a multiple of the LS-SVM's gamma, and C for rows of mean weight.
RUNGS = ((1.0, 10.0), (0.3, 300.0), (0.1, 1e4), (0.03, 1e5))
SVC_FOLDS = 10  # the LS-SVMs' errors are leave-one-out, and with fewer folds the SVC would seem worse than it is
STACK_FOLDS = 4
LEAST_WEIGHT = 0.1  # in the blend. Less changes too little to repay a further model in each prediction
CACHE_SHARE = 1 / 4  # of the memory that is left

ChancesOf = Callable[[Any, Any], Any]  # from masks of the training and the test rows, to the latter's probabilities


class Partner(NamedTuple):
    svc: SVC | None = None
    weight: float = 0.0


def suits_svc(sample: Sample) -> bool:
    """Its folds are its own, so the caller must have asked for none, and each class needs a row in each."""
    assert sample.codes is not None
    return sample.folds is None and sample.size <= MOST_ROWS and np.bincount(sample.codes).min() >= STACK_FOLDS


def _held_out_chances(codes: Indices, folds: int, chances_of: ChancesOf) -> Floats:
    """Every class is dealt out evenly to the folds."""
    fold_of = np.empty(len(codes), np.intp)
    fold_of[codes.argsort(kind="stable")] = np.arange(len(codes)) % folds
    chances = np.empty((len(codes), codes.max() + 1))
    for fold in range(folds):
        is_tested = fold_of == fold
        chances[is_tested] = chances_of(~is_tested, is_tested)
    return chances


def _stack_chances(outputs: list[Floats], codes: Indices, votes: Floats, train: Any, test: Any) -> Floats | float:
    """NaN if there are too few rows."""
    stack = fit_stack([own[train] for own in outputs], codes[train], votes[train], train.sum())
    return np.nan if stack is None else probabilities(stacked([own[test] for own in outputs], stack))


def _svc_chances(svc: SVC, X: Floats, codes: Indices, votes: Floats, train: Any, test: Any) -> Floats:
    return svc.fit(X[train], codes[train], votes[train]).predict_proba(X[test])


def fit_partner(
    member: LSSVMClassifierCV, outputs: list[Floats], sample: Sample, budget: Budget, progress: Progress
) -> Partner:
    """The sample has the member's features. `outputs` are all members' held-out ones, for the sample's rows."""
    codes, votes = sample.codes, sample.votes
    assert codes is not None
    if not np.isfinite(outputs).all():
        return Partner()
    own_chances = _held_out_chances(codes, STACK_FOLDS, partial(_stack_chances, outputs, codes, votes))
    if np.isnan(own_chances).any() or np.average(own_chances.argmax(axis=1) != codes, weights=votes) > MOST_ERROR_RATE:
        return Partner()

    truth = np.eye(len(member.classes_))[codes]
    least = np.inf
    for rung, (multiple, C) in enumerate(RUNGS):
        progress.show(rung / len(RUNGS), f"C {C:g}")
        svc = SVC(C=C / sample.mean_vote, kernel=member.kernel_, gamma=multiple * member.gamma_, probability=True)
        svc.set_params(cache_size=min(svc.cache_size, CACHE_SHARE * budget.left / MEGABYTE))
        errors = _held_out_chances(codes, SVC_FOLDS, partial(_svc_chances, svc, sample.X, codes, votes)) - truth
        loss = np.average((errors * errors).sum(axis=1), weights=votes)
        if loss >= least:
            break
        best, best_errors, least = svc, errors, loss
    weight = float(blend_weights([best_errors, own_chances - truth], votes)[0])
    return Partner(best.fit(sample.X, codes, votes), weight) if weight >= LEAST_WEIGHT else Partner()
