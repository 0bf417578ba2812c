"""Every vectorised inner loop. This one source is built for each instruction set and precision."""
from cpython.pycapsule cimport PyCapsule_New
from libc.math cimport INFINITY, fabs, sqrt
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from lssvm_fast._loops.interface cimport *


cdef extern from "simd.h" nogil:
    ctypedef double real  # float in the 32-bit builds
    ctypedef double vec  # LANES reals; to Cython a number, so that + - * / pass through to C
    enum: LANES, STRIPS, MANTISSA_BITS, EXPONENT_BIAS
    vec load(const real* address)
    void store(real* address, vec value)
    vec splat(double value)
    vec magnitude(vec a)
    vec low_bits_as_exponent(vec a)
    vec if_greater(vec a, vec b, vec x, vec y)
    vec larger(vec a, vec b)
    vec smaller(vec a, vec b)
    real largest_lane(vec a)
    void __builtin_prefetch(const void* address, int for_writing, int locality)

include "matrix_tiles.pxi"
include "kernel_tiles.pxi"
include "smo_steps.pxi"

cdef Tiles functions
functions.itemsize = sizeof(real)
functions.pack = pack
functions.evaluate = evaluate
functions.export = export
functions.transpose = transpose
functions.multiply = multiply
functions.divide = divide
functions.substitute = substitute
functions.apply = apply
functions.apply_transposed = apply_transposed
functions.eliminate = eliminate
functions.begin_steps = begin_steps
functions.take_steps = take_steps
table = PyCapsule_New(&functions, NULL, NULL)
