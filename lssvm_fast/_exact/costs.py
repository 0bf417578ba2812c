"""What each part of a plan for an LS-SVM would cost, from facts about the system and the machine's table of rates.

Time is in the table's unit, one float64 multiply-add. No clock is read, so plans repeat. The rates are measured. The
other figures count the passes that the code makes, or, where they say "fitted", were fitted to the steps and times
of problems like those in `benchmarks/test_auto_sweep.py`, which shows what they lead to.
"""

import math
from typing import Any, NamedTuple

from lssvm_fast._kernels import SINGLE_ROUNDING, LinearForm
from lssvm_fast._lazy import lazy
from lssvm_fast._linalg import BATCH_VECTORS, GROUPS_PER_NEIGHBOURHOOD, RANK_UNIT, LowRank, SymmetricMatrix
from lssvm_fast._machine import CACHE_BYTES, Rates

# Vectors that a solve holds at its fullest: for each target (CG's five, the targets as given and as scaled, the
# answer and its residual before and after a correction, a start, and two temporary ones), and for the system itself.
VECTORS_PER_TARGET, SHARED_VECTORS = 14, 12

RIDGE_RANGE = (1e-20, 1e20)  # that float32 can hold, with its square
USEFUL_SINGLE_PRODUCTS = 2e-2  # of `single_error`; beyond, the rounds cost more than float32 saves (fitted)
USEFUL_SINGLE_FACTOR = 0.3  # of `single_error`; beyond, the float32 factorisation is likely to fail
TYPICAL_CANCELLATION = 0.03  # of its bound, which takes all of the trace to lie in one direction
ROUND_GAINS = (2e-5, 0.1)  # float32's own sums allow no better; and a round that gains less is not worth its check
RESTART_STEPS = 2.5  # that a new round loses (fitted)
SUBSTITUTION_READS = 2.2  # the two passes over a factor take as long as so many products (fitted)
PACKING_PRODUCTS = 10  # with a sparse X, that take as long as packing its rows for the tiles (fitted)
STEP_OVERHEAD = 1 / 20  # of a round's Python: what a CG step spends on waking the threads (fitted)
BATCH_RATE = 2.1  # for each entry and vector of a batch: the entry's and its mirror image's, nearly at Cholesky's rate
CACHED_ROWS = 200  # two float64 triangles of so many rows fit in a core's own 512 KB
MOST_RANK = 1 / 2  # of the rows. Woodbury's n r² / 2 + r³ / 6 is then nearly the n³ / 6 of a whole factor
# K is stored only if that saves a tenth of the time for each gigabyte that it takes, or a quarter if that is less.
HANDICAP_PER_BYTE, MOST_HANDICAP = 0.1 / 2**30, 0.25

# With a sparse factor, CG's steps go as powers of those that it takes without, and of the number of neighbourhoods
# that would hold all rows (fitted; usually within a factor of 1.7).
LEAST_STEPS = 3
LEAST_SPARSE_STEPS, SPARSE_STEPS, STEPS_POWER, NEIGHBOURHOODS_POWER = 7, 0.14, 0.87, 0.45
SEARCH_COST = 12  # multiply-adds for each pair of rows, beyond their distance: copying it, and comparing


def vector_bytes(size: int, count: int) -> int:
    return 8 * size * (VECTORS_PER_TARGET * count + SHARED_VECTORS)


class Facts(NamedTuple):
    """All that the planner knows of a system before anything is built."""

    size: int
    targets: int
    tol: float
    memory: float  # bytes for matrices
    least_ridge: float
    most_ridge: float
    bound: float  # on the size of K's entries
    trace_over_ridge: float  # Σ |K[i, i]| / ridge[i]; it matters only for float32
    entry_cost: float  # multiply-adds for an entry's measure
    allows_single: bool
    linear_form: LinearForm | None = None
    has_distances: bool = False  # which a sparse factor needs
    threads: int = 1
    stiffness: float = 0.0  # what K adds to the ridge in most directions, where that is known
    slowness: float = 1.0  # how many times its forecast steps CG has been seen to need


class Products(NamedTuple):
    """A way of multiplying by K."""

    single: bool
    stored: bool


ON_THE_FLY = Products(single=False, stored=False)


class Way(NamedTuple):
    """What it takes to iterate with some products."""

    products: Products
    bytes: int
    each_step: float
    restarts: int  # rounds after the first
    once: float  # storing K, and the float64 check after each round


class Shape(NamedTuple):
    """Of a low-rank preconditioner."""

    rank: int
    single: bool
    neighbourhood: int = 0  # of its remainder's sparse factor, if it has one


class Iteration(NamedTuple):
    cost: float
    products: Products


class Costs:
    def __init__(self, facts: Facts, rates: Rates) -> None:
        self.facts = facts
        self.rates = rates
        self.size = facts.size
        self.entries = facts.size**2 / 2
        self.digits = max(-math.log10(facts.tol), 1.0)

    def _speed(self, single: bool) -> float:
        return self.rates.single if single else 1.0

    def fits(self, single: bool, copies: int = 1) -> bool:
        """Whether a whole factor does."""
        return copies * SymmetricMatrix.bytes_for(self.size, single) <= self.facts.memory

    # float32

    @lazy
    def single_error(self) -> float:
        """About how much of a residual is left after a perfect solve with K rounded to float32.

        Independent errors of size e in a matrix's entries have a norm of about e √n, and Z⁻¹ enlarges
        them by about 1 / (ridge + stiffness).
        """
        facts = self.facts
        if not (facts.allows_single and RIDGE_RANGE[0] < facts.least_ridge <= facts.most_ridge < RIDGE_RANGE[1]):
            return math.inf
        return SINGLE_ROUNDING * facts.bound * math.sqrt(self.size) / (facts.least_ridge + facts.stiffness)

    def given(self, **facts: Any) -> "Costs":
        return Costs(self.facts._replace(**facts), self.rates)

    def with_single_error(self, measured: float) -> "Costs":
        stiffness = self.single_error / measured * (self.facts.least_ridge + self.facts.stiffness)
        return self.given(stiffness=stiffness - self.facts.least_ridge)

    @property
    def round_gain(self) -> float:
        """How far a round on float32 products should take the residual, before float64 looks at it."""
        return min(max(self.single_error, ROUND_GAINS[0]), ROUND_GAINS[1])

    def _steps_at(self, gain: float) -> int:
        """If each multiplies the residual by `gain`."""
        return math.ceil(self.digits / -math.log10(gain))

    @property
    def single_factor_steps(self) -> int:
        """With a float32 factor as its preconditioner, each CG step gains `single_error`, or float32's six digits."""
        return max(2, self._steps_at(min(self.single_error + 1e-6, USEFUL_SINGLE_FACTOR)))

    # Passes over a matrix

    def reading(self, entries: float, single: bool) -> float:
        """Multiplying by a stored matrix and by its transpose: bound by memory, or with many targets by arithmetic."""
        in_cache = entries * (4 if single else 8) <= CACHE_BYTES
        memory = self.rates.read_cache if in_cache else self.rates.read_memory
        is_batch = self.facts.targets >= BATCH_VECTORS and not single
        each_vector = BATCH_RATE if is_batch else self.rates.each_vector
        arithmetic = self.rates.read_cache + each_vector * (self.facts.targets - 1)
        return entries * max(memory / (2 if single else 1), arithmetic * self._speed(single))

    @property
    def _entry(self) -> float:
        return self.facts.entry_cost + self.rates.formula

    def filling(self, single: bool) -> float:
        return self.entries * (self._entry + self.rates.write) * self._speed(single)

    def product(self, products: Products) -> float:
        if products.stored:
            return self.reading(self.entries, products.single)
        if linear := self.facts.linear_form:  # X (Xᵀ v), for each target
            each_value = self.rates.sparse_linear if linear.is_sparse else self.rates.dense_linear
            return self.facts.targets * linear.stored_values * each_value
        return self.entries * (self._entry + self.rates.each_vector * self.facts.targets) * self._speed(products.single)

    # Conjugate gradients

    def _way(self, products: Products) -> Way:
        rounds = self._steps_at(self.round_gain) if products.single else 1
        check = self.product(ON_THE_FLY if products.single else products) + self.rates.python_round
        once, size = rounds * check, 0
        if products.stored:
            once += self.filling(products.single)
            size = SymmetricMatrix.bytes_for(self.size, products.single)
        return Way(products, size, self.product(products), rounds - 1, once)

    @lazy
    def _ways(self) -> list[Way]:
        precisions = (False, True) if self.single_error < USEFUL_SINGLE_PRODUCTS else (False,)
        return [self._way(Products(single, stored)) for single in precisions for stored in (False, True)]

    def iterating(self, steps: float, preconditioner: float, memory: float, may_be_single: bool = True) -> Iteration:
        """The cheapest way to take so many CG steps, each with a preconditioner of that cost, and to check them."""
        overhead = self.rates.cg_row * self.size * self.facts.targets + STEP_OVERHEAD * self.rates.python_round
        options = []
        for way in self._ways:
            if way.bytes <= max(memory, 0) and (may_be_single or not way.products.single):
                cost = way.once + (steps + RESTART_STEPS * way.restarts) * (way.each_step + preconditioner + overhead)
                handicap = 1 + min(HANDICAP_PER_BYTE * way.bytes, MOST_HANDICAP)
                options.append((handicap * cost, Iteration(cost, way.products)))
        return min(options)[1]

    # Whole factors

    def _substituting(self, single: bool) -> float:
        return SUBSTITUTION_READS * self.reading(self.entries, single)

    def iterating_on_factor(self, steps: float, single: bool) -> Iteration:
        room = self.facts.memory - SymmetricMatrix.bytes_for(self.size, single)
        return self.iterating(steps, self._substituting(single), room, may_be_single=False)

    @lazy
    def direct_check(self) -> Products:
        """For the one product after a direct solve. While two triangles stay in cache, copying K is nearly free."""
        stored = Products(single=False, stored=True)
        if not self.fits(single=False, copies=2):
            return ON_THE_FLY
        if self.size <= CACHED_ROWS:
            return stored
        # Counted twice, since a second triangle pushes the first out of cache.
        copying = 2 * self.entries * self.rates.write
        return stored if copying + self.product(stored) < self.product(ON_THE_FLY) else ON_THE_FLY

    @lazy
    def double_factor(self) -> float:
        """A direct solve: n³ / 6 multiply-adds, a solve for the targets, a lighter one for η, and the check."""
        if not self.fits(False):
            return math.inf
        solving = 1.5 * self._substituting(False) + self.product(self.direct_check) + self.rates.python_round
        return self.filling(False) + self.size**3 / 6 + solving

    @lazy
    def single_factor(self) -> float:
        """CG with a float32 factor as its preconditioner."""
        if not self.fits(True) or self.single_error > USEFUL_SINGLE_FACTOR:
            return math.inf
        iteration = self.iterating_on_factor(self.single_factor_steps, True)
        # If CG stores K, the factor starts as a rounded copy of that.
        filling = self.entries * self.rates.write if iteration.products.stored else self.filling(True)
        factoring = self.size**3 / 6 * self.rates.single + self.rates.python_round
        return filling + factoring + self._substituting(True) + iteration.cost

    # Low-rank factors

    def _woodbury(self, rank: int, single: bool) -> float:
        """Transposing a factor, which writes it again, then its Gram matrix and that one's factor."""
        transposing = self.size * rank * self.rates.write
        return (transposing + self.size * rank**2 / 2 + rank**3 / 6) * self._speed(single)

    @lazy
    def primal(self) -> float:
        """For K = X Xᵀ, Woodbury's identity is the solve in the primal. It is for X with few columns."""
        linear = self.facts.linear_form
        if linear is None or linear.features > MOST_RANK * self.size:
            return math.inf
        if LowRank.bytes_for(self.size, linear.features + RANK_UNIT, False) > self.facts.memory:
            return math.inf
        storing = self.size * linear.features * self.rates.write
        solving_and_checking = 2 * self.reading(self.size * linear.features, False)
        return storing + self._woodbury(linear.features, False) + solving_and_checking

    @lazy
    def single_primal(self) -> float:
        """CG with the same in float32 as its preconditioner. Each step gains what the identity's cancelling leaves."""
        linear, cancellation = self.facts.linear_form, SINGLE_ROUNDING * self.facts.trace_over_ridge
        if linear is None or math.inf in (self.primal, self.single_error) or not cancellation < USEFUL_SINGLE_FACTOR:
            return math.inf
        steps = self._steps_at(TYPICAL_CANCELLATION * cancellation + 1e-6)
        each_step = self.product(ON_THE_FLY) + 2 * self.reading(self.size * linear.features, True)
        storing = self.size * linear.features * self.rates.write * self.rates.single
        return storing + self._woodbury(linear.features, True) + (steps + 1) * each_step + self.rates.python_round

    def growing(self, rank: int, new_rank: int, single: bool) -> float:
        new_columns = self.size * (new_rank - rank) * self._entry
        linear = self.facts.linear_form
        if linear and linear.is_sparse:  # beside its quick products, packing the rows counts
            new_columns += linear.stored_values * PACKING_PRODUCTS * self.rates.sparse_linear / self._speed(single)
        moving = self.size * new_rank * 3 * self.rates.write  # copied, divided and measured
        arithmetic = self.size * (new_rank**2 - rank**2) / 2 + new_rank**3 / 6
        probing = 6 * self.rates.python_round + 8 * self.rates.cg_row * self.size  # and drawing the rows (fitted)
        return (new_columns + moving + arithmetic) * self._speed(single) + probing

    def low_rank_steps(self, spread: float, neighbourhood: int = 0) -> float:
        """CG's steps grow with the digits, and with the root of the condition number, 1 + spread.

        The constants are fitted to eight digits, over kernels, ranks and C. They are usually within a factor of 1.5.
        """
        steps = 10 * math.sqrt(spread) * self.facts.slowness
        if neighbourhood:
            growing_part = SPARSE_STEPS * steps**STEPS_POWER * (self.size / neighbourhood) ** NEIGHBOURHOODS_POWER
            steps = min(steps, LEAST_SPARSE_STEPS + growing_part)
        return self.digits / 8 * (LEAST_STEPS + steps)

    def _sparse_factor(self, shape: Shape) -> float:
        """Finding the neighbourhoods, and each group's work: see `sparse_factor.pyx`."""
        rank, single, size = shape
        groups = self.size * GROUPS_PER_NEIGHBOURHOOD / size
        searching = self.entries * (self.facts.entry_cost + SEARCH_COST) * self.rates.single
        remainder = size * (size + RANK_UNIT) / 2 * (self._entry + rank)
        factoring = size**2 * (size + 3 * RANK_UNIT) / 6
        dividing = size * (size + RANK_UNIT) / 2 + size * rank  # G and W, for each row
        moving = (size + (2 + GROUPS_PER_NEIGHBOURHOOD) * rank) * self.rates.write
        arithmetic = groups * (remainder + factoring) + self.size * (dividing + moving)
        return searching + groups * self.rates.python_round + arithmetic * self._speed(single)

    def building(self, shape: Shape) -> float:
        """The preconditioner, from a factor that has been grown."""
        return self._woodbury(shape.rank, shape.single) + (self._sparse_factor(shape) if shape.neighbourhood else 0)

    def iterating_on_low_rank(self, shape: Shape, steps: float, may_be_single: bool = True) -> Iteration:
        rank, single, neighbourhood = shape
        held = LowRank.bytes_for(self.size, rank, single, growing=False)
        if neighbourhood:
            held = LowRank.bytes_with_remainder(self.size, rank, single, neighbourhood, self.facts.threads)
            if held > self.facts.memory:
                return Iteration(math.inf, ON_THE_FLY)
        # Two passes over each factor, and the small substitutions, which are all latency (fitted).
        preconditioner = 2 * self.reading(self.size * (rank + neighbourhood), single) + 10 * rank**2
        iteration = self.iterating(steps, preconditioner, self.facts.memory - held, may_be_single)
        return Iteration(self.building(shape) + iteration.cost, iteration.products)
