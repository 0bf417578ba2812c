"""Choosing support vectors by FLR.

On few rows, every row is a candidate and this is plain forward selection. On more, FLR sees a pool of candidates and
a sample of the rows. Both lean towards where a small pilot model errs. It then takes more terms than were asked for,
and drops the ones that later terms made needless: that makes up for the candidates that it never saw.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lssvm_fast._kernels import Kernel
from lssvm_fast._linalg import Terms, forward_regression, pruned, select_terms, solve_upper
from lssvm_fast._machine import BLOCKS
from lssvm_fast._sparse.draw import Draw, Sample
from lssvm_fast._sparse.normal_equations import NormalEquations, sums_over
from lssvm_fast._sparse.sizes import SURPLUS, Request, block_rows, pool_size, sample_size, takes_every_row
from lssvm_fast._validation import Floats, Indices

SCORABLE_SHARE = 1e-12  # of a candidate's squared norm; below it, the rest is rounding
INDEPENDENT_SHARES = (1e-3, 1e-6, 1e-9, 1e-13)  # the clearly independent go first, which keeps the rest well measured
LEAST_PILOT_POOL = 64
PILOT_THINNING = 3  # its pool is a quarter of the search's, so a third of the rows is plenty
LEAST_ERROR = 1e-9  # relative, so that a row that the pilot fits exactly can still be drawn
EVEN_EMPHASIS = 0.5  # mean errors that every row gets on top of its own, so that no row's weight becomes huge
REFINE_ROUNDS = 8

# For max_support="auto".
LEAST_AUTO_ROWS = 10
FIRST_AUTO_TERMS = 128
HELD_EVERY = 5
AUTO_SLACK = 1.005  # a held-out error within this factor of the least has stopped falling
WELL_INSIDE = 0.6  # of the terms tried: only a least error that comes so early is believed


def _in_flr_order(terms: Terms, places: Indices | slice) -> Indices:
    """Some of the terms, as forward selection among those alone would take them."""
    order = terms.order[places]
    return order[forward_regression(terms.R[:, places], terms.t.T.copy(), len(order)).order]


@dataclass(frozen=True)
class Selector:
    draw: Draw
    kernel: Kernel
    C: float
    request: Request
    block_values: int

    def _blocks(self, count: int, pool: int, most_rows: int) -> Iterator[slice]:
        draw = self.draw
        values_per_row = draw.X.size // draw.size + pool + 3 * len(draw.targets)
        height = min(block_rows(self.block_values, values_per_row), most_rows)
        return (slice(top, top + height) for top in range(0, count, height))

    def _equations(self, pool: Indices, sample: Sample) -> NormalEquations:
        X, targets, (rows, weights) = self.draw.X, self.draw.targets, sample
        operator = self.kernel.operator(X[pool])
        parts = self._blocks(len(rows), len(pool), BLOCKS.gram_rows)  # whose kernel then stays in cache
        sums = sums_over(((X[rows[part]], targets[:, rows[part]], weights[part]) for part in parts), operator)
        equations = NormalEquations(sums, self.C, self.request.bias)
        penalty = operator.matrix()
        penalty.scale(1 / self.C)
        equations.gram.add(penalty)
        return equations

    @staticmethod
    def _floors(equations: NormalEquations) -> Floats:
        return SCORABLE_SHARE * np.maximum(equations.raw_norms, equations.gram.diagonal())

    def _forward(self, equations: NormalEquations, count: int, keep_gram: bool = False) -> Terms:
        gram = equations.gram.copy() if keep_gram else equations.gram
        return select_terms(gram, equations.dots, self._floors(equations), count)

    def _pilot(self, terms: int) -> tuple[Indices, Floats]:
        """A small model's vectors, and the size of its error on each row, relative to the mean."""
        draw = self.draw
        pool = draw.distinct(max(terms, LEAST_PILOT_POOL))
        equations = self._equations(pool, draw.sample(sample_size(terms) // PILOT_THINNING))
        chosen = self._forward(equations, len(pool) // 2 + 1)
        coef = np.zeros(equations.dots.shape)
        coef[:, chosen.order] = chosen.coefficients().T
        intercepts = equations.intercepts(coef)
        operator = self.kernel.operator(draw.X[pool])
        sizes = np.empty(draw.size)
        for part in self._blocks(draw.size, 0, draw.size):
            errors = operator.cross_product(draw.X[part], coef)[0].T + intercepts - draw.targets[:, part].T
            sizes[part] = np.sqrt((errors * errors).sum(axis=1))
        return pool[chosen.order], sizes / (sizes.mean() or 1) + LEAST_ERROR

    def _pool_and_sample(self, terms: int) -> tuple[Indices, Sample]:
        """Each leans towards the pilot's errors. The pool begins with the pilot's own vectors."""
        vectors, errors = self._pilot(terms)
        waits = np.random.default_rng(self.request.seed).exponential(size=self.draw.size) / errors
        waits[vectors] = 0
        pool = self.draw.distinct(pool_size(terms), waits.argsort())
        return pool, self.draw.sample(sample_size(terms), errors + EVEN_EMPHASIS)

    def _topped_up(self, pool: Indices, order: Indices, terms: int) -> Indices:
        """Add vectors that K itself shows to be independent of the chosen ones.

        The normal equations square K's condition number, so they lose sight of vectors that still matter, as with a
        linear kernel on unscaled features.
        """
        K = self.kernel.operator(self.draw.X[pool]).matrix()
        sizes, no_target = np.abs(K.diagonal()), np.zeros((1, len(pool)))
        for share in INDEPENDENT_SHARES:
            found = select_terms(K.copy(), no_target, share * sizes, terms, forced=order).order
            order = np.append(order, found[~np.isin(found, order)])[:terms]
        return order if len(order) else np.zeros(1, np.intp)

    def _greedy_order(self, pool: Indices, sample: Sample, terms: int, surplus: int) -> Indices:
        """Places in the pool."""
        equations = self._equations(pool, sample)
        chosen = self._forward(equations, surplus * terms, keep_gram=self.request.refine)
        order = chosen.order
        if len(order) > terms:
            order = _in_flr_order(chosen, pruned(chosen, terms))
        if self.request.refine and 0 < len(order) < len(pool):
            floors = self._floors(equations)
            chosen = select_terms(
                equations.gram, equations.dots, floors, len(order), order, REFINE_ROUNDS, equations.total
            )
            order = _in_flr_order(chosen, slice(None))
        return order

    def choose(self, terms: int) -> Indices:
        """Places in the draw, best first."""
        if takes_every_row(self.draw.size, terms):
            pool, sample, surplus = self.draw.distinct(self.draw.size), self.draw.sample(self.draw.size), 1
        else:
            (pool, sample), surplus = self._pool_and_sample(terms), SURPLUS
        order = self._greedy_order(pool, sample, terms, surplus)
        if len(order) < min(terms, len(pool)):
            order = self._topped_up(pool, order, terms)
        return pool[order]

    def _held_out_path(self, terms: int) -> Floats:
        """The error after each term, on rows that are kept from the selection."""
        draw = self.draw
        rows, weights = draw.sample(sample_size(terms))
        is_held = np.arange(len(rows)) % HELD_EVERY == HELD_EVERY - 1
        pool = draw.distinct(pool_size(terms), rows[~is_held])
        equations = self._equations(pool, Sample(rows[~is_held], weights[~is_held] * HELD_EVERY / (HELD_EVERY - 1)))
        order, R, t = self._forward(equations, terms)
        if not len(order):
            return np.zeros(1)

        # Term k adds t[k] times row k of R⁻ᵀ φ to the outputs.
        held, shares = rows[is_held], weights[is_held] / weights[is_held].sum()
        operator = self.kernel.operator(draw.X[pool[order]])
        path = np.zeros(len(order))
        for part in self._blocks(len(held), len(pool), len(held)):
            features = operator.cross(draw.X[held[part]]) - equations.mean_features[order]
            residual = draw.targets[:, held[part]] - equations.mean_targets[:, None]
            for k, direction in enumerate(solve_upper(R, features.T, transposed=True)):
                residual -= t[k][:, None] * direction
                path[k] += (residual * residual * shares[part]).sum()
        return path / len(draw.targets)

    def count_by_held_out_error(self, largest: int) -> tuple[int, Floats | None]:
        """Double the search until the held-out error stops falling well inside it."""
        if self.draw.size < LEAST_AUTO_ROWS:
            return largest, None
        terms = min(FIRST_AUTO_TERMS, largest)
        while True:
            path = self._held_out_path(terms)
            enough = 1 + int((path <= AUTO_SLACK * path.min()).argmax())
            ran_out = len(path) < terms
            if ran_out and enough == len(path):  # it was still falling: see `_topped_up`
                return terms, path
            if ran_out or enough <= WELL_INSIDE * terms or terms == largest:
                return enough, path
            terms = min(2 * terms, largest)
