cdef enum Status:
    RUNNING, CONVERGED, STALLED, BROKE_DOWN


cdef class Loop:
    cdef Status status
    cdef readonly Py_ssize_t steps
    cdef double* figures
    cdef Py_ssize_t recorded, room
    cdef int run(self, Py_ssize_t budget) noexcept nogil
    cdef int record(self, double figure) noexcept nogil
