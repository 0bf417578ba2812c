"""Timing a call, and printing a table."""

import time
from collections.abc import Callable, Sequence
from typing import Any

LONG_RUN = 1.0  # seconds, beside which warming up is nothing


def best_time(call: Callable[[], Any], budget: float = 0.4) -> tuple[float, Any]:
    """The shortest of as many runs as fill the budget, and of at least two unless one is long."""
    time.sleep(0.1)  # the last contestant's threads spin for a while before they sleep
    times: list[float] = []
    while sum(times) < budget or (len(times) == 1 and times[0] < LONG_RUN):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s " if seconds >= 1 else f"{seconds * 1000:.{2 if seconds < 0.01 else 1}f} ms"


def print_table(title: str, rows: Sequence[Sequence[str]], alignment: str) -> None:
    """`alignment` has "<" or ">" for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(title)
    for row in rows:
        print(
            "  "
            + "  ".join(
                f"{cell:{side}{width}}" for cell, side, width in zip(row, alignment, widths, strict=True)
            ).rstrip()
        )
    print(flush=True)
