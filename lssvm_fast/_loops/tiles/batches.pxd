from lssvm_fast._loops.tiles.interface cimport Tiles
from lssvm_fast._loops.tiles.panels cimport Layout

cdef enum:
    MANY_VECTORS = 24  # from here on, the loop of a matrix product repays laying them out as a matrix

# Its data is NULL if there is no memory. Hand that back by `release`.
cdef Layout new_batch(const Tiles* tiles, Py_ssize_t count, Py_ssize_t size) noexcept nogil
# These return a code of signals.pxd.
cdef int read_array(const double* array, const Layout* matrix, bint by_columns=*) noexcept nogil
cdef int write_array(const Layout* matrix, double* array) noexcept nogil
cdef int product(const Layout* matrix, const double* x, double* out, Py_ssize_t count, bint transposed) noexcept nogil
