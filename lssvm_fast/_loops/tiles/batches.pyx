"""Many vectors as the rows of a stored matrix, so that what is done to them runs at the rate of a matrix product."""
from libc.string cimport memcpy, memset

from lssvm_fast._loops.runtime.arrays cimport allocate, release
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport NO_MEMORY, OK
from lssvm_fast._loops.tiles.interface cimport ADD, PANEL, TILE, panels_for, pieces, rows_in
from lssvm_fast._loops.tiles.panels cimport few_products, is_triangle, square_side, tile_at

cdef double MOVE_COST = 16  # multiply-adds that take as long as moving one entry


cdef Layout new_batch(const Tiles* tiles, Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t width = max(1, panels_for(size))
    return Layout(tiles, <char*>allocate(panels_for(count) * width * TILE * tiles.itemsize), count, size, width)


cdef struct Move:
    const Layout* matrix
    double* array


cdef int read_tile(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Move* job = <Move*>data
    cdef const Layout* matrix = job.matrix
    cdef Py_ssize_t panel = index // matrix.width, block = index % matrix.width
    matrix.tiles.read_rows(job.array + (panel * matrix.columns + block) * PANEL, matrix.columns,
                           rows_in(matrix.rows, panel), rows_in(matrix.columns, block), tile_at(matrix, panel, block))
    return OK


cdef int read_tile_by_columns(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Move* job = <Move*>data
    cdef const Layout* matrix = job.matrix
    cdef Py_ssize_t block = index // panels_for(matrix.rows), panel = index % panels_for(matrix.rows)
    cdef Py_ssize_t c, rows = rows_in(matrix.rows, panel), columns = rows_in(matrix.columns, block)
    cdef double* tile = <double*>tile_at(matrix, panel, block)
    if rows < PANEL or columns < PANEL:
        memset(tile, 0, TILE * sizeof(double))
    for c in range(columns):
        memcpy(tile + c * PANEL, job.array + (block * PANEL + c) * matrix.rows + panel * PANEL, rows * sizeof(double))
    return OK


cdef int write_tile(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Move* job = <Move*>data
    cdef const Layout* matrix = job.matrix
    cdef Py_ssize_t panel = index // matrix.width, block = index % matrix.width
    matrix.tiles.write_rows(tile_at(matrix, panel, block), rows_in(matrix.rows, panel), rows_in(matrix.columns, block),
                            job.array + (panel * matrix.columns + block) * PANEL, matrix.columns)
    return OK


cdef int read_array(const double* array, const Layout* matrix, bint by_columns=False) noexcept nogil:
    """The array is row-major. If it is stored `by_columns` instead, the matrix must be float64."""
    cdef Move job = Move(matrix, <double*>array)
    cdef Py_ssize_t tiles = panels_for(matrix.rows) * matrix.width
    cdef int workers = workers_for(MOVE_COST * matrix.rows * matrix.columns)
    return run_tasks(read_tile_by_columns if by_columns else read_tile, &job, tiles, workers)


cdef int write_array(const Layout* matrix, double* array) noexcept nogil:
    cdef Move job = Move(matrix, array)
    cdef int workers = workers_for(MOVE_COST * matrix.rows * matrix.columns)
    return run_tasks(write_tile, &job, panels_for(matrix.rows) * matrix.width, workers)


cdef struct BatchProduct:  # out = batch · matrixᵀ, or batch · matrix if `transposed`
    const Layout* matrix
    bint transposed
    Layout batch, out
    Py_ssize_t side  # a task is a square of so many of the result's tiles each way


cdef inline void add_term(const BatchProduct* job, Py_ssize_t panel, Py_ssize_t block, Py_ssize_t k) noexcept nogil:
    """What the batch's tile (panel, k) gives to the result's tile (panel, block)."""
    cdef const Tiles* tiles = job.matrix.tiles
    cdef char* out = tile_at(&job.out, panel, block)
    cdef const char* vectors = tile_at(&job.batch, panel, k)
    cdef Py_ssize_t depth = rows_in(job.batch.columns, k)
    cdef Py_ssize_t rows = rows_in(job.out.rows, panel), columns = rows_in(job.out.columns, block)
    if k == 0:
        memset(out, 0, TILE * tiles.itemsize)
    if job.transposed or (is_triangle(job.matrix) and k > block):
        tiles.multiply_across(out, vectors, tile_at(job.matrix, k, block), depth, rows, columns, ADD)
    else:
        tiles.multiply(out, vectors, tile_at(job.matrix, block, k), depth, rows, columns, ADD)


cdef int multiply_square(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const BatchProduct* job = <BatchProduct*>data
    cdef Py_ssize_t k, panel, block, panels = panels_for(job.out.rows)
    cdef Py_ssize_t top = index % pieces(panels, job.side) * job.side
    cdef Py_ssize_t left = index // pieces(panels, job.side) * job.side
    for k in range(job.batch.width):
        for block in range(left, min(left + job.side, job.out.width)):
            for panel in range(top, min(top + job.side, panels)):
                add_term(job, panel, block, k)
    return OK


cdef int batch_product(const Layout* matrix, const double* x, double* out, Py_ssize_t count,
                       bint transposed) noexcept nogil:
    cdef Py_ssize_t inputs = matrix.rows if transposed else matrix.columns
    cdef Py_ssize_t outputs = matrix.columns if transposed else matrix.rows
    cdef BatchProduct job = BatchProduct(matrix, transposed, batch=new_batch(matrix.tiles, count, inputs),
                                         out=new_batch(matrix.tiles, count, outputs), side=1)
    cdef int workers = workers_for(<double>count * inputs * outputs)
    job.side = square_side(matrix.tiles, panels_for(count), job.out.width, workers)
    cdef Py_ssize_t squares = pieces(panels_for(count), job.side) * pieces(job.out.width, job.side)
    cdef int code = read_array(x, &job.batch) if job.batch.data and job.out.data else NO_MEMORY
    code = code or run_tasks(multiply_square, &job, squares, workers) or write_array(&job.out, out)
    release(job.batch.data)
    release(job.out.data)
    return code


cdef int product(const Layout* matrix, const double* x, double* out, Py_ssize_t count, bint transposed) noexcept nogil:
    """The matrix or its transpose times `count` vectors. A triangle stands for the symmetric matrix.

    A batch's sums are in the matrix's precision from end to end, which in float32 would lose too much.
    """
    if count >= MANY_VECTORS and matrix.tiles.itemsize == sizeof(double):
        return batch_product(matrix, x, out, count, transposed)
    return few_products(matrix, x, out, count, transposed)
