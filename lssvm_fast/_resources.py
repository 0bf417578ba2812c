"""The process's share of the machine: memory, and BLAS's threads."""

import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from lssvm_fast._validation import check_number

MEGABYTE = 2**20


@cache
def _machine_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    membership = Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):  # a batch scheduler sets its limit on an ancestor
            file = Path("/sys/fs/cgroup", controllers, folder, "memory.limit_in_bytes" if controllers else "memory.max")
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits)


def usable_memory() -> int:
    """Bytes that the process may use. Not what is free now, since plans must not depend on the moment."""
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _machine_memory() if address_space == resource.RLIM_INFINITY else min(address_space, _machine_memory())


def memory_limit(max_memory: Any) -> float:
    """A `max_memory` parameter in bytes."""
    if isinstance(max_memory, str) and max_memory == "auto":
        return usable_memory() / 2
    return min(check_number(max_memory, 'max_memory, unless "auto",', 0, finite=False) * MEGABYTE, usable_memory())


class TooLargeError(ValueError, MemoryError):
    """A job was refused before allocating."""


def require_memory(needed: float, limit: float, job: str, advice: str) -> None:
    if needed > limit:
        raise TooLargeError(
            f"{job} needs {needed / MEGABYTE:,.1f} MB of memory, but the limit is {limit / MEGABYTE:,.1f} MB. {advice}"
        )


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """BLAS's limit is process-wide, so the first thread in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._limit: Any = None
        os.register_at_fork(after_in_child=self._forget_other_threads)

    def _forget_other_threads(self) -> None:
        if self._users:
            self._limit.restore_original_limits()
        self._lock, self._users = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._limit = _blas().limit(limits=1)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.restore_original_limits()


# For BLAS calls between our own threaded loops: its idle threads spin, and would take their cores.
serial_blas = _SerialBlas()
