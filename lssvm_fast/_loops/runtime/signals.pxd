# Code that may run on a helper thread cannot raise. It returns one of these, and `check` raises on the caller's thread.
# OK is 0, so `first() or second()` runs the second step only if the first went well.
cdef enum:
    OK = 0
    INTERRUPTED = -1  # a Python exception is pending
    NO_MEMORY = -2
    CANCELLED = -3  # because another worker failed; its code is the one that is returned

cdef int check(int code) except -1 nogil
cdef int check_signals() noexcept nogil

cdef void become_helper() noexcept nogil
cdef void join_team(int* code) noexcept nogil
cdef bint is_in_team() noexcept nogil
