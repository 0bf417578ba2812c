from lssvm_fast._loops.tiles.interface cimport Selection, Tiles

cdef int linear_product(const Tiles* tiles, Selection rows, Selection columns, const double* x, double* out,
                        Py_ssize_t count) noexcept nogil
