"""The whole search: which rows it can afford, and the held-out outputs of its choice."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lssvm_fast._kernels import Kernel, make_operator
from lssvm_fast._progress import Progress
from lssvm_fast._resources import require_memory
from lssvm_fast._tuning import relevance
from lssvm_fast._tuning.held_out import BYTES_PER_ENTRY, HeldOut
from lssvm_fast._tuning.sample import Fold, Sample
from lssvm_fast._tuning.search import Criterion, Search, Trial
from lssvm_fast._validation import Floats
from lssvm_fast.solvers._lssvm import LSSVMSolution
from lssvm_fast.solvers._plans import Workspace

EXACT_ROWS = 8000
MOST_REFITS = 12

Solve = Callable[[Workspace, Floats, Floats, float], LSSVMSolution]


@dataclass(frozen=True)
class Tuned:
    C: float
    kernel: Kernel
    score: float
    held: HeldOut
    folds: list[Fold] | None  # that `held` came from
    trials: list[Trial]
    searched_rows: int


def _affordable_folds(sample: Sample) -> list[Fold]:
    """Each fold now costs a fit. Of many small ones, a tenth of the rows are held out at once."""
    tenth = min(math.ceil(sample.size / 10), 4000)
    if sample.folds is None:
        return [Fold(sample.spread_rows(tenth, most_of_a_class=0.5))]
    if len(sample.folds) <= MOST_REFITS:
        return sample.folds
    if any(fold.train is not None for fold in sample.folds):
        return [sample.folds[i] for i in np.linspace(0, len(sample.folds) - 1, MOST_REFITS).astype(int)]
    order = np.random.default_rng(0).permutation(len(sample.folds))
    count = 1 + int(np.cumsum([len(sample.folds[i].test) for i in order]).searchsorted(tenth))
    return [Fold(np.unique(np.concatenate([sample.folds[i].test for i in order[: min(count, len(order) - 1)]])))]


def _refitted(sample: Sample, folds: list[Fold], best: Trial, solve: Solve) -> HeldOut:
    outputs = []
    for fold in folds:
        train, repeats = np.unique(fold.training_rows(sample.size), return_counts=True)
        operator = make_operator(best.kernel, sample.rows(train))
        fit = solve(Workspace(operator), sample.targets[:, train], sample.weights[train] * repeats, best.C)
        for test in np.array_split(fold.test, math.ceil(len(fold.test) / 512)):
            rows = sample.X[np.ix_(test, train)] if sample.is_matrix else sample.X[test]
            outputs.append(
                operator.cross_product(rows, fit.coef, np.array([0, len(train)]))[0] + fit.intercepts[:, None]
            )
    rows = np.concatenate([fold.test for fold in folds])
    return HeldOut(rows, np.hstack(outputs), sample.weights_for(rows))


@np.errstate(all="ignore")  # a trial that overflows scores as the worst
def tune(
    sample: Sample,
    criterion: Criterion,
    base: Kernel,
    Cs: list[float] | None,
    kernels: list[Kernel] | None,
    ard: bool,
    memory: float,
    solve: Solve,
    progress: Progress,
) -> Tuned:
    require_memory(BYTES_PER_ENTRY * min(sample.size, 256) ** 2, memory, "Tuning", "Raise max_memory.")
    searched = sample.at_most(min(EXACT_ROWS, int(math.sqrt(memory / BYTES_PER_ENTRY))))
    start = None
    if ard:
        fewer = searched.at_most(min(relevance.MOST_ROWS, int(math.sqrt(memory / relevance.BYTES_PER_ENTRY))))
        require_memory(32 * fewer.size * fewer.X.shape[1], memory, "ard=True", "Use fewer features.")
        search = Search(fewer, criterion, base, Cs, None, progress)
        search.explore()
        base, C = relevance.learn_gammas(fewer, search.best.kernel, search.best.C, Cs is not None, criterion, progress)
        start = np.array([[math.log10(C * fewer.weights.mean()), 0]])
    search = Search(searched, criterion, base, Cs, kernels, progress)
    search.explore(start)
    best, held = search.conclude()
    if searched is sample:
        return Tuned(best.C, best.kernel, best.score, held, sample.folds, search.trials, sample.size)
    # A model on more rows errs less, so what is calibrated must come from fits of nearly the full size.
    folds = _affordable_folds(sample)
    held = _refitted(sample, folds, best, solve)
    folds_used = None if sample.folds is None or len(folds) == 1 else folds
    return Tuned(best.C, best.kernel, criterion.judge(sample, held)[1], held, folds_used, search.trials, searched.size)
