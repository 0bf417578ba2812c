"""Kernel ridge regression with no ridge: K α = y, or the least-squares α where K is singular."""

from contextlib import suppress

import numpy as np
from scipy.linalg import lstsq

from lssvm_fast._exact.executor import Workspace
from lssvm_fast._exact.solve import Settings, solve_lssvm
from lssvm_fast._exact.system import EPSILON
from lssvm_fast._validation import Floats
from lssvm_fast._warn import warn

LEAST_SQUARES_BYTES = 20  # for each entry of K: its triangle, its array and LAPACK's copy


def solve_unpenalized(workspace: Workspace, targets: Floats, weights: Floats, settings: Settings) -> Floats:
    """The coefficients, with a row for each target."""
    operator, size = workspace.operator, len(weights)
    with suppress(np.linalg.LinAlgError):
        C = 1 / (EPSILON * (operator.bound or 1.0))  # such a ridge is lost in K's own rounding
        solution = solve_lssvm(workspace, targets, np.ones(size), C, settings._replace(solver="cholesky"))
        if np.abs(solution.coef).max() / C <= settings.tol**0.5 * np.abs(targets).max() and not solution.shortfall:
            return solution.coef  # the ridge took up no part of y, so this interpolates, whatever the weights

    workspace.stored = workspace.whole = None
    settings.budget.less(LEAST_SQUARES_BYTES * size**2, "A singular kernel matrix with alpha=0", "Raise alpha.")
    warn("Singular matrix in solving dual problem. Using least-squares solution instead.")
    roots = np.sqrt(weights / weights.max())
    K = operator.matrix().to_array()
    K *= roots
    K *= roots[:, None]
    return lstsq(K, (targets * roots).T, cond=size * EPSILON)[0].T * roots
