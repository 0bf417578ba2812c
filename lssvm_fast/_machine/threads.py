"""How many threads our loops use. Importing this sets the default, and tells threadpoolctl about them.

The settings are OpenMP's, since that is what users and joblib set, but no OpenMP library is involved. BLAS's own limit
is never changed: it belongs to the whole process, so no thread can borrow it safely.
"""

import ctypes
import os
from importlib.metadata import version

import joblib
import numpy as np
import psutil
import threadpoolctl

from lssvm_fast import _core

MOST_THREADS = 1024
PINNING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")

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


def _cpus_before_pinning() -> set[int]:
    """When asked to pin its threads, OpenMP pins the one that loads it to one core. Its places are the CPUs it had."""
    cpus: set[int] = set()
    if not hasattr(os, "sched_setaffinity") or not any(name in os.environ for name in PINNING_VARIABLES):
        return cpus
    for library in threadpoolctl.ThreadpoolController().select(internal_api="openmp").lib_controllers:
        for place in range(library.dynlib.omp_get_num_places()):
            ids = (ctypes.c_int * library.dynlib.omp_get_place_num_procs(place))()
            library.dynlib.omp_get_place_proc_ids(place, ids)
            cpus.update(ids)
    return cpus


def _allowed_cpu_count(unpinned: set[int]) -> int:
    """joblib knows of containers' quotas, and of the calling thread's affinity."""
    if not unpinned:
        return int(joblib.cpu_count())
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, unpinned)
    try:
        return int(joblib.cpu_count())
    finally:
        os.sched_setaffinity(0, pinned)


def _set_up() -> None:
    unpinned = _cpus_before_pinning()
    _core.place_helpers(np.array(sorted(unpinned), np.intp))
    # Two threads on one core share its vector units, and gain nothing.
    cores = min(_allowed_cpu_count(unpinned), psutil.cpu_count(logical=False) or MOST_THREADS)
    highest = _count_in("OMP_THREAD_LIMIT") or MOST_THREADS
    _core.set_process_threads(_count_in("OMP_NUM_THREADS") or cores, highest)
    # A forked child is nearly always one worker among several.
    os.register_at_fork(after_in_child=lambda: _core.set_process_threads(1, highest))
    threadpoolctl.register(_Controller)


_VERSION = version("lssvm_fast")
_set_up()
