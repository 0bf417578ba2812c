"""The papers' three algorithms, on the caller's own matrices."""

from lssvm_fast.solvers._cg import cg
from lssvm_fast.solvers._flr import flr
from lssvm_fast.solvers._results import CGResult, FLRResult, SMOResult, SMOTrace
from lssvm_fast.solvers._smo import smo

__all__ = ["CGResult", "FLRResult", "SMOResult", "SMOTrace", "cg", "flr", "smo"]
