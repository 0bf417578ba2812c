"""Data rows in the form that the kernel tiles read: moved, scaled, rounded and measured."""
import numpy as np

cimport numpy as cnp
from cython cimport floating
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t

from lssvm_fast._loops.runtime.arrays cimport address, doubles
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.tiles.interface cimport pieces

cnp.import_array()

cdef enum:
    VALUES_PER_TASK = 32768

cdef double CONVERSION_COST = 8  # multiply-adds that take as long as converting one value


cdef inline double limited(double value) noexcept nogil:
    """Short of infinity, so that two equal values still differ by 0, and not by NaN."""
    return min(max(value, -1e300), 1e300)


cdef inline double term(double value, bint absolute) noexcept nogil:
    return fabs(value) if absolute else value * value


cdef inline double norm_of(const floating* values, Py_ssize_t count, bint absolute) noexcept nogil:
    """In eight running sums, which the compiler can keep in vectors."""
    cdef double sums[8]
    cdef Py_ssize_t i, lane, whole = count - count % 8
    sums[:] = [0, 0, 0, 0, 0, 0, 0, 0]
    for i in range(0, whole, 8):
        for lane in range(8):
            sums[lane] += term(values[i + lane], absolute)
    cdef double total = ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
    for i in range(whole, count):
        total += term(values[i], absolute)
    return total


cdef struct Conversion:
    Rows* rows
    const double* source
    const double* centre
    const double* scale
    Py_ssize_t height  # rows in a task
    bint single, absolute


cdef void convert_rows(const Conversion* job, floating* target, Py_ssize_t top) noexcept nogil:
    cdef const Rows* rows = job.rows
    cdef Py_ssize_t i, k, first, count = rows.features
    for i in range(top, min(top + job.height, rows.count)):
        first = i * rows.features
        if rows.indices:
            first = rows.starts[i]
            count = rows.starts[i + 1] - first
        if job.scale and rows.indices:
            for k in range(first, first + count):
                target[k] = limited(job.source[k] * job.scale[rows.indices[k]])
        elif job.scale:
            for k in range(count):
                target[first + k] = limited((job.source[first + k] - job.centre[k]) * job.scale[k])
        if job.absolute:  # a constant argument gives each norm its own loop
            rows.norms[i] = norm_of(target + first, count, True)
        else:
            rows.norms[i] = norm_of(target + first, count, False)


cdef int convert(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Conversion* job = <Conversion*>data
    if job.single:
        convert_rows(job, <float*>job.rows.values, index * job.height)
    else:
        convert_rows(job, <double*>job.rows.values, index * job.height)
    return OK


cdef class Points:
    """Rows (x - centre) · scale. `structure` is (indices, row starts) of canonical CSR, which is never centred.

    Without `scale`, the float64 values are used where they lie. `absolute` asks for 1-norms.
    """

    def __init__(self, shape, values, structure=None, centre=None, scale=None, bint single=False, bint absolute=False):
        cdef Rows* rows = &self.rows
        rows.count, rows.features = shape
        cdef Py_ssize_t i, size = rows.count * rows.features
        if structure is not None:
            indices, starts = structure
            rows.starts = <int64_t*>address(starts, cnp.NPY_INT64, rows.count + 1)
            size = rows.starts[rows.count]
            rows.indices = <int32_t*>address(indices, cnp.NPY_INT32, size)
            for i in range(rows.count):
                rows.longest = max(rows.longest, rows.starts[i + 1] - rows.starts[i])

        cdef Py_ssize_t height = 1 + rows.count * VALUES_PER_TASK // (size + 1)
        cdef Conversion job = Conversion(rows, doubles(values, size), NULL, NULL, height, single, absolute)
        converted = values
        if scale is not None:
            job.scale = doubles(scale, rows.features)
            job.centre = NULL if rows.indices else doubles(centre, rows.features)
            converted = np.empty(size, np.float32 if single else np.float64)
        self.single = single
        self.norms = np.empty(rows.count)
        self.arrays = converted, structure
        rows.values = address(converted, cnp.NPY_FLOAT if single else cnp.NPY_DOUBLE, size)
        rows.norms = doubles(self.norms, rows.count)
        with nogil:
            check(run_tasks(convert, &job, pieces(rows.count, height), workers_for(CONVERSION_COST * size)))

    @staticmethod
    def precomputed(matrix, bint single):
        """The rows of a square kernel matrix, rounded as they are read."""
        cdef Points points = Points.__new__(Points)
        points.rows.count = points.rows.features = len(matrix)
        points.rows.values = doubles(matrix, points.rows.count * points.rows.count)
        points.single = single
        points.arrays = matrix
        return points

    def __len__(self):
        return self.rows.count

    @property
    def terms(self):
        """The most terms in a dot product or distance with one of these rows."""
        return self.rows.longest if self.rows.indices else self.rows.features


def compress(X):
    """(values, (indices, row starts)) of a dense array's non-zeros."""
    cdef Py_ssize_t count = X.shape[0], features = X.shape[1], i, k, size = 0
    cdef const double* source = doubles(X, count * features)
    # Pages past the last non-zero are never touched, and so cost nothing.
    values, indices = np.empty(X.size + 1), np.empty(X.size + 1, np.int32)
    starts = np.zeros(count + 1, np.int64)
    cdef double* value = doubles(values, X.size + 1)
    cdef int32_t* index = <int32_t*>address(indices, cnp.NPY_INT32, X.size + 1)
    cdef int64_t* start = <int64_t*>address(starts, cnp.NPY_INT64, count + 1)
    with nogil:
        for i in range(count):
            for k in range(features):
                value[size] = source[i * features + k]  # always written, and kept only if it is not 0
                index[size] = <int32_t>k
                size += source[i * features + k] != 0
            start[i + 1] = size
    return values[:size].copy(), (indices[:size].copy(), starts)
