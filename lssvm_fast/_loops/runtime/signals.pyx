"""Stopping a loop that runs without the GIL: for Ctrl-C, or because another worker has failed."""
from lssvm_fast._loops.runtime.system cimport monotonic_seconds, read_shared


cdef extern from "system.h" nogil:
    """
    THREAD_LOCAL int is_helper;
    THREAD_LOCAL double last_check;
    THREAD_LOCAL int *team_code;
    """
    bint is_helper  # Python has never seen this thread, so it has no signals to look at
    double last_check
    int* team_code  # the first failure among the workers of the present job, or NULL outside of one

cdef extern from "Python.h":
    int PyErr_CheckSignals()  # declared not to raise, so that the exception waits for `check`

cdef double SECONDS_BETWEEN_CHECKS = 0.05  # each takes the GIL, which another thread may be holding


cdef void become_helper() noexcept nogil:
    global is_helper
    is_helper = True


cdef void join_team(int* code) noexcept nogil:
    """NULL leaves the team."""
    global team_code
    team_code = code


cdef bint is_in_team() noexcept nogil:
    return team_code != NULL


cdef int run_signal_handlers() noexcept with gil:
    cdef int* our_team = team_code
    join_team(NULL)  # a handler may run loops of its own
    cdef bint raised = PyErr_CheckSignals()
    join_team(our_team)
    return INTERRUPTED if raised else OK


cdef int check_signals() noexcept nogil:
    """OK, unless the loop that asks should stop."""
    global last_check
    if team_code and read_shared(team_code) != OK:
        return CANCELLED
    if is_helper or monotonic_seconds() < last_check + SECONDS_BETWEEN_CHECKS:
        return OK
    last_check = monotonic_seconds()
    return run_signal_handlers()


cdef int check(int code) except -1 nogil:
    """Raise for a failure. INTERRUPTED is -1, so returning it raises the pending exception."""
    if code == NO_MEMORY:
        with gil:
            raise MemoryError()
    return code
