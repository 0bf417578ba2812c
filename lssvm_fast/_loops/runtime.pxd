from lssvm_fast._loops.interface cimport Tiles

# Code that may run on a worker thread cannot raise. It returns one of these, and `check` raises on the caller's.
cdef enum:
    OK = 0
    INTERRUPTED = -1
    NO_MEMORY = -2
    CANCELLED = -3  # because another worker failed; its code is the one that is returned

cdef enum Sharing:
    FIRST_FREE  # a free worker takes the next index
    DEALT  # indices go round in turn, so that what a worker sums is the same in every run

cdef enum Status:
    RUNNING, CONVERGED, STALLED, BROKE_DOWN

ctypedef int (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

cdef const Tiles* tiles_for(bint single) noexcept nogil
cdef int workers_for(double operations) noexcept nogil
cdef int run_tasks(Task task, void* job, Py_ssize_t count, int workers, Sharing sharing=*) noexcept nogil
cdef int check_signals() noexcept nogil
cdef int check(int code) except -1 nogil
cdef void* allocate(size_t size) noexcept nogil
cdef void* address(object array, int type_number, Py_ssize_t size) except NULL
cdef double* doubles(object array, Py_ssize_t size) except NULL
cdef Py_ssize_t* positions(object array, Py_ssize_t limit) except NULL
cdef object aligned_empty(Py_ssize_t size, bint single)


cdef class Loop:
    cdef readonly Status status
    cdef readonly Py_ssize_t steps
    cdef double* figures
    cdef Py_ssize_t recorded, room
    cdef int run(self, Py_ssize_t budget) noexcept nogil
    cdef int record(self, double figure) noexcept nogil
