from lssvm_fast._loops.tiles.operators cimport Operator
from lssvm_fast._loops.tiles.panels cimport Layout


cdef class Matrix:
    cdef Layout layout
    cdef readonly bint single
    cdef object array


cdef class SymmetricMatrix(Operator):
    cdef Layout layout
    cdef readonly bint single
    cdef object array
    cdef object panel(self, Py_ssize_t top)
    cdef int check_fit(self, Matrix other, Py_ssize_t size) except -1
