"""An SVC to go with the automatic classifier's LS-SVMs, where the classes hardly overlap.

Least squares must bend its function to stay near ±1 on every row. A hinge asks only for the right side of a margin, so
a smoother kernel will do, and that carries a rule much further from the rows that taught it.
"""

from typing import NamedTuple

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


class Partner(NamedTuple):
    svc: SVC | None = None
    weight: float = 0.0


def suits_svc(sample: Sample) -> bool:
    """Its folds are its own, so the caller must have asked for none."""
    return sample.folds is None and sample.size <= MOST_ROWS


def _folds(codes: Indices, count: int) -> Indices:
    """Each row's. Every class is dealt out evenly."""
    folds = np.empty(len(codes), np.intp)
    folds[codes.argsort(kind="stable")] = np.arange(len(codes)) % count
    return folds


def _stack_errors(outputs: list[Floats], sample: Sample, truth: Floats) -> Floats | None:
    """Of the LS-SVMs' probabilities, from stacks that did not see the row. None if there are too few rows."""
    assert sample.codes is not None
    folds, errors = _folds(sample.codes, STACK_FOLDS), -truth
    for fold in range(STACK_FOLDS):
        train, test = folds != fold, folds == fold
        stack = fit_stack([own[train] for own in outputs], sample.codes[train], sample.votes[train], train.sum())
        if stack is None:
            return None
        errors[test] += probabilities(stacked([own[test] for own in outputs], stack))
    return errors


def _svc_errors(svc: SVC, sample: Sample, truth: Floats) -> Floats:
    assert sample.codes is not None
    folds, errors = _folds(sample.codes, SVC_FOLDS), -truth
    for fold in range(SVC_FOLDS):
        train, test = folds != fold, folds == fold
        errors[test] += svc.fit(sample.X[train], sample.codes[train], sample.votes[train]).predict_proba(sample.X[test])
    return errors


def fit_partner(
    member: LSSVMClassifierCV, outputs: list[Floats], sample: Sample, budget: Budget, progress: Progress
) -> Partner:
    """The sample has the member's features. `outputs` are all members' held-out ones, for the sample's rows."""
    assert sample.codes is not None
    if not np.isfinite(outputs).all():
        return Partner()
    truth = np.equal.outer(sample.codes, np.arange(len(member.classes_))).astype(float)
    own_errors = _stack_errors(outputs, sample, truth)
    if own_errors is None:
        return Partner()
    is_mistaken = (own_errors + truth).argmax(axis=1) != sample.codes
    if np.average(is_mistaken, weights=sample.votes) > MOST_ERROR_RATE:
        return Partner()

    least = np.inf
    for rung, (multiple, C) in enumerate(RUNGS):
        progress.show(rung / len(RUNGS), f"C {C:g}")
        svc = SVC(C=C / sample.mean_vote, kernel=member.kernel_, gamma=multiple * member.gamma_, probability=True)
        svc.set_params(cache_size=min(svc.cache_size, CACHE_SHARE * budget.left / MEGABYTE))
        errors = _svc_errors(svc, sample, truth)
        loss = np.average((errors * errors).sum(axis=1), weights=sample.votes)
        if loss >= least:
            break
        best, best_errors, least = svc, errors, loss
    weight = float(blend_weights([best_errors, own_errors], sample.votes)[0])
    return Partner(best.fit(sample.X, sample.codes, sample.votes), weight) if weight >= LEAST_WEIGHT else Partner()
