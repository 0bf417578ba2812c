"""Cholesky's method on one triangle of panels, and the solves that use the factor.

LAPACK would need the whole square, and its threaded dpotrf crashes on large matrices in some builds.
"""
from libc.stdlib cimport free
from libc.string cimport memcpy

from lssvm_fast._loops.interface cimport PANEL, TILE, panels_for, rows_in
from lssvm_fast._loops.operators cimport Operator
from lssvm_fast._loops.panels cimport Layout, Panels, Triangle, add_to_diagonal, product, tile_at
from lssvm_fast._loops.runtime cimport NO_MEMORY, OK, allocate, check, doubles, run_tasks, workers_for

cdef enum:
    BLOCK = 4  # tiles across, and panels down, that one task works on, so that its operands stay in cache


cdef struct Division:  # rows · factor⁻ᵀ, on the tiles from `first` to `stop` of the panels from `top` on
    const Layout* rows
    const Layout* factor
    Py_ssize_t first, stop, top, height
    bint upper  # the rows are zero to the left of their diagonal tile


cdef inline void subtract_tiles(const Division* job, Py_ssize_t panel, Py_ssize_t block, Py_ssize_t first,
                                Py_ssize_t stop) noexcept nogil:
    if job.upper:
        first = max(first, panel)
    if first < stop:
        job.factor.tiles.multiply(
            tile_at(job.rows, panel, block), tile_at(job.rows, panel, first), tile_at(job.factor, block, first),
            (stop - first) * PANEL, rows_in(job.rows.rows, panel), rows_in(job.factor.rows, block), True)


cdef void subtract_earlier(const Division* job, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    """The bulk of the work: what the finished columns take from this block of columns."""
    cdef Py_ssize_t k = 0, panel, block, depth = 16 // job.factor.tiles.itemsize
    while k < job.first:
        for panel in range(top, bottom):
            for block in range(job.first, job.stop if job.rows.width else min(job.stop, panel + 1)):
                subtract_tiles(job, panel, block, k, min(k + depth, job.first))
        k += depth


cdef bint finish_panel(const Division* job, Py_ssize_t panel) noexcept nogil:
    cdef Py_ssize_t block
    for block in range(max(job.first, panel if job.upper else 0),
                       job.stop if job.rows.width else min(job.stop, panel + 1)):
        subtract_tiles(job, panel, block, job.first, block)
        if not job.factor.tiles.divide(tile_at(job.rows, panel, block), tile_at(job.factor, block, block),
                                       rows_in(job.rows.rows, panel), rows_in(job.factor.rows, block)):
            return False
    return True


cdef int update_diagonal_panel(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Division* job = <Division*>data
    subtract_earlier(job, job.stop - 1 - index, job.stop - index)
    return OK


cdef int finish_diagonal_block(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Division* job = <Division*>data
    job.top = job.first
    while job.top < job.stop and finish_panel(job, job.top):
        job.top += 1
    return OK


cdef int divide_panels(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Division* job = <Division*>data
    cdef Py_ssize_t panel, top = job.top + index * job.height
    cdef Py_ssize_t bottom = min(top + job.height, panels_for(job.rows.rows))
    subtract_earlier(job, top, bottom)
    for panel in range(top, bottom):
        finish_panel(job, panel)
    return OK


cdef int divide_block(Division* job, Py_ssize_t bottom) noexcept nogil:
    cdef Py_ssize_t panels = bottom - job.top
    cdef int workers = workers_for(<double>panels * (job.stop - job.first) * job.stop * TILE * PANEL)
    job.height = max(1, min(<Py_ssize_t>BLOCK, panels // (8 * workers)))
    return run_tasks(divide_panels, job, (panels + job.height - 1) // job.height, workers)


def factorize(Triangle matrix not None):
    """Overwrite the matrix with its factor. Return False, leaving rubbish, if it is not positive definite."""
    cdef Py_ssize_t panels = panels_for(matrix.size)
    cdef Division job = Division(&matrix.layout, &matrix.layout, 0, 0, 0, 1, False)
    cdef Py_ssize_t width = BLOCK if panels > 40 else 2 if panels > 4 else panels  # diagonal blocks are serial
    with nogil:
        while job.stop < panels and job.top == job.stop:
            job.first, job.stop = job.stop, min(job.stop + width, panels)
            check(run_tasks(update_diagonal_panel, &job, job.stop - job.first,
                            workers_for(<double>job.first * (job.stop - job.first) * TILE * PANEL)))
            check(run_tasks(finish_diagonal_block, &job, 1, 1))
            if job.top == job.stop:
                check(divide_block(&job, panels))
    return job.top == panels


def divide(Panels rows not None, Triangle factor not None, Py_ssize_t first=0, bint upper=False):
    """rows · factor⁻ᵀ in place. Columns before `first`, a multiple of 64, are done already."""
    factor.check_fit(rows, rows.layout.columns)
    cdef Py_ssize_t blocks = panels_for(factor.size), panels = panels_for(rows.layout.rows)
    cdef Division job = Division(&rows.layout, &factor.layout, 0, max(first, 0) // PANEL, 0, 1, upper)
    with nogil:
        while job.stop < blocks:
            job.first, job.stop = job.stop, min(job.stop + BLOCK, blocks)
            check(divide_block(&job, min(panels, job.stop) if upper else panels))


def inverse_root(Triangle factor not None):
    """factor⁻ᵀ, whose product with its own transpose is the matrix's inverse."""
    cdef Panels root = Panels(factor.size, factor.size, factor.array.itemsize == 4)
    cdef Py_ssize_t i
    root.array.fill(0)
    for i in range(factor.size):
        add_to_diagonal(&root.layout, i, 1)
    divide(root, factor, 0, True)
    return root


cdef struct Substitution:
    const Layout* factor
    double* x
    Py_ssize_t count, share
    bint forward, backward


cdef int substitute_share(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Substitution* job = <Substitution*>data
    cdef const Layout* factor = job.factor
    cdef Py_ssize_t n = factor.rows, count = min(job.share, job.count - index * job.share), panel, block, t, rows
    cdef double* x = job.x + index * job.share * n
    for panel in range(panels_for(n) if job.forward else 0):
        rows = rows_in(n, panel)
        for block in range(panel):
            factor.tiles.apply(tile_at(factor, panel, block), rows, PANEL, x + block * PANEL, n, x + panel * PANEL, n,
                               count, -1)
        for t in range(count):
            factor.tiles.substitute(tile_at(factor, panel, panel), rows, x + t * n + panel * PANEL, False)
    for panel in range(panels_for(n) - 1 if job.backward else -1, -1, -1):
        rows = rows_in(n, panel)
        for t in range(count):
            factor.tiles.substitute(tile_at(factor, panel, panel), rows, x + t * n + panel * PANEL, True)
        for block in range(panel):
            factor.tiles.apply_transposed(tile_at(factor, panel, block), rows, PANEL, x + panel * PANEL, n,
                                          x + block * PANEL, n, count, -1)
    return OK


cdef int substitute(const Layout* factor, double* x, Py_ssize_t count, bint forward, bint backward) noexcept nogil:
    cdef int workers = workers_for(<double>factor.rows * factor.rows * count)
    cdef Substitution job = Substitution(factor, x, count, max(1, min(16, (count + workers - 1) // workers)),
                                         forward, backward)
    return run_tasks(substitute_share, &job, (count + job.share - 1) // job.share, workers)


cdef class CholeskySolve(Operator):
    """The inverse of factor · factorᵀ. Without `forward`, it is factor⁻ᵀ alone; without `backward`, factor⁻¹."""
    cdef Triangle factor
    cdef bint forward, backward

    def __init__(self, Triangle factor not None, bint forward=True, bint backward=True):
        self.factor, self.size, self.forward, self.backward = factor, factor.size, forward, backward

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        memcpy(out, x, count * self.size * sizeof(double))
        return substitute(&self.factor.layout, out, count, self.forward, self.backward)


cdef class WoodburySolve(Operator):
    """The inverse of L Lᵀ + D, given L, the diagonal D, and the Cholesky factor of I + Lᵀ D⁻¹ L."""
    cdef Panels low_rank
    cdef Triangle factor
    cdef object array
    cdef const double* diagonal

    def __init__(self, Panels low_rank not None, diagonal, Triangle factor not None):
        factor.check_fit(low_rank, low_rank.layout.columns)
        self.low_rank, self.factor, self.array, self.size = low_rank, factor, diagonal, low_rank.layout.rows
        self.diagonal = doubles(diagonal, self.size)

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t t, i, n = self.size
        cdef double* reduced = <double*>allocate(count * self.factor.size * sizeof(double))
        if not reduced:
            return NO_MEMORY
        for t in range(count):
            for i in range(n):
                out[t * n + i] = x[t * n + i] / self.diagonal[i]
        cdef int code = product(&self.low_rank.layout, out, reduced, count, True)
        code = code or substitute(&self.factor.layout, reduced, count, True, True)
        code = code or product(&self.low_rank.layout, reduced, out, count, False)
        for t in range(count):
            for i in range(n):
                out[t * n + i] = (x[t * n + i] - out[t * n + i]) / self.diagonal[i]
        free(reduced)
        return code
