"""Threaded arithmetic on matrices that are stored as panels (see interface.pxd). Padding is always zero."""
from cython cimport floating
from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.pool cimport DEALT, FIRST_FREE, run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK
from lssvm_fast._loops.runtime.sums cimport Sums, begin_sums, end_sums, sums_of
from lssvm_fast._loops.runtime.vectors cimport add_scaled
from lssvm_fast._loops.tiles.interface cimport (
    ADD, ADD_LOWER, SUBTRACT, SUBTRACT_LOWER, VECTORS_AT_ONCE, Update, pieces, rows_in)

# Multiply-adds that take as long as these do for one entry. They only decide how many threads are worth waking.
cdef double READ_COST = 3, COPY_COST = 8, TRANSPOSE_COST = 16


cdef struct Product:
    const Layout* matrix
    const double* x
    Py_ssize_t count
    bint transposed
    Sums sums


cdef void multiply_panel_by(const Product* job, Py_ssize_t panel, const double* x, double* out,
                            Py_ssize_t count) noexcept nogil:
    cdef const Layout* matrix = job.matrix
    cdef double own[VECTORS_AT_ONCE * PANEL]  # in `out`, neighbouring panels' threads would share cache lines
    cdef Py_ssize_t t, block, columns, rows = rows_in(matrix.rows, panel)
    cdef const char* tile
    cdef bint has_mirror_image
    memset(own, 0, count * PANEL * sizeof(double))
    for block in range(tiles_in(matrix, panel)):
        tile = tile_at(matrix, panel, block)
        columns = rows_in(matrix.columns, block)
        has_mirror_image = is_triangle(matrix) and block < panel
        if not job.transposed:
            matrix.tiles.apply(tile, rows, columns, x + block * PANEL, matrix.columns, own, PANEL, count, 1)
        if job.transposed or has_mirror_image:
            matrix.tiles.apply_transposed(tile, rows, columns, x + panel * PANEL, matrix.rows, out + block * PANEL,
                                          matrix.columns, count, 1)
    if not job.transposed:
        for t in range(count):
            add_scaled(1, own + t * PANEL, out + t * matrix.rows + panel * PANEL, rows)


cdef int multiply_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef const Product* job = <Product*>data
    cdef Py_ssize_t inputs = job.matrix.rows if job.transposed else job.matrix.columns
    cdef Py_ssize_t outputs = job.matrix.columns if job.transposed else job.matrix.rows
    cdef Py_ssize_t first = 0
    while first < job.count:
        multiply_panel_by(job, panel, job.x + first * inputs, sums_of(&job.sums, worker) + first * outputs,
                          min(job.count - first, <Py_ssize_t>VECTORS_AT_ONCE))
        first += VECTORS_AT_ONCE
    return OK


cdef int few_products(const Layout* matrix, const double* x, double* out, Py_ssize_t count,
                      bint transposed) noexcept nogil:
    """The matrix or its transpose times `count` vectors. A triangle stands for the symmetric matrix."""
    cdef Product job
    job.matrix = matrix
    job.x = x
    job.count = count
    job.transposed = transposed
    cdef Py_ssize_t panels = panels_for(matrix.rows)
    cdef Py_ssize_t outputs = count * (matrix.columns if transposed else matrix.rows)
    cdef int workers = workers_for(<double>matrix.rows * matrix.columns * (count + READ_COST))
    workers = <int>max(1, min(<Py_ssize_t>workers, panels))
    cdef bint shared = transposed or is_triangle(matrix)  # different panels add to the same outputs
    cdef int code = begin_sums(&job.sums, out, outputs, workers if shared else 1)
    code = code or run_tasks(multiply_panel, &job, panels, workers, DEALT if shared else FIRST_FREE)
    return end_sums(&job.sums, code)


cdef struct Outer:
    const Layout* triangle
    const Layout* factor
    Py_ssize_t skipped
    Py_ssize_t side  # a task is a square of so many tiles each way
    Py_ssize_t squares  # each way
    Update update, on_diagonal
    bint upper


cdef int add_outer_square(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef Outer* job = <Outer*>data
    cdef const Layout* triangle = job.triangle
    cdef Py_ssize_t top = job.skipped + (job.squares - 1 - index // job.squares) * job.side
    cdef Py_ssize_t left = job.skipped + index % job.squares * job.side
    cdef Py_ssize_t panel, block, depth
    cdef Py_ssize_t k = top * PANEL if job.upper else 0
    while k < job.factor.columns:
        depth = min(job.factor.columns - k, triangle.tiles.blocks.depth)
        for panel in range(top, min(top + job.side, panels_for(triangle.rows))):
            for block in range(left, min(left + job.side, panel + 1)):
                triangle.tiles.multiply(
                    tile_at(triangle, panel, block), tile_at(job.factor, panel, k // PANEL),
                    tile_at(job.factor, block, k // PANEL), depth, rows_in(triangle.rows, panel),
                    rows_in(triangle.rows, block), job.on_diagonal if block == panel else job.update)
        k += depth
    if top == left:
        for panel in range(top, min(top + job.side, panels_for(triangle.rows))):
            triangle.tiles.mirror(tile_at(triangle, panel, panel))
    return OK


cdef int add_outer(const Layout* triangle, const Layout* factor, bint subtract, Py_ssize_t skipped=0,
                   bint upper=False) noexcept nogil:
    """triangle ± factor · factorᵀ, but for the first `skipped` panels and blocks of columns.

    `upper` says that the factor is zero to the left of its diagonal, which saves two thirds of the work.
    """
    cdef Py_ssize_t panels = panels_for(triangle.rows) - skipped
    cdef int workers = workers_for(0.25 * panels * panels * TILE * factor.columns)
    cdef Py_ssize_t side = square_side(triangle.tiles, panels, pieces(panels, 2), workers)
    cdef Outer job = Outer(triangle, factor, skipped, side, pieces(panels, side), ADD, ADD_LOWER, upper)
    if subtract:
        job.update = SUBTRACT
        job.on_diagonal = SUBTRACT_LOWER
    return run_tasks(add_outer_square, &job, job.squares * job.squares, workers)


cdef struct Transposition:
    const Layout* source
    const Layout* target
    const double* row_scale


cdef int transpose_tile(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Transposition* job = <Transposition*>data
    cdef const Layout* source = job.source
    cdef Py_ssize_t block = index // panels_for(source.rows), panel = index % panels_for(source.rows)
    cdef const double* scale = job.row_scale + panel * PANEL if job.row_scale else NULL
    source.tiles.transpose(tile_at(source, panel, block), scale, rows_in(source.rows, panel),
                           rows_in(source.columns, block), tile_at(job.target, block, panel))
    return OK


cdef int transpose(const Layout* source, const Layout* target, const double* row_scale=NULL) noexcept nogil:
    """target = (diag(row_scale) · source)ᵀ"""
    cdef Transposition job = Transposition(source, target, row_scale)
    cdef int workers = workers_for(TRANSPOSE_COST * source.rows * source.columns)
    return run_tasks(transpose_tile, &job, panels_for(source.rows) * panels_for(source.columns), workers)


cdef struct Norms:
    const Layout* matrix
    Py_ssize_t first
    double* out


cdef inline void add_squares(const floating* panel, Py_ssize_t first, Py_ssize_t stop, double* out) noexcept nogil:
    cdef floating sums[PANEL]
    cdef Py_ssize_t column, r
    memset(sums, 0, sizeof(sums))
    for column in range(first, stop):
        for r in range(PANEL):
            sums[r] += panel[column * PANEL + r] * panel[column * PANEL + r]
    for r in range(PANEL):
        out[r] = sums[r]


cdef int measure_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Norms* job = <Norms*>data
    if job.matrix.tiles.itemsize == sizeof(float):
        add_squares(<float*>tile_at(job.matrix, panel, 0), job.first, job.matrix.columns, job.out + panel * PANEL)
    else:
        add_squares(<double*>tile_at(job.matrix, panel, 0), job.first, job.matrix.columns, job.out + panel * PANEL)
    return OK


cdef int squared_norms(const Layout* matrix, Py_ssize_t first, double* out) noexcept nogil:
    """Of each row, padding included, from column `first` on."""
    cdef Norms job = Norms(matrix, first, out)
    cdef int workers = workers_for(COPY_COST * matrix.rows * matrix.columns)
    return run_tasks(measure_panel, &job, panels_for(matrix.rows), workers)


cdef int clear_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef const Layout* matrix = <Layout*>data
    memset(tile_at(matrix, panel, 0), 0, tile_at(matrix, panel + 1, 0) - tile_at(matrix, panel, 0))
    return OK


cdef int clear(const Layout* matrix) noexcept nogil:
    cdef int workers = workers_for(<double>matrix.rows * matrix.columns)
    return run_tasks(clear_panel, <void*>matrix, panels_for(matrix.rows), workers)


cdef struct Copy:
    const Layout* source
    const Layout* target


cdef int copy_panel(void* data, Py_ssize_t panel, int worker) noexcept nogil:
    cdef Copy* job = <Copy*>data
    cdef Py_ssize_t i, size = tiles_in(job.source, panel) * TILE
    cdef const char* source = tile_at(job.source, panel, 0)
    cdef char* target = tile_at(job.target, panel, 0)
    if job.target.tiles == job.source.tiles:
        memcpy(target, source, size * job.source.tiles.itemsize)
    else:
        for i in range(size):
            (<float*>target)[i] = <float>(<const double*>source)[i]
    return OK


cdef int copy_tiles(const Layout* source, const Layout* target) noexcept nogil:
    """In the same precision, or from float64 to float32. The target may be wider."""
    cdef Copy job = Copy(source, target)
    cdef int workers = workers_for(COPY_COST * source.rows * source.columns / 2)
    return run_tasks(copy_panel, &job, panels_for(source.rows), workers)
