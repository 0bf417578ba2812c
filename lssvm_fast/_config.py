"""Facts about the build and the machine."""

import platform
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_info

from lssvm_fast._machine import INSTRUCTION_SET, INSTRUCTION_SETS, MEGABYTE, thread_count, usable_memory


def configuration() -> dict[str, Any]:
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        **{package: version(package) for package in ("lssvm_fast", "numpy", "scipy", "scikit-learn")},
        "python": platform.python_version(),
        "platform": platform.platform(),
        "instruction set": INSTRUCTION_SET,
        "available sets": ", ".join(INSTRUCTION_SETS),
        "threads": thread_count(),
        "memory": f"{usable_memory() / MEGABYTE:,.0f} MB",
        "BLAS": ", ".join(f"{p['internal_api']} {p['version']} ({p.get('architecture')})" for p in pools),
    }


def show_config() -> None:
    """Print the versions, the instruction set in use, the threads and the memory, for a bug report."""
    for name, value in configuration().items():
        print(f"{name + ':':17}{value}")
