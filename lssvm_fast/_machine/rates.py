"""What was measured on each instruction set. `benchmarks/measure_machine.py` prints a row of each table."""

from typing import NamedTuple

from lssvm_fast import _core


class Blocks(NamedTuple):
    """How the compiled loops cut their work, so that its operands stay in cache."""

    inner_depth: int  # columns of a panel that the innermost loop takes at once, and keeps in the nearest cache
    depth: int  # and that a task takes of all its panels at once; a multiple of 64
    task_tiles: int  # a task of a matrix product is at most so many tiles each way
    gram_rows: int  # of a matrix that are transposed at once for its Gram matrix; a multiple of 64


class Rates(NamedTuple):
    """Times, in units of one float64 multiply-add of a large Cholesky factorisation on all threads."""

    single: float  # float32's time, as a share of float64's
    # For one entry of a matrix.
    formula: float  # turning a distance into a kernel entry
    write: float  # storing it in newly allocated memory
    read_cache: float  # a product of a stored symmetric matrix and one vector, if the matrix is in cache
    read_memory: float  # and if it is not
    each_vector: float  # the arithmetic for each vector, which takes over when there are many
    # For one stored value of X, in X (Xᵀ v).
    dense_linear: float
    sparse_linear: float
    # Overheads.
    cg_row: float  # a CG step's vector arithmetic, for each row and target
    python_round: float  # a round of refinement, before any arithmetic


CACHE_BYTES = 16e6  # of the last level that a job can count on, on CPUs of any instruction set

# "baseline" and "avx2" are the script's, on two cores of an AMD EPYC with AVX2. "avx512" is not: it was fitted to the
# times of whole jobs on two cores of one with AVX-512, which puts more into its overheads. Its two linear rates are
# estimates, scaled from AVX2's.
BLOCK_TABLE = {
    "baseline": Blocks(inner_depth=32, depth=256, task_tiles=4, gram_rows=512),
    "avx2": Blocks(inner_depth=32, depth=256, task_tiles=6, gram_rows=512),
    "avx512": Blocks(inner_depth=128, depth=128, task_tiles=4, gram_rows=512),
}
# fmt: off
RATE_TABLE = {
    #                 single formula write  read_cache read_memory each_vector dense sparse cg_row python_round
    "baseline": Rates(0.49,  26,     4.8,   3.7,       6,          2.9,        5,    13,    28,    1.5e6),
    "avx2":     Rates(0.46,  16,     22,    6.2,       9.5,        2.8,        17,   42,    81,    4.4e6),
    "avx512":   Rates(0.46,  17,     21,    7,         21,         4.5,        40,   100,   400,   4e6),
}
# fmt: on

INSTRUCTION_SET, INSTRUCTION_SETS = _core.instruction_set, _core.instruction_sets
BLOCKS, RATES = BLOCK_TABLE[INSTRUCTION_SET], RATE_TABLE[INSTRUCTION_SET]
_core.set_block_sizes(*BLOCKS)
