"""How much memory a job may use, and the account that holds it to that."""

import multiprocessing
import os
import re
import threading
import time
from contextlib import suppress
from functools import cache, lru_cache
from multiprocessing.dummy import DummyProcess
from typing import Any, NamedTuple

import psutil

from lssvm_fast import _core
from lssvm_fast._machine.system import address_space, cgroup_limits
from lssvm_fast._machine.threads import ThreadLimit, thread_count
from lssvm_fast._validation import check_number

MEGABYTE = 2**20
RECOUNT_SECONDS = 5  # counting processes takes milliseconds, and a pool's size seldom changes

THREAD_STACK = 2**17  # bytes of its stack and its heap that any thread touches
FREE_SCRATCH = 8 * MEGABYTE  # for threads, beyond the limit: part of the manual's fixed 25 MB
SCRATCH_SHARE = 1 / 8  # of a budget, at most, goes to further threads
TIGHT_SHARE = 1 / 4  # a job that needs less has room for freed memory, and is quicker for reusing it


@cache
def _machine_memory() -> int:
    return min([psutil.virtual_memory().total, *cgroup_limits()])


def usable_memory() -> float:
    """Bytes that the process may use. Not what is free now, since plans must not depend on the moment."""
    return min(address_space(), _machine_memory())


def _command(process: psutil.Process) -> str | None:
    """A pool's workers have the same command line, but for its numbers."""
    with suppress(psutil.Error):  # it may have ended
        return re.sub(r"\d+", "", " ".join(process.cmdline()))
    return None


@lru_cache(1)
def _count_sibling_processes(pid: int, period: int) -> int:
    """The arguments only say when the last answer is out of date."""
    with suppress(psutil.Error):
        own = _command(psutil.Process())
        return max(1, sum(_command(sibling) == own for sibling in psutil.Process(os.getppid()).children()))
    return 1


def _pool_of(thread: threading.Thread) -> str | None:
    """A name that the workers of one pool of threads share."""
    if isinstance(thread, DummyProcess):  # as in joblib's threading back end
        return "ThreadPool"
    return thread.name.rpartition("_")[0] if thread.name.startswith("ThreadPoolExecutor") else None


def _workers() -> int:
    """How many workers, like the caller, share the machine. joblib does not tell them, so they are counted."""
    processes = threads = 1
    if multiprocessing.parent_process() is not None:
        processes = _count_sibling_processes(os.getpid(), int(time.monotonic() / RECOUNT_SECONDS))
    if pool := _pool_of(threading.current_thread()):
        threads = sum(_pool_of(thread) == pool for thread in threading.enumerate())
    return processes * threads


class TooLargeError(ValueError, MemoryError):
    """A job was refused before allocating."""


class Budget(NamedTuple):
    """Bytes. Whoever will hold memory takes it from the budget first, and hands the rest on."""

    limit: float
    spent: float = 0.0

    @staticmethod
    def of(max_memory: Any) -> "Budget":
        """From a `max_memory` parameter."""
        if isinstance(max_memory, str) and max_memory == "auto":
            return Budget(min(address_space(), _machine_memory() / _workers()) / 2)
        megabytes = check_number(max_memory, 'max_memory, unless "auto",', 0, finite=False)
        return Budget(min(megabytes * MEGABYTE, usable_memory()))

    @property
    def left(self) -> float:
        return self.limit - self.spent

    def less(self, needed: float, job: str, advice: str) -> "Budget":
        """What is left beside `needed`. A job that does not fit is refused."""
        if needed > self.left:
            total, limit = (self.spent + needed) / MEGABYTE + 0.05, self.limit / MEGABYTE  # so that it rounds up
            raise TooLargeError(f"{job} needs {total:,.1f} MB of memory, but the limit is {limit:,.1f} MB. {advice}")
        self.make_room(needed)
        return Budget(self.limit, self.spent + needed)

    def make_room(self, needed: float) -> None:
        """Before a large allocation, so that memory that was freed earlier does not count on top of it."""
        if needed > TIGHT_SHARE * self.left:
            _core.return_freed_memory()

    def for_threads(self, scratch: float, job: str, advice: str) -> tuple[ThreadLimit, "Budget"]:
        """As many threads as can each have `scratch` bytes, and what is left beside those."""
        each = scratch + THREAD_STACK
        affordable = int((FREE_SCRATCH + SCRATCH_SHARE * self.left) / each)
        count = max(1, min(affordable, thread_count()))
        return ThreadLimit(count), self.less(max(count * each - FREE_SCRATCH, 0), job, advice)
