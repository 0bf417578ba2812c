# Vectors that several workers add to. Worker 0 adds to the result itself, and each other one to a buffer of its own.
from libc.string cimport memset

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.runtime.vectors cimport add_scaled

cdef enum:
    MOST_PARTS = 32
    VALUES_PER_PART = 50_000  # at least, to repay handing it out
    VALUES_PER_SUM = 8  # at least, so that the parts' own sums take little time and memory beside the values
    SUMS_PER_TASK = 1024
    SUM_COST = 16  # multiply-adds of a matrix product that take as long as fetching one sum from another core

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


cdef inline double* sums_of(const Sums* sums, int worker) noexcept nogil:
    if worker == 0 or sums.workers == 1:
        return sums.result
    return sums.buffers + (worker - 1) * sums.size


cdef inline int workers_on(const Sums* sums) noexcept nogil:
    """With many buffers, clearing and adding them on one thread would take as long as the job between."""
    return workers_for(<double>SUM_COST * sums.size * (sums.workers - 1))


cdef inline int clear_sums(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Sums* sums = <Sums*>data
    memset(sums_of(sums, <int>index), 0, sums.size * sizeof(double))
    return OK


cdef inline int begin_sums(Sums* sums, double* result, Py_ssize_t size, int workers) noexcept nogil:
    """With one worker, the tasks must add to different parts of the result. Call `end_sums` even if this fails."""
    sums[0] = Sums(result, <double*>allocate((workers - 1) * size * sizeof(double)), size, workers)
    return run_tasks(clear_sums, sums, workers, workers_on(sums)) if sums.buffers else NO_MEMORY


cdef inline void begin_direct(Sums* sums, double* result) noexcept nogil:
    """For tasks that each clear their own part of the result, and add to it."""
    sums[0] = Sums(result, buffers=NULL, size=0, workers=1)


cdef inline int add_buffers(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Sums* sums = <Sums*>data
    cdef Py_ssize_t first = index * SUMS_PER_TASK, count = min(sums.size - first, <Py_ssize_t>SUMS_PER_TASK)
    cdef int other
    for other in range(1, sums.workers):
        add_scaled(1, sums_of(sums, other) + first, sums.result + first, count)
    return OK


cdef inline int end_sums(Sums* sums, int code) noexcept nogil:
    """Add the buffers to the result, in a fixed order, unless the job's `code` is a failure. Return the final code."""
    if sums.workers > 1:
        code = code or run_tasks(add_buffers, sums, (sums.size + SUMS_PER_TASK - 1) // SUMS_PER_TASK, workers_on(sums))
    release(sums.buffers)
    return code
