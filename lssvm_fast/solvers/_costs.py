"""What each plan for an LS-SVM would cost, from sizes alone: never from a clock, so that plans repeat.

Time is counted in the float64 multiply-adds of a matrix product. The constants are ratios to that, measured with
AVX-512; `benchmarks/test_auto_sweep.py` shows what they lead to.
"""

import math
from functools import cached_property
from typing import NamedTuple

from scipy import sparse

from lssvm_fast.solvers._system import LSSVMSystem

SINGLE_ROUNDING = 2.0**-24
PYTHON_CALL = 4e6  # a round of refinement, or of growing the low-rank factor, before any arithmetic
CACHE_BYTES = 16e6
WRITE_COST = 22  # for a float64 entry of newly allocated memory


class Products(NamedTuple):
    """A way of multiplying by K."""

    single: bool
    stored: bool


ON_THE_FLY = Products(False, False)


def triangle_bytes(size: int, single: bool) -> int:
    panels = -(-size // 64)
    return panels * (panels + 1) * (8192 if single else 16384)


class Costs:
    def __init__(self, system: LSSVMSystem, tol: float, memory: float) -> None:
        self.size, self.count, self.operator = system.size, system.count, system.operator
        self.entries = system.size**2 / 2
        self.digits = max(-math.log10(tol), 1.0)
        self.vector_bytes = 8 * system.size * (14 * system.count + 12)
        self.memory = memory - self.vector_bytes  # for matrices
        self.ridge = system.least_ridge
        self._ridge_fits_single = system.least_ridge > 1e-20 and system.most_ridge < 1e20

    @cached_property
    def single_error(self) -> float:
        """About how much of a residual is left after a perfect solve with K rounded to float32."""
        if not (self._ridge_fits_single and self.operator.allows_single):
            return math.inf
        return SINGLE_ROUNDING * math.sqrt(self.size) * self.operator.bound / self.ridge

    def reading(self, entries: float, single: bool) -> float:
        """One pass that multiplies by a stored matrix and by its transpose."""
        memory = 21 if entries * (4 if single else 8) > CACHE_BYTES else 7
        return entries * max(memory, 2 + 4.5 * self.count) * (0.46 if single else 1)

    def product(self, products: Products) -> float:
        if products.stored:
            return self.reading(self.entries, products.single)
        if (features := self.operator.features) is not None:
            return self.count * (features.nnz * 200 if sparse.issparse(features) else features.size * 60)
        return self.entries * (self.operator.entry_cost - 7 + 4.5 * self.count) * (0.46 if products.single else 1)

    def filling(self, single: bool) -> float:
        return self.entries * (self.operator.entry_cost - 8 + WRITE_COST) * (0.46 if single else 1)

    @cached_property
    def _ways(self) -> list[tuple[Products, int, float, int, float]]:
        """Each way to multiply: its bytes, the cost of a product, the extra steps that restarts cause, and the rest."""
        ways = []
        for single in (False, True) if self.single_error < 3e-3 else (False,):
            rounds = math.ceil(self.digits / -math.log10(self.round_gain)) if single else 1
            for stored in (False, True):
                products = Products(single, stored)
                check = self.product(ON_THE_FLY if single else products) + PYTHON_CALL
                fixed, restarts = rounds * check + stored * self.filling(single), 2 * (rounds - 1)
                ways.append(
                    (products, stored * triangle_bytes(self.size, single), self.product(products), restarts, fixed)
                )
        return ways

    def iterating(self, steps: float, extra: float, memory: float, singles: bool = True) -> tuple[float, Products]:
        """The cheapest way to take so many CG steps, each with a preconditioner of cost `extra`, and check them."""
        extra += 400 * self.size * self.count + 2e5
        return min(
            ((steps + restarts * (1 + steps / 40)) * (product + extra) + fixed, products)
            for products, size, product, restarts, fixed in self._ways
            if size <= max(memory, 0) and (singles or not products.single)
        )

    @property
    def round_gain(self) -> float:
        """How far a round on float32 products should take the residual, before float64 looks at it."""
        return min(max(self.single_error, 2e-5), 0.1)

    def factoring(self, single: bool) -> float:
        """Solving by a Cholesky factor: directly in float64, or as CG's preconditioner in float32."""
        if triangle_bytes(self.size, single) > self.memory or (single and self.single_error > 0.3):
            return math.inf
        solve = 3 * self.reading(self.entries, single)
        if not single:
            return self.filling(False) + self.size**3 / 6 + 1.5 * solve + self.product(ON_THE_FLY) + PYTHON_CALL
        iterating, products = self.iterating_on_factor(self.single_factor_steps, True)
        filling = self.entries * WRITE_COST if products.stored else self.filling(True)
        return filling + self.size**3 / 12 + solve + iterating + PYTHON_CALL

    @property
    def single_factor_steps(self) -> float:
        return max(2, math.ceil(self.digits / -math.log10(min(self.single_error + 1e-6, 0.3))))

    def iterating_on_factor(self, steps: float, single: bool) -> tuple[float, Products]:
        room = self.memory - triangle_bytes(self.size, single)
        return self.iterating(steps, 3 * self.reading(self.entries, single), room, singles=False)

    def primal(self) -> float:
        """For K = F Fᵀ, where F has few columns."""
        features = self.operator.features
        if features is None or 2 * (width := features.shape[1]) > self.size:
            return math.inf
        if self.low_rank_bytes(width + 63, False) > self.memory:
            return math.inf
        return self.size * width * (width / 2 + 200) + width**3 / 6 + 2 * self.product(ON_THE_FLY)

    def low_rank_bytes(self, rank: int, single: bool) -> float:
        """While it grows, the factor is held twice; then come its Gram matrix and a block of its transpose."""
        return ((2 * (self.size + 64) + 512) * rank + rank * (rank + 64)) * (4 if single else 8)

    def growing(self, rank: int, new_rank: int, single: bool) -> float:
        entries = self.size * ((new_rank - rank) * self.operator.entry_cost + new_rank * 3 * WRITE_COST)
        arithmetic = self.size * (new_rank**2 - rank**2) / 2 + new_rank**3 / 6
        return (entries + arithmetic) * (0.5 if single else 1) + 6 * PYTHON_CALL + 3000 * self.size

    def low_rank_steps(self, spread: float) -> float:
        """A fit to CG's step counts over kernels, ranks and values of C; usually within a factor of 1.5."""
        return self.digits / 8 * (3 + 10 * math.sqrt(spread))

    def iterating_on_low_rank(
        self, rank: int, steps: float, single: bool, singles: bool = True
    ) -> tuple[float, Products]:
        room = self.memory - self.low_rank_bytes(rank, single) * 0.6
        cost, products = self.iterating(steps, 2 * self.reading(self.size * rank, single) + 10 * rank**2, room, singles)
        return cost + (self.size * rank * (rank / 2 + 100) + rank**3 / 6) * (0.5 if single else 1), products
