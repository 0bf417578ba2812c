"""Where Linux, macOS and Windows differ, beyond what psutil hides. `system.h` has the compiled code's part."""

import ctypes
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import joblib
import threadpoolctl

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Past memory.high the process is not killed, but it is slowed to a crawl.
LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
PINNING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY")

if sys.platform == "win32":

    def address_space() -> float:
        return math.inf

    def after_each_fork(action: Callable[[], None]) -> None:
        """Windows cannot fork."""

else:
    import resource

    def address_space() -> float:
        """In bytes, as `ulimit -v` sets it."""
        limit = resource.getrlimit(resource.RLIMIT_AS)[0]
        return math.inf if limit == resource.RLIM_INFINITY else limit

    def after_each_fork(action: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=action)


def _read(file: Path) -> str:
    return file.read_text() if os.access(file, os.R_OK) else ""


def cgroup_limits() -> Iterator[int]:
    """On memory. Only Linux has these files."""
    for line in _read(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)  # version 2 has one line, with no controllers
        if controllers and "memory" not in controllers.split(","):
            continue
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):  # a batch scheduler sets its limit on one of these
            folder = CGROUPS / controllers / ancestor
            texts = [_read(folder / file).strip() for file in LIMIT_FILES]
            # In version 1, this also tells of ancestors that a container cannot see.
            texts += re.findall(r"^hierarchical_memory_limit (\d+)", _read(folder / "memory.stat"), re.MULTILINE)
            yield from (int(text) for text in texts if text.isdecimal())


def cpus_before_pinning() -> set[int]:
    """When asked to pin its threads, OpenMP pins the one that loads it to one core. Its places are the CPUs it had."""
    cpus: set[int] = set()
    if sys.platform != "linux" or not any(name in os.environ for name in PINNING_VARIABLES):
        return cpus
    for library in threadpoolctl.ThreadpoolController().select(internal_api="openmp").lib_controllers:
        for place in range(library.dynlib.omp_get_num_places()):
            ids = (ctypes.c_int * library.dynlib.omp_get_place_num_procs(place))()
            library.dynlib.omp_get_place_proc_ids(place, ids)
            cpus.update(ids)
    return cpus


def allowed_cpu_count(unpinned: set[int]) -> int:
    """joblib knows of containers' quotas, and of the calling thread's affinity."""
    if not unpinned:
        return int(joblib.cpu_count())
    pinned = os.sched_getaffinity(0)
    os.sched_setaffinity(0, unpinned)
    try:
        return int(joblib.cpu_count())
    finally:
        os.sched_setaffinity(0, pinned)
