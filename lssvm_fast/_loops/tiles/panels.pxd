from lssvm_fast._loops.tiles.interface cimport PANEL, TILE, Tiles, panels_for, pieces

cdef enum:
    TASKS_PER_WORKER = 8  # so that the last one to finish keeps the others waiting only briefly

cdef struct Layout:  # a matrix as panels, one after another
    const Tiles* tiles
    char* data
    Py_ssize_t rows, columns
    Py_ssize_t width  # tiles in each panel, or 0 for a lower triangle, whose panel p has p + 1


cdef inline bint is_triangle(const Layout* matrix) noexcept nogil:
    return matrix.width == 0


cdef inline Py_ssize_t tiles_in(const Layout* matrix, Py_ssize_t panel) noexcept nogil:
    return panel + 1 if is_triangle(matrix) else panels_for(matrix.columns)


cdef inline char* tile_at(const Layout* matrix, Py_ssize_t panel, Py_ssize_t block) noexcept nogil:
    cdef Py_ssize_t before = panel * (panel + 1) // 2 if is_triangle(matrix) else panel * matrix.width
    return matrix.data + (before + block) * TILE * matrix.tiles.itemsize


cdef inline Layout part_of(const Layout* matrix, Py_ssize_t top, Py_ssize_t rows, Py_ssize_t columns) noexcept nogil:
    """So many rows from `top`, a multiple of 64, of a rectangle; and their first columns."""
    return Layout(matrix.tiles, tile_at(matrix, top // PANEL, 0), rows, columns, matrix.width)


cdef inline double entry_at(const Layout* matrix, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
    cdef const char* panel = tile_at(matrix, row // PANEL, 0)
    if matrix.tiles.itemsize == sizeof(float):
        return (<const float*>panel)[column * PANEL + row % PANEL]
    return (<const double*>panel)[column * PANEL + row % PANEL]


cdef inline void add_to_diagonal(const Layout* matrix, Py_ssize_t row, double value) noexcept nogil:
    cdef char* tile = tile_at(matrix, row // PANEL, row // PANEL)
    if matrix.tiles.itemsize == sizeof(float):
        (<float*>tile)[row % PANEL * (PANEL + 1)] += value
    else:
        (<double*>tile)[row % PANEL * (PANEL + 1)] += value


cdef inline Py_ssize_t square_side(const Tiles* tiles, Py_ssize_t panels, Py_ssize_t blocks,
                                   int workers) noexcept nogil:
    """For tasks that share out so many tiles. Large squares use the cache well, but each worker needs several."""
    cdef Py_ssize_t side = tiles.blocks.task_tiles
    while workers > 1 and side > 1 and pieces(panels, side) * pieces(blocks, side) < TASKS_PER_WORKER * workers:
        side -= 1
    return side


cdef int few_products(const Layout* matrix, const double* x, double* out, Py_ssize_t count,
                      bint transposed) noexcept nogil
cdef int add_outer(const Layout* triangle, const Layout* factor, bint subtract, Py_ssize_t skipped=*,
                   bint upper=*) noexcept nogil
cdef int transpose(const Layout* source, const Layout* target, const double* row_scale=*) noexcept nogil
cdef int squared_norms(const Layout* matrix, Py_ssize_t first, double* out) noexcept nogil
cdef int clear(const Layout* matrix) noexcept nogil
cdef int copy_tiles(const Layout* source, const Layout* target) noexcept nogil
