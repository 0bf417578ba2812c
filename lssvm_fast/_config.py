"""Facts about the build and the machine."""

import platform
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_info

from lssvm_fast import _core
from lssvm_fast._resources import MEGABYTE, usable_memory


def configuration() -> dict[str, Any]:
    pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
    return {
        **{package: version(package) for package in ("lssvm_fast", "numpy", "scipy", "scikit-learn")},
        "python": platform.python_version(),
        "platform": platform.platform(),
        "instruction set": _core.instruction_set,
        "available sets": ", ".join(_core.instruction_sets),
        "OpenMP": "yes" if _core.has_openmp else "no",
        "threads": _core.thread_count(),
        "memory": f"{usable_memory() // MEGABYTE:,} MB",
        "BLAS": ", ".join(f"{p['internal_api']} {p['version']} ({p.get('architecture')})" for p in pools),
    }


def show_config() -> None:
    """Print the versions, the instruction set in use, the threads and the memory, for a bug report."""
    for name, value in configuration().items():
        print(f"{name + ':':17}{value}")
