"""Solves of the LS-SVM's whole system as one array, for the methods that need no definite matrix."""

import numpy as np

from lssvm_fast._exact.system import LSSVMSystem
from lssvm_fast._linalg import Corrector, Indefinite, Refinement, flr_work, forward_regression
from lssvm_fast._machine import Budget
from lssvm_fast._validation import Floats

# Bytes for each entry of K. Both make the array from a stored triangle. FLR then has its transpose, AᵀA, R and R's
# triangle, and a second stage's copies.
LDL_BYTES, FLR_BYTES = 12, 48


class _WholeSystem:
    """D Z D or D (Z + 1 1ᵀ) D, bordered as in eq. 8 for a free bias. The diagonal D evens out the ridge."""

    def __init__(self, system: LSSVMSystem) -> None:
        self.size = size = system.size
        self.border = int(system.bias == "free")
        self.scale = np.sqrt(system.shares * size)
        self.array = np.zeros((size + self.border, size + self.border))
        Z = system.operator.matrix().to_array(out=self.array[:size, :size])
        Z[np.diag_indices(size)] += system.ridge
        if system.bias == "penalized":
            Z += 1
        if system.weights is not None:
            Z *= self.scale
            Z *= self.scale[:, None]
        if self.border:  # as large as Z's entries, so that pivoting treats it alike
            self.array[size, :size] = self.array[:size, size] = self.scale * np.abs(Z.diagonal()).mean()

    def right_sides(self, residual: Floats) -> Floats:
        return np.pad(residual * self.scale, ((0, 0), (0, self.border)))

    def corrections(self, solutions: Floats) -> Floats:
        return np.ascontiguousarray(solutions[:, : self.size] * self.scale)


def ldl_corrector(system: LSSVMSystem, budget: Budget) -> Corrector:
    job = f"This kernel matrix is indefinite, so solving for {system.size:,} rows"
    budget.less(LDL_BYTES * system.size**2, job, "Raise max_memory, use fewer rows, or use a positive definite kernel.")
    whole = _WholeSystem(system)
    try:
        factor = Indefinite(whole.array)
    except np.linalg.LinAlgError:
        message = "The kernel matrix is indefinite, and at this C the system is singular. Change C."
        raise np.linalg.LinAlgError(message) from None
    return lambda residual, goals: whole.corrections(factor.solve(whole.right_sides(residual)))


def flr_corrector(system: LSSVMSystem, state: Refinement) -> Corrector:
    """Each term is a step."""
    whole = _WholeSystem(system)
    largest = np.abs(whole.array.diagonal()).max() or 1.0
    whole.array /= largest  # FLR squares the entries

    def correct(residual: Floats, goals: Floats) -> Floats:
        limit = min(len(whole.array), state.max_iter - state.steps)
        fit = forward_regression(whole.array, whole.right_sides(residual), limit)
        state.record(fit.history / np.linalg.norm(state.sizes), flr_work(len(fit.order), system.size))
        return whole.corrections(fit.x.T / largest)

    return correct
