# The C-level kernel interface. The functions that compute entries return a code of signals.pxd.
from lssvm_fast._loops.tiles.interface cimport DOT_PRODUCT, KernelSpec, Rows, Selection, Tiles
from lssvm_fast._loops.tiles.panels cimport Layout

cdef struct Kernel:
    KernelSpec spec
    const Tiles* tiles
    const Rows* rows


cdef inline bint is_linear(const Kernel* kernel) noexcept nogil:
    return kernel.spec.measure == DOT_PRODUCT and not kernel.spec.formula


# out[i * stride + j] = k(first[i], second[j]), in the kernel's precision.
cdef int block(const Kernel* kernel, Selection first, Selection second, void* out, Py_ssize_t stride) noexcept nogil
# k(rows, columns) into a stored matrix, from its tile column `left` on. Of a triangle, only the tiles that it has.
cdef int fill(const Kernel* kernel, Selection rows, Selection columns, const Layout* matrix,
              Py_ssize_t left) noexcept nogil
# out[t, i] = Σ k(rows[i], columns[j]) · x[t, j], for t below `count`.
cdef int product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                 Py_ssize_t count) noexcept nogil
# The same into out[s, t, i], with j from bounds[s] to bounds[s + 1].
cdef int segmented_product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                           Py_ssize_t count, const Py_ssize_t* bounds, Py_ssize_t segments) noexcept nogil
cdef double entry_cost(const Kernel* kernel) noexcept nogil
