"""Forward Linear Regression on any matrix, to full precision.

The loop works on AᵀA, which is all matrix products but squares the condition number. So it runs in stages. A stage
ends when some candidate has lost too many digits. Householder reflections then take the stage's terms out of A and b,
and the next stage starts with full precision on what remains. A well-conditioned matrix needs one stage.

Here, x and t have a column for each target.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr

from lssvm_fast import _core
from lssvm_fast._core import Matrix, SymmetricMatrix, row_norms
from lssvm_fast._linalg.factors import solve_upper
from lssvm_fast._linalg.selection import Terms, gram_rows, revisit
from lssvm_fast._machine import CACHE_BYTES
from lssvm_fast._validation import UNLIMITED, Floats, Indices

TRUSTED_SHARE = 1e-11  # of a candidate's aᵀa at the start of the stage; what is left still has digits to choose by
DEPENDENT = 1e-14  # a column this close to the span of the chosen ones, relative to the terms that cancel, is in it
SUSPECT = 1e-8  # only a column that has lost this much of its length is worth testing for that


SAFE_SQUARES = (1e-100, 1e100)  # a column's aᵀa can then be squared, and divided by, without overflow
SMALL_WORK = 2e6  # entries of A and b, times terms: up to here, reflecting the columns beats the stages' Python

MISJUDGED = 1 / 2  # of the length that the loop gave a term: one whose true length is less was chosen on noise
HALFWAY_SHARE = 1e-5  # of a term's aᵀa: about half of the digits that a stage may lose
REFOUND_SHARE = 1 / 4  # of the candidates: finding fewer terms again would save nothing
STAGE_GROWTH = 4  # a stage is expected to be at most so many times as long as the one before it

POLISHES = 8
RESIDUAL_ROUNDING = 5e-16  # of the sizes of b and A x: a few of float64's last bits
NEGLIGIBLE = 1e-13  # of the error
MOST_REVISITS = 100

Flags = NDArray[np.bool_]


class Lazy(NamedTuple):
    """Rows of AᵀA are computed on demand if there are more than so many candidates for each expected term."""

    candidates: int
    batch: int  # rows from one pass over A. Most of them are never asked for, but from memory they come nearly free


LAZY_IN_CACHE, LAZY_IN_MEMORY = Lazy(candidates=8, batch=1), Lazy(candidates=16, batch=16)
LAZY_BATCHES = 64  # that are kept


class Regression(NamedTuple):
    x: Floats
    order: Indices
    history: Floats  # the residual's norm after each term


class _Stage:
    """FLR on what is left of the matrix and of the targets (a row each)."""

    def __init__(self, A: Floats, targets: Floats) -> None:
        self.A = A
        self.targets = targets
        self.columns = Matrix.from_array(A.T)
        self.norms = self.columns.squared_norms()

    def start(self, limit: int, expected: int, dead: Flags, forced: Indices | None = None) -> _core.ForwardSelection:
        """A loop that stops when it has lost sight of a candidate; or one that takes `forced` terms, for revisiting."""
        size = len(self.norms)
        rows: _core.LazyGram | _core.StoredGram
        lazy = LAZY_IN_CACHE if self.columns.nbytes <= CACHE_BYTES else LAZY_IN_MEMORY
        if lazy.candidates * expected < size:
            rows = _core.LazyGram(self.columns, lazy.batch, min(expected, LAZY_BATCHES) + 1)
        else:
            gram = SymmetricMatrix.zeros(size)
            gram.add_outer(self.columns)
            rows = gram_rows(gram, limit) if forced is None else _core.StoredGram(gram)
        floors = np.where(dead, np.inf, TRUSTED_SHARE * self.norms)
        dots = self.columns.product(self.targets)
        if forced is None:
            return _core.ForwardSelection(rows, self.norms, dots, floors, limit, True)
        return _core.ForwardSelection(rows, self.norms, dots, floors, limit, False, forced)

    def polish(self, terms: Terms) -> tuple[Floats, float] | None:
        """The terms' coefficients and the squared error; None if they do not settle.

        These are Björck's corrected semi-normal equations: x += R⁻¹ t, where t = R⁻ᵀ Aᵀ (b − A x).
        """
        order, R, t = terms
        x = np.zeros((len(self.targets), len(self.norms)))
        target_sizes = row_norms(self.targets, None)
        for attempt in range(1, POLISHES + 1):
            x[:, order] += solve_upper(R, t).T
            residual = self.targets - self.columns.product(x, transposed=True)
            t = solve_upper(R, self.columns.product(residual)[:, order].T, transposed=True)
            # t is the part of the residual that the terms could still explain. It has settled once it is within the
            # rounding of b − A x, which each correction adds to, or is too small to change the error.
            errors = row_norms(residual, None)
            rounding = RESIDUAL_ROUNDING * attempt * (target_sizes + row_norms(x, self.norms))
            if all(row_norms(t.T, None) <= rounding + NEGLIGIBLE * errors):
                return x[:, order].T, float(errors @ errors)
        return None


class _Factorization:
    """The chosen terms so far. Finished stages are kept as rows of R over all columns, and of t."""

    def __init__(self, A: Floats, targets: Floats) -> None:
        columns = A.shape[1]
        self.stage = _Stage(A, targets)
        self.lengths = np.sqrt(self.stage.norms)
        self.live = np.arange(columns)  # the columns of A that the stage has
        self.repeated = np.zeros(columns, bool)
        self.order = np.empty(0, np.intp)
        self.R = np.empty((0, columns))
        self.t = np.empty((0, len(targets)))

    def coefficients(self, order: Indices, latest: Floats) -> Floats:
        """x, given the coefficients of the current stage's terms."""
        x = np.zeros((len(self.lengths), latest.shape[1]))
        x[self.live[order]] = latest
        if len(self.order):
            x[self.order] = solve_upper(self.R[:, self.order], self.t - self.R @ x)
        return x

    def dependent(self) -> Flags:
        """Which of the stage's columns lie in the span of the chosen ones."""
        if not len(self.order):
            return self.stage.norms == 0
        remainders = np.sqrt(self.stage.norms)
        lengths = self.lengths[self.live]
        dead = (remainders <= DEPENDENT * lengths) | self.repeated[self.live]
        suspects = np.flatnonzero(~dead & (remainders < SUSPECT * lengths))
        if len(suspects):
            combinations = solve_upper(self.R[:, self.order], self.R[:, self.live[suspects]])
            cancelled = np.linalg.norm(combinations * self.lengths[self.order, None], axis=0)
            dead[suspects] = remainders[suspects] <= DEPENDENT * cancelled
        return dead

    def mark_repeated_columns(self) -> bool:
        """In the first stage. Each copy of a chosen column would end a stage. Return whether there are any."""
        A = self.stage.A
        fingerprints = self.stage.columns.product(np.cos(np.arange(len(A)))[None])[0]
        _, firsts, places = np.unique(fingerprints, return_index=True, return_inverse=True)
        originals = firsts[places]
        copies = np.flatnonzero(originals != self.live)
        self.repeated[copies] = (A[:, copies] == A[:, originals[copies]]).all(axis=0)
        return bool(self.repeated.any())

    def _worth_reflecting(self, terms: Terms) -> Terms:
        """Reflections are far slower than the loop. So where the first few terms took most of the digits, only they are
        finished, and the next stage finds the others again."""
        left_share = terms.R.diagonal() ** 2 / self.stage.norms[terms.order]
        count = max(int(np.count_nonzero(left_share > HALFWAY_SHARE)), 1)
        if len(terms.order) - count < REFOUND_SHARE * len(self.live):
            return terms
        return Terms(terms.order[:count], terms.R[:count, :count], terms.t[:count])

    def deflate(self, terms: Terms, dead: Flags) -> None:
        """Finish the stage by an orthogonal factorisation, up to any term whose length the loop misjudged."""
        A = self.stage.A
        terms = self._worth_reflecting(terms)
        (reflectors, factors), R = qr(A[:, terms.order], mode="raw", overwrite_a=True, check_finite=False)
        misjudged = np.abs(R.diagonal()) < MISJUDGED * np.abs(terms.R.diagonal())
        count = len(terms.order)
        if misjudged[1:].any():  # the first term is always taken, so that each stage gets on
            count = 1 + int(misjudged[1:].argmax())
        order = terms.order[:count]
        others = ~dead
        others[order] = False
        width = np.count_nonzero(others)

        # Qᵀ [other columns, targets]: its first rows complete R and t, and the rest is the next stage's problem.
        rest = np.vstack([A.T[others], self.stage.targets]).T
        workspace = 64 * rest.shape[1] + 65 * 64  # what dormqr asks for to use blocks of 64
        rest = lapack.dormqr("L", "T", reflectors[:, :count], factors[:count], rest, workspace, overwrite_c=True)[0]
        new_rows = np.zeros((count, len(self.lengths)))
        new_rows[:, self.live[order]] = R[:count, :count]
        new_rows[:, self.live[others]] = rest[:count, :width]
        self.R = np.vstack([self.R, new_rows])
        self.t = np.vstack([self.t, rest[:count, width:]])
        self.order = np.concatenate([self.order, self.live[order]])
        self.live = self.live[others]
        self.stage = _Stage(rest[count:, :width], np.ascontiguousarray(rest[count:, width:].T))

    def finish(self, order: Indices, x: Floats, t: Floats, squared_error: float) -> Regression:
        """Given the last stage's terms, their coefficients, and their rows of t."""
        drops = (np.vstack([self.t, t]) ** 2).sum(axis=1)
        # After a term, what the later terms will remove is still to go, and so is the final error.
        still_to_go = np.append(drops, squared_error)[1:]
        squared_errors = np.cumsum(still_to_go[::-1])[::-1]  # summed from the end, small errors keep their digits
        whole_order = np.concatenate([self.order, self.live[order]])
        return Regression(self.coefficients(order, x), whole_order, np.sqrt(squared_errors))


def forward_regression(
    A: Floats, targets: Floats, limit: int, report: Callable[[Floats], object] | None = None
) -> Regression:
    """Up to `limit` terms, for a matrix and targets (a row each) whose squares stay in range."""
    state = _Factorization(A, targets)
    expected, reported = limit, 0
    while len(state.order) < limit:
        dead = state.dependent()
        if dead.all():
            break
        left = limit - len(state.order)
        loop = state.stage.start(left, min(expected, left), dead)
        while loop.running:
            loop.advance(1 if report else UNLIMITED)
            if report and len(state.order) + loop.steps > reported:  # a term that is found again is not news
                reported += 1
                terms = Terms.of(loop)
                report(state.coefficients(terms.order, terms.coefficients()))
        terms = Terms.of(loop)
        if loop.converged and (polished := state.stage.polish(terms)):
            x, squared_error = polished
            return state.finish(terms.order, x, terms.t, squared_error)
        del loop

        # After a short stage the next is likely short too, and a whole Gram matrix would be wasted on it.
        was_cut_by_copies = not len(state.order) and state.mark_repeated_columns()
        expected = limit if was_cut_by_copies else STAGE_GROWTH * len(terms.order)
        state.deflate(terms, dead)
    no_terms = np.empty((0, len(targets)))
    return state.finish(np.empty(0, np.intp), no_terms, no_terms, float((state.stage.targets**2).sum()))


def small_regression(A: Floats, b: Floats, limit: int) -> Regression | None:
    """x is shaped like b. None for a large matrix, for extreme scales, or if a column might be dependent."""
    if (A.size + b.size) * limit > SMALL_WORK:
        return None
    found = _core.small_regression(A, b, limit, SUSPECT**2, *SAFE_SQUARES)
    return found and Regression(*found)


def refined_regression(A: Floats, targets: Floats, greedy: Regression) -> Regression:
    """Swap the terms of a greedy fit while that lowers the error."""
    count = len(greedy.order)
    stage = _Stage(A, targets)
    loop = stage.start(count, expected=4 * count, dead=stage.norms == 0, forced=greedy.order)  # each swap needs a row
    loop.advance()
    revisit(loop, float((targets**2).sum()), MOST_REVISITS)
    chosen = loop.terms()[0]
    fit = forward_regression(A[:, chosen], targets, len(chosen))
    if not fit.history[-1] < greedy.history[-1]:
        return greedy
    x = np.zeros_like(greedy.x)
    x[chosen] = fit.x
    return Regression(x, chosen[fit.order], fit.history)
