"""Single passes over data that NumPy would need several passes, or large temporary arrays, to make."""
import numpy as np

from libc.math cimport INFINITY, fabs, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport doubles
from lssvm_fast._loops.runtime.pool cimport keep_subnormals, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.runtime.vectors cimport add_scaled, dot, weighted_norm

cdef double NORMALIZING_COST = 40  # multiply-adds of a matrix product that take as long as the passes over one value

ctypedef fused integer:
    int32_t
    int64_t


def row_norms(vectors, weights):
    """The length of each row, with its squares weighted if `weights` is given."""
    cdef Py_ssize_t count = vectors.shape[0], size = vectors.shape[1], t
    vectors, norms = np.ascontiguousarray(vectors), np.empty(count)
    cdef const double* x = doubles(vectors, count * size)
    cdef const double* weight = NULL if weights is None else doubles(weights, size)
    cdef double* norm = doubles(norms, count)
    for t in range(count):
        norm[t] = weighted_norm(x + t * size, weight, size)
    return norms


def subtract_rank_one(vectors, direction, probe):
    """From each row v, in place, take (probe · v) times the direction. Return those multiples."""
    cdef Py_ssize_t count = vectors.shape[0], size = vectors.shape[1], t
    if not vectors.flags.writeable:
        raise ValueError("The vectors are read-only.")
    multiples = np.empty(count)
    cdef double* v = doubles(vectors, count * size)
    cdef double* multiple = doubles(multiples, count)
    cdef const double* along = doubles(direction, size)
    cdef const double* by = doubles(probe, size)
    for t in range(count):
        multiple[t] = dot(by, v + t * size, size)
        add_scaled(-multiple[t], along, v + t * size, size)
    return multiples


def extremes(values):
    """The least and the largest of some values, none of them NaN."""
    cdef Py_ssize_t i, size = values.size
    cdef const double* value = doubles(values, size)
    cdef double least = INFINITY, largest = -INFINITY
    for i in range(size):
        least = min(least, value[i])
        largest = max(largest, value[i])
    return least, largest


cdef inline double take_out(double* x, Py_ssize_t size, double shift) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        x[i] -= shift
    return shift


cdef double scale_to_one(double* x, Py_ssize_t size) noexcept nogil:
    """Divide by the power of two that brings the largest value near 1, and return that power."""
    cdef double largest = 0
    cdef Py_ssize_t i
    cdef int exponent = 0
    for i in range(size):
        largest = max(largest, fabs(x[i]))
    frexp(largest, &exponent)
    cdef double scale = ldexp(1, max(-1000, min(exponent, 1023)))  # both it and its inverse are finite
    cdef double inverse = 1 / scale
    for i in range(size):
        x[i] *= inverse
    return scale


cdef struct Normalization:
    Py_ssize_t size
    const double* shares
    double* rows
    double* means
    double* scales


cdef int normalize_row(void* data, Py_ssize_t t, int worker) noexcept nogil:
    cdef const Normalization* job = <Normalization*>data
    cdef Py_ssize_t size = job.size
    cdef double* x = job.rows + t * size
    keep_subnormals()
    if job.shares:
        job.means[t] += take_out(x, size, x[0])  # any value, which removes a large offset exactly
        job.means[t] += take_out(x, size, dot(job.shares, x, size))  # the mean
        job.means[t] += take_out(x, size, dot(job.shares, x, size))  # its rounding error
    job.scales[t] = scale_to_one(x, size)
    return OK


def normalize_rows(vectors, shares):
    """(rows, means, scales), such that vectors = rows · scales + means, and each row's largest value is about 1.

    The means are weighted by `shares`, or 0 without them. The scales are powers of two. A constant row becomes 0.
    """
    cdef Py_ssize_t count = vectors.shape[0], size = vectors.shape[1]
    rows = np.array(vectors, np.float64, order="C")
    means = np.zeros(count)
    scales = np.empty(count)
    cdef Normalization job
    job.size = size
    job.shares = NULL if shares is None else doubles(shares, size)
    job.rows = doubles(rows, count * size)
    job.means = doubles(means, count)
    job.scales = doubles(scales, count)
    with nogil:
        check(run_tasks(normalize_row, &job, count, workers_for(NORMALIZING_COST * count * size)))
    return rows, means, scales


cdef enum:
    SCAN_LENGTH = 65536
    HUGE_PAGE = 262144  # values; two threads that first touch the same page would wait for each other
    FOUND = 1  # a task's code that ends the scan, and is no error


cdef struct Scan:
    const uint64_t* bits
    Py_ssize_t size


cdef int find_non_finite(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """Adding 1 to an exponent of all ones carries into the sign bit."""
    cdef Scan* job = <Scan*>data
    cdef uint64_t carries = 0
    cdef Py_ssize_t i
    for i in range(index * SCAN_LENGTH, min((index + 1) * SCAN_LENGTH, job.size)):
        carries |= (job.bits[i] & 0x7FF0000000000000ULL) + 0x0010000000000000ULL
    return FOUND if carries >> 63 else OK


def all_finite(values):
    values = values.ravel("K")
    cdef Scan job = Scan(<uint64_t*>doubles(values, values.size), values.size)
    cdef int code
    with nogil:
        code = check(run_tasks(find_non_finite, &job, (job.size + SCAN_LENGTH - 1) // SCAN_LENGTH,
                               workers_for(4.0 * job.size)))
    return code == OK


cdef struct Copy:
    const double* source
    double* target
    Py_ssize_t size


cdef int copy_part(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Copy* job = <Copy*>data
    cdef Py_ssize_t first = index * HUGE_PAGE
    memcpy(job.target + first, job.source + first, min(job.size - first, <Py_ssize_t>HUGE_PAGE) * sizeof(double))
    return OK


def copy_of(values):
    """On all threads, since most of a large copy's time goes on the system's clearing of its new pages."""
    copy = np.empty(values.shape)
    cdef Copy job = Copy(doubles(values, values.size), doubles(copy, values.size), values.size)
    with nogil:
        check(run_tasks(copy_part, &job, (job.size + HUGE_PAGE - 1) // HUGE_PAGE, workers_for(job.size)))
    return copy


def is_canonical(const integer[::1] indices, const integer[::1] starts, Py_ssize_t rows, Py_ssize_t columns):
    """Whether CSR arrays are consistent, with each row's indices in range and strictly rising."""
    cdef Py_ssize_t i, k
    cdef bint wrong = False
    if starts.shape[0] != rows + 1 or starts[0] != 0 or starts[rows] != indices.shape[0]:
        return False
    for i in range(rows):
        if starts[i] > starts[i + 1]:
            return False
    with nogil:
        for i in range(rows):
            if starts[i] < starts[i + 1]:
                wrong |= indices[starts[i]] < 0 or indices[starts[i + 1] - 1] >= columns
            for k in range(starts[i] + 1, starts[i + 1]):
                wrong |= indices[k - 1] >= indices[k]
    return not wrong


cdef struct Mirror:
    const double* matrix
    Py_ssize_t size
    double* findings  # for each strip of 64 rows: the largest entry, and the largest difference from a mirror image


cdef int compare_strip(void* data, Py_ssize_t strip, int worker) noexcept nogil:
    cdef Mirror* job = <Mirror*>data
    cdef Py_ssize_t n = job.size, top = strip * 64, bottom = min(top + 64, n), left, i, j, width
    cdef double largest[64]
    cdef double worst[64]
    cdef double value
    for j in range(64):
        largest[j] = worst[j] = 0
    for left in range(0, bottom, 64):
        width = min(64, n - left)
        for i in range(top, bottom):
            for j in range(width):
                value = job.matrix[i * n + left + j]
                largest[j] = max(largest[j], fabs(value))
                worst[j] = max(worst[j], fabs(value - job.matrix[(left + j) * n + i]))
    for j in range(64):
        job.findings[2 * strip] = max(job.findings[2 * strip], largest[j])
        job.findings[2 * strip + 1] = max(job.findings[2 * strip + 1], worst[j])
    return OK


def size_and_asymmetry(matrix):
    """The largest |K[i, j]| and the largest |K[i, j] - K[j, i]| of a finite square matrix."""
    cdef Py_ssize_t n = len(matrix), strips = (n + 63) // 64
    findings = np.zeros((strips, 2))
    cdef Mirror job = Mirror(doubles(matrix, n * n), n, doubles(findings, 2 * strips))
    with nogil:
        check(run_tasks(compare_strip, &job, strips, workers_for(8.0 * n * n)))
    return tuple(findings.max(axis=0))
