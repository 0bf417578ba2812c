"""Every vectorised inner loop. This one source is built for each instruction set and precision."""
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.vectors cimport dot
from lssvm_fast._loops.tiles.interface cimport *


cdef extern from "simd.h" nogil:
    ctypedef double real  # float in the 32-bit builds
    ctypedef double vec  # LANES reals; to Cython a number, so that + - * / pass through to C
    enum: LANES, STRIPS, MANTISSA_BITS, EXPONENT_BIAS
    vec load(const real* address)
    void store(real* address, vec value)
    vec splat(double value)
    vec magnitude(vec a)
    vec square_root(vec a)
    vec low_bits_as_exponent(vec a)
    vec if_greater(vec a, vec b, vec x, vec y)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    real largest_lane(vec a)
    vec zip_low(vec a, vec b)
    vec zip_high(vec a, vec b)
    void __builtin_prefetch(const void* address, int for_writing, int locality)

cdef enum:
    GROUP = 4  # columns that are worked on together: they share loads, and hide each other's latency
    CACHE_LINE = 64
    MOST_STRIPS = 8  # vectors of totals that fit in any CPU's registers, and keep its multipliers busy

cdef Tiles table

include "matrix_tiles.pxi"
include "moves.pxi"
include "vector_tiles.pxi"
include "packing.pxi"
include "kernel_tiles.pxi"
include "exponential.pxi"
include "formulas.pxi"
include "smo_steps.pxi"

table.itemsize = sizeof(real)
table.blocks = BlockSizes(PANEL, PANEL, 1, PANEL)  # valid, until the measured ones are set
table.pack = pack
table.evaluate = evaluate
table.add_terms = add_terms
table.mirror = mirror
table.export = export
table.read_rows = read_rows
table.write_rows = write_rows
table.transpose = transpose
table.multiply = multiply
table.multiply_across = multiply_across
table.divide = divide
table.divide_across = divide_across
table.substitute = substitute
table.apply = apply
table.apply_transposed = apply_transposed
table.eliminate = eliminate
table.begin_steps = begin_steps
table.take_steps = take_steps
TABLE = PyCapsule_New(&table, NULL, NULL)
