"""Who is timed, and when one is left out."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import lssvm_fast
from lssvm_fast._machine import usable_memory
from lssvm_fast._validation import Floats
from lssvm_fast.bench._cases import Case

LSSVM, SVM = "LS-SVM", "SVM"
LAPACK_ROWS = 16_000  # SciPy 1.17's threaded Cholesky has crashed from 17,000 rows on
MOST_SECONDS = 120


class Solved(NamedTuple):
    """A peer's LS-SVM, under our models' names."""

    dual_coef_: Floats
    intercept_: Floats | None  # None where the model has no bias


@dataclass(frozen=True)
class Contestant:
    """`fit` returns a fitted model, or a `Solved`."""

    name: str
    family: str
    is_peer: bool
    fit: Callable[[Case], Any]
    # Rough figures, only for deciding what is not worth starting.
    seconds: Callable[[Case], float]
    bytes_per_entry: int = 0
    uses_lapack: bool = False

    def objection(self, case: Case) -> str:
        if self.uses_lapack and case.size > LAPACK_ROWS:
            return f"LAPACK's threaded Cholesky can crash above {LAPACK_ROWS:,} rows"
        if (needed := self.bytes_per_entry * case.size**2) > usable_memory() / 2:
            return f"it would need {needed / 2**30:,.0f} GB"
        return "it would take minutes; try --rows" if self.seconds(case) > MOST_SECONDS else ""


def _entries(case: Case, fixed: float, per_feature: float) -> float:
    """Seconds for the kernel matrix, at so many nanoseconds an entry."""
    terms = case.X.nnz / case.size * 3 if sparse.issparse(case.X) else case.X.shape[1]
    return 1e-9 * case.size**2 * (fixed + per_feature * terms)


def _ours(solver: str) -> Callable[[Case], Any]:
    def fit(case: Case) -> Any:
        model = lssvm_fast.LSSVMRegressor if case.regression else lssvm_fast.LSSVMClassifier
        return model(C=case.C, gamma=case.gamma, solver=solver).fit(case.X, case.y)

    return fit


def _kernel_ridge(case: Case) -> Solved:
    model = KernelRidge(alpha=1 / case.C, kernel="rbf", gamma=case.gamma).fit(case.X, case.targets)
    return Solved(model.dual_coef_, None)


def _scipy_cholesky(case: Case) -> Solved:
    matrix = rbf_kernel(case.X, gamma=case.gamma)
    matrix[np.diag_indices(case.size)] += 1 / case.C
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    eta, *solved = cho_solve(factor, np.column_stack([np.ones(case.size), case.targets]), check_finite=False).T
    biases = np.sum(solved, axis=1) / eta.sum()
    return Solved(np.transpose(solved) - np.outer(eta, biases), biases)


def _svm(module: str, is_peer: bool, fixed: float, per_feature: float) -> Contestant:
    def fit(case: Case) -> Any:
        model = getattr(import_module(module), "SVR" if case.regression else "SVC")
        return model(C=case.C, gamma=case.gamma, **({"cache_size": 2000} if is_peer else {})).fit(case.X, case.y)

    return Contestant(module, SVM, is_peer, fit, lambda case: _entries(case, fixed, per_feature))


def contestants() -> list[Contestant]:
    def cubic(nanoseconds: float) -> Callable[[Case], float]:
        return lambda case: 1e-9 * nanoseconds * case.size**3 + _entries(case, 1, 0.02)

    def smo_seconds(case: Case) -> float:
        """Each target is solved apart, in sweeps over K whose number grows with C."""
        return case.targets.shape[1] * (10 + 10 * case.C) * _entries(case, 0.5, 0.02)

    # Checking an answer with NumPy costs about as much as the lowest of these estimates.
    optional = [_svm("sklearnex.svm", True, 4, 0.1)] if find_spec("sklearnex") else []
    return [
        Contestant("lssvm_fast auto", LSSVM, False, _ours("auto"), lambda case: _entries(case, 8, 0.2)),
        Contestant("lssvm_fast cholesky", LSSVM, False, _ours("cholesky"), cubic(0.003), 4),
        Contestant("lssvm_fast cg", LSSVM, False, _ours("cg"), lambda case: _entries(case, 40 * case.C**0.5, 0.2)),
        Contestant("lssvm_fast flr", LSSVM, False, _ours("flr"), cubic(0.04), 48),
        Contestant("lssvm_fast smo", LSSVM, False, _ours("smo"), smo_seconds),
        Contestant("KernelRidge", LSSVM, True, _kernel_ridge, cubic(0.01), 24, uses_lapack=True),
        Contestant("SciPy Cholesky", LSSVM, True, _scipy_cholesky, cubic(0.005), 16, uses_lapack=True),
        _svm("lssvm_fast", False, 1, 0.02),
        _svm("sklearn.svm", True, 15, 0.4),
        *optional,
    ]
