from lssvm_fast._loops.tiles.panels cimport Layout

cdef int add_gram(const Layout* triangle, const Layout* source, const double* row_scale) noexcept nogil
