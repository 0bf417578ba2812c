"""Where Wine differs from Windows, and hangs the tests' libraries. windows.sh installs this as `sitecustomize`."""

import time
from multiprocessing.connection import PipeConnection

TICKS_PER_SECOND = 64  # of Windows' clocks


def _ticking(clock):
    return lambda: int(clock() * TICKS_PER_SECOND) / TICKS_PER_SECOND


# Dask waits until it reads the same time five times, which under Wine's finer clocks is never.
time.time, time.monotonic = _ticking(time.time), _ticking(time.monotonic)

# joblib wakes its threads by an empty message, and Wine's pipes can lose one.
_send_bytes = PipeConnection._send_bytes
PipeConnection._send_bytes = lambda pipe, message: _send_bytes(pipe, message if len(message) else b"\0")
