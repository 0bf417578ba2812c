from lssvm_fast._loops.tiles.panels cimport Layout

# Both return a code of signals.pxd.
cdef int factor_triangle(const Layout* matrix, bint* is_definite) noexcept nogil
cdef int divide_rows(const Layout* rows, const Layout* factor, bint across) noexcept nogil
