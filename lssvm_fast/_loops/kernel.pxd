# The C-level kernel interface: blocks and products. Both return a code of runtime.pxd.
from lssvm_fast._loops.interface cimport KernelSpec, Rows, Selection, Tiles
from lssvm_fast._loops.operators cimport Operator
from lssvm_fast._loops.points cimport Points

cdef struct Kernel:
    KernelSpec spec
    const Tiles* tiles
    const Rows* rows

# out[i * stride + j] = k(first[i], second[j]), in the kernel's precision.
cdef int block(const Kernel* kernel, Selection first, Selection second, void* out, Py_ssize_t stride) noexcept nogil
# out[t, i] = Σ k(rows[i], columns[j]) · x[t, j], for t below `count`.
cdef int product(const Kernel* kernel, Selection rows, Selection columns, const double* x, double* out,
                 Py_ssize_t count) noexcept nogil
cdef double entry_cost(const Kernel* kernel) noexcept nogil


cdef class TiledKernel(Operator):
    cdef Kernel kernel
    cdef readonly Points points
    cdef Selection selection(self, Points points, object index) except *
