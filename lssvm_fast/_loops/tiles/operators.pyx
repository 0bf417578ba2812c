"""Square linear maps, as CG sees its matrix and its preconditioner."""
import numpy as np

from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.blas cimport symmetric_product
from lssvm_fast._loops.runtime.signals cimport INTERRUPTED, OK, check
from lssvm_fast._loops.runtime.vectors cimport add_scaled, dot


cdef extern from "Python.h":
    void keep_pending "PyErr_SetObject"(object kind, object error)


cdef class Operator:
    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        return OK

    def __call__(self, vectors):
        """The map applied to each row."""
        vectors = np.ascontiguousarray(vectors)
        cdef Py_ssize_t count = len(vectors)
        result = np.empty((count, self.size))
        cdef const double* x = doubles(vectors, count * self.size)
        cdef double* out = doubles(result, count * self.size)
        with nogil:
            check(self.apply(x, out, count))
        return result


cdef class Diagonal(Operator):
    cdef object array
    cdef const double* diagonal

    def __init__(self, array):
        self.size = len(array)
        self.array = array
        self.diagonal = doubles(array, self.size)

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t t, i
        for t in range(count):
            for i in range(self.size):
                out[t * self.size + i] = self.diagonal[i] * x[t * self.size + i]
        return OK


cdef class DenseOperator(Operator):
    """A symmetric array."""
    cdef object array
    cdef const double* matrix

    def __init__(self, array):
        self.size = len(array)
        self.array = array
        self.matrix = doubles(array, self.size * self.size)

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        symmetric_product(self.matrix, self.size, x, count, out)
        return OK


cdef class PythonOperator(Operator):
    """A Python function from rows to rows."""
    cdef object function

    def __init__(self, function, size):
        self.size = size
        self.function = function

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t size = count * self.size
        with gil:
            try:
                vectors = np.empty((count, self.size))
                memcpy(doubles(vectors, size), x, size * sizeof(double))
                result = np.ascontiguousarray(self.function(vectors), np.float64)
                memcpy(out, doubles(result, size), size * sizeof(double))
                return OK
            except BaseException as error:
                failure = error
            keep_pending(type(failure), failure)  # after the handler, whose end would clear it
            return INTERRUPTED


cdef class Modified(Operator):
    """base + diag(ridge), then a term of rank one: out += direction · (probe · x), or (probe · out) if `of_output`.

    These give each bias its system and, by Sherman and Morrison's formula, its preconditioner.
    """
    cdef Operator base
    cdef object arrays
    cdef const double* ridge
    cdef const double* direction
    cdef const double* probe
    cdef bint of_output

    def __init__(self, Operator base not None, ridge=None, direction=None, probe=None, bint of_output=False):
        self.size = base.size
        self.base = base
        self.of_output = of_output
        self.arrays = ridge, direction, probe
        if ridge is not None:
            self.ridge = doubles(ridge, self.size)
        if direction is not None:
            self.direction = doubles(direction, self.size)
            self.probe = doubles(probe, self.size)

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t _t, i, n = self.size
        cdef int code = self.base.apply(x, out, count)
        for _t in range(count):
            if self.ridge:
                for i in range(n):
                    out[i] += self.ridge[i] * x[i]
            if self.direction:
                add_scaled(dot(self.probe, <const double*>out if self.of_output else x, n), self.direction, out, n)
            x += n
            out += n
        return code
