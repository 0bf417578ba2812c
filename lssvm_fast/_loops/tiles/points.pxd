from lssvm_fast._loops.tiles.interface cimport Rows


cdef class Points:
    cdef Rows rows
    cdef readonly bint single
    cdef readonly object norms
    cdef object arrays
