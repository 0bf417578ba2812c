# The Gram matrix AᵀA as FLR sees it. Candidates change places: `labels` gives the column of A at each place, and the
# first `first` places hold the chosen terms.

cdef class GramRows:
    cdef Py_ssize_t size
    cdef Py_ssize_t absorbed  # the fetched rows are already free of so many terms
    # The candidate now at `first` came from `origin`. Write its row from `first` on. `scores` hint at the next picks.
    cdef int fetch(self, Py_ssize_t first, Py_ssize_t origin, const Py_ssize_t* labels, const double* scores,
                   double* out) noexcept nogil
    # `rows` of R, `count` so far, which it may absorb.
    cdef int offer(self, const double* rows, Py_ssize_t count) noexcept nogil
