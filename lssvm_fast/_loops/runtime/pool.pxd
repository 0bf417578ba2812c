cdef enum Sharing:
    FIRST_FREE  # a free worker takes the next index
    DEALT  # indices go round in turn, so that what a worker sums is the same in every run

# Returns a code of signals.pxd. No two tasks with the same `worker` run at once.
ctypedef int (*Task)(void* job, Py_ssize_t index, int worker) noexcept nogil

cdef int workers_for(double operations) noexcept nogil
cdef int run_tasks(Task task, void* job, Py_ssize_t count, int workers, Sharing sharing=*) noexcept nogil
