from lssvm_fast._loops.interface cimport PANEL, TILE, Tiles
from lssvm_fast._loops.operators cimport Operator

cdef struct Layout:
    const Tiles* tiles
    char* data
    Py_ssize_t rows, columns
    Py_ssize_t width  # tiles in each panel, or 0 for a lower triangle, whose panel p has p + 1


cdef inline char* tile_at(const Layout* matrix, Py_ssize_t panel, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t before = panel * matrix.width if matrix.width else panel * (panel + 1) // 2
    return matrix.data + (before + block) * TILE * matrix.tiles.itemsize


cdef inline double entry_at(const Layout* matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    """Of a float64 matrix."""
    return (<double*>tile_at(matrix, row // PANEL, 0))[column * PANEL + row % PANEL]


cdef inline void add_to_diagonal(const Layout* matrix, Py_ssize_t row, double value) noexcept nogil:
    cdef char* tile = tile_at(matrix, row // PANEL, row // PANEL)
    if matrix.tiles.itemsize == 4:
        (<float*>tile)[row % PANEL * (PANEL + 1)] += value
    else:
        (<double*>tile)[row % PANEL * (PANEL + 1)] += value


cdef struct Sums:  # where workers add up vectors: the result itself for worker 0, and a buffer for each other
    double* result
    double* buffers
    Py_ssize_t size
    int workers

cdef int begin_sums(Sums* sums, double* result, Py_ssize_t size, int workers) noexcept nogil
cdef double* sums_of(const Sums* sums, int worker) noexcept nogil
cdef void end_sums(Sums* sums) noexcept nogil

cdef int product(const Layout* matrix, const double* x, double* out, Py_ssize_t count, bint transposed) noexcept nogil
cdef int add_outer(const Layout* triangle, const Layout* factor, bint subtract, Py_ssize_t skipped=*) noexcept nogil


cdef class Panels:
    cdef Layout layout
    cdef readonly object array


cdef class Triangle(Operator):
    cdef Layout layout
    cdef readonly object array
