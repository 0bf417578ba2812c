cdef struct Sigmoid:  # the positive class has the probability 1 / (1 + exp(A · output + B))
    double A, B

cdef Sigmoid fit_sigmoid(const double* outputs, const double* signs, Py_ssize_t count) noexcept nogil
