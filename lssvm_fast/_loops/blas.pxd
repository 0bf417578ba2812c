# The one door to SciPy's BLAS, and so the one place that knows its integer type. Matrices are row-major.
from scipy.linalg.cython_blas cimport dgemm, drot, dsymv

ctypedef int blas_index


cdef inline void rotate(double* x, double* y, Py_ssize_t size, double cosine, double sine) noexcept nogil:
    cdef blas_index n = size, one = 1
    drot(&n, x, &one, y, &one, &cosine, &sine)


cdef inline void symmetric_product(const double* matrix, Py_ssize_t size, const double* x, Py_ssize_t count,
                                   double* out) noexcept nogil:
    cdef blas_index n = size, vectors = count, one = 1
    cdef double scale = 1, keep = 0
    cdef Py_ssize_t t
    if count > 3:
        dgemm("T", "N", &n, &vectors, &n, &scale, <double*>matrix, &n, <double*>x, &n, &keep, out, &n)
    else:
        for t in range(count):
            dsymv("L", &n, &scale, <double*>matrix, &n, <double*>x + t * size, &one, &keep, out + t * size, &one)
