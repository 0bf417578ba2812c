cdef class Operator:
    cdef readonly Py_ssize_t size
    # x and out are `count` vectors of `size` values, one after another.
    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil
