from lssvm_fast._loops.tiles.sweeps cimport Kernel

cdef struct Cache:
    const Kernel* kernel  # float32; NULL if there is no cache
    const Py_ssize_t* rows  # the kernel's row for each variable
    Py_ssize_t variables
    Py_ssize_t entries  # that there is room for
    Py_ssize_t computed_entries
    Py_ssize_t height, slots, used
    float* columns  # `used` columns of `height` entries
    Py_ssize_t* place_of  # a variable's place in each column
    Py_ssize_t* slot_of  # its own column, or -1
    Py_ssize_t* covered_rows
    Py_ssize_t* scratch
    double* sums

cdef int open_cache(Cache* cache, const Kernel* kernel, const Py_ssize_t* rows, Py_ssize_t variables,
                    double budget) noexcept nogil
cdef void close_cache(Cache* cache) noexcept nogil
cdef void cover(Cache* cache, const Py_ssize_t* variables, Py_ssize_t count) noexcept nogil
cdef int cached_product(Cache* cache, const Py_ssize_t* targets, Py_ssize_t count, Py_ssize_t* sources, double* x,
                        Py_ssize_t* remaining, double* out) noexcept nogil
cdef int cached_square(Cache* cache, const Py_ssize_t* members, Py_ssize_t size, float* square) noexcept nogil
