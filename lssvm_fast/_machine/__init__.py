"""The machine, and this process's share of it: threads, memory, and the table of measured rates and block sizes."""

from lssvm_fast._machine.memory import MEGABYTE, Budget, usable_memory
from lssvm_fast._machine.rates import BLOCKS, CACHE_BYTES, INSTRUCTION_SET, INSTRUCTION_SETS, RATES, Blocks, Rates
from lssvm_fast._machine.threads import ThreadLimit, thread_count

__all__ = [
    "BLOCKS",
    "CACHE_BYTES",
    "INSTRUCTION_SET",
    "INSTRUCTION_SETS",
    "MEGABYTE",
    "RATES",
    "Blocks",
    "Budget",
    "Rates",
    "ThreadLimit",
    "thread_count",
    "usable_memory",
]
