"""The exact LS-SVM: its linear system, the plans that solve it, and what follows from its inverse."""

from lssvm_fast._exact.costs import vector_bytes
from lssvm_fast._exact.evidence import Evidence, Slopes
from lssvm_fast._exact.executor import ADVICE, Workspace
from lssvm_fast._exact.inverse import BYTES_PER_ENTRY, Inverse, one_out_divisors, whole_factor
from lssvm_fast._exact.posterior import (
    Posterior,
    SparsePosterior,
    WholePosterior,
    posterior_of,
    process_scales,
    wants_factor,
)
from lssvm_fast._exact.reweighting import SETTLED, WEIGHTINGS, Reweighted, reweight
from lssvm_fast._exact.solve import SOLVERS, LSSVMSolution, Settings, solve_by_target, solve_lssvm
from lssvm_fast._exact.system import rounding_floor, shares_of
from lssvm_fast._exact.unpenalized import solve_unpenalized

__all__ = [
    "ADVICE",
    "BYTES_PER_ENTRY",
    "SETTLED",
    "SOLVERS",
    "WEIGHTINGS",
    "Evidence",
    "Inverse",
    "LSSVMSolution",
    "Posterior",
    "Reweighted",
    "Settings",
    "Slopes",
    "SparsePosterior",
    "WholePosterior",
    "Workspace",
    "one_out_divisors",
    "posterior_of",
    "process_scales",
    "reweight",
    "rounding_floor",
    "shares_of",
    "solve_by_target",
    "solve_lssvm",
    "solve_unpenalized",
    "vector_bytes",
    "wants_factor",
    "whole_factor",
]
