"""What the solvers return."""

from dataclasses import dataclass

import numpy as np

from lssvm_fast._linalg import flr_work
from lssvm_fast._validation import Floats, Indices


@dataclass(frozen=True)
class Result:
    x: Floats
    n_iter: int
    converged: bool
    history: Floats


@dataclass(frozen=True)
class CGResult(Result):
    """The result of `cg`.

    Attributes
    ----------
    x : ndarray
        The solution, shaped like `b`.
    n_iter : int
    converged : bool
        Whether each true residual is at most `tol` times its right-hand side.
    history : ndarray of shape (n_iter,)
        The residual norm after each step; the largest, if there are several right-hand sides.
    n_products : int
        Products of `A` with a vector, those that check the answer included.
    """

    n_products: int

    @property
    def work(self) -> Floats:
        """After each step, in products of `A` with a vector."""
        return np.linspace(0, self.n_products, self.n_iter + 1)[1:]


@dataclass(frozen=True)
class FLRResult(Result):
    """The result of `flr`.

    Attributes
    ----------
    x : ndarray
        The least-squares coefficients of the chosen columns, and zero for the others.
    n_iter : int
        The number of terms.
    converged : bool
        Always True: FLR is a direct method, and `history` gives the error that remains.
    history : ndarray of shape (n_iter,)
        The residual norm after each term, over all right-hand sides together.
    order : ndarray of shape (n_iter,)
        The chosen columns, first to last.
    """

    order: Indices

    @property
    def work(self) -> Floats:
        """After each term, as so many products of a square `A` with a vector."""
        return flr_work(self.n_iter, len(self.x))


@dataclass(frozen=True)
class SMOTrace:
    """Every step of `smo`. Step k adds `steps[k] * y[i]` to `x[i]` and takes `steps[k] * y[j]` from `x[j]`.

    Attributes
    ----------
    pairs : ndarray of shape (n_iter, 2)
        The τ-violating pairs (i, j), with i in the paper's I_up and j in its I_low.
    steps : ndarray of shape (n_iter,)
        Positive lengths. For the LS-SVM, read y as 1 above.
    objective : ndarray of shape (n_iter,)
        The objective after each step. It starts from 0.
    """

    pairs: Indices
    steps: Floats
    objective: Floats


@dataclass(frozen=True)
class SMOResult(Result):
    """The result of `smo`.

    Attributes
    ----------
    x : ndarray of shape (n,)
        The paper's α, so that outputs are `K @ (x * y) + bias`. For the LS-SVM, they are `K @ x + bias`.
    n_iter : int
    converged : bool
        Whether `gap` is at most `tol`.
    history : ndarray of shape (n_iter,)
        The gap after each step.
    bias : float
    gap : float
        The largest violation of optimality by a pair, in float64.
    trace : SMOTrace or None
    """

    bias: float
    gap: float
    trace: SMOTrace | None

    @property
    def work(self) -> Floats:
        """After each step, as so many products of `K` with a vector. A step reads two of its rows."""
        return 2 * np.arange(1, self.n_iter + 1) / len(self.x)
