"""Cholesky's method on one triangle of panels, and the solves that use the factor.

With A = L Lᵀ, each tile of L follows from the tiles to its left:

    L[p, b] = (A[p, b] − Σ L[p, k] L[b, k]ᵀ over k < b) · L[b, b]⁻ᵀ

Dividing any other matrix by Lᵀ is the same formula, so both share the code. They go left to right, a block of tile
columns at a time. LAPACK would need the whole square, and its threaded dpotrf crashes on large matrices in some builds.
"""
from libc.string cimport memcpy

from lssvm_fast._loops.runtime.arrays cimport allocate, doubles, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK, check
from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, panels_for, pieces, rows_in
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.operators cimport Operator
from lssvm_fast._loops.tiles.panels cimport Layout, add_to_diagonal, product, tile_at, tiles_in

cdef enum:
    TASKS_PER_WORKER = 8  # so that the last one to finish keeps the others waiting only briefly
    VECTORS_PER_TASK = 16  # that share one pass over the factor


cdef struct Division:  # rows · factor⁻ᵀ
    const Layout* rows
    const Layout* factor
    Py_ssize_t first, stop  # the block of tile columns that is being worked on
    Py_ssize_t top, height  # the panels from `top` on are shared out, `height` to a task
    bint upper  # the rows are zero to the left of their diagonal tile


cdef inline void subtract_tiles(const Division* job, Py_ssize_t panel, Py_ssize_t block, Py_ssize_t first,
                                Py_ssize_t stop) noexcept nogil:
    """The sum's terms for k from `first` to `stop`."""
    if job.upper:
        first = max(first, panel)
    if first < stop:
        job.factor.tiles.multiply(
            tile_at(job.rows, panel, block), tile_at(job.rows, panel, first), tile_at(job.factor, block, first),
            (stop - first) * PANEL, rows_in(job.rows.rows, panel), rows_in(job.factor.rows, block), True)


cdef void subtract_earlier(const Division* job, Py_ssize_t top, Py_ssize_t bottom) noexcept nogil:
    """The bulk of the work: what the finished blocks of columns take from this one."""
    # As many bytes at a time in either precision.
    cdef Py_ssize_t depth = job.factor.tiles.blocks.depth // PANEL * sizeof(double) // job.factor.tiles.itemsize
    cdef Py_ssize_t panel, block, k = 0
    while k < job.first:
        for panel in range(top, bottom):
            for block in range(job.first, min(job.stop, tiles_in(job.rows, panel))):
                subtract_tiles(job, panel, block, k, min(k + depth, job.first))
        k += depth


cdef bint finish_panel(const Division* job, Py_ssize_t panel) noexcept nogil:
    """The terms from within the block, and the division. False at a pivot that is not positive."""
    cdef Py_ssize_t block
    cdef Py_ssize_t first = max(job.first, panel) if job.upper else job.first
    for block in range(first, min(job.stop, tiles_in(job.rows, panel))):
        subtract_tiles(job, panel, block, job.first, block)
        if not job.factor.tiles.divide(tile_at(job.rows, panel, block), tile_at(job.factor, block, block),
                                       rows_in(job.rows.rows, panel), rows_in(job.factor.rows, block)):
            return False
    return True


cdef int update_diagonal_panel(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Division* job = <Division*>data
    cdef Py_ssize_t panel = job.stop - 1 - index  # longest first
    subtract_earlier(job, panel, panel + 1)
    return OK


cdef int finish_diagonal_block(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """Leaves `top` at `stop`, or at the panel whose pivot failed."""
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
    job.height = max(1, min(job.factor.tiles.blocks.task_tiles, panels // (TASKS_PER_WORKER * workers)))
    return run_tasks(divide_panels, job, pieces(panels, job.height), workers)


cdef Py_ssize_t block_width(const Layout* matrix) noexcept nogil:
    """Wide blocks use the cache well, but their diagonal part is serial, so it must stay a small share."""
    cdef Py_ssize_t panels = panels_for(matrix.rows), widest = matrix.tiles.blocks.task_tiles
    if panels <= 4:  # too little work for a second thread
        return panels
    return widest if panels > 10 * widest else min(widest, 2)


def factorize(SymmetricMatrix matrix not None):
    """Overwrite the matrix with its factor. Return False, leaving rubbish, if it is not positive definite."""
    cdef Py_ssize_t panels = panels_for(matrix.size), width = block_width(&matrix.layout)
    cdef Division job = Division(&matrix.layout, &matrix.layout, first=0, stop=0, top=0, height=1, upper=False)
    cdef int workers
    with nogil:
        while job.stop < panels:
            job.first = job.stop
            job.stop = min(job.stop + width, panels)
            workers = workers_for(<double>job.first * (job.stop - job.first) * TILE * PANEL)
            check(run_tasks(update_diagonal_panel, &job, job.stop - job.first, workers))
            check(run_tasks(finish_diagonal_block, &job, 1, 1))  # as a task, for its handling of subnormal numbers
            if job.top < job.stop:
                break
            check(divide_block(&job, panels))
    return job.top == panels


def divide(Matrix rows not None, SymmetricMatrix factor not None, Py_ssize_t left=0, bint upper=False):
    """rows · factor⁻ᵀ in place. Columns before `left`, a multiple of 64, are done already."""
    factor.check_fit(rows, rows.layout.columns)
    cdef Py_ssize_t blocks = panels_for(factor.size), panels = panels_for(rows.layout.rows)
    cdef Py_ssize_t done = max(left, 0) // PANEL
    cdef Division job = Division(&rows.layout, &factor.layout, first=0, stop=done, top=0, height=1, upper=upper)
    with nogil:
        while job.stop < blocks:
            job.first = job.stop
            job.stop = min(job.stop + job.factor.tiles.blocks.task_tiles, blocks)
            check(divide_block(&job, min(panels, job.stop) if upper else panels))


def inverse_root(SymmetricMatrix factor not None):
    """factor⁻ᵀ, whose product with its own transpose is the matrix's inverse."""
    cdef Matrix root = Matrix(factor.size, factor.size, factor.single)
    cdef Py_ssize_t i
    root.array.fill(0)
    for i in range(factor.size):
        add_to_diagonal(&root.layout, i, 1)
    divide(root, factor, 0, True)
    return root


cdef void substitute_forward(const Layout* factor, double* x, Py_ssize_t count) noexcept nogil:
    """x = L⁻¹ x"""
    cdef Py_ssize_t n = factor.rows, panel, block, t, rows
    for panel in range(panels_for(n)):
        rows = rows_in(n, panel)
        for block in range(panel):
            factor.tiles.apply(tile_at(factor, panel, block), rows, PANEL, x + block * PANEL, n, x + panel * PANEL, n,
                               count, -1)
        for t in range(count):
            factor.tiles.substitute(tile_at(factor, panel, panel), rows, x + t * n + panel * PANEL, False)


cdef void substitute_backward(const Layout* factor, double* x, Py_ssize_t count) noexcept nogil:
    """x = L⁻ᵀ x"""
    cdef Py_ssize_t n = factor.rows, panel, block, t, rows
    for panel in reversed(range(panels_for(n))):
        rows = rows_in(n, panel)
        for t in range(count):
            factor.tiles.substitute(tile_at(factor, panel, panel), rows, x + t * n + panel * PANEL, True)
        for block in range(panel):
            factor.tiles.apply_transposed(tile_at(factor, panel, block), rows, PANEL, x + panel * PANEL, n,
                                          x + block * PANEL, n, count, -1)


cdef struct Substitution:
    const Layout* factor
    double* x
    Py_ssize_t count
    Py_ssize_t share  # vectors in a task
    bint forward, backward


cdef int substitute_share(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Substitution* job = <Substitution*>data
    cdef Py_ssize_t first = index * job.share, count = min(job.share, job.count - first)
    if job.forward:
        substitute_forward(job.factor, job.x + first * job.factor.rows, count)
    if job.backward:
        substitute_backward(job.factor, job.x + first * job.factor.rows, count)
    return OK


cdef int substitute(const Layout* factor, double* x, Py_ssize_t count, bint forward, bint backward) noexcept nogil:
    cdef int workers = workers_for(<double>factor.rows * factor.rows * count)
    cdef Py_ssize_t share = max(1, min(<Py_ssize_t>VECTORS_PER_TASK, pieces(count, workers)))
    cdef Substitution job = Substitution(factor, x, count, share, forward, backward)
    return run_tasks(substitute_share, &job, pieces(count, share), workers)


cdef class CholeskySolve(Operator):
    """The inverse of factor · factorᵀ. Without `forward`, it is factor⁻ᵀ alone; without `backward`, factor⁻¹."""
    cdef SymmetricMatrix factor
    cdef bint forward, backward

    def __init__(self, SymmetricMatrix factor not None, bint forward=True, bint backward=True):
        self.size = factor.size
        self.factor = factor
        self.forward = forward
        self.backward = backward

    cdef int apply(self, const double* x, double* out, Py_ssize_t count) noexcept nogil:
        memcpy(out, x, count * self.size * sizeof(double))
        return substitute(&self.factor.layout, out, count, self.forward, self.backward)


cdef class WoodburySolve(Operator):
    """The inverse of F Fᵀ + D, given F, the diagonal D, and the Cholesky factor of M = I + Fᵀ D⁻¹ F:

        (F Fᵀ + D)⁻¹ x = D⁻¹ (x − F M⁻¹ Fᵀ D⁻¹ x)
    """
    cdef Matrix low_rank
    cdef SymmetricMatrix factor
    cdef object array
    cdef const double* diagonal

    def __init__(self, Matrix low_rank not None, diagonal, SymmetricMatrix factor not None):
        factor.check_fit(low_rank, low_rank.layout.columns)
        self.size = low_rank.layout.rows
        self.low_rank = low_rank
        self.factor = factor
        self.array = diagonal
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
        release(reduced)
        return code
