"""A solve's course, in terms that all solvers share.

Work is the multiply-adds of a solver's main terms, in units of one product of its matrix with a vector. Computing the
matrix's entries does not count, since every solver needs them.
"""

from typing import NamedTuple

import numpy as np

from lssvm_fast._validation import Floats, Indices


class History(NamedTuple):
    """Each time that the residual was known. For all solvers but SMO, that is after every step."""

    steps: Indices  # so far
    work: Floats  # so far
    residuals: Floats

    @staticmethod
    def joined(parts: list["History"]) -> "History":
        if len(parts) == 1:
            return parts[0]
        empty = History(np.empty(0, np.intp), np.empty(0), np.empty(0))
        return History(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def by_step(self) -> Floats:
        """The residual after each step. Where it was not known, the last that was; or 1, which is that of no model."""
        if not len(self.steps) or self.steps[-1] == len(self.steps):
            return self.residuals
        return np.append(1.0, self.residuals).repeat(np.diff(self.steps, prepend=1, append=self.steps[-1] + 1))


def cholesky_work(size: int) -> float:
    return size / 6


def flr_work(terms: int, columns: int) -> Floats:
    """After each term. Term k takes a row of AᵀA, which is a product, and projects k earlier ones out of it."""
    return np.cumsum(1 + np.arange(terms) / columns)
