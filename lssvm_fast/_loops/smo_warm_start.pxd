cdef void restore_sum(double* coef, const double* low, const double* high, Py_ssize_t size, double total) noexcept nogil
