"""The one door into compiled code. `_core.pyi` gives the signatures, and each class's own file its meaning."""
from lssvm_fast._loops.runtime cimport BROKE_DOWN, CONVERGED, RUNNING, STALLED, Loop, check

from lssvm_fast._loops.cg import ConjugateGradient
from lssvm_fast._loops.cholesky import CholeskySolve, WoodburySolve, divide, factorize, inverse_root
from lssvm_fast._loops.flr import ForwardSelection
from lssvm_fast._loops.gram import LazyGram, ShrinkingGram, StoredGram
from lssvm_fast._loops.kernel import TiledKernel
from lssvm_fast._loops.operators import DenseOperator, Diagonal, Modified, Operator, PythonOperator
from lssvm_fast._loops.panels import Panels, Triangle
from lssvm_fast._loops.points import Points, compress
from lssvm_fast._loops.runtime import has_openmp, instruction_set, instruction_sets, thread_count
from lssvm_fast._loops.scans import (
    all_finite, column_moments, count_votes, is_canonical, normalize_rows, row_norms, size_and_asymmetry)
from lssvm_fast._loops.smo import SMO, advance_together
from lssvm_fast._loops.warm_start import resume

__all__ = [
    "CholeskySolve", "ConjugateGradient", "DenseOperator", "Diagonal", "ForwardSelection", "LazyGram", "Modified",
    "Operator", "Panels", "Points", "PythonOperator", "SMO", "ShrinkingGram", "Status", "StoredGram", "TiledKernel",
    "Triangle", "WoodburySolve", "advance", "advance_together", "all_finite", "column_moments", "compress",
    "count_votes", "divide", "factorize", "has_openmp", "instruction_set", "instruction_sets", "inverse_root",
    "is_canonical", "normalize_rows", "resume", "row_norms", "size_and_asymmetry", "thread_count",
]


class Status:
    running = <int>RUNNING
    converged = <int>CONVERGED
    stalled = <int>STALLED
    broke_down = <int>BROKE_DOWN


def advance(Loop loop not None, Py_ssize_t budget):
    """Run CG, FLR or SMO for about `budget` steps without the GIL, and return its status."""
    with nogil:
        check(loop.run(budget))
    return <int>loop.status
