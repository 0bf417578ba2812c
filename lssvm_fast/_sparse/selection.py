"""Choosing support vectors by FLR.

On few rows, every row is a candidate and this is plain forward selection. On more, FLR sees a pool of candidates and
a sample of the rows. Both lean towards where a small pilot model errs. It then takes more terms than were asked for,
and drops the ones that later terms made needless: that makes up for the candidates that it never saw.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lssvm_fast import _core
from lssvm_fast._kernels import Expansion, Kernel, make_operator
from lssvm_fast._resources import serial_blas
from lssvm_fast._sparse.normal_equations import NormalEquations, sums_over
from lssvm_fast._validation import Floats, Indices, Rows, row_digests
from lssvm_fast.solvers._flr import forward_regression, revisit_terms, solve_upper, stored_gram, terms_of
from lssvm_fast.solvers._refinement import UNLIMITED

FEW_ROWS = 1000
SURPLUS = 2
SCORABLE_SHARE = 1e-12  # of a candidate's squared norm; below it, the rest is rounding
LARGEST_AUTO = 2048
AUTO_SLACK = 1.005  # a held-out error within this factor of the least has stopped falling
REFINE_ROUNDS = 8

Sample = tuple[Rows, Floats, Floats]  # X, targets and weights


def pool_size(terms: int) -> int:
    return max(4 * terms, 320)


def sample_size(terms: int) -> int:
    return max(24 * terms, 2500)


def draw_size(terms: int, row_values: int) -> int:
    """The pool and the sample come from so many rows."""
    return max(sample_size(terms), min(100 * terms, 2**23 // row_values))


def selection_bytes(terms: int, rows: int) -> float:
    pool = rows if rows <= FEW_ROWS else min(pool_size(terms), rows)
    return 12 * pool**2 + 16 * pool * (min(SURPLUS * terms, pool) + 512)


@dataclass(frozen=True)
class Draw:
    """Rows in random order, so that any first part of them is a sample too."""

    X: Rows
    targets: Floats
    weights: Floats
    priorities: Floats  # falling
    total_weight: float  # of all the rows that they were drawn from
    is_complete: bool

    def sample(self, size: int, emphasis: Floats | float = 1.0) -> Sample:
        """Rows as likely as weight times emphasis, with weights that stand for all of the rows."""
        priorities = self.priorities * emphasis
        order = np.argsort(-priorities, kind="stable")
        rows, weights = order[:size], self.weights
        if not self.is_complete:
            weights = np.maximum(weights, self.priorities[-1])
        if size < len(order):
            weights = np.maximum(weights, priorities[order[size]] / emphasis)
        return self.X[rows], self.targets[:, rows], weights[rows] * (self.total_weight / weights[rows].sum())

    def distinct(self, count: int, order: Indices | None = None) -> Indices:
        """The first so many rows that differ."""
        order = np.arange(len(self.weights)) if order is None else order
        firsts: dict[bytes, int] = {}
        for start in range(0, len(order), 1024):
            rows = order[start : start + 1024]
            for row, digest in zip(rows, row_digests(self.X[rows]), strict=True):
                firsts.setdefault(digest, row)
                if len(firsts) == count:
                    return np.array(list(firsts.values()))
        return np.array(list(firsts.values()))


def _pruned(R: Floats, projections: Floats, terms: int) -> Indices:
    """Drop, one at a time, the term whose loss costs least. Return the rest in FLR's order."""
    inverse, coef = lapack.dpotri(R.T, lower=1)[0], solve_upper(R, projections)
    variances, kept = inverse.diagonal().copy(), np.ones(len(R), bool)
    downdates = np.zeros((len(R) - terms, len(R)))
    for step, downdate in enumerate(downdates):
        worst = np.where(kept, (coef * coef).sum(axis=1) / np.maximum(variances, 1e-300), np.inf).argmin()
        kept[worst] = False
        if variances[worst] > 0:
            row, length = np.concatenate([inverse[worst, :worst], inverse[worst:, worst]]), np.sqrt(variances[worst])
            downdate[:] = (row - downdates[:step, worst] @ downdates[:step]) / length
            coef -= downdate[:, None] * (coef[worst] / length)
            variances -= downdate * downdate
    return kept.nonzero()[0][forward_regression(R[:, kept], projections.T.copy(), terms).order]


@dataclass(frozen=True)
class Selector:
    kernel: Kernel
    C: float
    bias: str
    refine: bool
    seed: int

    def _equations(self, pool: Rows, sample: Sample) -> NormalEquations:
        operator, (X, targets, weights) = make_operator(self.kernel, pool), sample
        blocks = (slice(first, first + 512) for first in range(0, len(weights), 512))
        sums = sums_over(((X[rows], targets[:, rows], weights[rows]) for rows in blocks), operator)
        equations, penalty = NormalEquations(sums, self.C, self.bias), operator.triangle().array
        penalty /= self.C
        equations.gram.array[:] += penalty
        return equations

    def _forward(self, equations: NormalEquations, terms: int, forced: Indices | None = None) -> _core.ForwardSelection:
        """Unless it is to be refined, this uses up the equations' Gram matrix."""
        norms = equations.gram.diagonal()
        floors = SCORABLE_SHARE * np.maximum(equations.raw_norms, norms)
        if forced is None:
            gram = stored_gram(equations.gram.copy() if self.refine else equations.gram, terms)
        else:
            gram = stored_gram(equations.gram, 0)
        loop = _core.ForwardSelection(
            gram, norms, equations.dots, floors, terms, False, () if forced is None else forced
        )
        loop.advance(UNLIMITED)
        return loop

    def _pilot(self, draw: Draw, terms: int) -> tuple[Indices, Floats]:
        """A small model's vectors, and the size of its error on each row, relative to the mean."""
        pool = draw.distinct(max(terms, 64))
        equations = self._equations(draw.X[pool], draw.sample(sample_size(terms) // 3))
        order, R, projections = terms_of(self._forward(equations, len(pool) // 2 + 1))
        coef = np.zeros(equations.dots.shape)
        coef[:, order] = solve_upper(R, projections).T
        expansion = Expansion(self.kernel, draw.X[pool], pool, coef)
        errors = expansion(draw.X, lambda sums: sums[0].T) + equations.intercepts(coef) - draw.targets.T
        sizes = np.sqrt((errors * errors).sum(axis=1))
        return pool[order], sizes / (sizes.mean() or 1) + 1e-9

    def _topped_up(self, pool: Rows, order: Indices, terms: int) -> Indices:
        """The normal equations square K's condition number, so they lose sight of vectors that still matter, as
        with a linear kernel on unscaled features. Add those that K itself shows to be independent."""
        operator = make_operator(self.kernel, pool)
        norms = operator.diagonal
        for floor in (1e-3, 1e-6, 1e-9, 1e-13):  # the clearly independent first, which keeps the rest well measured
            gram = stored_gram(operator.triangle(), terms)
            loop = _core.ForwardSelection(
                gram, norms, np.zeros((1, len(norms))), floor * np.abs(norms), terms, False, order
            )
            loop.advance(UNLIMITED)
            order = np.append(order, (found := loop.terms()[0])[~np.isin(found, order)])[:terms]
        return order if len(order) else np.zeros(1, np.intp)

    @serial_blas()
    def choose(self, draw: Draw, terms: int) -> Indices:
        """Places in the draw, best first."""
        size = len(draw.weights)
        if plain := size <= max(FEW_ROWS, pool_size(terms)):
            pool, sample = draw.distinct(size), draw.sample(size)
        else:
            vectors, errors = self._pilot(draw, terms)
            waits = np.random.default_rng(self.seed).exponential(size=size) / errors
            waits[vectors] = 0
            pool, sample = (
                draw.distinct(pool_size(terms), waits.argsort()),
                draw.sample(sample_size(terms), errors + 0.5),
            )
        equations = self._equations(draw.X[pool], sample)
        order, R, projections = terms_of(self._forward(equations, terms if plain else SURPLUS * terms))
        if len(order) > terms:
            order = order[_pruned(R, projections, terms)]
        if self.refine and 0 < len(order) < len(pool):
            loop = self._forward(equations, len(order), order)
            revisit_terms(loop, equations.total, REFINE_ROUNDS)
            order, R, projections = terms_of(loop)
            order = order[forward_regression(R, projections.T.copy(), len(order)).order]
        if len(order) < min(terms, len(pool)):
            order = self._topped_up(draw.X[pool], order, terms)
        return pool[order]

    def _held_out_path(self, draw: Draw, terms: int) -> Floats:
        """The error after each term, on every fifth row, which is kept from the selection."""
        X, targets, weights = draw.sample(sample_size(terms))
        held = np.arange(len(weights)) % 5 == 4
        pool = draw.distinct(pool_size(terms), (~held).nonzero()[0])
        equations = self._equations(draw.X[pool], (X[~held], targets[:, ~held], 1.25 * weights[~held]))
        order, R, projections = terms_of(self._forward(equations, terms))
        if not len(order):
            return np.zeros(1)
        features = make_operator(self.kernel, draw.X[pool[order]]).cross(X[held]) - equations.mean_features[order]
        residual, shares = targets[:, held] - equations.mean_targets[:, None], weights[held] / weights[held].sum()
        path = []
        for direction, projection in zip(solve_upper(R, features.T, transposed=True), projections, strict=True):
            residual -= projection[:, None] * direction
            path.append((residual * residual * shares).sum() / len(residual))
        return np.array(path)

    @serial_blas()
    def count_by_held_out_error(self, draw: Draw, largest: int) -> tuple[int, Floats | None]:
        """Double the search until the held-out error stops falling well inside it."""
        if len(draw.weights) < 10:
            return largest, None
        terms = min(128, largest)
        while True:
            path = self._held_out_path(draw, terms)
            enough = 1 + int((path <= AUTO_SLACK * path.min()).argmax())
            if enough == len(path) < terms:  # it was still falling when the candidates ran out: see `_topped_up`
                return terms, path
            if enough <= 0.6 * terms or len(path) < terms or terms == largest:
                return enough, path
            terms = min(2 * terms, largest)
