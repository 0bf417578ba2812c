"""What the planner is told, and what it answers."""

from typing import NamedTuple, TypeAlias

from lssvm_fast._exact.costs import ON_THE_FLY, Products
from lssvm_fast._exact.spectrum import Sketch

LEAST_PATIENCE = 20  # steps; a forecast of fewer is too rough to give up on


class OldFactor(NamedTuple):
    """A whole factor of the same K with another ridge, which is still a preconditioner."""

    single: bool
    spread: float  # of the ratios of the two ridges, which bounds that of the preconditioned eigenvalues


class Known(NamedTuple):
    direct: bool  # whether plans other than preconditioned CG are allowed
    route: int = 0  # those before it have had their turn
    old_factor: OldFactor | None = None
    sketch: Sketch | None = None
    indefinite: bool = False
    slowness: float = 1.0  # as in `Facts`
    least_neighbourhood: int = 0  # smaller ones have been too slow
    single_failed: bool = False  # in a low-rank plan
    sparse_failed: bool = False  # a sparse factor did, even in float64


class Measure(NamedTuple):
    """Have a low-rank factor of at least this rank and precision, and sketch it."""

    rank: int
    single: bool


class Plan(NamedTuple):
    inverse: str  # of Z, exact or not: "diagonal", "low rank", "primal", "old factor", "new factor" or "ldl"
    single: bool = False  # its precision
    products: Products = ON_THE_FLY  # for CG; and for the checks, if they are in float64
    patience: float | None = None  # CG's steps, after which the next plan would have been cheaper. None is no CG
    neighbourhood: int = 0  # of the sparse factor that goes with a low-rank one
    may_be_single: bool = False  # its products, which are chosen again once it is built

    @property
    def name(self) -> str:
        """As `solver_` gives it."""
        if self.patience is None:
            return "cholesky" if self.inverse == "new factor" else self.inverse
        if self.inverse in ("old factor", "new factor"):
            return "pcg-float32-cholesky" if self.single else "pcg-float64-cholesky"
        if self.inverse == "primal":
            return self.inverse
        if self.neighbourhood:
            return "pcg-sparse-factor"
        return "pcg-low-rank" if self.products.stored else "pcg-matrix-free"


Step: TypeAlias = Measure | Plan
