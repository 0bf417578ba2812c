"""The exact LS-SVM: its linear system, the plans that solve it, and what follows from its inverse."""

from lssvm_fast._exact.costs import vector_bytes
from lssvm_fast._exact.executor import ADVICE, Workspace
from lssvm_fast._exact.inverse import BYTES_PER_ENTRY, Inverse, one_out_divisors
from lssvm_fast._exact.reweighting import SETTLED, WEIGHTINGS, reweight
from lssvm_fast._exact.solve import SOLVERS, LSSVMSolution, Settings, solve_lssvm
from lssvm_fast._exact.system import rounding_floor, shares_of

__all__ = [
    "ADVICE",
    "BYTES_PER_ENTRY",
    "SETTLED",
    "SOLVERS",
    "WEIGHTINGS",
    "Inverse",
    "LSSVMSolution",
    "Settings",
    "Workspace",
    "one_out_divisors",
    "reweight",
    "rounding_floor",
    "shares_of",
    "solve_lssvm",
    "vector_bytes",
]
