from lssvm_fast._loops.runtime.system cimport FLUSH_TO_ZERO, get_float_mode, set_float_mode

cdef enum Sharing:
    FIRST_FREE  # a free worker takes the next index
    DEALT  # indices go round in turn, so that what a worker sums is the same in every run

# Returns a code of signals.pxd. No two tasks with the same `worker` run at once.
ctypedef int (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

cdef int workers_for(double operations) noexcept nogil
cdef int run_tasks(Task task, void* job, Py_ssize_t count, int workers, Sharing sharing=*) noexcept nogil


cdef inline void keep_subnormals() noexcept nogil:
    """For the rest of the present task, which reads the caller's data before it has been scaled."""
    set_float_mode(get_float_mode() & ~FLUSH_TO_ZERO)
