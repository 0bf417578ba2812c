"""windows.sh installs this as `sitecustomize`, so that the clocks tick as they do on Windows.

Dask waits until it reads the same time five times, which under Wine's finer clocks is never.
"""

import time

TICKS_PER_SECOND = 64


def _ticking(clock):
    return lambda: int(clock() * TICKS_PER_SECOND) / TICKS_PER_SECOND


time.time, time.monotonic = _ticking(time.time), _ticking(time.monotonic)
