"""Run in a new process: how far its resident memory rises during a call. `tracemalloc` would miss what C allocates."""

import ctypes
import re
from pathlib import Path

MEGABYTE = 2**20


def _status(name):
    return int(re.search(rf"{name}:\s+(\d+) kB", Path("/proc/self/status").read_text())[1]) / 1024


def resident():
    """In megabytes, once the C library has handed back what it can."""
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    return _status("VmRSS")


def rise_during(call):
    """In megabytes; and the error, if the call was refused for its size."""
    before = resident()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    try:
        call()
    except MemoryError as error:
        return _status("VmHWM") - before, str(error)
    return _status("VmHWM") - before, None
