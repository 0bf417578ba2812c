"""How many threads our loops use. Importing this sets the default, and tells threadpoolctl about them.

The settings are OpenMP's, since that is what users and joblib set, but no OpenMP library is involved. BLAS's own limit
is never changed: it belongs to the whole process, so no thread can borrow it safely.
"""

import os
from importlib.metadata import version

import numpy as np
import psutil
import threadpoolctl

from lssvm_fast import _core
from lssvm_fast._machine.system import after_each_fork, allowed_cpu_count, cpus_before_pinning

MOST_THREADS = 1024

thread_count = _core.get_thread_count


class _Controller(threadpoolctl.LibController):
    user_api = "openmp"  # so that limits meant for scikit-learn's loops reach ours, and those meant for BLAS do not
    internal_api = "lssvm_fast"
    filename_prefixes = ("lssvm_fast_threads",)
    check_symbols = ("PyInit_lssvm_fast_threads",)

    def get_num_threads(self) -> int:
        return thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _core.set_thread_count(min(num_threads, MOST_THREADS))

    def get_version(self) -> str:
        return _VERSION


class ThreadLimit:
    """Within it, the calling thread's jobs use so many threads."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __enter__(self) -> None:
        self._before = thread_count()
        _core.set_thread_count(self.count)

    def __exit__(self, *failure: object) -> None:
        _core.set_thread_count(self._before)


def _count_in(variable: str) -> int | None:
    """OpenMP's form is a list, whose first number is for the outermost loops. It ignores anything else."""
    first = os.environ.get(variable, "").split(",")[0].strip()
    return min(int(first), MOST_THREADS) if first.isdecimal() and int(first) > 0 else None


def _set_up() -> None:
    unpinned = cpus_before_pinning()
    _core.place_helpers(np.array(sorted(unpinned), np.intp))
    # Two threads on one core share its vector units, and gain nothing.
    cores = min(allowed_cpu_count(unpinned), psutil.cpu_count(logical=False) or MOST_THREADS)
    highest = _count_in("OMP_THREAD_LIMIT") or MOST_THREADS
    _core.set_process_threads(_count_in("OMP_NUM_THREADS") or cores, highest)
    after_each_fork(_core.empty_the_pool)
    after_each_fork(lambda: _core.set_process_threads(1, highest))  # a child is nearly always one worker among several
    threadpoolctl.register(_Controller)


_VERSION = version("lssvm_fast")
_set_up()
