"""Direct solves of the LS-SVM's system."""

import numpy as np
from scipy.linalg import lapack

from lssvm_fast import _core
from lssvm_fast._resources import require_memory
from lssvm_fast._validation import Floats
from lssvm_fast.solvers._flr import forward_regression
from lssvm_fast.solvers._refinement import Corrector, Refinement
from lssvm_fast.solvers._system import LSSVMSystem


def factor_of(
    system: LSSVMSystem, single: bool, source: _core.SymmetricMatrix | None = None
) -> _core.SymmetricMatrix | None:
    """Z's Cholesky factor, or None if Z is not positive definite. `source` is K, if it is stored already."""
    operator = system.operator
    # A definite kernel fails by rounding alone. A slightly larger ridge then gives a factor to refine with.
    shifts = (0, 1e-15, 1e-13, 1e-11) if operator.kernel.is_definite and not single else (0,)
    for shift in shifts:
        factor = operator.triangle(single) if source is None else source.copy(single)
        factor.add_diagonal(system.ridge + shift * system.size * operator.diagonal if shift else system.ridge)
        if _core.factorize(factor):
            return factor
        del factor
    return None


def direct_corrector(system: LSSVMSystem, inverse: _core.Operator) -> Corrector:
    """From Z's inverse."""
    solve = system.inverse_with_bias(inverse)
    return lambda residual, goals: solve(residual)


def _whole_matrix(system: LSSVMSystem) -> tuple[Floats, Floats]:
    """The array D Z D or D (Z + 1 1ᵀ) D, bordered for a free bias; and D, which evens the ridge."""
    size, scale = system.size, np.sqrt(system.shares * system.size)
    border = system.bias == "free"
    matrix = np.zeros((size + border, size + border))
    matrix[:size, :size] = system.operator.triangle().to_array()
    inner = matrix[:size, :size]
    inner[np.diag_indices(size)] += system.ridge
    inner += system.bias == "penalized"
    if system.weights is not None:
        inner *= scale
        inner *= scale[:, None]
    if border:
        matrix[size, :size] = matrix[:size, size] = scale * np.abs(inner.diagonal()).mean()
    return matrix, scale


def _bordered(residual: Floats, scale: Floats, size: int) -> Floats:
    return np.pad(residual * scale, ((0, 0), (0, size - len(scale))))


def ldl_corrector(system: LSSVMSystem, memory: float) -> Corrector:
    """For an indefinite kernel, by LAPACK's symmetric pivoting."""
    require_memory(
        20 * system.size**2, memory, f"This kernel matrix is indefinite, so solving for {system.size:,} rows",
        "Raise max_memory, use fewer rows, or use a positive definite kernel.",
    )  # fmt: skip
    matrix, scale = _whole_matrix(system)
    factor, pivots, info = lapack.dsytrf(matrix.T, lower=1, lwork=64 * len(matrix), overwrite_a=1)
    if info:
        raise np.linalg.LinAlgError("The kernel matrix is indefinite, and at this C the system is singular. Change C.")

    def correct(residual: Floats, goals: Floats) -> Floats:
        solved = lapack.dsytrs(factor, pivots, _bordered(residual, scale, len(factor)).T, lower=1)[0]
        return np.ascontiguousarray(solved[: system.size].T * scale)

    return correct


def flr_corrector(system: LSSVMSystem, state: Refinement) -> Corrector:
    """Each term is a step."""
    matrix, scale = _whole_matrix(system)
    largest = np.abs(matrix.diagonal()).max() or 1.0
    matrix /= largest

    def correct(residual: Floats, goals: Floats) -> Floats:
        limit = min(len(matrix), state.max_iter - state.steps)
        fit = forward_regression(matrix, _bordered(residual, scale, len(matrix)), limit)
        state.record(fit.n_iter, fit.history / np.linalg.norm(state.sizes))
        return np.ascontiguousarray(fit.x[: system.size].T * (scale / largest))

    return correct
