# The one door to SciPy's BLAS and LAPACK, and so the one place that knows their integer type. Matrices are row-major.
from blas_integer cimport blas_int
from scipy.linalg.cython_blas cimport dgemm, drot, dsymv
from scipy.linalg.cython_lapack cimport dlarf, dlarfg, dlasyf, dsytrs2

cdef enum:
    FEW_VECTORS = 3  # up to here, a pass over half of the matrix for each beats one pass over all of it


cdef inline void rotate(double* x, double* y, Py_ssize_t size, double cosine, double sine) noexcept nogil:
    cdef blas_int n = size, one = 1
    drot(&n, x, &one, y, &one, &cosine, &sine)


cdef inline void reflect(double* vectors, Py_ssize_t count, Py_ssize_t size, Py_ssize_t stride,
                         double* work) noexcept nogil:
    """Householder's reflection that leaves the first vector only its first entry, applied to them all."""
    cdef blas_int n = size, others = count - 1, apart = stride, one = 1
    cdef double first = vectors[0], scale
    dlarfg(&n, &first, vectors + 1, &one, &scale)
    vectors[0] = 1
    dlarf("L", &n, &others, vectors, &one, &scale, vectors + stride, &apart, work)
    vectors[0] = first


cdef inline void symmetric_product(const double* matrix, Py_ssize_t size, const double* x, Py_ssize_t count,
                                   double* out) noexcept nogil:
    cdef blas_int n = size, vectors = count, one = 1
    cdef double scale = 1, keep = 0
    cdef Py_ssize_t t
    if count > FEW_VECTORS:
        dgemm("T", "N", &n, &vectors, &n, &scale, <double*>matrix, &n, <double*>x, &n, &keep, out, &n)
    else:
        for t in range(count):
            dsymv("L", &n, &scale, <double*>matrix, &n, <double*>x + t * size, &one, &keep, out + t * size, &one)


cdef inline Py_ssize_t ldl_columns(double* matrix, Py_ssize_t size, Py_ssize_t first, Py_ssize_t most,
                                   blas_int* pivots, double* work) noexcept nogil:
    """One pass of dsytrf's own loop: factor up to `most` columns from `first`. Returns how many, or 0 if singular."""
    cdef blas_int left = size - first, stride = size, width = most, done, info
    cdef Py_ssize_t k
    dlasyf("L", &left, &width, &done, matrix + first * size + first, &stride, pivots + first, work, &stride, &info)
    for k in range(first, first + done):  # it counted rows from `first`; the sign marks a 2 x 2 pivot
        pivots[k] += first if pivots[k] > 0 else -first
    return 0 if info else done


cdef inline void ldl_solve(double* factor, Py_ssize_t size, blas_int* pivots, double* x, Py_ssize_t count,
                           double* work) noexcept nogil:
    cdef blas_int n = size, vectors = count, info  # which only ever reports a wrong argument
    dsytrs2("L", &n, &vectors, factor, &n, pivots, x, &n, work, &info)
