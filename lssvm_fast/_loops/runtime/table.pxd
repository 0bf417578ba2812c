# A matrix of rows, dense or CSR, as the scans over it read it.
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from lssvm_fast._loops.runtime.arrays cimport address, doubles

cdef struct Table:
    const double* values
    const int32_t* indices  # NULL if it is dense
    const int64_t* starts
    Py_ssize_t features


cdef inline Table table_of(shape, values, structure) except *:
    """`structure` is (indices, row starts) of canonical CSR, or None."""
    cdef Py_ssize_t size = shape[0] * shape[1]
    cdef Table X = Table(NULL, NULL, NULL, shape[1])
    if structure is not None:
        X.starts = <int64_t*>address(structure[1], cnp.NPY_INT64, shape[0] + 1)
        size = X.starts[<Py_ssize_t>shape[0]]
        X.indices = <int32_t*>address(structure[0], cnp.NPY_INT32, size)
    X.values = doubles(values, size)
    return X


cdef inline int sign(double value) noexcept nogil:
    return (value > 0) - (value < 0)
