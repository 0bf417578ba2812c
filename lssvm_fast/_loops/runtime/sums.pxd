# Vectors that several workers add to. Worker 0 adds to the result itself, and each other one to a buffer of its own.
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.runtime.vectors cimport add_scaled

cdef enum:
    MOST_PARTS = 32
    VALUES_PER_PART = 50_000  # at least, to repay handing it out
    VALUES_PER_SUM = 8  # at least, so that the parts' own sums take little time and memory beside the values

cdef struct Sums:
    double* result
    double* buffers
    Py_ssize_t size
    int workers


cdef inline int parts_for(double values, Py_ssize_t size) noexcept nogil:
    """For adding so many values into `size` sums, with a buffer for each part instead of each worker.

    Then the number of threads changes no bit of the result. It is a power of two, which most such numbers divide.
    """
    cdef int parts = 1
    while parts < MOST_PARTS and values >= 2.0 * parts * max(<Py_ssize_t>VALUES_PER_PART, VALUES_PER_SUM * size):
        parts *= 2
    return parts


cdef inline int begin_sums(Sums* sums, double* result, Py_ssize_t size, int workers) noexcept nogil:
    """With one worker, the tasks must add to different parts of the result."""
    sums.result = result
    sums.size = size
    sums.workers = workers
    memset(result, 0, size * sizeof(double))
    sums.buffers = <double*>calloc((workers - 1) * size + 1, sizeof(double))
    return OK if sums.buffers else NO_MEMORY


cdef inline void begin_direct(Sums* sums, double* result) noexcept nogil:
    """For tasks that each clear their own part of the result, and add to it."""
    sums[0] = Sums(result, buffers=NULL, size=0, workers=1)


cdef inline double* sums_of(const Sums* sums, int worker) noexcept nogil:
    if worker == 0 or sums.workers == 1:
        return sums.result
    return sums.buffers + (worker - 1) * sums.size


cdef inline void end_sums(Sums* sums) noexcept nogil:
    """Add the buffers to the result, in a fixed order."""
    cdef int worker
    for worker in range(1, sums.workers):
        add_scaled(1, sums_of(sums, worker), sums.result, sums.size)
    free(sums.buffers)
