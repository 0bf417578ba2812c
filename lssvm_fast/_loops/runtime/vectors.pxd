# Vector sums that are too short to be worth BLAS's threads, and whose order is fixed.
from cython cimport floating
from libc.math cimport sqrt


cdef inline double dot(const floating* x, const double* y, Py_ssize_t size) noexcept nogil:
    cdef double sums[8]
    cdef double total = 0
    cdef Py_ssize_t i, lane, whole = size - size % 8
    for lane in range(8):
        sums[lane] = 0
    for i in range(0, whole, 8):
        for lane in range(8):
            sums[lane] += x[i + lane] * y[i + lane]
    for i in range(whole, size):
        total += x[i] * y[i]
    for lane in range(8):
        total += sums[lane]
    return total


cdef inline void add_scaled(double scale, const double* x, double* y, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        y[i] += scale * x[i]


cdef inline double weighted_norm(const double* x, const double* weights, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    if not weights:
        return sqrt(dot(x, x, size))
    for i in range(size):
        total += weights[i] * x[i] * x[i]
    return sqrt(total)
