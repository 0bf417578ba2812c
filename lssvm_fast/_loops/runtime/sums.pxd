# Vectors that several workers add to. Worker 0 adds to the result itself, and each other one to a buffer of its own.
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.runtime.vectors cimport add_scaled

cdef struct Sums:
    double* result
    double* buffers
    Py_ssize_t size
    int workers


cdef inline int begin_sums(Sums* sums, double* result, Py_ssize_t size, int workers) noexcept nogil:
    """With one worker, the tasks must add to different parts of the result."""
    sums.result = result
    sums.size = size
    sums.workers = workers
    memset(result, 0, size * sizeof(double))
    sums.buffers = <double*>calloc((workers - 1) * size + 1, sizeof(double))
    return OK if sums.buffers else NO_MEMORY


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
