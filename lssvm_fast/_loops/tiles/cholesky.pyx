"""Cholesky's method on one triangle of panels, and dividing other matrices by the factor.

With A = L Lᵀ, each tile of L follows from the tiles to its left:

    L[p, b] = (A[p, b] − Σ L[p, k] L[b, k]ᵀ over k < b) · L[b, b]⁻ᵀ

Dividing any other matrix by Lᵀ is the same formula, so both share the code:

    for each block of a few tile columns, from left to right
        finish it: the terms from within the block, and the division      (a task for each panel)
        subtract its terms from all that lies to its right                (a task for each square of tiles)

Dividing by L itself is its mirror image: the blocks go from right to left, and L's tiles are read across.
The rows of a tall matrix do not depend on each other, so there each task divides a strip of them from end to end.

Only one thread can factor a block's own diagonal square. So the task that last subtracts from that square comes first,
and factors it while the other threads go on subtracting. LAPACK would need both triangles, and its threaded dpotrf
crashes on large matrices in some builds.
"""
from lssvm_fast._loops.runtime.pool cimport run_tasks, workers_for
from lssvm_fast._loops.runtime.signals cimport OK, check
from lssvm_fast._loops.tiles.interface cimport PANEL, SUBTRACT, SUBTRACT_LOWER, TILE, panels_for, pieces, rows_in
from lssvm_fast._loops.tiles.matrices cimport Matrix, SymmetricMatrix
from lssvm_fast._loops.tiles.panels cimport add_to_diagonal, clear, is_triangle, part_of, square_side, tile_at, tiles_in

cdef enum:
    LEAST_STRIPS = 4  # for each worker: with fewer, the last strip would keep the others waiting too long


cdef struct Division:  # rows · factor⁻ᵀ. In Cholesky's method, the rows are the factor
    const Layout* rows
    const Layout* factor
    bint upper  # the rows are zero to the left of their diagonal tile
    bint across  # it is rows · factor⁻¹, and tile columns are counted from the right
    Py_ssize_t first, stop  # the block of tile columns that is being worked on
    Py_ssize_t top, bottom  # the panels that it reaches
    Py_ssize_t side  # of a task's square, and the width of a block
    bint is_definite  # so far


cdef inline Py_ssize_t mirrored(const Division* job, Py_ssize_t block) noexcept nogil:
    return panels_for(job.factor.rows) - 1 - block


cdef void subtract_across(const Division* job, Py_ssize_t panel, Py_ssize_t block, Py_ssize_t first,
                          Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t k, b = mirrored(job, block)
    for k in range(mirrored(job, stop) + 1, mirrored(job, first) + 1):
        job.factor.tiles.multiply_across(
            tile_at(job.rows, panel, b), tile_at(job.rows, panel, k), tile_at(job.factor, k, b),
            rows_in(job.factor.rows, k), rows_in(job.rows.rows, panel), PANEL, SUBTRACT)


cdef inline void subtract_tiles(const Division* job, Py_ssize_t panel, Py_ssize_t block, Py_ssize_t first,
                                Py_ssize_t stop) noexcept nogil:
    """The sum's terms for k from `first` to `stop`."""
    cdef bint is_diagonal = is_triangle(job.rows) and panel == block
    if job.upper:
        first = max(first, panel)
    if job.across:
        subtract_across(job, panel, block, first, stop)
    elif first < stop:
        job.factor.tiles.multiply(
            tile_at(job.rows, panel, block), tile_at(job.rows, panel, first), tile_at(job.factor, block, first),
            (stop - first) * PANEL, rows_in(job.rows.rows, panel), rows_in(job.factor.rows, block),
            SUBTRACT_LOWER if is_diagonal else SUBTRACT)


cdef inline bint divide_tile(const Division* job, Py_ssize_t panel, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t b = mirrored(job, block) if job.across else block
    cdef Py_ssize_t rows = rows_in(job.rows.rows, panel), columns = rows_in(job.factor.rows, b)
    if job.across:
        job.factor.tiles.divide_across(tile_at(job.rows, panel, b), tile_at(job.factor, b, b), rows, columns)
        return True
    return job.factor.tiles.divide(tile_at(job.rows, panel, b), tile_at(job.factor, b, b), rows, columns)


cdef bint finish_tiles(const Division* job, Py_ssize_t panel, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """One panel's part of the block from `first` to `stop`. False at a pivot that is not positive."""
    cdef Py_ssize_t block
    if job.upper:
        first = max(first, panel)
    for block in range(first, min(stop, tiles_in(job.rows, panel))):
        subtract_tiles(job, panel, block, first, block)
        if not divide_tile(job, panel, block):
            return False
    return True


cdef int finish_panel(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Division* job = <Division*>data
    finish_tiles(job, job.top + index, job.first, job.stop)
    return OK


cdef int factor_next_square(void* data, Py_ssize_t index, int worker) noexcept nogil:
    """The diagonal square of the block after this one."""
    cdef Division* job = <Division*>data
    cdef Py_ssize_t panel, stop = min(job.stop + job.side, panels_for(job.factor.rows))
    for panel in range(job.stop, stop):
        job.is_definite = job.is_definite and finish_tiles(job, panel, job.stop, stop)
    return OK


cdef int subtract_from_square(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Division* job = <Division*>data
    cdef Py_ssize_t squares_down = pieces(job.bottom - job.top, job.side)
    cdef Py_ssize_t top = job.top + index % squares_down * job.side
    cdef Py_ssize_t left = job.stop + index // squares_down * job.side
    cdef Py_ssize_t panel, block, k = job.first
    # As many bytes at a time in either precision.
    cdef Py_ssize_t depth = job.factor.tiles.blocks.depth // PANEL * sizeof(double) // job.factor.tiles.itemsize
    while k < job.stop:
        for panel in range(top, min(top + job.side, job.bottom)):
            for block in range(left, min(left + job.side, tiles_in(job.rows, panel))):
                subtract_tiles(job, panel, block, k, min(k + depth, job.stop))
        k += depth
    if index == 0 and is_triangle(job.rows):
        factor_next_square(data, index, worker)
    return OK


cdef int finish_block(Division* job) noexcept nogil:
    cdef Py_ssize_t panels = job.bottom - job.top, width = job.stop - job.first
    return run_tasks(finish_panel, job, panels, workers_for(0.5 * panels * width * width * TILE * PANEL))


cdef int subtract_block(Division* job) noexcept nogil:
    cdef Py_ssize_t panels = job.bottom - job.top, blocks = panels_for(job.factor.rows) - job.stop
    cdef int workers = workers_for(0.5 * panels * blocks * (job.stop - job.first) * TILE * PANEL)
    return run_tasks(subtract_from_square, job, pieces(panels, job.side) * pieces(blocks, job.side), workers)


cdef Division new_division(const Layout* rows, const Layout* factor) noexcept nogil:
    cdef Py_ssize_t panels = panels_for(rows.rows), blocks = panels_for(factor.rows)
    cdef int workers = workers_for(<double>panels * blocks * TILE * PANEL)
    # An average block reaches half of the tile columns, and in a triangle half of the panels too.
    cdef Py_ssize_t side = square_side(factor.tiles, pieces(panels, 1 + is_triangle(rows)), pieces(blocks, 2), workers)
    return Division(rows, factor, upper=False, across=False, first=0, stop=0, top=0, bottom=panels, side=side,
                    is_definite=True)


cdef int factor_triangle(const Layout* matrix, bint* is_definite) noexcept nogil:
    cdef Division job = new_division(matrix, matrix)
    cdef int code = run_tasks(factor_next_square, &job, 1, 1)  # as a task, for its handling of subnormal numbers
    while job.stop + job.side < job.bottom and job.is_definite and code == OK:
        job.first = job.stop
        job.stop += job.side
        job.top = job.stop
        code = finish_block(&job) or subtract_block(&job)
    is_definite[0] = job.is_definite
    return code


cdef int run_division(Division* job) noexcept nogil:
    """From the tile column `stop` on."""
    cdef Py_ssize_t blocks = panels_for(job.factor.rows)
    cdef int code = OK
    while job.stop < blocks and code == OK:
        if job.stop:
            code = subtract_block(job)
        job.first = job.stop
        job.stop = min(job.stop + job.side, blocks)
        if job.upper:
            job.bottom = job.stop
        code = code or finish_block(job)
    return code


cdef int divide_strip(void* data, Py_ssize_t index, int worker) noexcept nogil:
    cdef const Division* whole = <Division*>data
    cdef Py_ssize_t height = whole.side * PANEL, top = index * height
    cdef Layout strip = part_of(whole.rows, top, min(height, whole.rows.rows - top), whole.rows.columns)
    cdef Division job = new_division(&strip, whole.factor)
    job.across = whole.across
    job.stop = whole.stop
    return run_division(&job)


cdef int divide_from(const Layout* rows, const Layout* factor, bint across, Py_ssize_t first) noexcept nogil:
    """The tile columns before `first` are done already."""
    cdef Division job = new_division(rows, factor)
    job.across = across
    job.stop = first
    cdef int workers = workers_for(0.5 * rows.rows * factor.rows * factor.rows)
    if job.bottom < LEAST_STRIPS * workers:
        return run_division(&job)
    job.side = square_side(factor.tiles, job.bottom, 1, workers)
    return run_tasks(divide_strip, &job, pieces(job.bottom, job.side), workers)


cdef int divide_rows(const Layout* rows, const Layout* factor, bint across) noexcept nogil:
    """rows · factor⁻ᵀ in place; or with `across`, rows · factor⁻¹."""
    return divide_from(rows, factor, across, 0)


def factorize(SymmetricMatrix matrix not None):
    """Overwrite the matrix with its factor. Return False, leaving rubbish, if it is not positive definite."""
    cdef bint is_definite = False
    with nogil:
        check(factor_triangle(&matrix.layout, &is_definite))
    return is_definite


def divide(Matrix rows not None, SymmetricMatrix factor not None, Py_ssize_t left=0):
    """rows · factor⁻ᵀ in place. Columns before `left`, a multiple of 64, are done already."""
    factor.check_fit(rows, rows.layout.columns)
    with nogil:
        check(divide_from(&rows.layout, &factor.layout, False, max(left, 0) // PANEL))


def inverse_root(SymmetricMatrix factor not None):
    """factor⁻ᵀ, whose product with its own transpose is the matrix's inverse."""
    cdef Matrix root = Matrix(factor.size, factor.size, factor.single)
    cdef Division job = new_division(&root.layout, &factor.layout)
    cdef Py_ssize_t i
    check(clear(&root.layout))
    for i in range(factor.size):
        add_to_diagonal(&root.layout, i, 1)
    job.upper = True
    with nogil:
        check(run_division(&job))
    return root
