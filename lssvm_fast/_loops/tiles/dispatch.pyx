"""The builds of vector_code.pyx that this CPU runs: one for float32, and one for float64."""
import os
from importlib import import_module

from cpython.pycapsule cimport PyCapsule_GetPointer

from lssvm_fast._loops.runtime.system cimport cpu_has_avx2, cpu_has_avx512
from lssvm_fast._loops.tiles.interface cimport PANEL, BlockSizes

instruction_sets = ("baseline",)
if cpu_has_avx2():
    instruction_sets += ("avx2",)
if cpu_has_avx512():
    instruction_sets += ("avx512",)

instruction_set = os.environ.get("LSSVM_FAST_ISA") or instruction_sets[len(instruction_sets) - 1]
if instruction_set not in instruction_sets:
    raise ImportError(f"LSSVM_FAST_ISA is {instruction_set!r}, but this CPU runs only {', '.join(instruction_sets)}.")

cdef object single_build = import_module(f"lssvm_fast._loops.tiles.vector_code_{instruction_set}_32")
cdef object double_build = import_module(f"lssvm_fast._loops.tiles.vector_code_{instruction_set}_64")
cdef Tiles* single_tiles = <Tiles*>PyCapsule_GetPointer(single_build.TABLE, NULL)
cdef Tiles* double_tiles = <Tiles*>PyCapsule_GetPointer(double_build.TABLE, NULL)


cdef const Tiles* tiles_for(bint single) noexcept nogil:
    return single_tiles if single else double_tiles


cdef Formula formula_named(str name, bint single) except? NULL:
    """One of those in formulas.pxi."""
    build = single_build if single else double_build
    return <Formula>PyCapsule_GetPointer(build.FORMULAS[name], NULL)


def set_block_sizes(Py_ssize_t inner_depth, Py_ssize_t depth, Py_ssize_t task_tiles, Py_ssize_t gram_rows):
    """`_machine/rates.py` calls this at import, with its table's row for the instruction set."""
    if min(inner_depth, depth, task_tiles, gram_rows) < 1 or depth % PANEL or gram_rows % PANEL:
        raise ValueError(f"Block sizes must be positive, and depth and gram_rows multiples of {PANEL}.")
    single_tiles.blocks = double_tiles.blocks = BlockSizes(inner_depth, depth, task_tiles, gram_rows)
